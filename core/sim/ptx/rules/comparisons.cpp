// Comparisons and selections.

#include "core/sim/ptx/rules/reals.h"

namespace assay::ptx {
namespace {

/// A comparison is the set of these outcomes for which it holds.
constexpr Cell kLess = 1;
constexpr Cell kEqual = 2;
constexpr Cell kGreater = 4;
constexpr Cell kUnordered = 8;

Cell take_outcomes(Reader& r) {
  constexpr std::array kOrdered{kEqual,
                                kLess | kGreater,
                                kLess,
                                kLess | kEqual,
                                kGreater,
                                kGreater | kEqual,
                                kLess | kEqual | kGreater};
  if (const auto index = r.take_one_of({"eq", "ne", "lt", "le", "gt", "ge", "num"}))
    return kOrdered[*index];
  if (const auto index = r.take_one_of({"lo", "ls", "hi", "hs"})) return kOrdered[*index + 2];
  if (r.take("nan")) return kUnordered;
  return kOrdered[r.require_one_of({"equ", "neu", "ltu", "leu", "gtu", "geu"})] | kUnordered;
}

/// Gives 1 or 0. It has no branches, so that it vectorises.
template <class Value>
uint32_t holds(Value a, Value b, Cell outcomes) {
  const auto given = [=](Cell outcome) { return static_cast<uint32_t>(outcomes / outcome) & 1; };
  const uint32_t unless_greater = a == b ? given(kEqual) : given(kUnordered);
  const uint32_t unless_less = a > b ? given(kGreater) : unless_greater;
  return a < b ? given(kLess) : unless_less;
}

/// For a type that is not a pair.
Formula comparison_formula(Type type, Cell outcomes, bool flushes) {
  if (!type.is_float()) {
    const auto rule = [=](auto a, auto b) {
      return holds(type.ordinal(a), type.ordinal(b), outcomes);
    };
    return type.bits == 64 ? dense<2, Cell, uint32_t>(rule) : dense32<2>(rule);
  }
  Formula formula =
      dense32<2>([=](Cell a, Cell b) { return holds(to_f32(a), to_f32(b), outcomes); });
  if (type == kF64) {
    formula = dense<2, Cell, uint32_t>(
        [=](Cell a, Cell b) { return holds(to_f64(a), to_f64(b), outcomes); });
  } else if (type.is_half()) {
    formula = prepared(formula, 2, half_to_single(type));
  }
  return flushes ? prepared(formula, 2, flush_formula(type)) : formula;
}

/// What `set` and `setp` share.
class Comparison {
 public:
  explicit Comparison(Reader& r)
      : r_(r),
        outcomes_(take_outcomes(r)),
        logic_(r.take_one_of({"and", "or", "xor"})),
        flushes_(r.take("ftz")),
        type_(r.take_type()) {
    r.support(type_ != kPredicate && (type_.is_float() || !type_.is_pair));
    r.expect_operands(logic_ ? 4 : 3);
  }

  bool is_of_pairs() const { return type_.is_pair; }

  /// The second result is of the upper halves for a pair, and otherwise of the opposite comparison.
  Ref emit(Ref result, bool is_second) {
    std::vector<Ref> sources{r_.source(1, type_), r_.source(2, type_)};
    const Cell outcomes = is_second && !type_.is_pair ? ~outcomes_ : outcomes_;
    for (Ref& source : sources) {
      const int shift = is_second ? 16 : 0;
      if (type_.is_pair)
        source = r_.compute(r_.temporary(16), dense32<1>([=](uint32_t a) { return a >> shift; }),
                            {source}, Spread::bitwise);
    }
    const Ref truth = r_.compute(logic_ ? r_.temporary(1) : result,
                                 comparison_formula(type_.element(), outcomes, flushes_), sources);
    if (!logic_) return result;
    const std::array logic{dense32<2>(std::bit_and<>()), dense32<2>(std::bit_or<>()),
                           dense32<2>(std::bit_xor<>())};
    return r_.compute(result, logic[*logic_], {truth, r_.source(3, kPredicate)}, Spread::bitwise);
  }

 private:
  Reader& r_;
  Cell outcomes_;
  std::optional<size_t> logic_;
  bool flushes_;
  Type type_;
};

void set_predicate(Reader& r) {
  Comparison comparison(r);
  const std::vector<Ref> results = r.results(kPredicate);
  if (results.size() == 1) {
    comparison.emit(results[0], false);
    return;
  }
  // The first result may be an operand too.
  const Ref first = comparison.emit(r.temporary(1), false);
  comparison.emit(results[1], true);
  r.compute(results[0], identity(1), {first}, Spread::copy);
}

void set_value(Reader& r) {
  const Type type = r.take_type();
  Comparison comparison(r);
  const bool has_two = comparison.is_of_pairs();
  const Cell all_ones = has_two ? 0xffff : type.mask();
  const Cell truth = type.is_float() ? narrow(1, type.element()) : all_ones;
  const Ref low = comparison.emit(r.temporary(1), false);
  const Ref high = has_two ? comparison.emit(r.temporary(1), true) : r.constant(0);
  r.compute(r.result(0, type),
            dense<2>([=](Cell p, Cell q) { return (p & 1) * truth | ((q & 1) * truth) << 16; }),
            {low, high}, Spread::bitwise);
}

Formula selection(Type type) {
  return dense_for<3>(type.bits, [](auto a, auto b, auto p) { return (p & 1) != 0 ? a : b; });
}

void select_by_predicate(Reader& r) {
  const Type type = r.take_type();
  r.compute(selection(type), {type, type, type, kPredicate}, Spread::bitwise);
}

void select_by_sign(Reader& r) {
  const bool flushes = r.take("ftz");
  const Type type = r.take_type();
  const Type chooser = r.take_type();
  r.expect_operands(4);
  const Ref is_first =
      r.compute(r.temporary(1), comparison_formula(chooser.element(), kEqual | kGreater, flushes),
                {r.source(3, chooser), r.constant(0)});
  r.compute(r.result(0, type), selection(type), {r.source(1, type), r.source(2, type), is_first},
            Spread::bitwise);
}

void test_class(Reader& r) {
  const size_t test =
      r.require_one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type type = r.take_type();
  r.support(type == kF32 || type == kF64);
  r.compute(sparse<1>([=, infinity = infinity_of(type), normal = smallest_normal_of(type)](Cell a) {
              const Cell size = a & magnitude_mask(type);
              const bool is_subnormal = size > 0 && size < normal;
              // Zero counts as normal.
              const std::array answers{size < infinity,
                                       size == infinity,
                                       size <= infinity,
                                       size > infinity,
                                       size < infinity && !is_subnormal,
                                       is_subnormal};
              return answers[test] ? 1U : 0U;
            }),
            {kPredicate, type});
}

}  // namespace

const Rules& comparison_rules() {
  static const Rules rules{{"setp", set_predicate},
                           {"set", set_value},
                           {"selp", select_by_predicate},
                           {"slct", select_by_sign},
                           {"testp", test_class}};
  return rules;
}

}  // namespace assay::ptx
