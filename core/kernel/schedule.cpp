#include "core/kernel/schedule.h"

#include <charconv>

#include "core/base/error.h"
#include "core/base/util/integer.h"

namespace assay {
namespace {

struct Field {
  std::string_view name;
  /// The letter before the field's number in a target.
  std::string_view tag;
  int64_t* value;
  int64_t min;
  int64_t max;
};

std::array<Field, 9> fields_of(Schedule& schedule) {
  return {{{"threads_x", "", &schedule.threads.x, 1, device_limits::kBlock.x},
           {"threads_y", "x", &schedule.threads.y, 1, device_limits::kBlock.y},
           {"threads_z", "x", &schedule.threads.z, 1, device_limits::kBlock.z},
           {"vector", "v", &schedule.vector, 1, kMaxLanes},
           {"items", "i", &schedule.items, 1, int64_t{1} << 20},
           {"capacity", "c", &schedule.capacity, 0, int64_t{1} << 30},
           {"streaming", "s", &schedule.streaming, 0, 1},
           {"stages", "p", &schedule.stages, 1, 16},
           {"strips", "r", &schedule.strips, 1, 1024}}};
}

}  // namespace

Knobs Schedule::knobs() const {
  Schedule copy = *this;
  Knobs result;
  for (const Field& field : fields_of(copy)) result.emplace(field.name, *field.value);
  return result;
}

Schedule Schedule::with(const Knobs& knobs) const {
  Schedule result = *this;
  const auto fields = fields_of(result);
  for (const auto& [name, value] : knobs) {
    const Field* field = find_named(fields, name);
    if (!field) throw InputError("a schedule has no '{}'", name);
    *field->value = value;
  }
  return result;
}

void Schedule::check() const {
  Schedule copy = *this;
  for (const Field& field : fields_of(copy)) {
    if (*field.value < field.min || *field.value > field.max) {
      throw InputError("{} must be {} to {}, not {}", field.name, field.min, field.max,
                       *field.value);
    }
  }
  if (threads.count() > device_limits::kThreads) {
    throw InputError("a block of {} threads is over the limit of {}", to_string(threads),
                     device_limits::kThreads);
  }
  if (!is_power_of_two(vector)) throw InputError("vector must be a power of two, not {}", vector);
}

std::string to_string(const Schedule& schedule) {
  std::string text = to_string(schedule.threads);
  if (schedule.vector != 1) text += fmt::format("v{}", schedule.vector);
  if (schedule.items != 1) text += fmt::format("i{}", schedule.items);
  if (schedule.capacity != 0) text += fmt::format("c{}", schedule.capacity);
  if (schedule.streaming != 0) text += fmt::format("s{}", schedule.streaming);
  if (schedule.stages != 1) text += fmt::format("p{}", schedule.stages);
  if (schedule.strips != 1) text += fmt::format("r{}", schedule.strips);
  return text;
}

std::optional<Schedule> parse_schedule(std::string_view text) {
  Schedule schedule;
  for (const Field& field : fields_of(schedule)) {
    if (!text.starts_with(field.tag)) continue;
    const auto [end, error] =
        std::from_chars(text.begin() + field.tag.size(), text.end(), *field.value);
    if (error != std::errc()) return std::nullopt;
    text.remove_prefix(end - text.begin());
  }
  return text.empty() ? std::optional(schedule) : std::nullopt;
}

}  // namespace assay
