#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

struct CsvRow {
  int64_t line = 0;
  std::vector<std::string> cells;
  /// If so, it took in all the rest of the text.
  bool has_open_quote = false;
};

/// Of text from read_text(). Quoted cells may hold the separator, doubled quotes and line ends.
std::vector<CsvRow> parse_csv(std::string_view text, char separator);

}  // namespace assay
