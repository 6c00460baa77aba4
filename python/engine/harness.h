#pragma once

// What the engine asks of Python. assay/_harness.py answers, and names the same things.

#include "core/base/op.h"
#include "core/device/task.h"

namespace assay::python {

/// A reference as a tensor program whose extents are all fixed.
struct Trace {
  std::string program;
  std::vector<std::string> results;
  /// Whether any argument is fp8, which the program declares as f32.
  bool takes_fp8 = false;
};

/// What is known of the cases at some sizes before any values are drawn.
struct Outline {
  /// For each draw.
  std::vector<InputForm> forms;
  /// Unset if the program depends on the values, and these sizes are too large to try any.
  std::optional<Trace> trace;
  /// Whether other values may give another program.
  bool depends_on_values = false;
};

/// One case, once the user's function has made arguments of its draws.
struct Posed {
  Trace trace;
  /// For each of the program's parameters.
  std::vector<HostTensor> arguments;
  /// Whether the arguments would round at random, if the draws would.
  bool keeps_randomness = false;
};

/// A subject and its reference in Python. Only the thread that started the check may call it.
class Harness {
 public:
  virtual ~Harness() = default;

  virtual Outline outline(const Sizes& sizes) = 0;
  /// The call's buffers are the draws.
  virtual const Posed& pose(const OpCall& call) = 0;
  /// Throws Unavailable if the device has too little memory.
  virtual Execution run(const OpCall& call, const Task& task) = 0;
};

}  // namespace assay::python
