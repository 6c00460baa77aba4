#include <fmt/format.h>

#include "core/sim/tests/patterns.h"
#include "core/sim/tests/tile_forms.h"

namespace assay {
namespace {

using sim::Element;

/// The trials take turns with these.
enum class Flavour : uint8_t { close, spread, sparse, tiny, huge, edges, rare_edges, any_bits };
constexpr int kFlavours = 8;

uint64_t float_bits(Element element, Flavour flavour, bool is_sum, uint64_t random) {
  const int fraction_bits = std::array{10, 7, 23, 3, 2, 23, 52}.at(static_cast<size_t>(element));
  const int bits = bits_in(element);
  const int top = (1 << (bits - 1 - fraction_bits)) - 1;
  const uint64_t sign = (random >> 63) << (bits - 1);
  const uint64_t ones = (uint64_t{1} << fraction_bits) - 1;
  const uint64_t choice = scrambled(random);
  const auto around = [&](int field, int spread) {
    const int own = field + static_cast<int>(choice % (2 * spread + 1)) - spread;
    return sign | uint64_t{1} * std::clamp(own, 0, top - 1) << fraction_bits | (random & ones);
  };
  const auto edge = [&] {
    const uint64_t infinity = uint64_t{1} * top << fraction_bits;
    const uint64_t one = uint64_t{1} * (top / 2) << fraction_bits;
    const std::array<uint64_t, 10> edges{
        0, 0, 1, ones, ones + 1, one, infinity - 1, infinity, infinity + 1, infinity + ones};
    return sign | edges.at((choice >> 8) % edges.size());
  };
  const bool is_zero = (choice >> 32) % 4 != 0;
  switch (flavour) {
    case Flavour::close: return around(top / 2, 2);
    case Flavour::spread: return around(top / 2, 12);
    case Flavour::sparse: return is_zero ? sign : around(top / 2, 16) & ~(ones >> 2);
    // The products of these lie at the ends of the sums' range.
    case Flavour::tiny: return is_sum && is_zero ? sign : around(is_sum ? 0 : top / 4 - 4, 5);
    case Flavour::huge: return around(is_sum ? top - 2 : 3 * top / 4 - 1, 2);
    case Flavour::edges: return is_zero ? sign : edge();
    case Flavour::rare_edges: return (choice >> 32) % 32 == 0 ? edge() : around(top / 2, 4);
    default: return random >> (64 - bits);
  }
}

uint64_t element_bits(Element element, Flavour flavour, bool is_sum, uint64_t random) {
  if (element < Element::s32) return float_bits(element, flavour, is_sum, random);
  // Sums of integers lie near where they overflow.
  if (element == Element::s32 && flavour >= Flavour::tiny && flavour < Flavour::any_bits)
    return static_cast<uint32_t>(INT32_MAX + (static_cast<int64_t>(random) >> (45 + random % 16)));
  return random >> (64 - bits_in(element));
}

}  // namespace

HostTensor TileForm::make_operands() const {
  constexpr int64_t kCells = kWords / 2;
  HostTensor cells(DType::i64, {kTrials, 3, kCells});
  for (int64_t i = 0; i < cells.size(); ++i) {
    const int64_t operand = i / kCells % 3;
    const auto flavour = static_cast<Flavour>(i / kCells / 3 % kFlavours);
    const Element element =
        operands.at(operand) >= Element::s8 ? Element::u8 : operands.at(operand);
    uint64_t cell = 0;
    for (int at = 0; at < 64; at += bits_in(element))
      cell |= element_bits(element, flavour, operand == 2, scrambled(64 * i + at)) << at;
    cells.put(i, {DType::i64, cell});
  }
  return cells;
}

std::string TileForm::copy_words(const std::string& to, const std::string& from) {
  return fmt::format(
      "{{ .reg .b64 at; mul.wide.u32 at, t, 4; next: add.u64 x, {1}, at; ld.b32 i, [x]; "
      "add.u64 x, {0}, at; st.b32 [x], i; add.u64 at, at, {2}; setp.lt.u64 p, at, {3}; "
      "@p bra next; }}\n",
      to, from, 4 * kThreads, 4 * kWords);
}

std::string TileForm::fill_shared(const std::string& array, const std::string& from) {
  return fmt::format("cvta.shared.u64 y, {}; {} fence.proxy.async; bar.sync 0;\n", array,
                     copy_words("y", from));
}

std::string TileForm::ptx() const {
  return fmt::format(R"(.version 8.7
.target sm_90a
.address_size 64
.visible .entry k(.param .u64 dst, .param .u64 src, .param .u64 scratch) {{
  .shared .align 1024 .b8 left[{0}], right[{0}];
  .reg .b64 a, b, c, d, map, x, y; .reg .b32 t, w, i, j; .reg .pred p;
  mov.u32 t, %tid.x; shr.u32 w, t, 5; mov.u32 i, %ctaid.x;
  ld.param.u64 a, [src]; mad.wide.u32 a, i, 3 * {0}, a; add.u64 b, a, {0}; add.u64 c, b, {0};
  ld.param.u64 d, [dst]; mad.wide.u32 d, i, {1}, d;
  ld.param.u64 map, [scratch]; mad.wide.u32 map, i, 256, map; add.u64 map, map, 127;
  and.b64 map, map, -128;
  mul.wide.u32 y, t, 4;
clear:
  add.u64 x, d, y; st.global.b32 [x], 0; add.u64 y, y, {2}; setp.lt.u64 p, y, {1}; @p bra clear;
  bar.sync 0;
  {3}
  ret;
}}
)",
                     4 * kWords, 4 * result_words, 4 * kThreads, body);
}

}  // namespace assay
