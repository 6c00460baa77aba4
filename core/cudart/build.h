#pragma once

#include "core/cudart/glue.h"
#include "core/cudart/stand_in.h"
#include "core/sim/architecture.h"

namespace assay::cudart {

/// The machine's own GPU, if it has one that the simulator knows, and otherwise an H100.
const sim::Architecture& usual_architecture();

/// Whether nvcc takes a file of this name as source.
bool is_source_file(const std::filesystem::path& file);

/// Source files with their host code, compiled by nvcc. All that is built is cached. Its members
/// throw BuildError with the compiler's messages, InputError for a file or a header that is
/// missing, and Unavailable if nvcc is.
class Build {
 public:
  struct Sources {
    std::vector<std::filesystem::path> files;
    /// As nvcc takes them.
    std::vector<std::string> options;
    /// It holds unless the options name an architecture.
    int capability;
    /// Whether its functions are to be called, in place of its main.
    bool is_library = false;
    /// For a library: C++ that follows the first file, such as what entry_pointer_to() gives.
    std::string epilogue;
  };

  /// Makes any function of the file callable as kEntryFunction. `where` is a #line directive.
  static std::string entry_pointer_to(const std::string& function, const std::string& where);

  explicit Build(Sources sources);

  const std::vector<HostFunction>& functions() const { return functions_; }
  /// Linked with the stand-in.
  Program for_simulator() const;
  /// A shared library, linked with NVIDIA's runtime.
  std::filesystem::path for_gpu() const;

 private:
  /// Gives the object files. Those for a GPU have no instruments, as they may be timed.
  std::vector<std::filesystem::path> compile(bool instruments) const;
  std::filesystem::path link(const std::string& glue, std::vector<std::string> options,
                             bool has_stand_in) const;

  Sources sources_;
  std::vector<std::string> compile_options_;
  std::vector<std::string> link_options_;
  std::vector<std::string> device_options_;
  std::vector<std::filesystem::path> objects_;
  std::vector<HostFunction> functions_;
  std::set<std::string> undefined_;
  bool is_relocatable_ = false;
  bool has_statics_ = false;
  bool has_own_sanitizer_ = false;
  bool is_instrumented_ = false;
};

}  // namespace assay::cudart
