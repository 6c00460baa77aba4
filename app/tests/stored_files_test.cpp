// What every command does with the files that a user keeps.

#include "app/known_findings.h"
#include "app/tests/fixture.h"
#include "reports/history/database.h"

namespace assay {
namespace {

class StoredFiles : public CommandLine {
 protected:
  void SetUp() override {
    write_file(folder / "t.json", R"({"benchmarks": [{"name": "a", "real_time": 1}]})");
    ASSERT_EQ(run("import @t.json --commit one --db @good.db"), ExitCode::held) << err;
  }

  void expect_refused_untouched(const std::string& name, const std::vector<std::string>& lines) {
    const std::string before = read_file(folder / name);
    for (const std::string& line : lines) {
      EXPECT_EQ(run(line + " --out @out"), ExitCode::bad_input) << line;
      EXPECT_THAT(err, testing::HasSubstr("version 2, and this assay reads up to version 1"))
          << line;
      EXPECT_EQ(read_file(folder / name), before) << line;
    }
  }
};

TEST_F(StoredFiles, AListOfKnownFindingsOfVersion1Opens) {
  const auto race = [](const char* target, const char* backend) {
    return FindingRecord{target, backend, {FindingKind::race}};
  };
  std::vector<FindingRecord> findings{{.id = "5f3a9c01"},
                                      race("gpu/transpose_rows.toml", "sim"),
                                      race("gpu/transpose_rows.toml", "cuda"),
                                      race("softmax.toml", "sim"),
                                      {"gpu/transpose_rows.toml", "sim", {FindingKind::crash}}};
  KnownFindings(std::filesystem::path(__FILE__).parent_path() / "frozen/known_findings.v1.toml")
      .mark(findings);
  std::vector<std::string> reasons;
  for (const FindingRecord& record : findings)
    reasons.push_back(record.standing == Standing::known ? record.reason : "new");
  EXPECT_THAT(reasons, testing::ElementsAre("by its id", "by what it is", "new", "new", "new"));
}

TEST_F(StoredFiles, ANewerHistoryIsRefusedUntouched) {
  std::filesystem::copy(folder / "good.db", folder / "new.db");
  Database(folder / "new.db", false).run_script("PRAGMA user_version = 2");
  std::vector<std::string> lines{"merge @new.db --db @good.db"};
  for (const std::string command :
       {"run add", "check add", "bench add", "fuzz add", "validate add",
        "import @t.json --commit two", "merge @good.db", "report", "compare one latest"})
    lines.push_back(command + " --db @new.db");
  expect_refused_untouched("new.db", lines);
}

TEST_F(StoredFiles, ANewerListOrManifestIsRefusedBeforeItsKeysAreJudged) {
  write_file(folder / "new.toml", "version = 2\nnovelty = true\n");
  expect_refused_untouched(
      "new.toml", {"validate @new.toml", "check add --known @new.toml",
                   "fuzz add --known @new.toml", "report --db @good.db --known @new.toml"});
}

TEST_F(StoredFiles, AFileImportedAgainWithOtherLineEndsCountsOnce) {
  const std::string text = read_file(folder / "t.json");
  write_file(folder / "t.json", text + "\n");
  run("import @t.json --commit two --db @good.db");
  write_file(folder / "t.json", "\xef\xbb\xbf" + text + "\r\n");
  EXPECT_EQ(run("import @t.json --commit two --db @good.db"), ExitCode::held) << err;
  EXPECT_THAT(out, testing::HasSubstr("already there"));
}

}  // namespace
}  // namespace assay
