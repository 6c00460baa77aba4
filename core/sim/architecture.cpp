#include "core/sim/architecture.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"

namespace assay::sim {
namespace {

constexpr int kKiB = 1024;
constexpr int kMiB = 1024 * kKiB;
constexpr int64_t kGiB = int64_t{1024} * kMiB;

// The limits are from the table of compute capabilities in NVIDIA's programming guide.
constexpr std::array<Architecture, 9> kArchitectures{{
    {75, {"T4"}, 40, 1024, 16, 64 * kKiB, 0, 4 * kMiB, 16 * kGiB},
    {80, {"A100"}, 108, 2048, 32, 164 * kKiB, kKiB, 40 * kMiB, 80 * kGiB},
    {86, {"A10"}, 72, 1536, 16, 100 * kKiB, kKiB, 6 * kMiB, 24 * kGiB},
    {87, {"Orin"}, 16, 1536, 16, 164 * kKiB, kKiB, 4 * kMiB, 32 * kGiB},
    {89, {"L40S"}, 142, 1536, 24, 100 * kKiB, kKiB, 96 * kMiB, 48 * kGiB},
    {90,
     {"H100"},
     device_limits::kProcessors,
     device_limits::kResidentThreads,
     device_limits::kResidentBlocks,
     device_limits::kSharedBytes + device_limits::kReservedSharedBytes,
     device_limits::kReservedSharedBytes,
     50 * kMiB,
     80 * kGiB},
    {100, {"B200"}, 148, 2048, 32, 228 * kKiB, kKiB, 126 * kMiB, 180 * kGiB},
    {103, {"B300"}, 148, 2048, 32, 228 * kKiB, kKiB, 126 * kMiB, 270 * kGiB},
    {120, {"RTX 5090"}, 170, 1536, 24, 100 * kKiB, kKiB, 96 * kMiB, 32 * kGiB},
}};

}  // namespace

const Architecture& Architecture::h100() { return *find(90); }

const Architecture* Architecture::find(int capability) {
  const auto* found = std::ranges::find(kArchitectures, capability, &Architecture::capability);
  return found == kArchitectures.end() ? nullptr : found;
}

const Architecture& Architecture::named(std::string_view name) {
  const std::string_view plain =
      name.ends_with('a') || name.ends_with('f') ? name.substr(0, name.size() - 1) : name;
  std::vector<std::string> names;
  for (const Architecture& architecture : kArchitectures) {
    if (names.emplace_back(fmt::format("sm_{}", architecture.capability)) == plain)
      return architecture;
  }
  throw InputError("the simulator cannot stand for {:?}: use {}", name, fmt::join(names, ", "));
}

}  // namespace assay::sim
