#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace assay {

/// A CUDA source, and each header that it or an option may include, at any depth, from its own
/// folder or one that an option names. The toolkit's are left out. Each text has a blank in place
/// of each comment.
std::vector<std::string> read_user_code(const std::filesystem::path& file, std::string_view text,
                                        const std::vector<std::string>& options);

/// The length of the string or character literal that starts the text, or else 1.
size_t length_of_literal(std::string_view code);

}  // namespace assay
