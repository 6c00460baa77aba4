#pragma once

#include <fstream>
#include <string>

namespace assay {

/// The most bytes that the process has held since the last call.
inline double take_peak_memory() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  double kibibytes = 0;
  status >> kibibytes;
  std::ofstream("/proc/self/clear_refs") << 5;
  return 1024 * kibibytes;
}

}  // namespace assay
