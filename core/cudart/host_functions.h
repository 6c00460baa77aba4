#pragma once

// What an object file defines and needs, from its symbols and its debug information.

#include <filesystem>
#include <set>

#include "core/device/toolkit/kernel_signature.h"

namespace assay::cudart {

struct HostFunction {
  std::string name;
  /// A parameter that has no kind, such as a structure, cannot be passed.
  KernelSignature parameters;
  /// Its type is "void" if there is none.
  KernelParameter result;
  /// Of the parameters. They may be empty.
  std::vector<std::string> names;

  bool can_be_called() const;
};

struct ObjectFile {
  /// Throws Unavailable if it cannot be read.
  static ObjectFile read(const std::filesystem::path& file);

  std::set<std::string> defined;
  std::set<std::string> undefined;
  /// Whether it has a writable variable that is the user's, and not nvcc's or a library's.
  bool has_statics = false;
  /// Those that are `extern "C"`, and the one that kEntryPointer points to, under that name.
  std::vector<HostFunction> functions;
};

/// A variable with a function's address, by which any C++ function can be called.
inline constexpr const char* kEntryPointer = "assay_entry";

}  // namespace assay::cudart
