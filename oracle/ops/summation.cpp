#include "oracle/ops/summation.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace assay::oracle {

int lowest_bit(double term) {
  const auto bits = std::bit_cast<uint64_t>(term);
  const int exponent = static_cast<int>((bits >> 52) & 0x7ff) - 1023;
  return exponent - 52 + std::countr_zero(bits | uint64_t{1} << 52);
}

SumRule::SumRule(const Step& step)
    : step_(step),
      unit_(static_cast<double>(step.math.unit())),
      smallest_(step.math.smallest_normal()),
      largest_(step.math.largest()) {
  // To keep 13 bits and cut the rest is to be off by two of these.
  if (step.leeway.is_of_fp8) unit_ = 0x1p-14;
  const DType accumulator = step.contract().accumulator;
  if (!is_half(accumulator)) return;
  unit_ = unit_of(accumulator);
  smallest_ = std::max(kSmallestNormal, format_of(accumulator).smallest_subnormal());
  largest_ = format_of(accumulator).largest();
}

bool SumRule::is_exact(const SumFacts& facts) const {
  if (facts.nonzero == 0) return true;
  if (facts.quantum == SumFacts::kInexact || step_.leeway.later_additions > 0) return false;
  const Real grain = std::ldexp(1.0, std::clamp(facts.quantum, -1074, 1023));
  return grain >= smallest_ && facts.magnitude * unit_ <= grain;
}

// Then tensor cores cut nothing from the terms. Stored factors and scales whose products are powers
// of two are powers of two themselves, so that holds wherever a kernel applies the scales.
bool SumRule::fits_in_fp8_sums(const SumFacts& facts) const {
  const Leeway& leeway = step_.leeway;
  return leeway.is_of_fp8 && !leeway.is_quantized && !leeway.is_rescaled && leeway.repeats == 1 &&
         leeway.later_additions == 0 && !is_half(step_.contract().accumulator) &&
         facts.magnitude * unit_ < facts.least_power;
}

double SumRule::additions_in(const SumFacts& facts) const {
  const Leeway& leeway = step_.leeway;
  const auto terms =
      static_cast<double>(leeway.is_mean || leeway.repeats > 1 ? facts.count : facts.nonzero);
  const auto depth = static_cast<double>(step_.contract().sum_depth.value_or(INT64_MAX));
  return std::min(depth, terms * leeway.repeats - 1);
}

Real SumRule::worst_error(const SumFacts& facts) const {
  const Leeway& leeway = step_.leeway;
  const double additions = additions_in(facts);
  // Tensor cores truncate where others round, which costs twice as much.
  const double roundings = (additions + leeway.later_additions + (facts.has_products ? 1 : 0)) *
                           (leeway.may_use_tensor_cores ? 2 : 1);
  const double rescalings = leeway.is_rescaled ? (kFunction + 1) * additions : 0;
  Real relative = step_.math.gamma(step_.pass.count(roundings + rescalings));
  if (unit_ > step_.math.unit() && !fits_in_fp8_sums(facts))
    relative += std::expm1((roundings + 1) * unit_);
  // Each term and each partial sum may be flushed.
  return relative * facts.magnitude + 2 * static_cast<Real>(facts.nonzero) * smallest_;
}

// Each addition rounds a partial sum. Those stray from a straight line to the total as a random
// walk does, and the margin on both parts covers the other orders of summation.
double SumRule::deviation(const SumFacts& facts) const {
  const double additions = additions_in(facts) + step_.leeway.later_additions + 1;
  return unit_ * (step_.leeway.may_use_tensor_cores ? 2 : 1) *
         std::sqrt(additions * (facts.peak * facts.peak / 2 + facts.squares) / 3);
}

/// What rounding the sum of the other terms to the half may lose.
double SumRule::error_of_start_last(const SumFacts& facts, double sum, double radius) const {
  if (!step_.leeway.may_add_start_last || facts.start == 0 || facts.nonzero < 2) return 0;
  const DType half = step_.leeway.half.value();
  const double rest = sum - facts.start;
  if (radius == 0 && round_to(half, rest) == rest) return 0;
  return unit_of(half) * (std::abs(rest) + radius) + format_of(half).smallest_subnormal() / 2;
}

