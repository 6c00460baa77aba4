#include "app/backend_set.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/sim/simulator.h"

namespace assay {

BackendSet::BackendSet(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(kBackendNames, name) == 0) {
      throw InputError("{:?} is not a back end: use {}", name, fmt::join(kBackendNames, ", "));
    }
  }
  for (const std::string_view name : kBackendNames) {
    if (!names.empty() && std::ranges::count(names, name) == 0) continue;
    try {
      open(name);
    } catch (const Unavailable& error) {
      const std::string absence = fmt::format("{} is absent: {}", name, error.what());
      if (!names.empty()) throw Unavailable("{}", absence);
      absences_.push_back(absence);
    }
  }
}

void BackendSet::open(std::string_view name) {
  std::string description = "the checking interpreter";
  if (name == "sim") {
    owned_.push_back(std::make_unique<Simulator>());
  } else {
    auto backend =
        std::make_unique<DeviceBackend>(name == "cpu" ? open_cpu_device() : open_cuda_device());
    description = backend->device().description();
    devices_.push_back(backend.get());
    owned_.push_back(std::move(backend));
  }
  all_.push_back(owned_.back().get());
  records_.push_back({std::string(name), description});
}

Report BackendSet::start_report(std::string command) const {
  return {.command = std::move(command), .backends = records_, .notes = absences_};
}

}  // namespace assay
