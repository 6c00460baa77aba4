#pragma once

#include "core/kernel/artifact.h"

namespace assay {

/// An object file that stays linked into this process until it is destroyed.
class LinkedObject {
 public:
  virtual ~LinkedObject() = default;

  /// Throws BuildError if there is no such symbol.
  virtual void* symbol(const std::string& name) const = 0;
};

/// Turns the kernel IR into machine code. Only a device that is given one can run the IR, so that a
/// program which checks external code alone need not link LLVM. It may be used from several
/// threads.
class KernelCompiler {
 public:
  virtual ~KernelCompiler() = default;

  /// These two throw BuildError.
  virtual Artifact compile(const Program& program, ArtifactFormat format) const = 0;
  virtual std::unique_ptr<LinkedObject> link(std::string_view object) const = 0;

  /// The processor that it compiles for: "znver3".
  virtual std::string host_processor() const = 0;
};

}  // namespace assay
