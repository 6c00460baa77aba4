#pragma once

#include "core/catalog/family.h"
#include "core/kernel/entry.h"

namespace assay {

/// In the order of their ops.
const std::deque<Family>& all_families();
/// Throws InputError for an op that the catalog lacks.
const Family& family_of(std::string_view op);
/// Replaces its op's family, if there is one. Not while another thread uses the catalog.
void put_family(Family family);

/// All that is needed to build an entry. Cheap, where an entry is not.
struct Instance {
  const Family* family = nullptr;
  DType dtype = DType::f32;
  Schedule schedule;
  /// Unset for an entry that takes its sizes at launch.
  std::optional<Sizes> sizes;
  /// An authored instance has sizes, and takes only the block's width from the schedule.
  Layer layer = Layer::logical;

  /// Throws InputError if the family has none of the schedule's name.
  const Variant& variant() const;

  bool operator==(const Instance&) const = default;
};

/// The constructor: an independent entry for any shape and schedule.
/// Throws InputError for a request that is wrong, and BuildError for one that does not fit.
Entry make_entry(Instance instance, const ir::Limits& limits = {});

/// The small f32 entries that always exist.
const std::vector<Instance>& fixed_instances();

/// The fixed entries, then each family under its listed and tuned schedules in each dtype.
std::vector<Instance> listed_instances();

}  // namespace assay
