// These are from the "Target ISA Notes" of NVIDIA's PTX ISA manual.

#include "core/sim/ptx/requirements.h"

#include <algorithm>
#include <climits>

namespace assay::ptx {
namespace {

struct Feature {
  /// Either may be empty, for any.
  std::string_view opcode;
  std::string_view modifier;
  int least;
  int greatest = INT_MAX;
};

/// The newest come first.
constexpr auto kFeatures = std::to_array<Feature>({
    {"", "f32x2", 100},
    {"", "e2m1x2", 100},
    {"", "e2m3x2", 100},
    {"", "e3m2x2", 100},
    {"", "ue8m0x2", 100},
    {"redux", "f32", 100, 103},
    {"wgmma", "", 90, 90},
    {"setmaxnreg", "", 90},
    {"tensormap", "", 90},
    {"stmatrix", "", 90},
    {"mapa", "", 90},
    {"getctarank", "", 90},
    {"elect", "", 90},
    {"griddepcontrol", "", 90},
    {"", "cluster", 90},
    {"", "shared::cluster", 90},
    {"cp", "bulk", 90},
    {"fence", "async", 90},
    {"mbarrier", "try_wait", 90},
    {"mbarrier", "expect_tx", 90},
    {"mbarrier", "complete_tx", 90},
    {"", "e4m3", 89},
    {"", "e5m2", 89},
    {"", "e4m3x2", 89},
    {"", "e5m2x2", 89},
    {"mbarrier", "", 80},
    {"redux", "", 80},
    {"cp", "", 80},
    {"", "bf16", 80},
    {"", "bf16x2", 80},
    {"", "tf32", 80},
    {"mma", "m16n8k16", 80},
    {"mma", "m16n8k32", 80},
    {"mma", "f64", 80},
    {"wmma", "f64", 80},
});

}  // namespace

std::optional<Requirement> Requirement::of(const Instruction& instruction) {
  const std::string& opcode = instruction.opcode;
  if ((opcode == "min" || opcode == "max") && instruction.operands.size() == 4)
    return Requirement{{100, INT_MAX}, instruction.spelling() + " of three"};
  for (const Feature& feature : kFeatures) {
    if ((feature.opcode.empty() || feature.opcode == opcode) &&
        (feature.modifier.empty() ||
         std::ranges::count(instruction.modifiers, feature.modifier) > 0))
      return Requirement{{feature.least, feature.greatest}, instruction.spelling()};
  }
  return std::nullopt;
}

void Requirement::check(const sim::Architecture& gpu) const {
  if (gpu.capability >= gpus.first && gpu.capability <= gpus.second) return;
  throw Unavailable("{}: the simulator stands for sm_{}, which has no {}; choose sm_{} as its arch",
                    place, gpu.capability, spelling, gpus.first);
}

}  // namespace assay::ptx
