// What every command does with the files that a user keeps.

#include "app/results/known_findings.h"
#include "app/tests/fixture.h"
#include "core/base/util/spawn.h"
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
  Database(folder / "new.db", true).run_script("PRAGMA user_version = 2");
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

TEST_F(StoredFiles, NoOutputReplacesAFileOfAnotherKind) {
  ASSERT_EQ(run("report --db @good.db --out @out"), ExitCode::held) << err;
  write_file(folder / "notes", "## assay notes: my own\n");
  const std::map<std::string, std::string> own{{"--json", "out/report.json"},
                                               {"--junit", "out/report.xml"},
                                               {"--markdown", "out/report.md"}};
  for (const auto& [flag, own_file] : own) {
    for (const std::string file : {"good.db", "t.json", "notes", "out/report.json",
                                   "out/report.xml", "out/report.md", "out/report.html"}) {
      // The second line is refused for another reason too.
      for (const std::string command : {"compare @t.json @t.json", "compare --bogus"}) {
        const std::string before = read_file(folder / file);
        const ExitCode code = run(fmt::format("{} {} @{}", command, flag, file));
        EXPECT_EQ(read_file(folder / file) != before, file == own_file) << flag << " " << file;
        EXPECT_TRUE(code == ExitCode::bad_input || file == own_file) << flag << " " << file;
      }
    }
  }
  EXPECT_EQ(run("bench add --benchmark_out @t.json --out @out"), ExitCode::bad_input);
  EXPECT_THAT(err, testing::HasSubstr("no earlier output of that kind from assay"));
  EXPECT_EQ(run("import @t.json --commit c --db @new.db --json @new.db"), ExitCode::bad_input);
  EXPECT_FALSE(std::filesystem::exists(folder / "new.db"));
}

TEST_F(StoredFiles, AnOutputToADescriptorIsAddedToItsLog) {
  write_file(folder / "log", "Mine.\n");
  std::FILE* log = std::fopen((folder / "log").c_str(), "a");
  ASSERT_NE(log, nullptr);
  run(fmt::format("compare @t.json @t.json --markdown /dev/fd/{}", fileno(log)));
  std::fclose(log);
  EXPECT_THAT(read_file(folder / "log"), testing::MatchesRegex("Mine.\n## assay compare: [^#]*"))
      << err;
}

TEST_F(StoredFiles, AReportReplacesItsOwnFilesAndNoOthers) {
  for (const std::string line :
       {"report --db @good.db", "report --db @none.db", "report --db @good.db"})
    EXPECT_EQ(run(line + " --out @out") == ExitCode::held, line.ends_with("good.db")) << err;
  write_file(folder / "out/report.md", "# My paper\n");
  EXPECT_EQ(run("report --db @good.db --out @out"), ExitCode::bad_input);
  EXPECT_EQ(read_file(folder / "out/report.md"), "# My paper\n");
  EXPECT_EQ(json("out/report.json")["verdict"], "error");
}

TEST_F(StoredFiles, AReportThatWasAddedToIsNotReplaced) {
  ASSERT_EQ(run("report --db @good.db --out @out"), ExitCode::held) << err;
  for (const char* name : {"txt", "md", "json", "xml", "html"}) {
    const std::filesystem::path file = folder / fmt::format("out/report.{}", name);
    const std::string both = read_file(file) + "{\"checked\": \"on Monday\"}\n";
    write_file(file, both);
    EXPECT_EQ(run("report --db @good.db --out @out"), ExitCode::bad_input) << name;
    EXPECT_EQ(read_file(file), both);
    remove(file);
    EXPECT_EQ(run("report --db @good.db --out @out"), ExitCode::held) << err;
  }
}

TEST_F(StoredFiles, AHistoryThatIsOnlyReadIsNeverWritten) {
  write_file(folder / "empty.db", "");
  EXPECT_EQ(run("merge @empty.db --db @good.db"), ExitCode::held) << err;
  EXPECT_EQ(run("report --db @empty.db --out @out"), ExitCode::undecided) << err;
  EXPECT_EQ(run("merge @empty.db --db @good.db --json @empty.db"), ExitCode::bad_input);
  EXPECT_EQ(read_file(folder / "empty.db"), "");
}

TEST_F(StoredFiles, ARunWithNoRoomToWriteLeavesNoEarlierPass) {
  ASSERT_EQ(run("report --db @good.db --out @out --junit @r.xml"), ExitCode::held) << err;
  const Completed full =
      run_to_completion({"sh", "-c", R"(trap "" XFSZ; ulimit -f 0; exec "$@")", "sh",
                         std::filesystem::read_symlink("/proc/self/exe"), "fuzz", "add", "--out",
                         folder / "out", "--junit", folder / "r.xml"});
  EXPECT_NE(full.status, 0);
  for (const char* file : {"out/report.json", "out/report.xml", "out/report.html", "r.xml"})
    EXPECT_EQ(read_file(folder / file), "") << file;
}

TEST_F(StoredFiles, ACommitThatGitLacksIsRefusedOrCalledALabel) {
  const auto import_as = [&](const std::string& commit) {
    return run_to_completion(
        {"sh", "-c",
         R"(cd "$0" && git -c init.defaultBranch=main init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a && exec "$@")",
         folder / ".", std::filesystem::read_symlink("/proc/self/exe"), "import", "t.json",
         "--commit", commit});
  };
  EXPECT_THAT(import_as("mian").err, testing::HasSubstr("did you mean 'main'?"));
  EXPECT_FALSE(std::filesystem::exists(folder / "assay-out/history.db"));
  EXPECT_THAT(import_as("night-1").err, testing::HasSubstr("only a label"));
  EXPECT_EQ(import_as("main").err, "");
}

}  // namespace
}  // namespace assay
