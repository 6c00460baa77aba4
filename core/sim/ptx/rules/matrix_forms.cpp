#include "core/sim/ptx/rules/matrix_forms.h"

#include <cstdio>

#include "core/sim/ptx/rules/reals.h"

namespace assay::ptx {
namespace {

bool may_multiply(Element left, Element right, Element sums) {
  using enum Element;
  if (left >= s8) return sums == s32 && right >= s8 && bits_in(left) == bits_in(right);
  if (is_fp8(left)) return is_fp8(right) && (sums == f32 || sums == f16);
  if (left != right || left == f32 || left == s32) return false;
  return left == f64 ? sums == f64 : sums == f32 || (sums == f16 && left == f16);
}

}  // namespace

MatrixShape MatrixShape::take(Reader& r) {
  for (const std::string& modifier : r.instruction().modifiers) {
    MatrixShape shape{};
    // NOLINTNEXTLINE(cert-err34-c): three digits cannot overflow.
    if (std::sscanf(modifier.c_str(), "m%3dn%3dk%3d", &shape.m, &shape.n, &shape.k) == 3 &&
        r.take(fmt::format("m{}n{}k{}", shape.m, shape.n, shape.k)))
      return shape;
  }
  r.support(false);
  return {};
}

std::optional<Element> take_element(Reader& r) {
  const std::optional<size_t> index = r.take_first_of(
      {"f16", "bf16", "tf32", "e4m3", "e5m2", "f32", "f64", "s32", "s8", "u8", "s4", "u4", "b1"});
  return index ? std::optional(static_cast<Element>(*index)) : std::nullopt;
}

Element require_element(Reader& r) {
  const std::optional<Element> element = take_element(r);
  r.support(element.has_value());
  return *element;
}

Type register_type_of(Element element) {
  if (element == Element::f64) return kF64;
  return element == Element::f32 ? kF32 : kB32;
}

MatrixProduct take_product(Reader& r, MatrixShape shape, Element left, Element right,
                           Element sums) {
  const int row_bits = 4 * register_type_of(left).bits;
  r.support(may_multiply(left, right, sums) && shape.k > 0 &&
            shape.k * bits_in(left) % row_bits == 0);
  MatrixProduct product{left,        right,       sums,
                        shape.m / 8, shape.n / 8, shape.k * bits_in(left) / row_bits};
  r.support(product.depth <= (left == Element::f64 ? 4 : 2));
  product.saturates = sums == Element::s32 && r.take("satfinite");
  if (left == Element::f64) r.take("rn");
  if (left == Element::b1) {
    product.counts_differences = r.require_one_of({"and", "xor"}) == 1;
    r.support(r.take("popc"));
  }
  return product;
}

void gather_warp(Reader& r) {
  r.support(r.take("sync"));
  r.take("aligned");
  r.emit(Collective{Collective::any, r.instruction().spelling(), kPredicate}, {r.temporary(1)},
         {r.constant(sim::kAllLanes), r.constant(0)});
}

std::vector<Ref> widen_sums(Reader& r, std::span<const Ref> pairs) {
  const Formula of_low = half_to_single(kF16);
  const Formula of_high = then(dense32<1>([](uint32_t a) { return a >> 16; }), of_low);
  std::vector<Ref> singles;
  for (const Ref pair : pairs) {
    for (const Formula& formula : {of_low, of_high})
      singles.push_back(r.compute(r.temporary(32), formula, {pair}));
  }
  return singles;
}

void narrow_sums(Reader& r, std::span<const Ref> singles, std::span<const Ref> pairs) {
  const Formula pack = dense32<2>([](uint32_t a, uint32_t b) { return (a & 0xffff) | b << 16; });
  for (size_t i = 0; i < pairs.size(); ++i)
    r.compute(pairs[i], prepared(pack, 2, single_to_half(kF16)),
              {singles[2 * i], singles[2 * i + 1]});
}

std::vector<Ref> make_temporaries(Reader& r, size_t count) {
  std::vector<Ref> all(count);
  for (Ref& ref : all) ref = r.temporary(32);
  return all;
}

}  // namespace assay::ptx
