#include "oracle/judge/offenders.h"

#include <fmt/format.h>
#include "oracle/ulp.h"

namespace assay::oracle {
namespace {

/// Nearly every result is within the radius, or is what one end of it is stored as.
[[gnu::always_inline]] inline bool is_plainly_right(const Ball& expected, Scalar result,
                                                    bool has_signed_zeros) {
  const double got = result.to_double();
  if (!expected.is_held() || result.dtype == DType::i64) return false;
  if (got == 0 && has_signed_zeros && std::signbit(got) != std::signbit(expected.value))
    return false;
  if (std::abs(got - expected.value) <= expected.radius) return true;
  if (std::isnan(expected.value)) return std::isnan(got);
  const double end = expected.value + std::copysign(expected.radius, got - expected.value);
  return is_float(result.dtype) && got == round_to(result.dtype, end);
}

/// The error that storing a float may add. One that is narrow may be rounded to f32 first.
[[gnu::always_inline]] inline double rounding_of(Scalar result) {
  return (is_minifloat(result.dtype) ? 0.5 + 0x1p-13 : 0.5) *
         ulp_at(result.to_double(), result.dtype);
}

}  // namespace

bool admits(const Tile& tile, int64_t i, Scalar result, bool has_signed_zeros) {
  if (is_plainly_right(tile[i], result, has_signed_zeros)) return true;
  const Bounds expected = tile.bounds(i);
  const bool has_free_sign = !has_signed_zeros && is_float(result.dtype) && result.to_double() == 0;
  return expected.is_unspecified || expected.admits(result) ||
         (has_free_sign &&
          expected.admits(Scalar::from_double(result.dtype, -result.to_double()))) ||
         (!is_float(result.dtype) && expected.low <= to_real(result) &&
          to_real(result) <= expected.high);
}

Offenders::Offenders(const HostTensor& result, Expectation expectation, int64_t first,
                     const Tile& expected) {
  const Scalar untouched = poison(result.dtype());
  // An integer or an fp8 can be the poison by right.
  const bool may_be_poison = is_integer(result.dtype()) || is_fp8(result.dtype());
  std::optional<ErrorGrid> grid;
  const auto look_closely = [&](int64_t i, Scalar got) {
    const bool is_admitted = admits(expected, i, got, expectation.has_signed_zeros);
    const Bounds own = expected.bounds(i);
    const bool is_untouched = expectation.was_poisoned && got == untouched && !own.is_unspecified &&
                              !(may_be_poison && is_admitted);
    if (is_admitted && !is_untouched) {
      const Real error = to_real(got) - own.value;
      const Real room = error > 0 ? own.high - own.value : own.value - own.low;
      if (room > 0 && is_float(got.dtype))
        see_error(got, static_cast<double>(std::abs(error)), static_cast<double>(room));
      return;
    }
    if (!grid) grid.emplace(result.shape());
    add(is_untouched ? unwritten_ : mismatched_, *grid, first + i, own, got);
  };
  with_constant_dtype(result.dtype(), [&](auto dtype) {
    for (int64_t i = 0; i < expected.size(); ++i) {
      const Ball& ball = expected[i];
      const Scalar got = read_element(result.bytes().data(), dtype, first + i);
      if (got == untouched || !is_plainly_right(ball, got, expectation.has_signed_zeros)) {
        look_closely(i, got);
      } else if (const double error = std::abs(got.to_double() - ball.value);
                 ball.radius > 0 && is_float(dtype) &&
                 error - rounding_of(got) > budget_used_ * ball.radius) {
        see_error(got, error, ball.radius);
      }
    }
  });
}

void Offenders::Group::merge(const Group& other) {
  if (other.count == 0) return;
  count += other.count;
  cells |= other.cells;
  near += other.near;
  if (other.first < first) std::tie(first, expected) = std::tie(other.first, other.expected);
}

void Offenders::merge(const Offenders& other) {
  unwritten_.merge(other.unwritten_);
  mismatched_.merge(other.mismatched_);
  budget_used_ = std::max(budget_used_, other.budget_used_);
}

void Offenders::add(Group& group, const ErrorGrid& grid, int64_t index, const Bounds& expected,
                    Scalar got) {
  if (group.count++ == 0) group = {1, index, to_string(expected)};
  group.cells.set(grid.cell_of(index));
  group.near += std::abs(got.to_double() - expected.value) < std::abs(expected.value) / 16 ? 1 : 0;
}

void Offenders::see_error(Scalar got, double error, double room) {
  // A flush to zero may be allowed as such, and then says nothing of the radius.
  if (got.to_double() == 0) return;
  if (!std::isfinite(got.to_double())) return;
  // Beyond 1 it was allowed on other grounds, such as overflow.
  if (const double share = (error - rounding_of(got)) / room; share <= 1)
    budget_used_ = std::max(budget_used_, share);
}

std::optional<Finding> Offenders::finding(std::string_view name, const HostTensor& result) const {
  const bool is_unwritten = unwritten_.count > 0;
  const Group& worst = is_unwritten ? unwritten_ : mismatched_;
  if (worst.count == 0) return std::nullopt;
  const char* many = 2 * worst.count > result.size() ? "most" : "some";
  return Finding{is_unwritten ? FindingKind::unwritten_output : FindingKind::mismatch,
                 fmt::format("{}{}: expected {}, {} ({} of {} elements)", name,
                             format_position(result.shape(), worst.first), worst.expected,
                             is_unwritten ? "but nothing was written"
                                          : "got " + to_string(result.at(worst.first)),
                             worst.count, result.size()),
                 ErrorGrid(result.shape()).draw(name, mismatched_.cells, unwritten_.cells),
                 fmt::format("{}, {}", worst.count == 1 ? "one" : many,
                             2 * worst.near > worst.count ? "near" : "far")};
}

}  // namespace assay::oracle
