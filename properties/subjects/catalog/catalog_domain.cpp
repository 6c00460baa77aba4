#include "properties/subjects/catalog/catalog_domain.h"

#include <algorithm>

#include "core/base/error.h"

namespace assay {

CatalogDomain::CatalogDomain(Instance instance, std::vector<Knob> knobs,
                             CatalogSubject::EntryMaker make)
    : Domain(implied, std::move(knobs)), instance_(std::move(instance)), make_(std::move(make)) {
  instance_.schedule.variant = instance_.variant().name;
}

std::shared_ptr<const Entry> CatalogDomain::entry(const Knobs& knobs) const {
  return entries_.get(knobs, [&] {
    Instance instance = instance_;
    instance.schedule = instance_.schedule.with(knobs);
    return std::make_shared<const Entry>(make_ ? make_(instance) : make_entry(instance));
  });
}

bool CatalogDomain::accepts(const Knobs& knobs) const {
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

std::shared_ptr<const CatalogDomain::Setting> CatalogDomain::setting(const Knobs& knobs) const {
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
    made->ranges = ranges_of(made->schedule, made->rule.value_or(LaunchRule{}));
    return made;
  });
}

std::optional<SizeRanges> CatalogDomain::ranges(const Knobs& knobs) const {
  return setting(knobs)->ranges;
}

SizeRanges CatalogDomain::ranges_of(const Schedule& schedule, const LaunchRule& rule) const {
  SizeRanges ranges;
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
bool CatalogDomain::allows(const Knobs& knobs, const Sizes& sizes) const {
  if (largest_buffer(op(), sizes) <= device_limits::kGrid.x) return true;
  const auto known = setting(knobs);
  const std::optional<LaunchRule>& rule = known->rule;
  return !rule || rule->resolve(sizes).grid.x <= device_limits::kGrid.x;
}

bool CatalogDomain::strides_over_grid(const Knobs& knobs) const {
  const auto known = setting(knobs);
  const std::optional<LaunchRule>& rule = known->rule;
  return rule && std::ranges::any_of(
                     rule->grid, [](const GridRule& dim) { return dim.max_blocks.has_value(); });
}

std::optional<double> CatalogDomain::work(const Knobs& knobs, const Sizes& sizes) const {
  const auto known = setting(knobs);
  const Schedule& schedule = known->schedule;
  auto steps = static_cast<double>(largest_buffer(op(), sizes));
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

std::set<int64_t> CatalogDomain::numbers(const Knobs& knobs) const {
  std::set<int64_t> all;
  for (const auto& [name, range] : ranges(knobs).value_or(SizeRanges{}))
    all.insert(range.strides.begin(), range.strides.end());
  return all;
}

}  // namespace assay
