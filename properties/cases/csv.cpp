#include "properties/cases/csv.h"

#include "core/base/util/text.h"

namespace assay {

std::vector<CsvRow> parse_csv(std::string_view text, char separator) {
  std::vector<CsvRow> rows{{1, {""}}};
  int64_t line = 1;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    std::string& cell = rows.back().cells.back();
    if (letter == '\n') ++line;
    if (letter == '"' && is_quoted && text.substr(i).starts_with("\"\"")) {
      cell += text[++i];
    } else if (letter == '"' && (is_quoted || trimmed(cell).empty())) {
      is_quoted = !is_quoted;
    } else if (is_quoted || (letter != separator && letter != '\n')) {
      cell += letter;
    } else if (letter == '\n') {
      rows.push_back({line, {""}});
    } else {
      rows.back().cells.emplace_back();
    }
  }
  rows.back().has_open_quote = is_quoted;
  return rows;
}

}  // namespace assay
