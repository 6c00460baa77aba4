#pragma once

#include <limits>
#include <set>

#include "core/tensor/program.h"

namespace assay::tensor {

/// The most that a program may take. Checked as it is recorded, before any value exists.
struct Limits {
  int64_t operations = 100'000;
  int64_t executed = 1'000'000;
  int64_t nesting = 8;
  /// Of any one value, counting an empty axis as 1.
  int64_t value_bytes = int64_t{4} << 30;

  static Limits none() {
    constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
    return {kMost, kMost, kMost, kMost};
  }
};

/// Takes operations one at a time. Layers stack: the last records, and those above it rewrite.
class Layer {
 public:
  Layer() = default;
  Layer(const Layer&) = delete;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  /// Gives a value of this type that stands for the operation's result.
  virtual ValueId bind(Operation operation, Type type) = 0;
  /// What the last layer holds so far. Every id refers to it.
  virtual const Program& recorded() const = 0;
  /// Ends the stack's life.
  virtual Program finish(ValueIds outputs) = 0;
};

/// The last layer. Trusts none above it: throws TypeError for what is ill typed or over a limit.
class Recorder final : public Layer {
 public:
  explicit Recorder(std::string name, const Limits& limits = {})
      : program_(std::move(name)), limits_(limits) {}

  ValueId bind(Operation operation, Type type) override;
  const Program& recorded() const override { return program_; }
  Program finish(ValueIds outputs) override;

 private:
  Program program_;
  Limits limits_;
  std::set<std::string> parameter_names_;
};

}  // namespace assay::tensor
