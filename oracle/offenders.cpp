#include "oracle/offenders.h"

#include <fmt/format.h>
#include "oracle/ulp.h"

namespace assay::oracle {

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

bool Offenders::is_near(Scalar got, double expected) {
  return std::abs(got.to_double() - expected) < std::abs(expected) / 16;
}

void Offenders::see_error(Scalar got, double error, double room) {
  // A flush to zero may be allowed as such, and then says nothing of the radius.
  if (got.to_double() == 0) return;
  if (!std::isfinite(got.to_double())) return;
  // A result in a narrow float may be rounded to f32 first.
  const double rounding =
      (is_minifloat(got.dtype) ? 0.5 + 0x1p-13 : 0.5) * ulp_at(got.to_double(), got.dtype);
  // Beyond 1 it was allowed on other grounds, such as overflow.
  if (const double share = (error - rounding) / room; share <= 1)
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
