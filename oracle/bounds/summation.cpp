#include "oracle/bounds/summation.h"

#include "oracle/sums.h"

namespace assay::oracle {

void SumFacts::add(const Bounds& term) {
  if (!term.has_numbers() || (term.low == 0 && term.high == 0)) return;
  ++nonzero;
  magnitude += std::max(std::isinf(term.low) ? 0 : std::abs(term.low),
                        std::isinf(term.high) ? 0 : std::abs(term.high));
  if (!quantum) return;
  const auto narrow = static_cast<double>(term.low);
  if (term.low == term.high && narrow == term.low && std::isnormal(narrow)) {
    quantum = std::min(*quantum, lowest_bit(narrow));
  } else {
    quantum.reset();
  }
}

bool SumFacts::is_exact(const Arithmetic& arithmetic) const {
  if (nonzero == 0 || !quantum) return nonzero == 0;
  const Real step = std::ldexp(1.0L, *quantum);
  return step >= arithmetic.smallest_normal() && magnitude <= step / arithmetic.unit();
}

Bounds SumFacts::widen(const Arithmetic& arithmetic, Bounds exact) const {
  if (!exact.has_numbers()) return exact;
  Real error = 0;
  if (!is_exact(arithmetic)) {
    const int64_t additions =
        std::min(arithmetic.contract().sum_depth.value_or(nonzero), nonzero - 1);
    const auto count = static_cast<Real>(nonzero);
    // Tensor cores truncate where others round, which costs twice as much.
    const int64_t units =
        has_products ? (additions + 1) * (arithmetic.uses_tensor_cores() ? 2 : 1) : additions;
    // The oracle's own sum is serial. Each term and each partial sum may be flushed.
    error = (arithmetic.gamma(static_cast<Real>(units)) +
             (count - 1) * std::numeric_limits<Real>::epsilon()) *
                magnitude +
            2 * count * arithmetic.smallest_normal();
  }
  if (!(magnitude + error <= arithmetic.largest())) return Bounds::anything(exact.value);
  exact.low -= error;
  exact.high += error;
  exact.free_zero_sign();
  return arithmetic.rounded(exact);
}

void Summation::add(const Bounds& term) {
  if (!is_float(arithmetic_.dtype())) {
    exact_ = arithmetic_.binary(tensor::Binary::add, exact_, term);
    return;
  }
  facts_.add(term);
  if (term.is_finite() && std::isfinite(term.value)) {
    exact_ = {exact_.value + term.value, exact_.low + term.low, exact_.high + term.high};
  } else {
    special_ = special_ ? Arithmetic::sum(*special_, term) : term;
  }
}

void Summation::add_product(const Bounds& a, const Bounds& b) {
  facts_.has_products = true;
  add(is_float(arithmetic_.dtype()) ? Arithmetic::product(a, b)
                                    : arithmetic_.binary(tensor::Binary::mul, a, b));
}

Bounds Summation::total() const {
  if (!is_float(arithmetic_.dtype())) return exact_;
  return facts_.widen(arithmetic_, special_ ? Arithmetic::sum(exact_, *special_) : exact_);
}

}  // namespace assay::oracle
