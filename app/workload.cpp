#include "app/workload.h"

#include <algorithm>

#include "app/matching.h"
#include "core/base/error.h"
#include "core/catalog/selection.h"
#include "properties/catalog_subject.h"

namespace assay {
namespace {

/// What the catalog would pick for the op, bent to the knobs and variant that were set.
std::shared_ptr<const Subject> specialized(const OpSignature& op, DType dtype, const Given& given,
                                           const std::string& variant, Processor processor) {
  const Family& family = family_of(op.name);
  Request request{dtype, kind_of(op.name), given.pins().sizes_for(op)};
  request.sizes.insert(family.typical_sizes.begin(), family.typical_sizes.end());
  if (!given.pins().knobs.empty() || !variant.empty()) {
    request.schedule = adapt_schedule(request, processor, variant, given.pins().knobs);
  }
  return std::make_shared<CatalogSubject>(specialize(request, processor));
}

/// An op that is named with all its sizes also stands for the kernels that would be picked for
/// them.
void add_specializations(const OpSignature& op, const Given& given, Subjects& subjects) {
  if (given.pins().sizes_for(op).size() != op.sizes.size() || !given.pins().knobs.empty()) return;
  for (const DType dtype : family_of(op.name).variants.front().dtypes) {
    for (const Processor processor : {Processor::gpu, Processor::cpu}) {
      const auto subject = specialized(op, dtype, given, "", processor);
      if (std::ranges::count(subjects, subject->target(), &Subject::target) == 0)
        subjects.push_back(subject);
    }
  }
}

}  // namespace

Workload Workload::from(const Options& options, const Subjects& known) {
  Subjects subjects = match_subjects(options.what, known);
  Given given(options, subjects);
  for (const std::string& word : options.what) {
    if (const OpSignature* op = find_op(word)) add_specializations(*op, given, subjects);
  }
  std::erase_if(subjects, [&](const auto& subject) { return !given.wants(*subject); });
  if (subjects.empty())
    throw Unavailable(
        "nothing chosen has that dtype and variant; `assay list` shows what there is");
  const bool is_op = options.what.size() == 1 && find_op(options.what.front()) != nullptr;
  return {std::move(subjects), std::move(given), is_op};
}

std::shared_ptr<const Subject> Workload::single(Processor processor) const {
  const Subject& first = *subjects.front();
  if (is_op)
    return specialized(first.op(), given.dtype().value_or(first.dtype()), given, given.variant(),
                       processor);
  if (subjects.size() > 1)
    throw InputError("that matches {} entries: name one op or one target", subjects.size());
  const auto* sweep = dynamic_cast<const CatalogSubject*>(&first);
  if (sweep && !first.knobs().empty())
    return specialized(first.op(), first.dtype(), given, sweep->instance().schedule.variant,
                       processor);

  Named<int64_t> settings = given.pins().sizes_for(first.op());
  if (first.takes(given.pins().knobs, settings)) return subjects.front();
  settings.insert(given.pins().knobs.begin(), given.pins().knobs.end());
  std::string listed;
  for (const auto& [name, value] : settings) listed += fmt::format(" {}={}", name, value);
  throw InputError("{} does not take{}", first.target(), listed);
}

}  // namespace assay
