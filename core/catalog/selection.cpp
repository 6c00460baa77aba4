#include "core/catalog/selection.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/util/enum_names.h"
#include "core/base/util/integer.h"

namespace assay {
namespace {

const Family* find_family(const Kind& kind) {
  for (const Family& family : all_families()) {
    if (kind_of(family.op) == kind) return &family;
  }
  return nullptr;
}

const Family& serving_family(const Request& request) {
  const Family* family = find_family(request.kind);
  if (!family) {
    throw InputError("the catalog has no {}{{{}}}", request.kind.name,
                     enum_names<Affine>("none", "scale", "scale_bias")[request.kind.affine]);
  }
  family->signature().check(request.sizes);
  return *family;
}

bool is_allowed(const Request& request, const Instance& instance) {
  return request.allows_tensor_cores || !instance.variant().uses_tensor_cores;
}

Schedule usual_schedule(const Request& request, Processor processor) {
  const Family& family = serving_family(request);
  const Instance usual{&family, request.dtype,
                       family.tune(processor, request.dtype, request.sizes)};
  return is_allowed(request, usual) ? usual.schedule
                                    : family.tune_without_tensor_cores(request.sizes);
}

std::optional<Schedule> tuned_schedule(const Request& request, Processor processor,
                                       const TuningTable& table) {
  for (const TunedSchedule& tuned : table) {
    if (tuned.is_for(processor, serving_family(request), request.dtype, request.sizes) &&
        is_allowed(request, tuned.instance))
      return tuned.instance.schedule;
  }
  return std::nullopt;
}

const Instance* find_fixed(const Request& request) {
  const Family* family = find_family(request.kind);
  for (const Instance& instance : fixed_instances()) {
    Schedule wanted = request.schedule.value_or(instance.schedule);
    if (wanted.variant.empty()) wanted.variant = instance.family->variants.front().name;
    if (instance == Instance{family, request.dtype, wanted, request.sizes, instance.layer}) {
      return &instance;
    }
  }
  return nullptr;
}

}  // namespace

Kind kind_of(std::string_view op) {
  if (op == "rmsnorm") return {"rmsnorm", Affine::scale};
  if (op == "layernorm_affine") return {"layernorm", Affine::scale_bias};
  return {std::string(op)};
}

std::optional<Selection> select(const Request& request) {
  const Instance* instance = find_fixed(request);
  if (!instance) return std::nullopt;
  return Selection{request.kind, make_entry(*instance).descriptor};
}

Schedule adapt_schedule(const Request& request, Processor processor, const std::string& variant,
                        const Knobs& knobs) {
  const Family& family = serving_family(request);
  const Variant* named =
      variant.empty() ? family.variants.data() : find_named(family.variants, variant);
  if (named && named->is_added)
    return (processor == Processor::gpu ? named->listed.front() : named->listed.back()).with(knobs);
  if (named && !variant.empty()) processor = named->made_for.value_or(processor);
  Schedule schedule = usual_schedule(request, processor);
  if (!variant.empty() && variant != schedule.variant) {
    schedule.variant = variant;
    // Variants may differ in what their knobs mean.
    const std::vector<Schedule>& listed =
        Instance{&family, request.dtype, schedule}.variant().listed;
    const auto suits = [&](const Schedule& other) {
      return (other.threads.count() == 1) == (processor == Processor::cpu);
    };
    if (const auto found = std::ranges::find_if(listed, suits); found != listed.end())
      schedule = *found;
  }
  schedule = schedule.with(knobs);
  schedule.check();
  const Variant& used = Instance{&family, request.dtype, schedule}.variant();
  const auto extent = [&](const std::string& axis) {
    return axis.empty() ? 1 : std::max<int64_t>(request.sizes.at(axis), 1);
  };
  if (const Knob* capacity = find_named(used.knobs, "capacity")) {
    if (schedule.capacity == 0 && used.capacity_axis.empty())
      schedule.capacity = capacity->choices.back();
    schedule.capacity = std::max(schedule.capacity, extent(used.capacity_axis));
  } else {
    schedule.capacity = 0;
  }
  for (const char* knob : {"items", "threads_y", "stages", "strips"}) {
    if (!find_named(used.knobs, knob)) schedule = schedule.with({{knob, 1}});
  }
  if (!used.tile_axis.empty())
    schedule.items = ceil_div(extent(used.tile_axis), schedule.threads.x * schedule.vector);
  return schedule.with(knobs);
}

Instance specialize(const Request& request, Processor processor, const TuningTable& table) {
  const std::optional<Schedule> tuned =
      request.schedule ? std::nullopt : tuned_schedule(request, processor, table);
  if (const Instance* fixed = tuned ? nullptr : find_fixed(request)) return *fixed;
  const Family* family = &serving_family(request);
  const std::optional<Schedule>& chosen = tuned ? tuned : request.schedule;
  Instance instance{family, request.dtype, chosen ? *chosen : usual_schedule(request, processor)};
  instance.schedule.variant = instance.variant().name;
  try {
    make_entry(instance).program.kernel().launch.resolve(request.sizes);
  } catch (const Error& error) {
    throw InputError("cannot specialize {}: {}", family->op, error.what());
  }
  return instance;
}

}  // namespace assay
