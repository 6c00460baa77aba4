#pragma once

// The description of an external kernel. docs/manifests.md gives its format.

#include "properties/subjects/manifest/arguments.h"
#include "properties/subjects/manifest/buffer_table.h"
#include "properties/subjects/manifest/constraints.h"
#include "properties/subjects/manifest/source.h"
#include "properties/subjects/reference.h"

namespace assay {

struct Manifest {
  std::filesystem::path file;
  /// Its name in reports.
  std::string target;
  /// Of its settings and its CUDA C++, as they were read. Empty for compiled code.
  std::string source_digest;
  std::shared_ptr<const Reference> reference;
  BufferTable buffers;
  Constraints constraints;
  Usage usage;
  /// Knobs and sizes that go together.
  Case witness;

  ManifestSource source;
  std::vector<Argument> arguments;
  /// Empty for a library or a launcher.
  std::vector<Expression> grid;
  std::vector<Expression> block;
  std::optional<Expression> shared_bytes;

  Contract contract;
  std::optional<Expression> sum_depth;
};

/// Throws InputError with the file, the line and the cause.
Manifest read_manifest(const std::filesystem::path& file);

/// The part of that which reads the reference, [domain] and `require`, and finds the witness.
void read_domain(const Setting& root, const Storage& storage, Manifest& manifest);

bool is_manifest_file(const std::filesystem::path& path);

/// The name under which an argument or an expression gets a buffer's row stride.
inline std::string stride_name(const std::string& buffer) { return buffer + "_stride"; }

/// Every key that a manifest may have at its top.
const std::vector<std::string>& manifest_keys();

}  // namespace assay
