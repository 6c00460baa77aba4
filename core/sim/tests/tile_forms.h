#pragma once

#include "core/base/host_tensor.h"
#include "core/sim/tensor_cores.h"

namespace assay {

/// A kernel around one instruction that works on a tile. Each block of 128 threads is one trial.
struct TileForm {
  static constexpr int64_t kTrials = 24;
  static constexpr int64_t kThreads = 128;
  /// Of each operand in one trial.
  static constexpr int64_t kWords = 4096;

  std::string name;
  /// What the three operands hold.
  std::array<sim::Element, 3> operands;
  /// It has the addresses of its trial's operands in a, b and c, and of its results in d, which are
  /// zeros. `map` is that of 128 bytes of scratch. Its thread is t, and its warp w. x and y are
  /// spare 64-bit registers, i and j 32-bit ones, and p a predicate.
  std::string body;
  int64_t result_words = kWords;

  /// Its parameters are the results, the operands and the scratch.
  std::string ptx() const;
  /// Trials differ in how far apart their values lie, and in how many are special.
  HostTensor make_operands() const;

  /// Statements that fill `kWords` of the shared array from such an address, and fence them.
  static std::string fill_shared(const std::string& array, const std::string& from);
  /// Statements that copy `kWords` from one generic address to another.
  static std::string copy_words(const std::string& to, const std::string& from);
};

struct TileFamily {
  std::string name;
  std::vector<TileForm> forms;
};

std::vector<TileFamily> product_families();
std::vector<TileFamily> copy_families();

}  // namespace assay
