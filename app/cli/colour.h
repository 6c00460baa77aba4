#pragma once

#include <string>
#include <string_view>

namespace assay {

/// Whether the descriptor is a terminal that understands escape codes.
bool takes_escapes(int descriptor);

/// As that, unless NO_COLOR is set to anything but the empty string.
bool wants_colour(int descriptor);

/// A report's text, with its verdict and each FAILED in colour.
std::string with_colour(std::string_view report);

}  // namespace assay
