#pragma once

// The description of an outside kernel. docs/manifests.md gives its format.

#include "properties/outside/arguments.h"
#include "properties/outside/constraints.h"
#include "properties/outside/source.h"
#include "properties/specification.h"

namespace assay {

struct Manifest {
  std::filesystem::path file;
  /// Of its settings and its CUDA C++, as they were read. Empty for compiled code.
  std::string source_digest;
  DType dtype = DType::f32;
  std::shared_ptr<const Specification> specification;
  Constraints constraints;
  Usage usage;
  /// Knobs and sizes that go together.
  Case witness;

  OutsideSource source;
  std::vector<Argument> arguments;
  /// Empty for a library.
  std::vector<Expression> grid;
  std::vector<Expression> block;
  std::optional<Expression> shared_bytes;

  Contract contract;
  std::optional<Expression> sum_depth;
};

/// Throws InputError with the file, the line and the cause.
Manifest read_manifest(const std::filesystem::path& file);

/// The part of that which reads the specification, [domain] and `require`, and finds the witness.
void read_domain(const Setting& root, Manifest& manifest);

bool is_manifest_file(const std::filesystem::path& path);

/// The name under which an argument or an expression gets a buffer's row stride.
inline std::string stride_name(const std::string& buffer) { return buffer + "_stride"; }

/// Every key that a manifest may have at its top.
const std::vector<std::string>& manifest_keys();

}  // namespace assay
