#pragma once

#include <string>
#include <vector>

namespace assay {

using TableRow = std::vector<std::string>;

/// Lines up the columns. `alignments` has '<' or '>' for each; further ones go left.
std::string format_table(const std::vector<TableRow>& rows, std::string_view alignments = "");

/// `word` as a shell must see it to read it as one argument.
std::string shell_quote(std::string_view word);

}  // namespace assay
