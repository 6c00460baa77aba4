#pragma once

#include <string>

namespace assay {

/// The end of a command's help, or of the program's if the name is empty.
std::string examples_of(const std::string& command);

}  // namespace assay
