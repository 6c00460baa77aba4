#include "properties/gate/shape_list.h"

#include <fmt/ranges.h>

#include <charconv>

#include "core/base/error.h"
#include "core/base/files.h"
#include "core/base/text.h"

namespace assay {
namespace {

struct CsvRow {
  int64_t line;
  std::vector<std::string> cells;
};

/// Quoted cells may hold the separator, doubled quotes and line ends.
std::vector<CsvRow> parse_csv(std::string_view text, char separator) {
  std::vector<CsvRow> rows{{1, {""}}};
  int64_t line = 1;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    std::string& cell = rows.back().cells.back();
    const bool ends_line =
        letter == '\n' || (letter == '\r' && !text.substr(i).starts_with("\r\n"));
    if (ends_line) ++line;
    if (letter == '"' && is_quoted && text.substr(i).starts_with("\"\"")) {
      cell += text[++i];
    } else if (letter == '"' && (is_quoted || trimmed(cell).empty())) {
      is_quoted = !is_quoted;
    } else if (is_quoted || (letter != separator && !ends_line)) {
      cell += letter;
    } else if (ends_line) {
      rows.push_back({line, {""}});
    } else {
      rows.back().cells.emplace_back();
    }
  }
  if (is_quoted) rows.back().cells = {"a quote that is never closed"};
  return rows;
}

class ShapeTable {
 public:
  ShapeTable(const std::filesystem::path& file, const Subject& subject, const Pins& pins)
      : file_(file.string()), subject_(subject), defaults_(pins.sizes_for(subject.op())) {
    for (const SizeSpec& spec : subject.op().sizes) {
      if (spec.default_value) defaults_.emplace(spec.name, *spec.default_value);
      if (!defaults_.contains(spec.name)) needed_.push_back(spec.name);
    }
  }

  std::vector<ListedShape> read() {
    const std::string contents = read_file(file_);
    if (is_utf16(contents)) throw InputError("{}: it is UTF-16: save it as UTF-8", file_);
    for (const char separator : {',', ';', '\t'}) {
      const std::vector<CsvRow> rows = parse_csv(without_byte_order_mark(contents), separator);
      const auto header =
          std::ranges::find_if(rows, [&](const CsvRow& row) { return take_as_header(row); });
      if (header == rows.end()) continue;
      std::vector<ListedShape> shapes;
      for (const CsvRow& row : std::span(header + 1, rows.end())) {
        const bool is_blank = std::ranges::all_of(
            row.cells, [](const std::string& cell) { return trimmed(cell).empty(); });
        if (!is_blank && !trimmed(row.cells.front()).starts_with('#'))
          shapes.push_back(shape_in(row, header->cells.size()));
      }
      if (shapes.empty())
        throw InputError("{}:{}: there is no shape below the header", file_, header->line);
      return shapes;
    }
    throw InputError("{}: no row is a header with the columns {}", file_, fmt::join(needed_, ", "));
  }

 private:
  bool take_as_header(const CsvRow& row) {
    columns_.clear();
    std::string repeated;
    const auto look_for = [&](const std::string& name) {
      for (size_t i = 0; i < row.cells.size(); ++i) {
        if (lower_case(trimmed(row.cells[i])) == lower_case(name) &&
            !columns_.emplace(name, i).second)
          repeated = name;
      }
    };
    for (const SizeSpec& spec : subject_.op().sizes) look_for(spec.name);
    for (const Knob& knob : subject_.knobs()) look_for(knob.name);
    const bool is_header =
        !columns_.empty() && std::ranges::all_of(needed_, [&](const std::string& name) {
          return columns_.contains(name);
        });
    if (is_header && !repeated.empty())
      throw InputError("{}:{}: two columns are named {}", file_, row.line, repeated);
    return is_header;
  }

  ListedShape shape_in(const CsvRow& row, size_t width) const {
    // Such as a number written 1,024, which would otherwise be read as 1.
    for (size_t i = width; i < row.cells.size(); ++i) {
      if (!trimmed(row.cells[i]).empty())
        throw InputError("{}:{}: the row has more cells than the header", file_, row.line);
    }
    ListedShape shape{row.line, defaults_};
    for (const auto& [name, column] : columns_) {
      std::string_view cell = column < row.cells.size() ? trimmed(row.cells[column]) : "";
      if (cell.empty() && std::ranges::count(needed_, name) == 0) continue;
      if (cell.ends_with(".0")) cell.remove_suffix(2);
      int64_t value = -1;
      const auto [end, error] = std::from_chars(cell.begin(), cell.end(), value);
      if (error != std::errc() || end != cell.end() || value < 0)
        throw InputError("{}:{}: {} must be a whole number, not {:?}", file_, row.line, name, cell);
      (find_named(subject_.op().sizes, name) ? shape.sizes : shape.knobs)[name] = value;
    }
    return shape;
  }

  std::string file_;
  const Subject& subject_;
  Sizes defaults_;
  std::vector<std::string> needed_;
  Named<size_t> columns_;
};

}  // namespace

std::vector<ListedShape> read_shape_list(const std::filesystem::path& file, const Subject& subject,
                                         const Pins& pins) {
  return ShapeTable(file, subject, pins).read();
}

std::vector<Case> cases_of_shape(const Subject& subject, Sampling sampling,
                                 const ListedShape& shape) {
  constexpr size_t kMostSettings = 8;
  constexpr size_t kFewestCases = 4;
  if (!sampling.pins.inputs.empty() && sampling.pins.sizes_for(subject.op()) != shape.sizes)
    return {};
  sampling.pins.sizes = shape.sizes;
  for (const auto& [name, value] : shape.knobs) sampling.pins.knobs[name] = value;
  const Placement placement(subject, sampling);
  std::vector<Knobs> settings = placement.settings(8 * kMostSettings);
  std::erase_if(settings, [&](const Knobs& knobs) { return !subject.takes(knobs, shape.sizes); });
  std::vector<Case> cases;
  for (size_t i = 0;
       !settings.empty() && i < std::clamp(settings.size(), kFewestCases, kMostSettings); ++i) {
    if (auto test =
            placement.place(settings[i % settings.size()], shape.sizes, Placement::data_in_turn(i),
                            shape.line * 100 + std::ssize(cases)))
      cases.push_back(std::move(*test));
  }
  return cases;
}

}  // namespace assay
