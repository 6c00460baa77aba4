#pragma once

#include "app/cli/parse.h"
#include "properties/subjects/subject.h"

namespace assay {

struct Console {
  std::ostream& out;
  std::ostream& err;
  /// Whether `err` is a terminal, and so shows progress.
  bool is_interactive = false;
  /// For `out`.
  bool has_colour = false;
};

/// All of the program but main. `arguments` excludes the program's name.
ExitCode run_command_line(const std::vector<std::string>& arguments, const Console& console,
                          const Subjects& known);

}  // namespace assay
