#include "app/backend_set.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/codegen/compile.h"
#include "core/runtime/worker/worker.h"
#include "core/sim/simulator.h"

namespace assay {
namespace {

bool can_run(std::string_view backend, const Subject& subject) {
  return !subject.is_outside() || home_of(subject) == backend ||
         (backend == "sim" && subject.usage().has_ptx);
}

}  // namespace

void BackendSet::check_names(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(kBackendNames, name) == 0) {
      throw InputError("{:?} is not a back end: use {}", name, fmt::join(kBackendNames, ", "));
    }
  }
}

BackendSet::BackendSet(const std::vector<std::string>& names, const Subjects& subjects,
                       bool is_isolated) {
  check_names(names);
  const auto is_wanted = [&](std::string_view name) {
    const auto is_run = [&](const auto& subject) { return can_run(name, *subject); };
    return (names.empty() || std::ranges::count(names, name) > 0) &&
           (subjects.empty() || std::ranges::any_of(subjects, is_run));
  };
  for (const std::string_view name : std::span(kBackendNames).subspan(1)) {
    if (!is_wanted(name)) continue;
    try {
      open_hardware(name, is_isolated || std::ranges::any_of(subjects, &Subject::is_outside));
    } catch (const Unavailable& error) {
      const std::string absence = fmt::format("{} is absent: {}", name, error.what());
      if (!names.empty()) throw Unavailable("{}", absence);
      absences_.push_back(absence);
    }
  }
  if (is_wanted("sim")) open_simulator(!names.empty());
}

void BackendSet::open_hardware(std::string_view name, bool is_isolated) {
  auto backend =
      std::make_unique<DeviceBackend>(is_isolated ? open_in_worker(name) : open_device(name));
  records_.push_back({std::string(name), backend->device().description()});
  devices_.push_back(backend.get());
  all_.push_back(backend.get());
  owned_.push_back(std::move(backend));
}

void BackendSet::open_simulator(bool is_named) {
  const bool has_gpu = std::ranges::count(all_, "cuda", &Backend::name) > 0;
  SimulatorOptions options{.is_screening = has_gpu && !is_named};
  // A GPU is the better test of generated PTX, and the IR has shown any race in it.
  if (!has_gpu && codegen::has_libdevice()) options.compile_to_ptx = codegen::compile_to_ptx;
  records_.insert(
      records_.begin(),
      {"sim", options.compile_to_ptx ? "the checking interpreter, of the kernel IR and of PTX"
                                     : "the checking interpreter"});
  owned_.push_back(std::make_unique<Simulator>(std::move(options)));
  all_.insert(all_.begin(), owned_.back().get());
}

Backends BackendSet::for_subject(const Subject& subject) const {
  Backends able = all_;
  std::erase_if(able, [&](const Backend* backend) { return !can_run(backend->name(), subject); });
  return able;
}

std::string BackendSet::why_none_runs(const Subject& subject) const {
  const auto absence = std::ranges::find_if(
      absences_, [&](const std::string& text) { return text.starts_with(home_of(subject)); });
  return fmt::format("{} runs only on {}{}, which {}", subject.target(),
                     subject.usage().has_ptx ? "sim or " : "", home_of(subject),
                     absence == absences_.end() ? "--backend leaves out" : "is absent");
}

CheckRecord BackendSet::start_record(const Subject& subject) const {
  CheckRecord record{subject.target(), std::vector<Tally>(all_.size())};
  if (const Backends able = for_subject(subject); subject.is_outside() && !able.empty())
    record.deciding_backend = column_of(*able.back());
  return record;
}

size_t BackendSet::column_of(const Backend& backend) const {
  return std::ranges::find(all_, &backend) - all_.begin();
}

Report BackendSet::start_report(std::string command) const {
  return {.command = std::move(command), .backends = records_, .notes = absences_};
}

}  // namespace assay
