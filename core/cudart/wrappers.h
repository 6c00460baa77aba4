#pragma once

// The calls of the C and C++ libraries that the stand-in must know of. The linker's --wrap sends a
// program's own calls through these.

#include <set>
#include <string>

namespace assay::cudart {

struct Wrappers {
  /// C++ to link with the program.
  std::string text;
  /// The linker's options, with commas between them.
  std::string options;
};

/// For those of a program's undefined symbols that allocate, fill or copy memory, or order threads.
Wrappers wrappers_for(std::set<std::string> undefined);

}  // namespace assay::cudart
