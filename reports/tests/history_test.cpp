#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "core/base/tests/support.h"
#include "core/base/util/files.h"
#include "reports/dates.h"
#include "reports/history/overview.h"
#include "reports/tests/noise.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// A run of that day, at the commit "cDAY", in which the target "k" passed.
Run nightly(int day, double time_ns = 100, const std::string& machine = "m") {
  return {.about = {.id = fmt::format("{} {}", machine, day),
                    .command = "run",
                    .machine = machine,
                    .commit = fmt::format("c{}", day),
                    .started = day * kSecondsPerDay},
          .report = {.command = "run",
                     .backends = {{"cuda", "a GPU, driver 1"}},
                     .checks = {{"k", {{.passed = 9}}, {}, "op", "print"}}},
          .timings = {{.name = "k/8", .device = "a GPU", .time_ns = time_ns, .code = "abc"}}};
}

Run with_finding(Run run, Standing standing) {
  run.report.checks[0].tallies[0].failed = standing == Standing::fixed ? 0 : 1;
  run.report.findings = {
      {.target = "k", .backend = "cuda", .saved = {"{}"}, .id = "f1", .standing = standing}};
  return run;
}

/// Does the work in a process of its own, which exits with 1 if that throws.
pid_t start_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  try {
    work();
  } catch (const InputError&) {
    _exit(1);
  }
  _exit(0);
}

