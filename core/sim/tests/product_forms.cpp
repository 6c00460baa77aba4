// Every form of the matrix instructions.

#include <fmt/ranges.h>

#include <cstdio>

#include "core/sim/tests/patterns.h"
#include "core/sim/tests/tile_forms.h"

namespace assay {
namespace {

using sim::Element;

/// What an instruction's name says.
struct Spelled {
  int m = 0;
  int n = 0;
  int k = 0;
  std::string shape;
  std::vector<std::string> types;
  std::vector<std::string> layouts;

  explicit Spelled(const std::string& name) {
    for (const std::string_view view : split(name, '.')) {
      const std::string word(view);
      // NOLINTNEXTLINE(cert-err34-c): these are the tests' own words.
      if (std::sscanf(word.c_str(), "m%dn%dk%d", &m, &n, &k) == 3) shape = word;
      if (std::ranges::count(kNames, word) > 0) types.push_back(word);
      if (word == "row" || word == "col") layouts.push_back(word);
    }
  }

  Element element(size_t index) const {
    return static_cast<Element>(std::ranges::find(kNames, types.at(index)) - kNames.begin());
  }

  static constexpr std::array kNames{"f16", "bf16", "tf32", "e4m3", "e5m2", "f32", "f64",
                                     "s32", "s8",   "u8",   "s4",   "u4",   "b1"};
};

/// One thread's registers of a matrix.
struct RegisterList {
  std::string name;
  int count;
  int bytes;

  RegisterList(std::string own, Element element, int elements)
      : name(std::move(own)), bytes(element == Element::f64 ? 8 : 4) {
    count = elements * bits_in(element) / 8 / bytes;
  }

