#include "app/workload/device_set.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/codegen/compile.h"
#include "core/codegen/compiler.h"
#include "core/device/sim/simulator.h"
#include "core/device/worker/worker.h"

namespace assay {
void DeviceSet::check_names(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(kBackendNames, name) == 0) {
      throw InputError("{:?} is not a back end: use {}", name, fmt::join(kBackendNames, ", "));
    }
  }
}

DeviceSet::DeviceSet(const std::vector<std::string>& names, const Subjects& subjects,
                     bool is_isolated) {
  check_names(names);
  const auto is_wanted = [&](std::string_view name) {
    const auto is_run = [&](const auto& subject) { return can_run(name, *subject); };
    return (names.empty() || std::ranges::count(names, name) > 0) &&
           (subjects.empty() || std::ranges::any_of(subjects, is_run));
  };
  const auto needs_isolation = [](const auto& subject) { return subject->usage().needs_isolation; };
  for (const std::string_view name : std::span(kBackendNames).subspan(1)) {
    if (!is_wanted(name)) continue;
    try {
      open_hardware(name, is_isolated || std::ranges::any_of(subjects, needs_isolation));
    } catch (const Unavailable& error) {
      const std::string absence = fmt::format("{} is absent: {}", name, error.what());
      if (!names.empty()) throw Unavailable("{}", absence);
      absences_.push_back(absence);
    }
  }
  if (is_wanted("sim")) open_simulator(!names.empty());
}

void DeviceSet::open_hardware(std::string_view name, bool is_isolated) {
  std::unique_ptr<Hardware> device = is_isolated
                                         ? open_in_worker(name, this_program(), &llvm_compiler())
                                         : open_device(name, &llvm_compiler());
  records_.push_back({std::string(name), device->description()});
  hardware_.push_back(device.get());
  all_.push_back(device.get());
  owned_.push_back(std::move(device));
}

void DeviceSet::open_simulator(bool is_named) {
  const bool has_gpu = std::ranges::count(all_, "cuda", &Device::name) > 0;
  SimulatorOptions options{.is_screening = has_gpu && !is_named};
  // A GPU is the better test of generated PTX, and the IR has shown any race in it.
  if (!has_gpu && codegen::has_libdevice()) options.compile_to_ptx = codegen::compile_to_ptx;
  owned_.push_back(std::make_unique<Simulator>(options));
  records_.insert(records_.begin(), {"sim", owned_.back()->description()});
  all_.insert(all_.begin(), owned_.back().get());
}

Devices DeviceSet::for_subject(const Subject& subject) const {
  Devices able = all_;
  std::erase_if(able, [&](const Device* backend) { return !can_run(backend->name(), subject); });
  return able;
}

std::string DeviceSet::why_none_runs(const Subject& subject) const {
  const auto absence = std::ranges::find_if(
      absences_, [&](const std::string& text) { return text.starts_with(home_of(subject)); });
  return fmt::format("{} runs only on {}{}, which {}", subject.target(),
                     subject.usage().can_be_simulated ? "sim or " : "", home_of(subject),
                     absence == absences_.end() ? "--backend leaves out" : "is absent");
}

CheckRecord DeviceSet::start_record(const Subject& subject) const {
  CheckRecord record{subject.target(), std::vector<Tally>(all_.size())};
  if (const Devices able = for_subject(subject); subject.usage().only_on && !able.empty())
    record.deciding_backend = column_of(*able.back());
  return record;
}

size_t DeviceSet::column_of(const Device& backend) const {
  return std::ranges::find(all_, &backend) - all_.begin();
}

Report DeviceSet::start_report(std::string command) const {
  return {.command = std::move(command), .backends = records_, .notes = absences_};
}

}  // namespace assay
