#pragma once

#include <array>
#include <atomic>
#include <csignal>

namespace assay {

/// While one lives, Ctrl-C, SIGTERM and a hang-up only ask for a stop. A repeat changes nothing, as
/// `timeout` and schedulers send theirs more than once.
class StopSignals {
 public:
  StopSignals() {
    is_asked = false;
    for (size_t i = 0; i < kSignals.size(); ++i) {
      earlier_[i] = std::signal(kSignals[i], [](int /*signal*/) { is_asked = true; });
      // As under nohup.
      if (earlier_[i] == SIG_IGN && kSignals[i] == SIGHUP) std::signal(SIGHUP, SIG_IGN);
    }
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() {
    for (size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], earlier_[i]);
  }

  static inline std::atomic<bool> is_asked = false;

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};

  std::array<void (*)(int), kSignals.size()> earlier_{};
};

}  // namespace assay
