// Integer arithmetic. Where only the low bits of the operands matter, one formula serves all
// widths.

#include <cmath>

#include "core/sim/ptx/reader.h"

namespace assay::ptx {
namespace {

__extension__ using Wide = __int128;
__extension__ using UnsignedWide = unsigned __int128;

Wide wide_value(Cell value, Type type) {
  return type.is_signed() ? Wide{static_cast<int64_t>(type.extend(value))}
                          : Wide{type.extend(value)};
}

Cell clamp_to_s32(Wide value) {
  return static_cast<Cell>(std::clamp<Wide>(value, INT32_MIN, INT32_MAX));
}

Cell high_product(Cell a, Cell b, Type type) {
  return static_cast<Cell>(static_cast<UnsignedWide>(wide_value(a, type)) * wide_value(b, type) >>
                           type.bits);
}

Type take_integer(Reader& r, bool may_be_pair = false) {
  const Type type = r.take_type();
  r.support((type.kind == Type::unsigned_integer || type.is_signed()) && type.bits >= 16 &&
            (may_be_pair || !type.is_pair));
  return type;
}

bool take_saturation(Reader& r, Type type) {
  return type == Type{Type::signed_integer, 32} && r.take("sat");
}

/// The forms with `.cc`, and those that take the carry in. Gives d = a + b, or a - b.
void with_carry(Reader& r, Type type, Ref a, Ref b, bool subtracts) {
  // A GPU's flag is set for no borrow, though the manual has it set for a borrow. That shows only
  // where additions and subtractions share a chain.
  const Cell when_none = subtracts ? 1 : 0;
  const auto total = [=](Cell x, Cell y, Cell carry) {
    const Wide other = Wide{y & type.mask()} + ((carry ^ when_none) & 1);
    return Wide{x & type.mask()} + (subtracts ? -other : other);
  };
  const std::vector<Ref> sources{
      a, b, r.opcode().ends_with('c') ? r.scopes().carry() : r.constant(when_none)};
  const Ref low = r.compute(r.temporary(), sparse<3>([=](Cell x, Cell y, Cell carry) {
                              return static_cast<Cell>(total(x, y, carry));
                            }),
                            sources);
  if (r.names("cc")) {
    r.compute(r.scopes().carry(), sparse<3>([=](Cell x, Cell y, Cell carry) {
                return (static_cast<Cell>(total(x, y, carry) >> type.bits) & 1) ^ when_none;
              }),
              sources);
  }
  r.compute(r.result(0, type), identity(), {low}, Spread::copy);
}

Halves wide_sum(Halves a, Halves b) {
  const uint32_t low = a.low + b.low;
  return {low, a.high + b.high + (low < a.low ? 1 : 0)};
}

void add_or_subtract(Reader& r) {
  const bool subtracts = r.opcode().starts_with("sub");
  const Type type = take_integer(r, !subtracts);
  if (r.take("cc") || r.opcode().ends_with('c')) {
    r.expect_operands(3);
    with_carry(r, type, r.source(1, type), r.source(2, type), subtracts);
  } else if (take_saturation(r, type)) {
    r.compute(
        sparse<2>([=](Cell a, Cell b) {
          return clamp_to_s32(wide_value(a, type) + (subtracts ? -1 : 1) * wide_value(b, type));
        }),
        {type, type, type});
  } else {
    Formula sum = type.bits == 64
                      ? dense<2, Halves>([](Halves a, Halves b) { return wide_sum(a, b); })
                      : dense32<2>(std::plus<>());
    if (subtracts) sum = dense_for<2>(type.bits, std::minus<>());
    r.compute(type.is_pair ? in_halves(sum, 2) : sum, {type, type, type}, Spread::upward);
  }
}

enum Part : uint8_t { low_part, high_part, both_parts };

Formula product_formula(size_t part, Type type) {
  if (part == low_part) return dense_for<2>(type.bits, std::multiplies<>());
  if (type.bits == 64) return sparse<2>([=](Cell a, Cell b) { return high_product(a, b, type); });
  if (type.bits == 16) {
    return dense32<2>([=, shift = part == high_part ? 16 : 0](uint32_t a, uint32_t b) {
      return type.extend(a) * type.extend(b) >> shift;
    });
  }
  // A negative factor counts as 2^32 less, which shows only in the high word.
  const auto whole = [sign = type.is_signed() ? ~0U : 0](uint32_t a, uint32_t b) {
    const uint32_t excess = ((-(a >> 31) & b) + (-(b >> 31) & a)) & sign;
    const Cell product = Cell{a} * b;
    return Halves{a * b, static_cast<uint32_t>(product >> 32) - excess};
  };
  if (part == high_part)
    return dense32<2>([=](uint32_t a, uint32_t b) { return whole(a, b).high; });
  return dense<2, uint32_t, Halves>(whole);
}

Type product_type(const Reader& r, size_t part, Type type) {
  r.support(part != both_parts || type.bits < 64);
  return {type.kind, part == both_parts ? 2 * type.bits : type.bits};
}

void multiply(Reader& r) {
  const size_t part = r.require_one_of({"lo", "hi", "wide"});
  const Type type = take_integer(r);
  r.compute(product_formula(part, type), {product_type(r, part, type), type, type},
            part == low_part ? Spread::upward : Spread::whole);
}

void multiply_add(Reader& r) {
  const size_t part = r.require_one_of({"lo", "hi", "wide"});
  const Type type = take_integer(r);
  const Type wide = product_type(r, part, type);
  const std::vector<Type> types{wide, type, type, wide};
  if (r.take("cc") || r.opcode() == "madc") {
    r.expect_operands(4);
    const Ref product = r.compute(r.temporary(wide.bits), product_formula(part, type),
                                  {r.source(1, type), r.source(2, type)});
    with_carry(r, wide, product, r.source(3, wide), false);
  } else if (part == high_part) {
    const bool saturates = take_saturation(r, type);
    r.compute(sparse<3>([=](Cell a, Cell b, Cell c) {
                const Wide sum = wide_value(high_product(a, b, type), type) + wide_value(c, type);
                return saturates ? clamp_to_s32(sum) : static_cast<Cell>(sum);
              }),
              types);
  } else if (part == low_part) {
    r.compute(dense_for<3>(type.bits, [](auto a, auto b, auto c) { return a * b + c; }), types,
              Spread::upward);
  } else {
    r.compute(dense<3>([=](Cell a, Cell b, Cell c) { return type.extend(a) * type.extend(b) + c; }),
              types);
  }
}

void multiply_24(Reader& r) {
  const int shift = r.require_one_of({"lo", "hi"}) == low_part ? 0 : 16;
  const Type type = take_integer(r);
  const bool saturates = shift > 0 && take_saturation(r, type);
  const auto rule = [=, narrow = Type{type.kind, 24}](Cell a, Cell b, Cell c = 0) {
    const Wide sum =
        wide_value(narrow.extend(a) * narrow.extend(b) >> shift, type) + wide_value(c, type);
    return saturates ? clamp_to_s32(sum) : static_cast<Cell>(sum);
  };
  const bool adds = r.opcode() == "mad24";
  r.compute(adds ? sparse<3>(rule) : sparse<2>(rule), std::vector(adds ? 4 : 3, type));
}

/// In doubles, which hold such numbers exactly and can be divided in vectors.
Formula word_division(bool is_signed, bool is_remainder) {
  const uint32_t flip = is_signed ? 0 : 0x80000000;
  const uint32_t minus_one = is_signed ? ~0U : 0;
  const uint32_t remainders = is_remainder ? ~0U : 0;
  return dense32<2>([=, bias = static_cast<double>(flip)](uint32_t a, uint32_t b) {
    const auto value = [&](uint32_t x) { return static_cast<int32_t>(x ^ flip) + bias; };
    const bool is_special = b == 0 || b == minus_one;
    const double exact = value(a) / value(is_special ? 1 : b);
    const uint32_t whole = static_cast<int32_t>(std::trunc(exact) - bias) ^ flip;
    const uint32_t quotient = is_special ? -a : whole;
    return (quotient & ~remainders) | ((a - quotient * b) & remainders) | (b == 0 ? ~0U : 0);
  });
}

void divide(Reader& r) {
  const Type type = take_integer(r);
  const bool is_remainder = r.opcode() == "rem";
  if (type.bits == 32) {
    r.compute(word_division(type.is_signed(), is_remainder), {type, type, type});
    return;
  }
  r.compute(sparse<2>([=](Cell a, Cell b) {
              const Cell x = type.extend(a);
              const Cell y = type.extend(b);
              // PTX leaves it open, and this is what an H100 gives.
              if (y == 0) return ~Cell{0};
              if (!type.is_signed()) return is_remainder ? x % y : x / y;
              if (y == ~Cell{0}) return is_remainder ? 0 : -x;
              const auto [quotient, remainder] =
                  std::div(static_cast<int64_t>(x), static_cast<int64_t>(y));
              return static_cast<Cell>(is_remainder ? remainder : quotient);
            }),
            {type, type, type});
}

void extremum(Reader& r) {
  const Type whole = take_integer(r, true);
  const Type type = whole.element();
  const bool is_max = r.opcode() == "max";
  Formula formula = dense_for<2>(type.bits, [=]<class Word>(Word a, Word b) {
    // Complementing both reverses their order.
    const auto flip = static_cast<Word>(is_max ? 0 : ~Cell{0});
    return type.ordinal<Word>(a ^ flip) < type.ordinal<Word>(b ^ flip) ? b : a;
  });
  if (type.is_signed() && r.take("relu"))
    formula = then(formula, dense<1>([=](Cell a) { return (a & type.top_bit()) != 0 ? 0 : a; }));
  r.compute(whole.is_pair ? in_halves(formula, 2) : formula, {whole, whole, whole});
}

void negate(Reader& r) {
  const Type type = take_integer(r);
  const bool is_always = r.opcode() == "neg";
  r.compute(
      dense_for<1>(type.bits, [tested = is_always ? type.mask() : type.top_bit()]<class Word>(
                                  Word a) { return static_cast<Word>(a & tested) != 0 ? -a : a; }),
      {type, type});
}

void add_distance(Reader& r) {
  const Type type = take_integer(r);
  r.compute(sparse<3>([=](Cell a, Cell b, Cell c) {
              return c + (type.ordinal(a) < type.ordinal(b) ? b - a : a - b);
            }),
            {type, type, type, type});
}

void dot_product(Reader& r) {
  const int terms = r.opcode() == "dp4a" ? 4 : 2;
  const int first = terms == 2 && r.require_one_of({"lo", "hi"}) == high_part ? 2 : 0;
  const Type left{take_integer(r).kind, 32 / terms};
  const Type right{take_integer(r).kind, 8};
  r.compute(sparse<3>([=](Cell a, Cell b, Cell sum) {
              for (int i = 0; i < terms; ++i)
                sum += left.extend(a >> (i * left.bits)) * right.extend(b >> (8 * (first + i)));
              return sum;
            }),
            {kB32, kB32, kB32, kB32});
}

}  // namespace

const Rules& integer_rules() {
  static const Rules rules{
      {"add", add_or_subtract},  {"sub", add_or_subtract}, {"addc", add_or_subtract},
      {"subc", add_or_subtract}, {"mul", multiply},        {"mad", multiply_add},
      {"madc", multiply_add},    {"mul24", multiply_24},   {"mad24", multiply_24},
      {"div", divide},           {"rem", divide},          {"min", extremum},
      {"max", extremum},         {"abs", negate},          {"neg", negate},
      {"sad", add_distance},     {"dp4a", dot_product},    {"dp2a", dot_product}};
  return rules;
}

}  // namespace assay::ptx
