#pragma once

// Finding the stand-in, which is a shared library, and putting it in place of NVIDIA's.

#include <filesystem>
#include <set>
#include <vector>

namespace assay::cudart {

/// Throws Unavailable if it was not installed.
const std::filesystem::path& stand_in_file();

/// Those of the symbols that belong to one of NVIDIA's libraries, and that the stand-in lacks.
std::set<std::string> lacking_among(const std::set<std::string>& symbols);

/// C or C++ that defines each of those, as a function that stops the program and names itself.
std::string stubs_for(const std::set<std::string>& lacking);

/// Whether `-lNAME` names a library that the stand-in replaces.
bool is_replaced_library(std::string_view name);

/// A program to run with the stand-in.
struct Program {
  /// For messages.
  std::string name;
  std::filesystem::path file;
  /// As NAME=VALUE, for its environment.
  std::vector<std::string> settings;
  /// Whether it has variables of its own in which one call could leave something for the next.
  bool has_statics = false;
  /// Whether its host code calls the stand-in before each load and store.
  bool is_instrumented = false;

  /// One that has been linked with the stand-in.
  static Program built_here(std::string name, std::filesystem::path file);
  /// One that has been linked with NVIDIA's shared runtime. A name with no slash is looked for on
  /// the PATH. Throws InputError if it is no program, and Unavailable if it cannot be served.
  static Program built_elsewhere(const std::string& name);
};

}  // namespace assay::cudart
