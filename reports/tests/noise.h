#pragma once

#include <cmath>
#include <numbers>
#include <random>

namespace assay {

/// Made-up timings. They are the same with any standard library, as its distributions are not used.
class Noise {
 public:
  double uniform() { return (static_cast<double>(engine_() >> 11) + 0.5) * 0x1p-53; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  /// Factors on a time. On a crowded machine, neighbours slow most runs by up to 60%.
  double quiet() { return 1 + 0.01 * normal(); }
  double crowded() {
    const double neighbours = uniform() < 0.6 ? 0.6 * uniform() : 0;
    return quiet() + neighbours;
  }

 private:
  std::mt19937_64 engine_{1};
};

}  // namespace assay
