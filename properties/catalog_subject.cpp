#include "properties/catalog_subject.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/catalog/target.h"

namespace assay {
namespace {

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

CatalogSubject::CatalogSubject(const Instance& instance)
    : Subject(target_of(instance), instance.family->signature(), instance.dtype),
      instance_(instance) {
  instance_.schedule.variant = instance.variant().name;
}

CatalogSubject::CatalogSubject(const Family& family, const Variant& variant, DType dtype)
    : Subject(sweep_target(family, variant, dtype), family.signature(), dtype, variant.knobs),
      instance_{&family, dtype, {.variant = variant.name}} {}

std::shared_ptr<const Entry> CatalogSubject::entry(const Knobs& knobs) const {
  return entries_.get(knobs, [&] {
    Instance instance = instance_;
    instance.schedule = instance_.schedule.with(knobs);
    return std::make_shared<const Entry>(build(instance));
  });
}

bool CatalogSubject::accepts(const Knobs& knobs) const {
  const Knobs own = instance_.schedule.knobs();
  for (const auto& [name, value] : knobs) {
    if (!find_named(this->knobs(), name) && (!own.contains(name) || own.at(name) != value))
      return false;
  }
  const Dim3 threads = instance_.schedule.with(knobs).threads;
  // Each first, since their product can overflow.
  const auto fits = [&](Dim dim) {
    return threads[dim] >= 0 && threads[dim] <= device_limits::kThreads;
  };
  return std::ranges::all_of(kDims, fits) && threads.count() <= device_limits::kThreads;
}

std::shared_ptr<const CatalogSubject::Setting> CatalogSubject::setting(const Knobs& knobs) const {
  return settings_.get(knobs, [&] {
    auto made = std::make_shared<Setting>(Setting{instance_.schedule});
    if (!accepts(knobs)) return made;
    made->schedule = instance_.schedule.with(knobs);
    try {
      made->rule = entry(knobs)->program.kernel().launch;
      made->inconsistency = assay::find_inconsistency(*entry(knobs));
    } catch (const BuildError&) {
      // A sweep must build with its own choices. With others it need not.
      const auto is_own = [&](const Knob& knob) {
        return !knobs.contains(knob.name) ||
               std::ranges::count(knob.choices, knobs.at(knob.name)) > 0;
      };
      if (!std::ranges::all_of(this->knobs(), is_own)) return made;
    }
    made->domain = domain_of(made->schedule, made->rule.value_or(LaunchRule{}));
    return made;
  });
}

std::optional<Domain> CatalogSubject::domain(const Knobs& knobs) const {
  return setting(knobs)->domain;
}

Domain CatalogSubject::domain_of(const Schedule& schedule, const LaunchRule& rule) const {
  Domain ranges;
  for (const SizeSpec& spec : op().sizes) {
    SizeRange range{spec.min, spec.max(), {schedule.threads.y}};
    if (const SizeBound* bound = find_named(rule.sizes, spec.name)) {
      range.max = bound->max;
    } else if (instance_.sizes) {
      range.min = range.max = instance_.sizes->at(spec.name);
    }
    if (std::ranges::count(op().buffers, spec.name,
                           [](const BufferSpec& b) { return b.axes.back(); }) > 0) {
      range.strides = {kWarpSize, schedule.vector, schedule.threads.x,
                       schedule.threads.x * schedule.vector, schedule.tile()};
      if (schedule.capacity > 0) range.strides.push_back(schedule.capacity);
    }
    ranges.emplace(spec.name, std::move(range));
  }
  return ranges;
}

// The catalog's kernels stride along y and z, but take at most one grid's worth of tiles along x.
bool CatalogSubject::allows(const Knobs& knobs, const Sizes& sizes) const {
  if (largest_buffer(op(), sizes) <= device_limits::kGrid.x) return true;
  const auto known = setting(knobs);
  const std::optional<LaunchRule>& rule = known->rule;
  return !rule || rule->resolve(sizes).grid.x <= device_limits::kGrid.x;
}

bool CatalogSubject::strides_over_grid(const Knobs& knobs) const {
  const auto known = setting(knobs);
  const std::optional<LaunchRule>& rule = known->rule;
  return rule && std::ranges::any_of(
                     rule->grid, [](const GridRule& dim) { return dim.max_blocks.has_value(); });
}

Plan CatalogSubject::plan(const Case& test) const {
  Plan plan = Plan::for_op(op(), dtype(), test.sizes);
  plan.add_step(entry(test.knobs)->program, test.sizes, test.scalars);
  if (test.most_blocks == 0 || plan.steps.empty()) return plan;
  LaunchRule rule = plan.steps.front().program().kernel().launch;
  for (GridRule& dim : rule.grid) {
    if (dim.max_blocks) dim.max_blocks = std::min(*dim.max_blocks, test.most_blocks);
  }
  for (Step& step : plan.steps) step.launch = rule.resolve(test.sizes);
  return plan;
}

Contract CatalogSubject::contract(const Case& test) const {
  const auto& depth = instance_.family->sum_depth;
  if (!depth) return {};
  const Variant& variant = instance_.variant();
  return {
      .accuracy = variant.uses_tensor_cores ? Accuracy::tf32 : Accuracy::standard,
      .sum_depth = depth(setting(test.knobs)->schedule, test.sizes),
      .has_two_pass_variance = instance_.family->has_two_pass_variance && !variant.merges_parts};
}

std::optional<std::string> CatalogSubject::find_inconsistency(const Case& test) const {
  return setting(test.knobs)->inconsistency;
}

double CatalogSubject::work(const Knobs& knobs, const Sizes& sizes) const {
  const auto known = setting(knobs);
  const Schedule& schedule = known->schedule;
  double steps = Subject::work(knobs, sizes);
  if (const auto& own = instance_.family->work) return std::max(steps, own(schedule, sizes));
  if (const std::optional<LaunchRule>& rule = known->rule) {
    const Launch launch = rule->resolve(sizes);
    const int64_t per_block =
        launch.block.count() * schedule.vector * schedule.items + schedule.capacity;
    steps =
        std::max(steps, static_cast<double>(launch.grid.count()) * static_cast<double>(per_block));
    // Each block reads what all the others of its row have left.
    if (rule->passes > 1)
      steps =
          2 * steps + static_cast<double>(launch.grid.count()) * static_cast<double>(launch.grid.x);
  }
  const std::string& reread = instance_.variant().reread_axis;
  return reread.empty()
             ? steps
             : steps * static_cast<double>(sizes.at(reread)) / static_cast<double>(schedule.vector);
}

double CatalogSubject::least_work(const Knobs& knobs) const {
  if (instance_.sizes) return 0;
  Sizes ones;
  for (const SizeSpec& spec : op().sizes) ones[spec.name] = 1;
  return work(knobs, ones);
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
