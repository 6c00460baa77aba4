// NVIDIA does not say how `wmma` spreads a fragment over a warp, but kernels rely on it. This is
// how an H100 does: as for `mma`, tile after tile. It multiplies m8n32k16 as the transposed
// m32n8k16.

#include "core/sim/ptx/rules/matrix_forms.h"

namespace assay::ptx {
namespace {

/// A factor of f16 has this many registers, and repeats itself to fill them.
constexpr size_t kRegistersOfF16 = 8;

/// Gives the shape with the longer side first, and whether that has transposed it.
std::pair<MatrixShape, bool> take_upright_shape(Reader& r) {
  const auto [m, n, k] = MatrixShape::take(r);
  r.support((m == 8 || m == 16 || m == 32) && (m * n == 256 || (m == 8 && n == 8)));
  return {{std::max(m, n), std::min(m, n), k}, m < n};
}

/// A matrix as its lines, of which four neighbouring lanes share each, and places along them.
struct Fragment {
  /// What lane 0 holds first in a register.
  struct Start {
    int line;
    int place;
  };

  Element element;
  int lines;
  int places;
  /// From one lane's first element to the next lane's.
  int places_in_lane;
  std::vector<Start> registers;

  int per_register() const { return register_type_of(element).bits / bits_in(element); }
};

Fragment fragment_of_factor(Reader& r, MatrixShape shape, Element element, bool is_left) {
  Fragment fragment{element, is_left ? shape.m : shape.n, shape.k};
  fragment.places_in_lane = fragment.per_register();
  const int step_places = 4 * fragment.places_in_lane;
  const MatrixProduct product{.rows = shape.m / 8, .depth = shape.k / step_places};
  r.support(shape.k % step_places == 0 && (product.depth == 1 || product.depth == 2));
  fragment.registers.resize(size_t{1} * fragment.lines / 8 * product.depth);
  for (int tile = 0; tile < fragment.lines / 8; ++tile) {
    for (int step = 0; step < product.depth; ++step) {
      fragment.registers[is_left ? product.left_at(tile, step) : product.right_at(tile, step)] = {
          8 * tile, step * step_places};
    }
  }
  return fragment;
}

Fragment fragment_of_sums(Reader& r, MatrixShape shape, Element element) {
  r.support(bits_in(element) >= 16);
  Fragment fragment{element, shape.m, shape.n, 2};
  for (int column = 0; column < shape.n; column += 8) {
    for (int row = 0; row < shape.m; row += 8) {
      for (int i = 0; i < 2; i += fragment.per_register())
        fragment.registers.push_back({row, column + i});
    }
  }
  return fragment;
}

/// Emits the addresses of a fragment's elements.
class Addresses {
 public:
  /// `is_by_lines` if a line's elements are neighbours in memory.
  Addresses(Reader& r, const Fragment& fragment, bool is_by_lines, size_t index, Reach& reach)
      : r_(r), bits_(bits_in(fragment.element)), is_by_lines_(is_by_lines) {
    const int extent = is_by_lines ? fragment.places : fragment.lines;
    const bool has_stride = r.operand_count() == 3;
    r.expect_operands(has_stride ? 3 : 2);
    r.support(is_by_lines || bits_ >= 8);
    const Ref base = read_address(r, index, reach);
    const Ref start = r.compute(r.temporary(), dense<2>(std::plus<>()),
                                {base, r.constant(std::exchange(reach.offset, 0))});
    pitch_ = r.compute(r.temporary(),
                       dense<1>([bits = bits_](Cell a) { return (a & UINT32_MAX) * bits / 8; }),
                       {has_stride ? r.source(2, kB32) : r.constant(extent)});
    const int alignment = std::min(extent * bits_ / 8, 16);
    r.emit(RequireAligned{alignment, "a wmma matrix an address"}, {}, {start});
    r.emit(RequireAligned{alignment, "a wmma matrix a stride"}, {}, {pitch_});
    const auto of_lane = [=, bits = bits_, step = fragment.places_in_lane](Cell first, Cell pitch,
                                                                           Cell lane) {
      const Cell place = lane % 4 * step;
      return first + (is_by_lines ? lane / 4 * pitch + place * bits / 8
                                  : place * pitch + lane / 4 * bits / 8);
    };
    own_ =
        r.compute(r.temporary(), dense<3>(of_lane), {start, pitch_, *read_special(r, "%laneid")});
  }

  Ref of(int line, int place) const {
    const Cell major = is_by_lines_ ? line : place;
    const Cell bytes = (is_by_lines_ ? place : line) * bits_ / 8;
    return r_.compute(r_.temporary(),
                      dense<2>([=](Cell own, Cell pitch) { return own + major * pitch + bytes; }),
                      {own_, pitch_});
  }