  std::string declare() const { return fmt::format(".reg .b{} {}<{}>;\n", 8 * bytes, name, count); }
  std::string list() const {
    std::vector<std::string> all(count);
    for (int i = 0; i < count; ++i) all[i] = name + std::to_string(i);
    return fmt::format("{{{}}}", fmt::join(all, ", "));
  }
  std::string load(const std::string& from) const {
    std::string text = declare() + fmt::format("mad.wide.u32 x, t, {}, {};\n", bytes, from);
    for (int i = 0; i < count; ++i) {
      text += fmt::format("ld.global.b{} {}{}, [x + {}];\n", 8 * bytes, name, i,
                          i * TileForm::kThreads * bytes % (4 * TileForm::kWords));
    }
    return text;
  }
  /// From this many words into the results.
  std::string store(int64_t first = 0) const {
    std::string text = fmt::format("mad.wide.u32 x, t, {}, d;\n", bytes);
    for (int i = 0; i < count; ++i) {
      text += fmt::format("st.global.b{} [x + {}], {}{};\n", 8 * bytes,
                          4 * first + i * TileForm::kThreads * bytes, name, i);
    }
    return text;
  }
};

TileForm mma_form(const std::string& name) {
  const Spelled form(name);
  // In Volta's shape, eight lanes have a product to themselves.
  const int lanes = form.k == 4 && form.element(1) == Element::f16 ? 8 : 32;
  const RegisterList result("rd", form.element(0), form.m * form.n / lanes);
  const RegisterList left("ra", form.element(1), form.m * form.k / lanes);
  const RegisterList right("rb", form.element(2), form.n * form.k / lanes);
  const RegisterList sums("rc", form.element(3), form.m * form.n / lanes);
  return {name,
          {form.element(1), form.element(2), form.element(3)},
          left.load("a") + right.load("b") + sums.load("c") + result.declare() +
              fmt::format("mma.sync.aligned.{} {}, {}, {}, {};\n", name, result.list(), left.list(),
                          right.list(), sums.list()) +
              result.store(),
          8 * TileForm::kThreads};
}

/// The fragments are results too, since kernels rely on where their elements lie.
TileForm wmma_form(const std::string& name) {
  Spelled form(name);
  if (form.types.size() == 2) form.types.insert(form.types.begin() + 1, 2, "f16");
  const bool is_padded = form.layouts[0] != form.layouts[1];
  const std::string other_layout = form.layouts[1];
  std::string text = TileForm::fill_shared("right", "b") + "cvta.shared.u64 b, right;\n";
  std::vector<std::string> lists;
  for (size_t index = 1; index <= 3; ++index) {
    const Element element = form.element(index);
    const int elements =
        std::array{form.m * form.k, form.n * form.k, form.m * form.n}.at(index - 1) / 32;
    const std::string matrix(1, "abc"[index - 1]);
    const RegisterList own("r" + matrix, element,
                           index < 3 && element == Element::f16 ? 16 : elements);
    const std::string stride =
        is_padded ? fmt::format(", {}", std::max(32, 256 / bits_in(element))) : "";
    text +=
        own.declare() +
        fmt::format(
            "mad.wide.u32 x, w, 2048, {0}; wmma.load.{0}.sync.aligned.{1}.{2}.{3} {4}, [x]{5};\n",
            matrix, form.layouts[(index - 1) % 2], form.shape, form.types[index], own.list(),
            stride) +
        own.store(static_cast<int64_t>(index) * 1024);
    lists.push_back(own.list());
  }
  const RegisterList result("rd", form.element(0), form.m * form.n / 32);
  const bool has_bits = form.element(1) == Element::b1;
  text += result.declare() +
          fmt::format("wmma.mma.{} {}, {};\n", has_bits ? name : "sync.aligned." + name,
                      result.list(), fmt::join(lists, ", ")) +
          fmt::format(
              "mad.wide.u32 x, w, 1024, d; wmma.store.d.sync.aligned.{}.{}.global.{} [x], {};\n",
              other_layout, form.shape, form.types[0], result.list());
  return {name, {form.element(1), form.element(2), form.element(3)}, text};
}

/// The name goes on with where the left factor is, the descriptors' bits, and the last operands.
TileForm wgmma_form(const std::string& name) {
  const std::vector<std::string_view> parts = split(name, ';');
  const Spelled form{std::string(parts[0])};
  const RegisterList sums("rc", form.element(0), form.n / 2);
  const RegisterList left("ra", form.element(1), form.k / 2);
  std::string text = TileForm::fill_shared("left", "a") + TileForm::fill_shared("right", "b") +
                     sums.load("c") + left.load("a");
  for (const auto* own : {"x, left", "y, right"}) {
    text += fmt::format("mov.u64 {0}; bfe.u64 {1}, {1}, 4, 14; add.u64 {1}, {1}, {2};\n", own,
                        own[0], parts[2]);
  }
  text += fmt::format(
      "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.{} {}, {}, y, {};\n"
      "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;\n",
      parts[0], sums.list(), parts[1] == "registers" ? left.list() : "x", parts[3]);
  return {name,
          {form.element(1), form.element(2), form.element(0)},
          text + sums.store(),
          sums.count * TileForm::kThreads};
}

TileForm move_form(const std::string& name) {
  const size_t at = name.find(".x");
  const RegisterList own("r", Element::f32, at == std::string::npos ? 1 : name[at + 2] - '0');
  std::string text =
      own.load("a") + TileForm::fill_shared("left", "b") +
      "mul.lo.u32 i, t, 37; rem.u32 i, i, 1024; mov.u32 j, left; mad.lo.u32 j, i, 16, j;\n";
  if (name.starts_with("st")) {
    text +=
        fmt::format("{} [j], {}; bar.sync 0;\n", name, own.list()) + TileForm::copy_words("d", "y");
  } else {
    text += name + (name.starts_with("ld") ? " " + own.list() + ", [j];\n" : " r0, r0;\n") +
            own.store();
  }
  return {name, {Element::u8, Element::u8, Element::u8}, text};
}

TileFamily family_of(std::string name, TileForm (*make)(const std::string&),
                     std::initializer_list<std::string> patterns) {
  TileFamily family{std::move(name)};
  for (const std::string& form : of({0}, patterns)) family.forms.push_back(make(form));
  return family;
}

}  // namespace

std::vector<TileFamily> product_families() {
  // A descriptor's swizzle, base, stride, leading offset and start.
  const std::string plain = "0x0000001000080000";
  const std::string swizzles =
      "<0x0000002100090003|0x4000004000400002|0x8000002000400022|0xc000001000200010>";
  const std::string shifted =
      "<0x4006004000400018|0x4000004800400007|0x8002002000400008|0xc002001000200009>";
  return {
      family_of("mma_halves", mma_form,
                {"m16n8k<8|16>.row.col.<f32.f16.f16.f32|f16.f16.f16.f16|f32.bf16.bf16.f32>",
                 "m16n8k<4|8>.row.col.f32.tf32.tf32.f32"}),
      family_of("mma_quad_pairs", mma_form,
                {"m8n8k4.<row|col>.<row|col>.<f32.f16.f16.f32|f32.f16.f16.f16|f16.f16.f16.f16>"}),
      family_of("mma_fp8", mma_form,
                {"m16n8k<16|32>.row.col.f32.<e4m3|e5m2>.<e4m3|e5m2>.f32",
                 "m16n8k<16|32>.row.col.f16.<e4m3|e5m2>.<e4m3|e5m2>.f16"}),
      family_of("mma_f64", mma_form, {"<m8n8k4|m16n8k4|m16n8k8|m16n8k16>.row.col.f64.f64.f64.f64"}),
      family_of("mma_integers", mma_form,
                {"<m8n8k16|m16n8k16|m16n8k32>.row.col<|.satfinite>.s32.<s8|u8>.<s8|u8>.s32",
                 "<m8n8k32|m16n8k32|m16n8k64>.row.col<|.satfinite>.s32.<s4|u4>.<s4|u4>.s32",
                 "<m8n8k128|m16n8k128|m16n8k256>.row.col.s32.b1.b1.s32.<and|xor>.popc"}),
      family_of(
          "wmma_floats", wmma_form,
          {"<row|col>.<row|col>.<m16n16k16|m8n32k16|m32n8k16>.<f32.f32|f16.f16|f32.bf16.bf16.f32>",
           "row.col.<m16n16k16|m8n32k16|m32n8k16>.<f32.f16|f16.f32>",
           "<row|col>.<row|col>.<m16n16k8.f32.tf32.tf32.f32|m8n8k4.f64.f64.f64.f64>"}),
      family_of(
          "wmma_integers", wmma_form,
          {"<row|col>.<row|col>.<m16n16k16|m8n32k16|m32n8k16>.s32.<s8.s8.s32|u8.u8.s32.satfinite>",
           "row.col.m8n8k32.s32.<s4.s4|u4.u4>.s32<|.satfinite>",
           "<xor|and>.popc.sync.aligned.row.col.m8n8k128.s32.b1.b1.s32"}),
      family_of("wgmma_layouts", wgmma_form,
                {"m64n72k16.f32.bf16.bf16;shared;" + swizzles + ";1, 1, 1, <0|1>, <0|1>",
                 "m64n40k16.f32.f16.f16;shared;" + shifted + ";1, 1, 1, <0, 0|1, 1>",
                 "m64n24k<8.f32.tf32.tf32|32.f32.e4m3.e4m3>;shared;" + swizzles + ";1, 1, 1",
                 "m64n<8|256>k16.f32.f16.f16;registers;0xc000001000200000;1, 1, 1, <0|1>"}),
      family_of("wgmma_floats", wgmma_form,
                {"m64n16k16.<f32.f16.f16|f16.f16.f16|f32.bf16.bf16>;registers;" + plain +
                     ";<0|1>, <1|-1>, <1|-1>, 0",
                 "m64n16k8.f32.tf32.tf32;<shared|registers>;" + plain + ";<0|1>, <1|-1>, 1",
                 "m64n16k32.<f32|f16>.<e4m3|e5m2>.<e4m3|e5m2>;<shared|registers>;" + plain +
                     ";1, 1, <1|-1>"}),
      family_of("wgmma_integers", wgmma_form,
                {"m64n16k32<|.satfinite>.s32.<s8|u8>.<s8|u8>;<shared|registers>;" + plain + ";1",
                 "m64n16k256.s32.b1.b1.and.popc;<shared|registers>;" + plain + ";<0|1>"}),
      family_of("moves", move_form,
                {"<ld|st>matrix.sync.aligned.m8n8.<x1|x2|x4><|.trans>.shared.b16",
                 "movmatrix.sync.aligned.m8n8.trans.b16"})};
}

}  // namespace assay
