#include <fmt/ranges.h>

#include "app/tests/fixture.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Comparing : public CommandLine {
 protected:
  static std::string results(const Named<double>& times, const std::string& host = "h") {
    Json rows = Json::array();
    for (const auto& [name, time] : times) {
      for (int i = 0; i < 5; ++i) rows.push_back({{"name", name}, {"real_time", time + 0.1 * i}});
    }
    return Json{{"context", {{"host_name", host}}}, {"benchmarks", rows}}.dump();
  }

  /// A program that notes its name and arguments in "calls", and then runs the script.
  void write_program(const std::string& name, const std::string& script) const {
    write_file(folder / name, fmt::format("#!/bin/sh\necho \"{} $*\" >> '{}'\n{}\n", name,
                                          folder / "calls", script));
    std::filesystem::permissions(folder / name, std::filesystem::perms::owner_all);
  }
  void write_program(const std::string& name, const Named<double>& times) const {
    write_program(name, fmt::format("echo '{}'", results(times)));
  }
  Named<std::string> verdicts() const {
    Named<std::string> all;
    for (const Json result = json(); const Json& row : result["comparisons"])
      all[row["name"]] = row["verdict"];
    return all;
  }
};

TEST_F(Comparing, TakesTwoFilesButCallsNoChangeFromThem) {
  write_file(folder / "old.json", results({{"a", 100}, {"b", 100}, {"gone", 1}}));
  write_file(folder / "new.json", results({{"a", 250}, {"b", 100}, {"fresh", 1}}, "other"));
  EXPECT_EQ(run("compare @old.json @new.json --json @r.json"), ExitCode::undecided);
  EXPECT_EQ(verdicts(), (Named<std::string>{{"a", "inconclusive"}, {"b", "unchanged"}}));
  EXPECT_NEAR(json()["comparisons"][0]["ratio"], 2.5, 0.005);
  EXPECT_THAT(json()["added"], ElementsAre("fresh"));
  EXPECT_THAT(out, HasSubstr("OLD ran on h"));
  EXPECT_EQ(run("compare @new.json @old.json"), ExitCode::held);
  EXPECT_EQ(run("compare @old.json @new.json --min-effect 200%"), ExitCode::held);
}

TEST_F(Comparing, TakesTwoFoldersOfFiles) {
  for (int i = 0; i < 5; ++i) {
    write_file(folder / fmt::format("old/{}.json", i), results({{"a", 100 + i}}));
    write_file(folder / fmt::format("new/{}.json", i), results({{"a", 120 + i}}));
  }
  EXPECT_EQ(run("compare @old @new --markdown @r.md --junit @r.xml"), ExitCode::finding);
  EXPECT_THAT(read_file(folder / "r.md"), HasSubstr("1 slower benchmark"));
  EXPECT_THAT(read_file(folder / "r.xml"), HasSubstr(R"(failures="1")"));
}

TEST_F(Comparing, RunsProgramsInRandomTurnsAndRerunsOnlyWhatChanged) {
  write_program("old", {{"a(1)", 100}, {"b", 100}});
  write_program("new", {{"a(1)", 105}, {"b", 100}});
  EXPECT_EQ(run("compare @old @new --json @r.json -- --extra"), ExitCode::finding) << out << err;
  EXPECT_EQ(verdicts(), (Named<std::string>{{"a(1)", "regressed"}, {"b", "unchanged"}}));
  std::istringstream calls(read_file(folder / "calls"));
  std::set<std::string> orders;
  std::string second;
  for (std::string first; std::getline(calls, first) && std::getline(calls, second);) {
    orders.insert(first.substr(0, 3) + second.substr(0, 3));
    if (calls.peek() == EOF) break;
  }
  EXPECT_THAT(orders, ElementsAre("newold", "oldnew"));
  EXPECT_THAT(second, testing::EndsWith(R"(--extra --benchmark_filter=^(a\(1\))$)"));
}

TEST_F(Comparing, SaysWhyItCannot) {
  write_program("good", {{"a", 100}});
  write_program("fails", "echo 'no licence' >&2; exit 4");
  write_program("warns",
                "printf 'Eg., `30s` for 30-seconds.%.0s' $(seq 99) >&2; echo oh >&2; exit 4");
  write_program("idles", "echo 'Failed to match' >&2; : > \"${1#*=}\"");
  write_program("chats", "echo hello");
  write_program("hangs", "exec sleep 600");
  write_file(folder / "a.json", results({{"a", 1}}));
  write_file(folder / "b.json", results({{"b", 1}}));
  for (const auto& [operands, code, why] :
       std::vector<std::tuple<std::string, ExitCode, std::string>>{
           {"@good @fails", ExitCode::undecided, "status 4: no licence"},
           {"@good @warns", ExitCode::undecided, "status 4: oh"},
           {"@good @idles", ExitCode::undecided, "ran no benchmark: Failed to match"},
           {"@hangs @hangs --process-limit 50ms", ExitCode::undecided,
            "still running after 0.05 s"},
           {"@good @chats", ExitCode::bad_input, "gave no results"},
           {"@good @a.json", ExitCode::bad_input, "is no program"},
           {"@a.json @absent --out @none", ExitCode::bad_input, "there is no file"},
           {"@a.json @b.json", ExitCode::undecided, "no benchmark in common"}}) {
    EXPECT_EQ(run("compare " + operands), code) << operands;
    EXPECT_THAT(out + err, HasSubstr(why));
  }
}

