#pragma once

// Plain text that every form of a report shares. It may hold names from users' files.

#include "reports/report.h"

namespace assay {

/// The answer to "is anything wrong?", in a few words.
std::string headline_of(const Report& report);

/// "2 findings", or "1 new, 2 known and 1 fixed findings" if they are not all new.
std::string count_findings(const Report& report);
/// "1 regressed, 19 unchanged"
std::string count_changes(const Comparisons& comparisons);

/// "race in k.toml on sim"
std::string title_of(const FindingRecord& record);
/// "new since 2026-03-01 (1a2b3c4d5e), last passed 2026-02-28 (5e4d3c2b1a), in 12 cases"
std::string describe_standing(const FindingGroup& group);
/// "5.1% slower since 2026-03-01, in 1a2b3c4d5e..5e4d3c2b1a"
std::string describe_change(const LevelChange& change);
/// "fuzz, 2026-03-01 (1a2b3c4d5e), on box, seed 7, shard 0/2"
std::string describe_run(const RunRecord& run);

TableRow comparison_columns();
TableRow comparison_row(const Comparison& comparison);

/// For a trend's late jump: "10.0 times as slow in its last two runs".
std::string describe_jump(double ratio);
/// Its target, and its id if that is not the one of the group's first.
std::string describe_member(const FindingRecord& record, const FindingGroup& group);

}  // namespace assay
