#include "properties/cases/shape_list.h"

#include <fmt/ranges.h>

#include <charconv>
#include <cmath>
#include <ranges>

#include "core/base/error.h"
#include "core/base/util/files.h"
#include "core/base/util/text.h"
#include "properties/cases/csv.h"

namespace assay {
namespace {

/// As a spreadsheet may write one: 4096, 4096.0 or 4.096E+03. It is not 1.000, which may mean 1000.
std::optional<int64_t> whole_number_in(std::string_view cell) {
  int64_t whole = 0;
  if (const auto [end, error] = std::from_chars(cell.begin(), cell.end(), whole);
      error == std::errc() && end == cell.end())
    return whole >= 0 ? std::optional(whole) : std::nullopt;
  double number = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), number);
  if (error != std::errc() || end != cell.end() || cell.ends_with(".000") || number < 0 ||
      number > 0x1p53 || number != std::floor(number))
    return std::nullopt;
  return static_cast<int64_t>(number);
}

/// In lower case, up to a colon, and with nothing between its words.
std::string label_in(const std::string& cell) {
  std::string label = lower_case(cell.substr(0, cell.find(':')));
  std::erase_if(label, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return label;
}

bool says_total(const std::string& cell) {
  static const std::set<std::string> labels{"total", "totals", "subtotal", "grandtotal"};
  return labels.contains(label_in(cell));
}

/// "Sum" and "Attention total" may be the label of a total, or the name of a layer.
bool may_say_total(const std::string& cell) {
  static const std::set<std::string> labels{"sum",  "summe",  "somme", "suma",
                                            "soma", "totaal", "合计",  "合計"};
  const std::string label = label_in(cell);
  return labels.contains(label) || label.find("total") != std::string::npos ||
         label.find("gesamt") != std::string::npos;
}

class ShapeTable {
 public:
  ShapeTable(const std::filesystem::path& file, const Subject& subject, const Pins& pins)
      : file_(file.string()), subject_(subject), defaults_(pins.sizes_for(subject.op())) {
    for (const SizeSpec& spec : subject.op().sizes) {
      if (spec.default_value) defaults_.emplace(spec.name, *spec.default_value);
      if (!defaults_.contains(spec.name)) needed_.push_back(spec.name);
      names_.push_back(spec.name);
    }
    for (const Knob& knob : subject.knobs()) names_.push_back(knob.name);
  }

  std::vector<ListedShape> read() {
    constexpr int kLimitMib = 4;
    const std::string text = read_text(file_, kLimitMib);
    for (const char separator : {',', ';', '\t'}) {
      const std::vector<CsvRow> rows = parse_csv(text, separator);
      const auto header =
          std::ranges::find_if(rows, [&](const CsvRow& row) { return take_as_header(row); });
      if (header != rows.end()) return shapes_below(*header, {header + 1, rows.end()});
    }
    throw InputError("{}: no row is a header with the columns {}", file_,
                     fmt::join(needed_.empty() ? names_ : needed_, ", "));
  }

 private:
  /// In any letter case, unless that is all that tells two apart, as with a size n and a knob N.
  const std::string* name_in(std::string_view cell) const {
    auto found = std::ranges::find(names_, cell);
    if (found == names_.end()) found = std::ranges::find(names_, lower_case(cell), lower_case);
    return found == names_.end() ? nullptr : &*found;
  }

  bool take_as_header(const CsvRow& row) {
    columns_.clear();
    std::string repeated;
    for (size_t i = 0; i < row.cells.size(); ++i) {
      const std::string* name = name_in(trimmed(row.cells[i]));
      if (name != nullptr && !columns_.emplace(*name, i).second) repeated = *name;
    }
    const bool is_header =
        !columns_.empty() && std::ranges::all_of(needed_, [&](const std::string& name) {
          return columns_.contains(name);
        });
    if (is_header && !repeated.empty())
      throw InputError("{}:{}: two columns are named {}", file_, row.line, repeated);
    return is_header;
  }

  std::vector<ListedShape> shapes_below(const CsvRow& header, std::span<const CsvRow> rows) const {
    constexpr size_t kMostShapes = 10000;
    std::vector<ListedShape> shapes;
    for (const CsvRow& row : rows) {
      if (row.has_open_quote) throw InputError("{}:{}: a quote is never closed", file_, row.line);
      const bool is_blank = std::ranges::all_of(
          row.cells, [](const std::string& cell) { return trimmed(cell).empty(); });
      if (is_blank || trimmed(row.cells.front()).starts_with('#') ||
          std::ranges::any_of(row.cells, says_total) || is_sum_of(shapes, row))
        continue;
      if (shapes.size() == kMostShapes)
        throw InputError("{}:{}: a list has at most {} shapes", file_, row.line, kMostShapes);
      shapes.push_back(shape_in(row, header.cells.size()));
    }
    if (shapes.empty())
      throw InputError("{}:{}: there is no shape below the header", file_, header.line);
    return shapes;
  }

  /// Whether the row has the sums of all the shapes, or of the last few. Shapes such as 128, 256
  /// and 384 also add up, so its label must suggest that.
  bool is_sum_of(const std::vector<ListedShape>& shapes, const CsvRow& row) const {
    if (std::ranges::none_of(row.cells, may_say_total)) return false;
    Sizes sums;
    const auto adds_up = [&](const std::pair<const std::string, size_t>& column) {
      const auto& [name, place] = column;
      const auto given = whole_number_in(place < row.cells.size() ? trimmed(row.cells[place]) : "");
      return !given || !sums.contains(name) || *given == sums.at(name);
    };
    for (const ListedShape& shape : std::views::reverse(shapes)) {
      for (const auto& [name, size] : shape.sizes) {
        if (__builtin_add_overflow(sums[name], size, &sums[name])) return false;
      }
      if (std::ranges::all_of(columns_, adds_up)) return true;
    }
    return false;
  }

  ListedShape shape_in(const CsvRow& row, size_t width) const {
    // Such as a number written 1,024, which would otherwise be read as 1.
    for (size_t i = width; i < row.cells.size(); ++i) {
      if (!trimmed(row.cells[i]).empty())
        throw InputError("{}:{}: the row has more cells than the header", file_, row.line);
    }
    ListedShape shape{row.line, defaults_};
    for (const auto& [name, column] : columns_) {
      const std::string_view cell = column < row.cells.size() ? trimmed(row.cells[column]) : "";
      if (cell.empty() && std::ranges::count(needed_, name) == 0) continue;
      const std::optional<int64_t> value = whole_number_in(cell);
      if (!value)
        throw InputError("{}:{}: {} must be a whole number, not {:?}", file_, row.line, name, cell);
      (find_named(subject_.op().sizes, name) ? shape.sizes : shape.knobs)[name] = *value;
    }
    return shape;
  }

  std::string file_;
  const Subject& subject_;
  Sizes defaults_;
  /// Of the sizes, and then the knobs.
  std::vector<std::string> names_;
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