TEST_F(Comparing, LetsNoVariableTurnItsProgramsIntoDryRuns) {
  write_program("timed", fmt::format("test \"$BENCHMARK_DRY_RUN\" = false && echo '{}'",
                                     results({{"a", 100}})));
  EXPECT_EQ(run("compare @timed @timed"), ExitCode::held) << err;
}

TEST_F(Comparing, TakesTwoBuildsOfAssayAndSeesThatTheirCodeIsTheSame) {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  run(fmt::format(
      "compare {0} {0} --time 1ms --json @r.json -- elementwise.add8x4_f32 --backend cpu", self));
  const Json row = json()["comparisons"].at(0);
  EXPECT_EQ(row["name"], "assay.kernel.elementwise.add8x4_f32/n:8/cpu");
  EXPECT_EQ(row["same_code"], true);
  EXPECT_EQ(row["verdict"], "inconclusive");
}

TEST_F(Comparing, TakesImportedRunsByCommitAndNeverAcrossMachines) {
  write_file(folder / "old.json", results({{"a", 100}}));
  write_file(folder / "new.json", results({{"a", 200}}));
  write_file(folder / "bad.json", "{");
  ASSERT_EQ(run("import @old.json --commit one --out @out"), ExitCode::held) << err;
  EXPECT_EQ(run("import @old.json --commit one --out @out"), ExitCode::held);
  EXPECT_THAT(out, HasSubstr("already there"));
  EXPECT_EQ(run("import @new.json @bad.json --commit two --out @out"), ExitCode::bad_input);
  EXPECT_THAT(err, HasSubstr("bad.json"));
  EXPECT_EQ(run("compare one two --out @out"), ExitCode::bad_input);
  run("import @new.json --commit two --out @out");
  EXPECT_EQ(run("compare previous latest --out @out --json @r.json"), ExitCode::undecided);
  EXPECT_NEAR(json()["comparisons"][0]["ratio"], 2, 0.005);
  for (int i = 1; i < 5; ++i) {
    write_file(folder / "old.json", results({{"a", 100 + i}}));
    write_file(folder / "new.json", results({{"a", 200 + i}}));
    run("import @old.json --commit one --out @out");
    run("import @new.json --commit two --out @out");
  }
  EXPECT_EQ(run("compare one two --out @out"), ExitCode::finding);
  run("import @new.json --commit three --machine elsewhere --out @out");
  EXPECT_EQ(run("compare one three --out @out"), ExitCode::undecided);
}

TEST_F(Comparing, TakesEverySuiteOfTheLatestCommit) {
  for (const auto& [commit, name, time] : std::vector<std::tuple<std::string, std::string, double>>{
           {"one", "a", 100}, {"one", "b", 100}, {"two", "a", 200}, {"two", "b", 100}}) {
    write_file(folder / "t.json", results({{name, time}}));
    run("import @t.json --out @out --commit " + commit);
  }
  run("compare previous latest --out @out --json @r.json");
  EXPECT_EQ(verdicts(), (Named<std::string>{{"a", "inconclusive"}, {"b", "unchanged"}}));
  EXPECT_NEAR(json()["comparisons"][0]["ratio"], 2, 0.005);
}

TEST_F(Comparing, WritesOverNoInput) {
  const std::string times = results({{"a", 100}});
  write_file(folder / "t.json", times);
  run("import @t.json --commit one --out @out");
  for (const char* line :
       {"compare @t.json @t.json --json @./t.json", "report --out @out --junit @out/history.db"}) {
    EXPECT_EQ(run(line), ExitCode::bad_input);
    EXPECT_THAT(err, HasSubstr("is also read"));
  }
  EXPECT_EQ(read_file(folder / "t.json"), times);
  EXPECT_EQ(run("report --out @out"), ExitCode::held);
}

TEST_F(Comparing, TakesWhatBenchRecordsAndWrites) {
  ASSERT_EQ(run("bench elementwise.add8x4_f32 --backend cpu --commit one --out @out"),
            ExitCode::held);
  ASSERT_EQ(run("import @out/benchmarks.json --commit two --out @out"), ExitCode::held) << err;
  run("compare one two --out @out --json @r.json");
  EXPECT_EQ(json()["comparisons"].at(0)["ratio"], 1);
  ASSERT_EQ(run("report --out @out --json @r.json"), ExitCode::held);
  EXPECT_EQ(json()["trends"].size(), 1);
  EXPECT_EQ(json()["trends"][0]["runs"], 2);
}

}  // namespace
}  // namespace assay
