#pragma once

// Finding nvcc, and running it on a user's files.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/base/error.h"

namespace assay {

/// The folders of pip's packages that may hold a part of the toolkit, such as
/// site-packages/nvidia/cu13: beside assay itself, and in the active environment.
std::vector<std::filesystem::path> toolkits_from_pip();

/// A source file as nvcc is to compile it.
struct NvccSource {
  std::filesystem::path file;
  /// C++ that follows the file's own.
  std::string epilogue;
  std::vector<std::string> options;
};

/// Its message is all that nvcc has printed, with the user's own paths.
class NvccFailure : public BuildError {
 public:
  using BuildError::BuildError;
};

class Nvcc {
 public:
  /// Null if there is none.
  static const Nvcc* find();
  /// Throws Unavailable, saying how to get it.
  static const Nvcc& get();
  static std::string how_to_get();

  /// "nvcc 13.0.88, from pip, at /path/to/nvcc"
  std::string describe() const;
  /// The folder that has its bin, include and lib.
  std::filesystem::path root() const { return program_.parent_path().parent_path(); }

  // These give a file in the cache of builds, and throw NvccFailure.

  /// `phase` is "-c" or "-ptx".
  std::filesystem::path compile(const NvccSource& source, const std::string& phase) const;
  /// Takes files that are in that cache, or are the stand-in, on to a cubin, a program or a
  /// library. Each is given with the name that nvcc is to know it by. `text` is compiled with them,
  /// as C++, unless it is empty.
  std::filesystem::path combine(
      const std::vector<std::pair<std::string, std::filesystem::path>>& files,
      const std::string& text, const std::vector<std::string>& options) const;

 private:
  Nvcc(std::filesystem::path program, std::string version)
      : program_(std::move(program)), version_(std::move(version)) {}

  std::string key_for(const std::vector<std::string>& options) const;
  void run(std::vector<std::string> arguments) const;

  std::filesystem::path program_;
  std::string version_;
};

/// The first few errors of nvcc's or NVRTC's, with "file(12):" as "file:12:".
std::string first_errors(std::string_view log);

/// Throws what a compiler's messages call for: InputError for a header that is missing, Unavailable
/// for a host compiler that is, and otherwise BuildError.
[[noreturn]] void fail_build(std::string_view log);

}  // namespace assay
