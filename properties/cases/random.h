#pragma once

#include <rapidcheck/Random.h>

#include <numeric>

#include "core/base/util/hash.h"
#include "properties/cases/generators.h"

namespace assay {

/// Draws in the order of the calls. Nesting draws in one expression would leave it to the compiler.
class Random {
 public:
  enum Stream : uint8_t { knobs, data, placed, crossed };

  Random(std::string_view target, uint64_t seed, Stream stream, int64_t index)
      : random_(rc::Random::Key{seed, hash64(target), stream, static_cast<uint64_t>(index)}) {}

  template <class T>
  T draw(const rc::Gen<T>& generator) {
    return generator(random_.split(), rc::kNominalSize).value();
  }
  int64_t between(int64_t low, int64_t high) { return gen::within(bits(), low, high); }
  int64_t below(size_t bound) { return between(0, static_cast<int64_t>(bound) - 1); }
  bool chance(int percent) { return below(100) < percent; }
  uint64_t bits() { return random_.split().next(); }

  template <class T>
  T among(const std::vector<T>& items) {
    return items[below(items.size())];
  }
  /// An index, each as likely as its weight.
  size_t weighted(const std::vector<int>& weights) {
    int64_t point = below(std::accumulate(weights.begin(), weights.end(), 0));
    size_t index = 0;
    while (point >= weights[index]) point -= weights[index++];
    return index;
  }
  template <class T>
  std::vector<T> shuffled(std::vector<T> items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
    return items;
  }

 private:
  rc::Random random_;
};

}  // namespace assay