double SumRule::reach_of(const SumFacts& facts) const {
  if (!step_.leeway.is_regrouped) return 0;
  // What the terms lose to underflow is likely to cancel.
  const bool is_random = step_.leeway.is_in_f16() && step_.pass.kind >= Pass::likely;
  return is_random ? facts.reach / std::sqrt(std::max<int64_t>(facts.count, 1)) : facts.reach;
}

bool SumRule::needs_terms() const { return step_.pass.is_biased_at({step_.id, 0}); }

double SumRule::bias_of(std::span<double> terms) const {
  double total = 0;
  double squares = 0;
  double magnitude = 0;
  for (const double term : terms) {
    total += term;
    squares += term * term;
    magnitude += std::abs(term);
  }
  const auto count = std::ssize(terms);
  const double additions = additions_in({count, count}) + step_.leeway.later_additions;
  const double grain = unit_ * (std::abs(total) * step_.leeway.repeats + 2 * std::sqrt(squares));
  if (!(grain > 0) || !std::isfinite(grain)) return 0;
  // A sum stagnates: terms near its last digit lose more by rounding than they gain.
  double lost = 0;
  for (const double spacing : {grain, 2 * grain}) {
    double sum = 0;
    for (const double term : terms) sum += term - spacing * std::nearbyint(term / spacing);
    lost = std::max(lost, std::abs(sum));
  }
  // Terms that lie closer together than that digit all round the same way.
  const double mean = total / static_cast<double>(count);
  const double variance = std::max(squares / static_cast<double>(count) - mean * mean, 0.0);
  lost += additions * grain * std::exp(-std::pow(std::numbers::pi / grain, 2) * variance / 2);
  // So do terms that are equal.
  std::ranges::sort(terms);
  double pairs = 0;
  for (size_t i = 1, run = 0; i < terms.size(); ++i) {
    run = terms[i] == terms[i - 1] && terms[i] != 0 ? run + 1 : 0;
    pairs += 2 * static_cast<double>(run);
  }
  // Tensor cores truncate. On random data, an online softmax rescales about log(n) times.
  const double links = step_.leeway.may_use_tensor_cores ? additions : 3 * std::sqrt(pairs);
  const double rescalings = step_.leeway.is_rescaled ? 4 * std::log1p(additions) : 0;
  return lost + std::min(links, additions) * grain +
         (kFunction + 1) * rescalings * kU * std::min(magnitude, grain / unit_);
}

void SumRule::finish(const SumFacts& facts, const Ball& exact, Tile& tile, int64_t i) const {
  Ball sum = exact;
  sum.reach = reach_of(facts);
  if (!step_.pass.gives_bounds()) {
    if (step_.pass.kind == Pass::noise) {
      sum.radius = (is_exact(facts) ? 0 : deviation(facts)) +
                   error_of_start_last(facts, sum.value, 0) / std::numbers::sqrt3;
    }
    tile.set(i, sum);
    return;
  }
  // The oracle's own sum is serial, in doubles.
  if (!is_exact(facts)) {
    sum.radius += static_cast<double>(worst_error(facts) + static_cast<double>(facts.count + 2) *
                                                               0x1p-52 * facts.magnitude);
  }
  sum.radius += error_of_start_last(facts, sum.value, sum.radius);
  const bool is_in_range = facts.magnitude + sum.radius <= largest_ && sum.reach <= kLargest;
  if (!is_in_range) {
    tile.set(i, step_.noting(Bounds::anything(sum.value)));
  } else if (step_.leeway.is_of_squares && sum.radius > sum.value) {
    Bounds squares = sum.bounds();
    squares.low = 0;
    tile.set(i, step_.noting(squares));
  } else {
    tile.set(i, sum);
  }
}

void SumRule::finish(const SumFacts& facts, Bounds exact, Tile& tile, int64_t i) const {
  if (exact.has_numbers()) {
    const Real own = static_cast<Real>(facts.count + 2) * std::numeric_limits<Real>::epsilon();
    Real error = is_exact(facts) ? 0 : worst_error(facts) + own * facts.magnitude;
    if (exact.is_finite()) {
      error += error_of_start_last(facts, static_cast<double>(exact.value),
                                   static_cast<double>(error + exact.high - exact.low));
    }
    exact.low -= error;
    if (step_.leeway.is_of_squares) exact.low = std::max<Real>(exact.low, 0);
    exact.high += error;
    exact.reach = reach_of(facts);
    if (!(facts.magnitude + error <= largest_) || exact.reach > step_.math.largest())
      exact = Bounds::anything(exact.value);
  }
  tile.set(i, step_.noting(exact));
}

