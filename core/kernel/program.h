#pragma once

#include <memory>

#include "core/kernel/builder.h"

namespace assay {

/// A verified kernel with its fingerprint. Cheap to copy, and never changes.
class Program {
 public:
  /// Throws BuildError.
  explicit Program(ir::Kernel kernel, const ir::Limits& limits = {});

  const ir::Kernel& kernel() const { return *kernel_; }
  const std::string& fingerprint() const { return fingerprint_; }

 private:
  std::shared_ptr<const ir::Kernel> kernel_;
  std::string fingerprint_;
};

/// Declares the parameters, then says what the threads do.
using Body = std::function<void(Builder&)>;

/// A body that leaves its launch to a schedule.
struct LogicalProgram {
  std::string name;
  Body body;

  Program apply(const Schedule& schedule, const ir::Limits& limits = {}) const;
};

/// A body written for one launch.
struct AuthoredProgram {
  std::string name;
  Dim3 grid;
  Dim3 block;
  Body body;

  Program build(const ir::Limits& limits = {}) const;
};

}  // namespace assay
