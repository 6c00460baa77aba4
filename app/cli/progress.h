#pragma once

#include <chrono>
#include <ostream>
#include <string>
#include <utility>

namespace assay {

/// One line on a terminal, redrawn in place and wiped at the end.
class Progress {
 public:
  /// Shows nothing if `terminal` is null.
  explicit Progress(std::ostream* terminal) : terminal_(terminal) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { draw(""); }

  /// Clears the line for other output.
  void wipe() {
    if (std::exchange(is_shown_, false)) draw("");
  }

  void show(const std::string& line) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_draw_) return;
    next_draw_ = now + std::chrono::milliseconds(100);
    is_shown_ = true;
    draw(line);
  }

 private:
  void draw(const std::string& line) {
    if (terminal_) *terminal_ << "\r\033[K" << line << std::flush;
  }

  std::ostream* terminal_;
  bool is_shown_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace assay
