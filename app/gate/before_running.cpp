// The steps that need no back end.

#include "app/findings.h"
#include "app/gate/gate.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "properties/gate/catalog_metadata.h"
#include "properties/outside/outside_subject.h"
#include "properties/shrink.h"

namespace assay {

bool Gate::check_metadata(const Case& test) {
  begin("metadata");
  std::optional<Finding> finding;
  std::string detail = "it is consistent";
  try {
    std::optional<std::string> problem = subject_->find_inconsistency(test);
    if (const auto* entry = dynamic_cast<const CatalogSubject*>(subject_.get())) {
      if (!problem) problem = find_misfit(*entry, test);
      detail = "its launch, schedule, arguments and target agree, and its own request selects it";
    } else if (const auto* outside = dynamic_cast<const OutsideSubject*>(subject_.get())) {
      const std::optional<std::string> declaration = outside->declaration(test);
      detail = declaration ? "the arguments fit " + *declaration : "the manifest is well formed";
    }
    if (problem) finding = {FindingKind::metadata, *problem};
  } catch (const Error& error) {
    finding = finding_from(error);
  }
  if (!finding) return end(Verdict::pass, detail);
  record_finding(report_, *subject_, test, *finding, backend_name(), setup_.options.out);
  return end(Verdict::fail, std::string(name_of(finding->kind)));
}

bool Gate::check_limits(const std::vector<Case>& corners) {
  begin("limits");
  const auto finding_of = [&](const Case& test) {
    const std::variant<Plan, Finding> prepared = prepare_trial(*subject_, test);
    return std::holds_alternative<Finding>(prepared) ? std::optional(std::get<Finding>(prepared))
                                                     : std::nullopt;
  };
  // This also compiles the kernel under each setting, on all cores.
  std::vector<std::optional<Finding>> findings(corners.size());
  parallel_ranges(std::ssize(corners), 1, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) findings[i] = finding_of(corners[i]);
  });
  const auto found = std::ranges::find_if(findings, &std::optional<Finding>::has_value);
  if (found == findings.end())
    return end(Verdict::pass, fmt::format("they hold at {} of its domain",
                                          count_of(std::ssize(corners), "corner")));

  const auto verdict_of = [&, kind = (*found)->kind](const Case& test) {
    const std::optional<Finding> finding = finding_of(test);
    if (!finding) return Verdict::pass;
    return finding->kind == kind ? Verdict::fail : Verdict::undecided;
  };
  const int64_t index = found - findings.begin();
  const auto deadline = std::chrono::steady_clock::now() + kShrinkLimitInWorker;
  const Case shrunk = shrink(*subject_, corners[index], setup_.pins, [&](const Case& test) {
    return std::chrono::steady_clock::now() < deadline && verdict_of(test) == Verdict::fail;
  });
  return fail({backend_name(), *finding_of(shrunk), subject_, shrunk, index, corners[index]},
              verdict_of);
}

}  // namespace assay
