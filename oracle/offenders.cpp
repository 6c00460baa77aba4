#include "oracle/offenders.h"

#include <fmt/format.h>

namespace assay::oracle {

void Offenders::Group::merge(const Group& other) {
  count += other.count;
  if (other.first < first) std::tie(first, expected) = std::tie(other.first, other.expected);
}

void Offenders::merge(const Offenders& other) {
  unwritten_.merge(other.unwritten_);
  mismatched_.merge(other.mismatched_);
}

std::optional<Finding> Offenders::finding(std::string_view name, const HostTensor& result) const {
  const bool is_unwritten = unwritten_.count > 0;
  const Group& worst = is_unwritten ? unwritten_ : mismatched_;
  if (worst.count == 0) return std::nullopt;
  return Finding{is_unwritten ? FindingKind::unwritten_output : FindingKind::mismatch,
                 fmt::format("{}{}: expected {}, {} ({} of {} elements)", name,
                             format_position(result.shape(), worst.first), worst.expected,
                             is_unwritten ? "but nothing was written"
                                          : "got " + to_string(result.at(worst.first)),
                             worst.count, result.size())};
}

}  // namespace assay::oracle
