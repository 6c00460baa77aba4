#pragma once

#include <ostream>
#include <variant>

#include "app/cli/options.h"

namespace assay {

enum class ExitCode : uint8_t { held = 0, finding = 1, bad_input = 2, undecided = 3 };

struct Invocation {
  std::string command;
  Options options;
};

/// For arguments that do not parse: the command and its outputs, as far as they can be told. Every
/// other word counts as an input.
Invocation guess_invocation(const std::vector<std::string>& arguments);

/// Gives an exit code instead, having printed help or an error, when there is nothing to run.
std::variant<Invocation, ExitCode> parse_command_line(std::vector<std::string> arguments,
                                                      std::ostream& out, std::ostream& err);

}  // namespace assay
