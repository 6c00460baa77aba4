#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/target_prefix.h"
#include "core/base/util/enum_names.h"
#include "reports/report.h"

namespace assay {

std::string format_gate(const GateRecord& gate) {
  constexpr auto kMarks = enum_names<Verdict>("ok", "FAILED", "-");
  std::vector<TableRow> rows;
  for (const auto& [name, verdict, detail] : gate.steps)
    rows.push_back({"", std::string(kMarks[verdict]), name, detail});
  std::string text =
      fmt::format("{} ({})\n{}", short_target(gate.target), gate.summary, format_table(rows));
  std::vector<std::string> sizes;
  for (const auto& [name, least, greatest] : gate.sizes) {
    sizes.push_back(least == greatest ? fmt::format("{} = {}", name, least)
                                      : fmt::format("{} from {} to {}", name, least, greatest));
  }
  if (!sizes.empty()) text += fmt::format("  It ran with {}.\n", fmt::join(sizes, ", "));
  for (const std::string& remark : gate.remarks) text += fmt::format("  {}\n", remark);
  if (gate.typical_resolution) {
    text +=
        fmt::format("  In a typical element, a relative error of {:.0e} would have been caught.\n",
                    *gate.typical_resolution);
  }
  if (gate.resolution == 0) {
    text +=
        gate.typical_resolution
            ? "  Some results were held to be exact.\n"
            : "  Results were held to be exact, so any relative error would have been caught.\n";
  } else if (gate.resolution) {
    text += fmt::format("  The smallest relative error that it could have caught is {:.1e}",
                        *gate.resolution);
    text += gate.resolution_when_large
                ? fmt::format(", and in large cases {:.1e}.\n", *gate.resolution_when_large)
                : ".\n";
  }
  if (!gate.unchecked.empty()) text += "  Not checked:\n";
  for (const std::string& what : gate.unchecked) text += fmt::format("    - {}\n", what);
  return text + "\n";
}

}  // namespace assay