int status_of(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

class Histories : public testing::Test {
 protected:
  History open() const { return {file, History::or_new}; }
  void expect_intact() const {
    Database(file, false).query("PRAGMA integrity_check", {}, [](const Database::Row& row) {
      EXPECT_EQ(row.text(0), "ok");
    });
  }

  ScratchFolder folder;
  std::string file = folder / "history.db";
};

TEST_F(Histories, GiveARunBackWholeWhateverItsNames) {
  assay::Run run = with_finding(nightly(1, 100, "'); DROP TABLE runs; --"), Standing::known);
  run.about.seed = "18446744073709551615";
  run.about.shard = {2, 3};
  run.report.traits["op"][{"shapes", "n", "1"}] = 4;
  run.report.findings[0].finding.map = {"dst", {".x"}};
  run.timings[0].repetitions_ns = {99, 101};
  open().save(run);
  History history = open();
  const assay::Run back = history.load(history.runs().at(0));
  EXPECT_EQ(back.about.machine, run.about.machine);
  EXPECT_EQ(back.about.campaign(), "c1 18446744073709551615 3");
  EXPECT_EQ(format_json(back.report), format_json(run.report));
  EXPECT_EQ(back.report.checks[0].fingerprint, "print");
  EXPECT_EQ(back.report.traits, run.report.traits);
  EXPECT_THAT(back.report.findings[0].finding.map.rows, ElementsAre(".x"));
  EXPECT_THAT(back.timings.at(0).repetitions_ns, ElementsAre(99, 101));
}

TEST_F(Histories, OfVersion1Open) {
  using testing::FieldsAre;
  Database(file, true)
      .run_script(
          read_file(std::filesystem::path(__FILE__).parent_path() / "frozen/history.v1.sql"));
  History history = open();
  std::vector<assay::Run> runs;
  for (const RunRecord& about : history.runs()) runs.push_back(history.load(about));
  ASSERT_EQ(runs.size(), 3);

  const std::vector<Timed>& imported = runs[0].timings;
  ASSERT_EQ(imported.size(), 3);
  EXPECT_THAT(imported[0].repetitions_ns, ElementsAre(10, 12));
  EXPECT_THAT(imported[1].aggregates.value(), FieldsAre(2000, 500, 9));
  EXPECT_EQ(imported[2].problem, "failed: no input");

  EXPECT_THAT(runs[1].about,
              FieldsAre("ed6555380f0aa03898387f82da19357b", 3, "run", "m", "c1", 1772300000,
                        1772400000, "7", FieldsAre(1, 2), true, false, false));
  EXPECT_THAT(runs[1].timings,
              ElementsAre(FieldsAre("relu.toml/n:8/cpu", "znver5, 2 threads", 126,
                                    ElementsAre(142, 126, 107), testing::Eq(std::nullopt),
                                    "78af4c8bde1df3d9", 0.5, "")));
  const Report& passed = runs[1].report;
  EXPECT_EQ(passed.seconds, 13.5);
  EXPECT_THAT(passed.notes, ElementsAre("a note"));
  EXPECT_THAT(passed.obstacles, ElementsAre("an obstacle"));
  EXPECT_EQ(passed.traits.at("relu.toml").at({"shapes", "n", "2 to 32"}), 3);
  EXPECT_EQ(passed.checks.at(0).fingerprint, "78af4c8bde1df3d9");
  EXPECT_THAT(passed.checks.at(0).tallies, ElementsAre(FieldsAre(3, 0, 2, 1, 0, 0.25)));

  EXPECT_FALSE(runs[2].about.is_finished);
  EXPECT_EQ(runs[2].report.backends.at(0).driver(), "driver 550");
  const FindingRecord found = history.findings().at(0);
  EXPECT_THAT(found.key(), FieldsAre("9b9165c2", "relu.toml", "cpu"));
  EXPECT_EQ(found.finding.kind, FindingKind::mismatch);
  EXPECT_THAT(found.finding.map.rows, ElementsAre("..x"));
  EXPECT_THAT(found.original_map.rows, ElementsAre("..x....."));
  EXPECT_THAT(found.saved, FieldsAre(HasSubstr("assay.case"), "", 3));
  EXPECT_EQ(found.last_passed.value().commit, "c1");

  EXPECT_EQ(overview_of(history).trends.size(), 3);
  EXPECT_TRUE(history.save(with_finding(nightly(1), Standing::fresh)));
  expect_intact();
}

TEST_F(Histories, KeepTheLatestRevisionOfARunOnce) {
  History history = open();
  assay::Run later = nightly(1, 200);
  later.about.revision = 2;
  EXPECT_TRUE(history.save(nightly(1)));
  EXPECT_TRUE(history.save(later));
  EXPECT_FALSE(history.save(later));
  EXPECT_FALSE(history.save(nightly(1)));
  EXPECT_THAT(history.series().at(0).trend.times_ns, ElementsAre(200));
}

TEST_F(Histories, TakeSeveralWritersAtOnceFromTheFirstRow) {
  std::vector<pid_t> writers;
  for (const char* machine : {"a", "b", "c", "d"}) {
    writers.push_back(start_child([&] {
      for (int day = 0; day < 25; ++day) open().save(nightly(day, 100, machine));
    }));
  }
  for (const pid_t writer : writers) EXPECT_EQ(status_of(writer), 0);
  EXPECT_EQ(open().runs().size(), 100);
  expect_intact();
}

// The writer does nothing else, so nearly every kill lands inside a transaction.
TEST_F(Histories, LoseNothingThatWasSavedWhenAWriterIsKilled) {
  Noise noise;
  int64_t acknowledged = 0;
  for (int trial = 0; trial < 40; ++trial) {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const pid_t writer = start_child([&] {
      History history = open();
      assay::Run run = nightly(trial);
      run.report.findings.resize(200, {.saved = {std::string(1000, 'x')}});
      for (; history.save(run) && write(ends[1], ".", 1) == 1; ++run.about.revision) {
      }
    });
    close(ends[1]);
    // How long a save takes is up to the disk, so most kills wait for the first.
    pollfd first_save{.fd = ends[0], .events = POLLIN};
    if (trial % 4 != 0) poll(&first_save, 1, -1);
    std::this_thread::sleep_for(std::chrono::duration<double>(0.05 * noise.uniform()));
    kill(writer, SIGKILL);
    ASSERT_EQ(status_of(writer), SIGKILL);
    const auto saves = std::ssize(read_file(fmt::format("/proc/self/fd/{}", ends[0])));
    close(ends[0]);
    if (saves == 0) continue;
    History history = open();
    EXPECT_GE(std::ssize(history.runs()), ++acknowledged);
    EXPECT_GE(history.runs().back().revision, saves);
    EXPECT_EQ(history.load(history.runs().back()).report.findings.size(), 200);
  }
  EXPECT_GE(acknowledged, 30);
  expect_intact();
}

TEST_F(Histories, KeepTheEarlierRevisionWhenThereIsNoRoomForALaterOne) {
  open().save(nightly(1));
  const pid_t writer = start_child([&] {
    const rlimit limit{200'000, 200'000};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    assay::Run run = nightly(1, 200);
    run.about.revision = 2;
    run.report.notes = {std::string(1'000'000, 'x')};
    open().save(run);
  });
  EXPECT_EQ(WEXITSTATUS(status_of(writer)), 1);
  EXPECT_THAT(open().series().at(0).trend.times_ns, ElementsAre(100));
  expect_intact();
}

TEST_F(Histories, RefuseANewerVersionOrAnotherFileUntouched) {
  const auto expect_refusal = [&](const std::string& why) {
    const std::string before = read_file(file);
    EXPECT_THAT([&] { open(); }, throws<InputError>(why));
    EXPECT_EQ(read_file(file), before);
  };
  open();
  Database(file, true).run_script("PRAGMA user_version = 2");
  expect_refusal("schema version 2");
  Database(file, true).run_script("PRAGMA application_id = 0");
  expect_refusal("not a history");
  write_file(file, std::string(4096, 'x'));
  expect_refusal("not a database");
  EXPECT_THAT([] { History("/dev/zero", History::existing); }, throws<InputError>("regular file"));
}

TEST_F(Histories, FollowAFindingFromTheLastPassToItsFixAndBack) {
  History history = open();
  history.save(nightly(1));
  history.save(with_finding(nightly(2), Standing::fresh));
  history.save(with_finding(nightly(3), Standing::fresh));
  EXPECT_THAT(format_text(overview_of(history)),
              HasSubstr("new since 1970-01-03 (c2), last passed 1970-01-02 (c1)"));
  // A run that merely misses it shows nothing.
  history.save(nightly(4));
  EXPECT_EQ(overview_of(history).verdict(), Verdict::fail);
  history.save(with_finding(nightly(5), Standing::fixed));
  EXPECT_THAT(format_text(overview_of(history)), HasSubstr("fixed since 1970-01-06 (c5)"));
  EXPECT_EQ(overview_of(history).verdict(), Verdict::pass);
  history.save(with_finding(nightly(6), Standing::fresh));
  EXPECT_EQ(history.findings().at(0).since->commit, "c6");
}

TEST_F(Histories, TakeNoPassAtAnOlderCommitOrInAnotherShardForAFix) {
  History history = open();
  const auto record = [&](int day, Standing standing, double commit_time, const char* saved) {
    assay::Run run = with_finding(nightly(day), standing);
    run.about.commit = fmt::to_string(commit_time);
    run.about.commit_time = commit_time;
    run.about.shard = {day % 2, 2};
    run.report.findings[0].saved.json = saved;
    history.save(run);
    return history.findings().at(0).standing;
  };
  record(1, Standing::fresh, 20, "found");
  EXPECT_EQ(record(2, Standing::fixed, 10, "found"), Standing::fresh);
  EXPECT_EQ(record(4, Standing::fixed, 20, "another"), Standing::fresh);
  EXPECT_EQ(record(5, Standing::fixed, 20, "found"), Standing::fixed);
}

TEST_F(Histories, ReopenAFindingThatALaterRunFindsAtAnOlderCommit) {
  History history = open();
  for (int day = 0; const Standing standing : {Standing::fresh, Standing::fixed, Standing::fresh}) {
    assay::Run run = with_finding(nightly(++day), standing);
    run.about.commit_time = standing == Standing::fixed ? 20 : 10;
    history.save(run);
    EXPECT_EQ(history.findings().at(0).standing, standing);
  }
}

TEST_F(Histories, TakeAPassForAFixOnlyOnTheSameKindOfMachineAndDevice) {
  History history = open();
  int day = 0;
  const auto record = [&](Standing standing, const std::string& machine, const char* device) {
    assay::Run run = with_finding(nightly(++day, 100, machine), standing);
    run.about.is_named_after_host = machine.starts_with("host");
    run.report.backends[0].description = device;
    history.save(run);
    return history.findings().at(0).standing;
  };
  record(Standing::fresh, "m", "A100, driver 1");
  record(Standing::fresh, "host-1", "H100");
  EXPECT_EQ(record(Standing::fixed, "host-2", "H100"), Standing::fresh);
  EXPECT_THAT(history.findings().at(0).machines, ElementsAre("m"));
  EXPECT_EQ(record(Standing::fixed, "m", "H100"), Standing::fresh);
  EXPECT_EQ(record(Standing::fixed, "other", "A100"), Standing::fresh);
  EXPECT_EQ(record(Standing::fixed, "m", "A100, driver 2"), Standing::fixed);
}

TEST_F(Histories, AreUndecidedOnASlowdownAcrossHostsOfChangingNames) {
  History history = open();
  for (int day = 0; day < 20; ++day) {
    history.save(nightly(day, day < 10 ? 100 : 300, fmt::format("runner-{}", day)));
    EXPECT_EQ(overview_of(history).verdict(), day < 11 ? Verdict::pass : Verdict::undecided) << day;
  }
  EXPECT_THAT(overview_of(history).obstacles,
              ElementsAre(HasSubstr("ran on 20 hosts with different names")));
}

TEST_F(Histories, AreUndecidedOnTwoSlowNightsOfHostsThatTakeTurns) {
  History history = open();
  for (int day = 0; day < 22; ++day) {
    const double usual = day % 2 == 0 ? 100 : 170;
    history.save(nightly(day, day < 20 ? usual : 10 * usual, day % 2 == 0 ? "fast" : "slow"));
    EXPECT_EQ(overview_of(history).verdict(), day < 21 ? Verdict::pass : Verdict::undecided) << day;
  }
}

TEST_F(Histories, AreUndecidedOnTwoSlowNightsAndFailOnADrift) {
  History history = open();
  for (int day = 0; day < 12; ++day) history.save(nightly(day, day < 10 ? 100 : 1000));
  EXPECT_THAT(overview_of(history).obstacles,
              ElementsAre(HasSubstr("10.0 times as slow in its last two runs")));
  for (int day = 0; day < 90; ++day)
    history.save(nightly(day + 100, 100 * std::pow(1.01, day), "n"));
  EXPECT_EQ(overview_of(history).verdict(), Verdict::fail);
  EXPECT_THAT(format_text(overview_of(history)), HasSubstr("slower, by degrees over"));
}

TEST_F(Histories, SayWhenABenchmarkHasBegunToFail) {
  History history = open();
  assay::Run run = nightly(2);
  run.timings[0].problem = "failed: wrong result";
  history.save(nightly(1));
  history.save(run);
  EXPECT_THAT(overview_of(history).obstacles,
              ElementsAre(HasSubstr("has now failed: wrong result")));
  history.save(nightly(3));
  EXPECT_EQ(overview_of(history).verdict(), Verdict::pass);
}

TEST_F(Histories, MakeOnePointOfACommitsRunsWithinAFewHours) {
  History history = open();
  for (int number = 0; const double hour : {0, 1, 2, 24}) {
    assay::Run run = nightly(++number, 100 + hour);
    run.about.commit = "c";
    run.about.started = hour * 3600;
    history.save(run);
  }
  EXPECT_THAT(overview_of(history).trends.at(0).times_ns, ElementsAre(101, 124));
}

TEST_F(Histories, NeverMixMachinesOrDevices) {
  History history = open();
  for (int day = 0; day < 30; ++day) {
    assay::Run run = nightly(day, day < 10 ? 100 : 200, day < 10 ? "fast" : "slow");
    if (day >= 20) run.timings[0] = {.name = "k/8", .device = "another", .time_ns = 400};
    history.save(run);
  }
  const Report overview = overview_of(history);
  EXPECT_EQ(overview.trends.size(), 3);
  EXPECT_EQ(overview.verdict(), Verdict::pass);
}

TEST_F(Histories, NameTheCommitsOfASlowdownAndWhatElseChanged) {
  History history = open();
  for (int day = 0; day < 20; ++day) {
    assay::Run run = nightly(day, day < 12 ? 100 : 110);
    if (day >= 12) run.report.backends[0].description = "a GPU, driver 2";
    history.save(run);
  }
  EXPECT_THAT(format_text(overview_of(history)),
              HasSubstr("10.0% slower since 1970-01-13, in c11..c12; its generated code did not "
                        "change; new driver 2"));
  EXPECT_EQ(overview_of(history).verdict(), Verdict::fail);
  for (int day = 20; day < 23; ++day) history.save(nightly(day));
  EXPECT_THAT(format_text(overview_of(history)), HasSubstr("since undone"));
  EXPECT_EQ(overview_of(history).verdict(), Verdict::pass);
}

TEST_F(Histories, OrderATrendByCommitWhenOldCommitsAreTimedLater) {
  History history = open();
  for (int day = 0; day < 3; ++day) {
    assay::Run run = nightly(day, 100 + day);
    run.about.commit_time = -day;
    history.save(run);
  }
  EXPECT_THAT(history.series().at(0).trend.times_ns, ElementsAre(102, 101, 100));
}

TEST_F(Histories, SumShardsOnceAndMissThoseThatAreAbsent) {
  History history = open();
  for (int day = 0; const int64_t shard : {0, 1, 1}) {
    assay::Run run = nightly(++day);
    run.about.commit = "c";
    run.about.shard = {shard, 3};
    history.save(run);
  }
  EXPECT_EQ(overview_of(history).tally().passed, 18);
  EXPECT_THAT(overview_of(history).obstacles, ElementsAre(HasSubstr("1 of the 3 shards")));
}

TEST_F(Histories, MakeUpForAMissingShardOnlyWithItsKernelsAndItsMachine) {
  History history = open();
  int day = 0;
  const auto record = [&](const std::string& machine, Shard shard,
                          const std::vector<CheckRecord>& checks) {
    assay::Run run = nightly(++day, 100, machine);
    run.about.commit = "c";
    run.about.shard = shard;
    run.report.checks = checks;
    history.save(run);
    return overview_of(history).verdict();
  };
  const auto ran = [](const char* target) { return CheckRecord{target, {{.passed = 9}}}; };
  EXPECT_EQ(record("m", {0, 2}, {ran("a"), {"b", {{}}}}), Verdict::undecided);
  EXPECT_EQ(record("m", {1, 2}, {ran("c")}), Verdict::undecided);
  EXPECT_EQ(record("m", {}, {ran("a"), ran("c")}), Verdict::undecided);
  EXPECT_EQ(record("other", {}, {ran("a"), ran("b")}), Verdict::undecided);
  EXPECT_EQ(record("m", {}, {ran("a"), ran("b")}), Verdict::pass);
}

TEST_F(Histories, TellApartCampaignsWithOneSeedByTheirTargets) {
  History history = open();
  int day = 0;
  const auto record = [&](int shard, const std::vector<CheckRecord>& checks) {
    assay::Run run = nightly(++day);
    run.about.commit = "c";
    run.about.shard = {shard, 2};
    run.report.checks = checks;
    history.save(run);
    return overview_of(history);
  };
  const CheckRecord a{"a", {{.passed = 9}}};
  const CheckRecord b{"b", {{.passed = 9}}};
  const CheckRecord c{"c", {{.undecided = 90}}};
  record(0, {a});
  EXPECT_EQ(record(1, {a, b}).verdict(), Verdict::undecided);
  EXPECT_EQ(record(0, {a, b}).verdict(), Verdict::pass);
  for (const CheckRecord& check : {c, a}) {
    for (const int shard : {0, 1}) record(shard, {check});
  }
  EXPECT_THAT(overview_of(history).undecided_targets(), ElementsAre("c"));
}

TEST_F(Histories, TakeNoShardOfOtherCodeIntoACampaign) {
  const auto verdict = [&](const std::string& commit, std::array<std::string, 2> sources) {
    std::filesystem::remove(file);
    History history = open();
    for (const int shard : {0, 1}) {
      assay::Run run = nightly(shard);
      run.about.commit = commit;
      run.about.shard = {shard, 2};
      run.report.checks[0].fingerprint = fmt::format("as machine {} built it", shard);
      run.report.checks[0].source_digest = sources.at(shard);
      history.save(run);
    }
    return overview_of(history).verdict();
  };
  for (const std::string commit : {"", "c-dirty", "c"}) {
    EXPECT_EQ(verdict(commit, {"same", "same"}), Verdict::pass);
    EXPECT_EQ(verdict(commit, {"old", "new"}), Verdict::undecided);
    EXPECT_EQ(verdict(commit, {}), commit == "c" ? Verdict::pass : Verdict::undecided);
  }
}

TEST_F(Histories, AreReadAndLeftAsTheyAreAfterAWriterWasKilled) {
  open().save(nightly(1));
  const std::string saved = read_file(file);
  status_of(start_child([&] {
    Database database(file, true);
    // The small cache makes SQLite change the file before it commits.
    database.run_script(
        "PRAGMA cache_size = 1; BEGIN; UPDATE runs SET details = zeroblob(1000000), id = 'torn'");
    _exit(0);
  }));
  const std::string torn = read_file(file);
  const std::string journal = read_file(file + "-journal");
  ASSERT_TRUE(torn != saved);
  EXPECT_EQ(History(file, History::existing).runs().at(0).id, "m 1");
  EXPECT_TRUE(read_file(file) == torn && read_file(file + "-journal") == journal);
}

TEST_F(Histories, AreUndecidedOnAKilledCampaignUntilALaterOneEnds) {
  History history = open();
  const auto record = [&](int day, const char* command, bool is_finished) {
    assay::Run run = nightly(day);
    run.about.command = command;
    run.about.is_finished = is_finished;
    history.save(run);
    return overview_of(history).verdict();
  };
  EXPECT_EQ(record(1, "fuzz", false), Verdict::undecided);
  EXPECT_EQ(record(2, "bench", true), Verdict::undecided);
  EXPECT_EQ(record(3, "fuzz", true), Verdict::pass);
}

}  // namespace
}  // namespace assay
