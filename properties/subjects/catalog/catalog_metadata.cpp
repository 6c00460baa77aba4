#include "properties/subjects/catalog/catalog_metadata.h"

#include "core/base/error.h"
#include "core/catalog/selection.h"
#include "core/catalog/target.h"

namespace assay {
namespace {

std::optional<std::string> find_clash(const Instance& instance, const std::string& target) {
  for (const Instance& other : listed_instances()) {
    if (other != instance && device_symbol(target_of(other)) == device_symbol(target))
      return fmt::format("another entry, {}, has its target or its symbol", target_of(other));
  }
  if (parse_target(target) != instance) return "its target does not lead back to it";
  return std::nullopt;
}

std::optional<std::string> find_wrong_selection(const Instance& instance, const Sizes& sizes) {
  const Request request{instance.dtype, kind_of(instance.family->op), sizes, instance.schedule};
  try {
    const Instance chosen = specialize(request, Processor::gpu);
    // A fixed entry stands in for its family's, and the family's for one that was made on demand.
    const bool must_be_itself = std::ranges::count(fixed_instances(), instance) > 0;
    if (must_be_itself ? chosen == instance
                       : chosen.family == instance.family && chosen.schedule == instance.schedule)
      return std::nullopt;
    return fmt::format("its own request selects {}", target_of(chosen));
  } catch (const InputError& error) {
    return fmt::format("its own request selects nothing: {}", error.what());
  }
}

}  // namespace

std::optional<std::string> find_misfit(const CatalogSubject& subject, const Case& test) {
  const std::shared_ptr<const Entry> entry = subject.entry(test.knobs);
  Instance instance = subject.instance();
  // An authored program has no schedule but its block's width.
  instance.schedule = entry->descriptor.specialization.schedule.value_or(instance.schedule);
  if (auto clash = find_clash(instance, entry->descriptor.target)) return clash;

  const OpSignature& op = subject.op();
  const bool takes_sizes = !instance.sizes || instance.family->always_takes_sizes;
  const size_t expected = op.buffers.size() + op.scalars.size() +
                          (takes_sizes ? op.sizes.size() : 0) +
                          entry->program.kernel().launch.pass_parameters();
  if (const size_t count = Artifact::of(*entry).argument_count(); count != expected)
    return fmt::format("it takes {} arguments, where {} has {}", count, op.name, expected);
  return find_wrong_selection(instance, test.sizes);
}

}  // namespace assay