 private:
  Reader& r_;
  int bits_;
  bool is_by_lines_;
  /// In bytes.
  Ref pitch_;
  /// The address of the lane's first element.
  Ref own_;
};

void load_register(Reader& r, const Reach& reach, const Addresses& addresses, Fragment::Start start,
                   Ref result) {
  const int bits = reach.type.bits;
  if (bits >= 32) {
    r.emit(Load{reach}, {result}, {addresses.of(start.line, start.place)});
    return;
  }
  std::vector<Ref> parts = make_temporaries(r, 32 / bits);
  for (const Ref part : parts)
    r.emit(Load{reach}, {part}, {addresses.of(start.line, start.place++)});
  parts.resize(4, r.constant(0));
  r.compute(result, dense32<4>([=](uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
              return a | b << bits | c << 16 | d << 24;
            }),
            parts, Spread::bitwise);
}

void store_register(Reader& r, const Reach& reach, const Addresses& addresses,
                    Fragment::Start start, Ref value) {
  r.emit(Store{reach}, {}, {addresses.of(start.line, start.place), value});
  if (reach.type.bits >= 32) return;
  const Ref high = r.compute(r.temporary(32), dense32<1>([](uint32_t a) { return a >> 16; }),
                             {value}, Spread::bitwise);
  r.emit(Store{reach}, {}, {addresses.of(start.line, start.place + 1), high});
}

void move_fragment(Reader& r, bool loads) {
  const auto [shape, is_transposed] = take_upright_shape(r);
  const size_t matrix = loads ? r.require_one_of({"a", "b", "c"}) : 2 + r.require_one_of({"d"});
  const bool is_by_rows = r.require_one_of({"row", "col"}) == 0;
  const Element element = require_element(r);
  const bool is_factor = matrix < 2;
  const Fragment fragment =
      is_factor ? fragment_of_factor(r, shape, element, (matrix == 0) != is_transposed)
                : fragment_of_sums(r, shape, element);
  const bool is_by_lines = is_by_rows == (is_factor ? matrix == 0 : !is_transposed);
  const Type type = register_type_of(element);
  Reach reach{.space = take_space(r),
              .type = {.bits = is_by_lines ? type.bits : bits_in(element)},
              .access = loads ? Access::read : Access::write};
  const Addresses addresses(r, fragment, is_by_lines, loads ? 1 : 0, reach);
  const size_t count = fragment.registers.size();
  if (!loads) {
    std::vector<Ref> values;
    r.add_sources(1, count, type, values);
    for (size_t i = 0; i < count; ++i)
      store_register(r, reach, addresses, fragment.registers[i], values[i]);
    return;
  }
  const std::vector<Ref> results =
      r.result_list(is_factor && element == Element::f16 ? kRegistersOfF16 : count, type);
  for (size_t i = 0; i < results.size(); ++i) {
    if (i < count) {
      load_register(r, reach, addresses, fragment.registers[i], results[i]);
    } else {
      r.compute(results[i], identity(32), {results[i - count]}, Spread::copy);
    }
  }
}

void multiply_fragments(Reader& r) {
  const auto [shape, is_transposed] = take_upright_shape(r);
  r.require_one_of({"row", "col"});
  r.require_one_of({"row", "col"});
  std::vector<Element> elements;
  while (const std::optional<Element> element = take_element(r)) elements.push_back(*element);
  // Factors of f16 go without saying.
  if (elements.size() == 2) elements.insert(elements.begin() + 1, 2, Element::f16);
  r.support(elements.size() == 4);
  const Element start = elements.back();
  const Element result = elements.front();
  const bool is_mixed = start != result;
  r.support(!is_mixed || std::minmax({start, result}) == std::pair(Element::f16, Element::f32));
  const size_t left = is_transposed ? 2 : 1;
  MatrixProduct product =
      take_product(r, shape, elements[left], elements[3 - left], is_mixed ? Element::f32 : result);
  product.instruction = MatrixProduct::wmma;
  r.expect_operands(4);

  std::vector<Ref> sources;
  for (const size_t index : {left, 3 - left}) {
    const size_t count = index == left ? product.left_registers() : product.right_registers();
    const size_t end = sources.size() + count;
    r.add_sources(index, product.left == Element::f16 ? kRegistersOfF16 : count,
                  register_type_of(product.left), sources);
    sources.resize(end);
  }
  const size_t count = product.sum_registers();
  const bool widens = is_mixed && start == Element::f16;
  std::vector<Ref> sums;
  r.add_sources(3, widens ? count / 2 : count, register_type_of(start), sums);
  std::ranges::copy(widens ? widen_sums(r, sums) : sums, std::back_inserter(sources));
  const bool narrows = is_mixed && !widens;
  const std::vector<Ref> results =
      narrows ? make_temporaries(r, count) : r.result_list(count, register_type_of(result));
  r.emit(MultiplyMatrices{product}, results, sources);
  if (narrows) narrow_sums(r, results, r.result_list(count / 2, kB32));
}

void use_fragments(Reader& r) {
  gather_warp(r);
  const size_t which = r.require_one_of({"load", "store", "mma"});
  which == 2 ? multiply_fragments(r) : move_fragment(r, which == 0);
}

}  // namespace

const Rules& wmma_rules() {
  static const Rules rules{{"wmma", use_fragments}};
  return rules;
}

}  // namespace assay::ptx
