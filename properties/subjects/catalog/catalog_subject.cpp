#include "properties/subjects/catalog/catalog_subject.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/catalog/target.h"
#include "properties/subjects/catalog/catalog_domain.h"
#include "properties/subjects/catalog/catalog_metadata.h"

namespace assay {
namespace {

SubjectInfo info_for(std::string target, const CatalogDomain& schedules) {
  const Instance& instance = schedules.instance();
  const Family& family = *instance.family;
  return {.target = std::move(target),
          .kind = schedules.knobs().empty() ? "entry" : "sweep",
          .family = family.op,
          .source = fmt::format("{} {} {}", family.category, family.op, instance.schedule.variant),
          .instance = instance};
}

Subjects sweeps() {
  Subjects all;
  for (const Family& family : all_families()) {
    for (const Variant& variant : family.variants) {
      for (const DType dtype : variant.dtypes)
        all.push_back(std::make_shared<CatalogSubject>(family, variant, dtype));
    }
  }
  return all;
}

}  // namespace

CatalogSubject::CatalogSubject(const Instance& instance, EntryMaker make)
    : CatalogSubject(target_of(instance), std::make_shared<CatalogDomain>(
                                              instance, std::vector<Knob>{}, std::move(make))) {}

CatalogSubject::CatalogSubject(const Family& family, const Variant& variant, DType dtype,
                               EntryMaker make)
    : CatalogSubject(
          sweep_target(family, variant, dtype),
          std::make_shared<CatalogDomain>(Instance{&family, dtype, {.variant = variant.name}},
                                          variant.knobs, std::move(make))) {}

CatalogSubject::CatalogSubject(std::string target,
                               const std::shared_ptr<const CatalogDomain>& schedules)
    : Subject(info_for(std::move(target), *schedules),
              Reference::of_op(schedules->instance().family->signature(),
                               {schedules->instance().dtype}),
              schedules, {.priority = schedules->knobs().empty() ? 1.0 : 4.0}),
      schedules_(schedules) {}

std::shared_ptr<const Entry> CatalogSubject::entry(const Knobs& knobs) const {
  return schedules_->entry(knobs);
}

void CatalogSubject::run(const Case& test, Device& device, DeviceTensors tensors) const {
  Plan plan = Plan::for_op(op(), dtype(), test.sizes);
  plan.add_step(entry(test.knobs)->program, test.sizes, test.scalars);
  if (test.most_blocks > 0 && !plan.steps.empty()) {
    LaunchRule rule = plan.steps.front().program().kernel().launch;
    for (GridRule& dim : rule.grid) {
      if (dim.max_blocks) dim.max_blocks = std::min(*dim.max_blocks, test.most_blocks);
    }
    for (Step& step : plan.steps) step.launch = rule.resolve(test.sizes);
  }
  run_plan(plan, device, tensors);
}

KernelContract CatalogSubject::contract(const Case& test) const {
  const Family& family = *instance().family;
  KernelContract promised{Contract::strict()};
  if (!family.sum_depth) return promised;
  const Variant& variant = instance().variant();
  promised.accuracy = variant.uses_tensor_cores ? Accuracy::tf32 : Accuracy::standard;
  promised.sum_depth = family.sum_depth(schedules_->setting(test.knobs)->schedule, test.sizes);
  promised.has_two_pass_variance = family.has_two_pass_variance && !variant.merges_parts;
  return promised;
}

std::optional<std::string> CatalogSubject::find_inconsistency(const Case& test) const {
  return schedules_->setting(test.knobs)->inconsistency;
}

Subject::Audit CatalogSubject::audit(const Case& test) const {
  if (std::optional<std::string> misfit = find_misfit(*this, test)) return {false, *misfit};
  return {true, "its launch, schedule, arguments and target agree, and its own request selects it"};
}

Subjects catalog_subjects() {
  Subjects all;
  for (const Instance& instance : listed_instances())
    all.push_back(std::make_shared<CatalogSubject>(instance));
  std::ranges::move(sweeps(), std::back_inserter(all));
  return all;
}

std::shared_ptr<const Subject> find_catalog_subject(std::string_view target) {
  if (const std::optional<Instance> instance = parse_target(target)) {
    // The catalog never offered this one, so a refusal to build it is no fault of the kernel's.
    try {
      make_entry(*instance);
    } catch (const Error& error) {
      throw InputError("there can be no {}: {}", target, error.what());
    }
    return std::make_shared<CatalogSubject>(*instance);
  }
  for (const auto& sweep : sweeps()) {
    if (short_target(sweep->target()) == short_target(target)) return sweep;
  }
  return nullptr;
}

}  // namespace assay
