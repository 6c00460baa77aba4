// Logic, shifts, bit fields and moves.

#include "core/sim/ptx/reader.h"

namespace assay::ptx {
namespace {

Type take_bits(Reader& r) {
  const Type type = r.take_type();
  r.support(!type.is_float() && !type.is_pair);
  return type;
}

/// For a count from 0 to 64 or more.
Cell low_ones(Cell count) { return count >= 64 ? ~Cell{0} : (Cell{1} << count) - 1; }

template <class Logic>
void combine_bits(Reader& r) {
  const Type type = take_bits(r);
  r.compute(dense_for<2>(type.bits, Logic()), {type, type, type}, Spread::bitwise);
}

void invert(Reader& r) {
  const Type type = take_bits(r);
  r.compute(dense_for<1>(type.bits, [=](Cell a) { return a ^ type.mask(); }), {type, type},
            Spread::bitwise);
}

void is_zero(Reader& r) {
  const Type type = take_bits(r);
  r.compute(sparse<1>([=](Cell a) { return (a & type.mask()) == 0 ? 1U : 0U; }), {type, type});
}

void look_up(Reader& r) {
  r.support(take_bits(r) == kB32);
  r.compute(dense32<4>([](uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
              const auto pick = [](uint32_t by, uint32_t one, uint32_t zero) {
                return (by & one) | (~by & zero);
              };
              const auto by_c = [&](int row) {
                return pick(c, -((table >> (row + 1)) & 1), -((table >> row) & 1));
              };
              return pick(a, pick(b, by_c(6), by_c(4)), pick(b, by_c(2), by_c(0)));
            }),
            std::vector(5, kB32), Spread::bitwise);
}

constexpr auto kLeft = [](auto value, auto count) { return value << count; };
constexpr auto kRight = [](auto value, auto count) { return value >> count; };

/// A count has 32 bits, and shifts everything out if it is the width or more.
template <class Word, class Shift>
Word shifted(Word value, Word count, Shift shift) {
  constexpr Word kBits = 8 * sizeof(Word);
  const Word moved = shift(value, count % kBits);
  return (count & UINT32_MAX) < kBits ? moved : 0;
}

void shift_left(Reader& r) {
  const Type type = take_bits(r);
  const auto left = [](uint32_t value, uint32_t count) { return shifted(value, count, kLeft); };
  const auto in_two = [=](Halves a, Halves b) {
    const uint32_t carried = shifted(a.low, 32 - b.low, kRight) | left(a.low, b.low - 32);
    return Halves{left(a.low, b.low), left(a.high, b.low) | carried};
  };
  r.compute(type.bits == 64 ? dense<2, Halves>(in_two) : dense32<2>(left), {type, type, kB32},
            Spread::bitwise);
}

void shift_right(Reader& r) {
  const Type type = take_bits(r);
  const auto rule = [=, sign = type.is_signed() ? 1U : 0U]<class Word>(Word a, Word b) {
    const auto extended = static_cast<Word>(type.extend(a));
    const Word fill = -((extended >> (8 * sizeof(Word) - 1)) & sign);
    return shifted(extended ^ fill, b, kRight) ^ fill;
  };
  r.compute(dense_for<2>(type.bits, rule), {type, type, kB32}, Spread::bitwise);
}

/// For `.clamp` or `.wrap`: what a count comes to, from 0 to 32.
auto take_count_mode(Reader& r) {
  return [clamps = r.require_one_of({"wrap", "clamp"}) == 1](Cell count) {
    return clamps ? std::min<Cell>(count & UINT32_MAX, 32) : count & 31;
  };
}

void funnel_shift(Reader& r) {
  const bool is_left = r.require_one_of({"r", "l"}) == 1;
  const auto count = take_count_mode(r);
  r.support(take_bits(r) == kB32);
  r.compute(sparse<3>([=](Cell a, Cell b, Cell c) {
              const Cell both = b << 32 | (a & UINT32_MAX);
              return is_left ? both << count(c) >> 32 : both >> count(c);
            }),
            std::vector(4, kB32), Spread::bitwise);
}

void make_mask(Reader& r) {
  const auto count = take_count_mode(r);
  r.support(take_bits(r) == kB32);
  r.compute(sparse<2>([=](Cell a, Cell b) { return low_ones(count(b)) << count(a); }),
            {kB32, kB32, kB32});
}

void extend_field(Reader& r) {
  const auto count = take_count_mode(r);
  const Type type = take_bits(r);
  r.compute(sparse<2>([=](Cell a, Cell b) {
              return count(b) == 0 ? 0 : Type{type.kind, static_cast<int>(count(b))}.extend(a);
            }),
            {type, type, kB32}, Spread::bitwise);
}

void count_ones(Reader& r) {
  const Type type = take_bits(r);
  r.compute(sparse<1>([=](Cell a) { return std::popcount(a & type.mask()); }), {kB32, type});
}

void count_leading_zeros(Reader& r) {
  const Type type = take_bits(r);
  r.compute(sparse<1>([=](Cell a) { return type.bits - std::bit_width(a & type.mask()); }),
            {kB32, type});
}

void find_top_bit(Reader& r) {
  const bool gives_shift = r.take("shiftamt");
  const Type type = take_bits(r);
  r.compute(sparse<1>([=](Cell a) -> Cell {
              const bool is_negative = type.is_signed() && (a & type.top_bit()) != 0;
              const Cell width = std::bit_width((is_negative ? ~a : a) & type.mask());
              return gives_shift && width > 0 ? type.bits - width : width - 1;
            }),
            {kB32, type});
}

void find_nth_bit(Reader& r) {
  r.support(take_bits(r) == kB32);
  r.compute(sparse<3>([](Cell mask, Cell base, Cell offset) {
              const int64_t signed_count = static_cast<int32_t>(offset);
              int64_t left = std::max<int64_t>(std::abs(signed_count), 1);
              for (Cell at = base & UINT32_MAX; at < 32; at += signed_count > 0 ? 1 : -1) {
                if (((mask >> at) & 1) != 0 && --left == 0) return at;
                if (signed_count == 0) break;
              }
              return ~Cell{0};
            }),
            std::vector(4, kB32));
}

void reverse_bits(Reader& r) {
  const Type type = take_bits(r);
  r.compute(sparse<1>([=](Cell a) {
              Cell reversed = 0;
              for (int i = 0; i < type.bits; ++i) reversed = reversed << 1 | ((a >> i) & 1);
              return reversed;
            }),
            {type, type}, Spread::bitwise);
}

/// A field's position or length.
Cell field_extent(Cell value, Type type) { return value & (type.bits == 64 ? UINT32_MAX : 0xff); }

void extract_field(Reader& r) {
  const Type type = take_bits(r);
  r.compute(sparse<3>([=](Cell a, Cell b, Cell c) -> Cell {
              const Cell first = field_extent(b, type);
              const Cell length = field_extent(c, type);
              const Cell width = type.bits;
              if (length == 0) return 0;
              if (first >= width)
                return type.is_signed() && (a & type.top_bit()) != 0 ? ~Cell{0} : 0;
              return Type{type.kind, static_cast<int>(std::min(length, width - first))}.extend(
                  a >> first);
            }),
            {type, type, kB32, kB32}, Spread::bitwise);
}

void insert_field(Reader& r) {
  const Type type = take_bits(r);
  r.compute(sparse<4>([=](Cell a, Cell b, Cell c, Cell d) {
              const Cell first = field_extent(c, type);
              if (first >= 64) return b;
              const Cell field = low_ones(field_extent(d, type)) << first;
              return (b & ~field) | ((a << first) & field);
            }),
            {type, type, type, kB32, kB32}, Spread::bitwise);
}

void permute_bytes(Reader& r) {
  // For each mode, the selectors that the control's two low bits choose from.
  constexpr std::array<std::array<Cell, 4>, 6> kSelectors{{{0x3210, 0x4321, 0x5432, 0x6543},
                                                           {0x5670, 0x6701, 0x7012, 0x0123},
                                                           {0x0000, 0x1111, 0x2222, 0x3333},
                                                           {0x3210, 0x3211, 0x3222, 0x3333},
                                                           {0x0000, 0x1110, 0x2210, 0x3210},
                                                           {0x1010, 0x3232, 0x1010, 0x3232}}};
  const std::optional<size_t> mode = r.take_one_of({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  r.support(take_bits(r) == kB32);
  r.compute(sparse<3>([=](Cell a, Cell b, Cell c) {
              const Cell both = b << 32 | (a & UINT32_MAX);
              const Cell selectors = mode ? kSelectors[*mode][c & 3] : c;
              Cell result = 0;
              for (int i = 0; i < 4; ++i) {
                const Cell selector = selectors >> (4 * i);
                const Cell byte = (both >> (8 * (selector & 7))) & 0xff;
                result |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * i);
              }
              return result;
            }),
            std::vector(4, kB32), Spread::bitwise);
}

/// The type of each item, where a register is packed from or into a vector.
Type part_type(const Reader& r, Type whole, const Operand& vector) {
  const auto count = static_cast<int>(vector.items.size());
  if ((count != 1 && count != 2 && count != 4) || whole.bits < 8 * count)
    r.fail("the vector does not fit the type");
  return {Type::untyped, whole.bits / count};
}

void move_vector(Reader& r, size_t count, Type type) {
  // A result may be a later source too.
  std::vector<Ref> values;
  for (const Operand& item : r.items(1, count))
    values.push_back(r.compute(r.temporary(type.bits), identity(type.bits), {r.source(item, type)},
                               Spread::copy));
  for (size_t i = 0; const Ref result : r.result_list(count, type))
    r.compute(result, identity(type.bits), {values[i++]}, Spread::copy);
}

void move_bits(Reader& r) {
  const std::optional<size_t> width = r.take_one_of({"v2", "v4"});
  const Type type = r.take_type();
  r.expect_operands(2);
  if (width) {
    move_vector(r, size_t{2} << *width, type);
  } else if (const Operand& vector = r.operand(0); vector.kind == Operand::list) {
    const Type part = part_type(r, type, vector);
    const Ref whole = r.source(1, type);
    for (int shift = 0; const Operand& item : vector.items) {
      r.compute(r.result(item, part), dense_for<1>(type.bits, [=](auto a) { return a >> shift; }),
                {whole}, Spread::bitwise);
      shift += part.bits;
    }
  } else if (const Operand& parts = r.operand(1); parts.kind == Operand::list) {
    const Type part = part_type(r, type, parts);
    std::vector<Ref> sources;
    for (const Operand& item : parts.items) sources.push_back(r.source(item, part));
    sources.resize(4, r.constant(0));
    r.compute(r.result(0, type),
              dense_for<4>(type.bits,
                           [=]<class Word>(Word a, Word b, Word c, Word d) {
                             const auto at = [=](Word item, int place) {
                               return static_cast<Word>(item & part.mask())
                                      << (place * part.bits % type.bits);
                             };
                             return at(a, 0) | at(b, 1) | at(c, 2) | at(d, 3);
                           }),
              sources, Spread::bitwise);
  } else {
    r.compute(r.result(0, type), identity(type.bits), {r.source(1, type)}, Spread::copy);
  }
}

}  // namespace

const Rules& bit_rules() {
  static const Rules rules{{"and", combine_bits<std::bit_and<>>},
                           {"or", combine_bits<std::bit_or<>>},
                           {"xor", combine_bits<std::bit_xor<>>},
                           {"not", invert},
                           {"cnot", is_zero},
                           {"lop3", look_up},
                           {"shl", shift_left},
                           {"shr", shift_right},
                           {"shf", funnel_shift},
                           {"bmsk", make_mask},
                           {"szext", extend_field},
                           {"popc", count_ones},
                           {"clz", count_leading_zeros},
                           {"bfind", find_top_bit},
                           {"fns", find_nth_bit},
                           {"brev", reverse_bits},
                           {"bfe", extract_field},
                           {"bfi", insert_field},
                           {"prmt", permute_bytes},
                           {"mov", move_bits}};
  return rules;
}

}  // namespace assay::ptx
