#include "app/results/check_results.h"

#include "app/results/findings.h"
#include "core/base/target_prefix.h"

namespace assay {

void add_result(Report& report, const CheckResult& result, FaultIds* ids,
                const std::filesystem::path& out) {
  const std::string& target = result.gate.target;
  report.checks.push_back({.target = target,
                           .tallies = result.tallies,
                           .deciding_backend = result.deciding_device,
                           .is_in_doubt = !result.doubts.empty()});
  for (const std::string& doubt : result.doubts) report.add_obstacle(doubt);
  for (const std::optional<Failure>* failure : {&result.known_failure, &result.failure}) {
    if (!*failure) continue;
    const std::string id = ids != nullptr ? fault_id(*ids, **failure, target) : "";
    add_finding(report, describe_failure(**failure, target, out, id), out);
  }
}

void note_coverage(Report& report, const Subject& subject, const CheckResult& result) {
  if (!subject.domain().is_stated() || result.verdict != Verdict::pass) return;
  const std::string_view name = short_target(subject.target());
  const Reach& reach = result.reach[result.deciding_device.value_or(result.reach.size() - 1)];
  if (!reach.ran.empty())
    report.notes.push_back(fmt::format("{} ran with {}", name, format_spans(reach.ran)));
  if (!reach.ran.empty() && result.gate.typical_resolution) {
    report.notes.back() +=
        fmt::format("; in a typical element, a relative error of {:.0e} would have been caught",
                    *result.gate.typical_resolution);
  }
  if (reach.samples > 0)
    report.notes.push_back(
        fmt::format("in the largest cases of {}, only a sample was checked", name));
  for (const std::string& gap : result.gaps)
    report.notes.push_back(fmt::format("not checked in {}: {}", name, gap));
}

}  // namespace assay
