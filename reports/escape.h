#pragma once

#include <string>
#include <string_view>

namespace assay {

/// For HTML and XML, between tags or in a quoted attribute. Line ends are kept.
std::string escape_markup(std::string_view text);

/// On one line, and with no tag, link, emphasis, mention or end of a table's cell.
std::string escape_markdown(std::string_view text);

}  // namespace assay