Summation::Summation(const Step& step, bool has_products) : step_(step), rule_(step) {
  facts_.has_products = has_products;
}

void Summation::start_at(const Tile& tile, int64_t i) {
  if (std::isfinite(tile[i].value)) facts_.start = tile[i].value;
  add(tile, i, 1);
}

void Summation::add(const Tile& tile, int64_t first, int64_t count) {
  facts_.count += count;
  double magnitude = 0;
  Ball sum = fast_;
  const bool is_fast = step_.math.suits_balls();
  for (int64_t i = first; i < first + count; ++i) {
    const Ball& term = tile[i];
    if (!is_fast || !term.is_finite()) {
      if (!is_settled()) add_slowly(tile.bounds(i));
      continue;
    }
    if (term.magnitude() == 0) {
      // Its factor of 0 may come after the sum, which may overflow first.
      if (!step_.leeway.is_in_f16()) facts_.reach += term.reach;
      continue;
    }
    ++facts_.nonzero;
    magnitude += term.magnitude();
    sum = {sum.value + term.value, sum.radius + term.radius};
    facts_.reach += std::max(term.reach, term.magnitude());
    facts_.quantum =
        term.radius == 0 ? std::min(facts_.quantum, lowest_bit(term.value)) : SumFacts::kInexact;
    facts_.squares += term.value * term.value;
    radius_squares_ += term.radius * term.radius;
    facts_.peak = std::max(facts_.peak, std::abs(sum.value));
  }
  fast_ = sum;
  facts_.magnitude += magnitude;
  for (int64_t i = first; rule_.needs_terms() && i < first + count; ++i)
    terms_.push_back(tile[i].value);
}

void Summation::add_slowly(const Bounds& term) {
  // An infinity that only overflow can give stays apart from the interval.
  const Bounds own = term.extras == Bounds::kZero ? term.hull() : term;
  Bounds sum = slow_ ? step_.math.binary(tensor::Binary::add, *slow_, own) : own;
  if (slow_ && step_.leeway.is_regrouped) allow_common_infinity(*slow_, own, sum);
  slow_ = sum;
  facts_.reach += own.reach;
  if (!own.has_numbers() || own.magnitude() == 0) return;
  ++facts_.nonzero;
  facts_.magnitude += std::max(std::isinf(own.low) ? 0 : std::abs(own.low),
                               std::isinf(own.high) ? 0 : std::abs(own.high));
  const auto narrow = static_cast<double>(own.low);
  facts_.quantum = own.low == own.high && narrow == own.low && std::isnormal(narrow)
                       ? std::min(facts_.quantum, lowest_bit(narrow))
                       : SumFacts::kInexact;
}

// The errors of the terms are likely to cancel. Were they added up, a norm or a softmax in a half
// would often seem to be near its pole, and be left out of the noise test.
double Summation::radius_of_terms() const {
  const Leeway& leeway = step_.leeway;
  const bool is_softmax_near_pole =
      leeway.is_rescaled && !facts_.has_products && 2 * fast_.radius > std::abs(fast_.value);
  const bool cancels = step_.pass.kind == Pass::likely && leeway.half &&
                       (leeway.is_of_squares || is_softmax_near_pole);
  return cancels ? std::min(fast_.radius, std::sqrt(radius_squares_)) : fast_.radius;
}

void Summation::total(Tile& tile, int64_t i) {
  if (!is_float(step_.math.dtype())) {
    tile.set(i, slow_.value_or(Bounds::exactly(0)));
  } else if (slow_) {
    const Real own = rule_.is_exact(facts_) || !step_.math.suits_balls()
                         ? 0
                         : static_cast<Real>(facts_.count) * 0x1p-52 * facts_.magnitude;
    const Bounds fast = Bounds::around(fast_.value, fast_.radius + own);
    rule_.finish(facts_, step_.math.binary(tensor::Binary::add, *slow_, fast), tile, i);
  } else {
    const double bias = rule_.needs_terms() ? rule_.bias_of(terms_) : 0;
    rule_.finish(facts_, Ball{fast_.value, radius_of_terms() + bias}, tile, i);
  }
}

}  // namespace assay::oracle
