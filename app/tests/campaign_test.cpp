#include <fcntl.h>

#include <regex>
#include <thread>

#include "app/results/recheck.h"
#include "app/tests/campaign_fixture.h"
#include "core/base/util/spawn.h"
#include "reports/history/history.h"
#include "reports/tests/noise.h"

namespace assay {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

class Campaigns : public WithCampaign {
 protected:
  /// In a process of its own, whose output goes to the file "log".
  pid_t start_endless_campaign() const {
    const int log = open((folder / "log").c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    Spawner spawner;
    spawner.redirect(STDOUT_FILENO, log);
    spawner.redirect(STDERR_FILENO, log);
    const pid_t id = spawner.start(
        "/proc/self/exe", {"assay", "fuzz", folder / "k.toml", kRight, "--backend=cpu", "--jobs=2",
                           "--time=5m", "--commit=c", "--out", folder / "out"});
    close(log);
    return id;
  }
  /// The cases and findings that its log last said were recorded.
  std::pair<int64_t, int64_t> acknowledged() const {
    const std::string log = read_file(folder / "log");
    std::smatch last;
    if (!std::regex_search(log, last, std::regex(R"([^]*recorded (\d+) cases? and (\d+) )")))
      return {};
    return {std::stoll(last[1]), std::stoll(last[2])};
  }
  void await_a_finding() const {
    for (int i = 0; i < 6000 && acknowledged().second == 0; ++i)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
};

TEST_F(Campaigns, CoverEntriesProgramsAndManifestsAndWriteEveryReport) {
  write_kernel("");
  ASSERT_EQ(fuzz(fmt::format("{} tensor @k.toml --cases 20 --seed 3", kRight)), ExitCode::held)
      << out << err;
  for (const char* target : {kRight, "tensor", "k.toml"})
    EXPECT_GT(passes_of(target), 10) << target;
  for (const char* ending : {"txt", "json", "md", "xml", "html"})
    EXPECT_THAT(read_file(folder / "out/report." + ending), testing::Not(IsEmpty()));
  EXPECT_THAT(read_file(folder / "out/report.html"), HasSubstr("Nothing is wrong"));
}

TEST_F(Campaigns, GroupAndShrinkEachFaultAndGoOn) {
  write_kernel(std::string(kWrong) + " if (i == 300) __builtin_trap();");
  ASSERT_EQ(fuzz(fmt::format("@k.toml {} --cases 100 --seed 1", kRight)), ExitCode::finding) << err;
  EXPECT_EQ(passes_of(kRight), 100);
  Named<int64_t> sizes;
  int64_t failures = 0;
  const Json findings = json()["findings"];
  for (const Json& finding : findings) {
    sizes[finding["kind"]] = Json::parse(read_file(finding["case_file"]))["sizes"]["n"];
    failures += finding["occurrences"].get<int64_t>();
  }
  EXPECT_EQ(findings.size(), 2) << out;
  EXPECT_EQ(sizes, (Named<int64_t>{{"crash", 301}, {"mismatch", 6}}));
  EXPECT_EQ(failures, 100 - passes_of("k.toml"));
}

TEST_F(Campaigns, GoOnAfterAKernelHangs) {
  write_kernel("while (i == 5) pause();");
  ASSERT_EQ(fuzz(fmt::format("@k.toml {} --cases 40 --set n=8", kRight)), ExitCode::finding) << err;
  EXPECT_EQ(json()["findings"][0]["kind"], "timeout");
  EXPECT_EQ(passes_of(kRight), 40);
  EXPECT_THAT(out, HasSubstr("no more cases after 3 hangs"));
}

TEST_F(Campaigns, OutliveTheirOwnProcessesAndShrinkWhatKilledThem) {
  ASSERT_EQ(fuzz(fmt::format("test.dies {} --cases 4 --seed 1", kRight)), ExitCode::finding) << err;
  EXPECT_EQ(passes_of(kRight), 4);
  const Json finding = json()["findings"].at(0);
  EXPECT_EQ(finding["backend"], "assay");
  EXPECT_THAT(finding["message"], HasSubstr("SIGKILL"));
  EXPECT_EQ(Json::parse(read_file(finding["case_file"]))["sizes"]["n"], 11);
  // Its saved case kills a job of the next campaign too.
  EXPECT_EQ(fuzz("test.dies --cases 1 --set n=1"), ExitCode::finding);
  EXPECT_EQ(json()["findings"].at(0)["id"], finding["id"]);
}

TEST_F(Campaigns, OutliveTheirOwnHangs) {
  EXPECT_EQ(fuzz("test.hangs --cases 1 --set n=20 --case-limit 1s"), ExitCode::finding) << err;
  EXPECT_EQ(json()["findings"].at(0)["kind"], "timeout");
  EXPECT_TRUE(json()["findings"].at(0)["case_file"].is_string());
}

TEST_F(Campaigns, MarkAFindingNewThenKnownThenFixed) {
  write_kernel(kWrong);
  ASSERT_EQ(fuzz("@k.toml --cases 20 --commit first"), ExitCode::finding) << err;
  const Json found = json()["findings"].at(0);
  EXPECT_EQ(found["status"], "new");

  // No new case is long enough to fail, and the files are gone: the history has the old case.
  std::filesystem::remove_all(folder / "out/cases");
  const std::string again = "@k.toml --cases 5 --set n=2 --commit later";
  EXPECT_EQ(fuzz(again), ExitCode::finding);
  EXPECT_EQ(json()["findings"].at(0)["since"]["commit"], "first");

  write_file(folder / "known.toml",
             fmt::format("[[finding]]\nid = {}\nreason = 'being mended'", found["id"].dump()));
  EXPECT_EQ(fuzz(again + " --known @known.toml"), ExitCode::held) << out << err;
  EXPECT_THAT(out, HasSubstr("known (being mended)"));
  EXPECT_EQ(run("report --out @out"), ExitCode::held);
  EXPECT_EQ(run("check @k.toml --out @other --known @known.toml"), ExitCode::held) << out;

  write_kernel("if (i == 2) __builtin_trap();");
  fuzz(again);
  EXPECT_THAT(json()["fixed"], IsEmpty());
  EXPECT_THAT(out, HasSubstr("now fails in another way"));

  write_kernel("");
  EXPECT_EQ(fuzz(again + " --known @known.toml"), ExitCode::held);
  EXPECT_THAT(json()["findings"], IsEmpty());
  EXPECT_EQ(json()["fixed"].size(), 2);
  EXPECT_THAT(json()["fixed"].dump(), HasSubstr(found["id"].get<std::string>()));
  EXPECT_THAT(out, HasSubstr("can leave the list"));

  write_kernel(kWrong);
  EXPECT_EQ(fuzz(again), ExitCode::finding);
}

TEST_F(Campaigns, LeaveOpenAFindingWhoseCaseIsOfANewerVersion) {
  write_kernel(kWrong);
  ASSERT_EQ(fuzz("@k.toml --cases 20"), ExitCode::finding) << err;
  Json saved = Json::parse(read_file(json()["findings"].at(0)["case_file"].get<std::string>()));
  saved["version"] = 2;
  const FindingRecord old{.target = "k.toml", .backend = "cpu", .saved = {saved.dump()}};
  FaultIds ids;
  const Recheck result =
      recheck(old, Workload::from({}, known), DeviceSet({"sim"}), ids, folder / "out");
  EXPECT_THAT(result.findings, IsEmpty());
  EXPECT_THAT(result.note, HasSubstr("stays open"));
}

TEST_F(Campaigns, AKnownFindingExcusesNoOther) {
  write_kernel(std::string(kWrong) + " if (i == 300) __builtin_trap();");
  write_file(folder / "known.toml",
             "[[finding]]\ntarget = '*k.toml'\nkind = 'crash'\nreason = 'r'");
  EXPECT_EQ(fuzz("@k.toml --cases 40 --seed 1 --known @known.toml"), ExitCode::finding);
  EXPECT_THAT(out, HasSubstr("1 new, 1 known and 0 fixed"));
}

TEST_F(Campaigns, KnowAManifestByItsPlaceHoweverThatIsTyped) {
  write_kernel(kWrong);
  std::filesystem::create_directory(folder / "other");
  for (const char* file : {"k.toml", "k.so"})
    std::filesystem::copy(folder / file, folder / "other");
  const auto id_of = [&](const std::string& manifest) {
    run_to_completion({"sh", "-c", R"(cd "$0" && exec "$@")", folder / ".",
                       std::filesystem::read_symlink("/proc/self/exe"), "check", manifest,
                       "--json=r.json"});
    return json()["findings"].at(0)["id"];
  };
  EXPECT_EQ(id_of("./k.toml"), id_of(folder / "k.toml"));
  EXPECT_NE(id_of("k.toml"), id_of("other/k.toml"));
}

TEST_F(Campaigns, RefuseBadInputBeforeAnyWork) {
  for (const auto& [list, why] :
       Named<std::string>{{"[[finding]]\nid = 'a'", "needs a reason"},
                          {"[[finding]]\nreason = 'r'", "id or a target"},
                          {"[[findings]]\nid = 'a'", "findings"},
                          {"[[finding]]\nid = 'a'\nreason = 'r'", "8 hexadecimal"},
                          {"version = 2", "version 2"}}) {
    write_file(folder / "known.toml", list);
    EXPECT_EQ(fuzz("relu --known @known.toml"), ExitCode::bad_input);
    EXPECT_THAT(err, HasSubstr(why));
  }
  for (const char* shard : {"2/2", "1", "-1/2", "0/0"})
    EXPECT_EQ(fuzz(fmt::format("relu --shard {}", shard)), ExitCode::bad_input) << shard;
  EXPECT_FALSE(std::filesystem::exists(folder / "out/history.db"));
}

TEST_F(Campaigns, ShardsMergeToWhatOneMachineFinds) {
  write_kernel("if (i == 40) dst[i] = -1;");
  const std::string work = fmt::format("@k.toml {} --cases 130 --seed 5", kRight);
  ASSERT_EQ(fuzz(work), ExitCode::finding);
  run("report --out @out --json @whole.json");
  for (int shard = 0; shard < 3; ++shard)
    fuzz(fmt::format("{0} --shard {1}/3 --db @{1}.db", work, shard));
  ASSERT_EQ(run("merge @0.db @1.db @2.db --out @joined"), ExitCode::held) << err;
  const std::string once = read_file(folder / "joined/history.db");
  EXPECT_EQ(run("merge @2.db @0.db @joined/history.db --out @joined"), ExitCode::held) << err;
  EXPECT_EQ(read_file(folder / "joined/history.db"), once);
  EXPECT_EQ(run("report --out @joined --json @r.json"), ExitCode::finding);
  EXPECT_EQ(json()["findings"].size(), 1);
  EXPECT_EQ(passes_of(kRight), 130);
  EXPECT_EQ(json()["checks"][0]["passed"], json("whole.json")["checks"][0]["passed"]);
  EXPECT_EQ(run("replay " + json()["findings"][0]["case_file"].get<std::string>()),
            ExitCode::finding);
}

TEST_F(Campaigns, EndWithACompleteReportWhenAskedToStop) {
  write_kernel(kWrong);
  for (const int signal : {SIGINT, SIGTERM}) {
    const pid_t campaign = start_endless_campaign();
    await_a_finding();
    kill(campaign, signal);
    EXPECT_EQ(describe_ending(wait_for_process(campaign)), "exited with status 1");
    const Json report = json("out/report.json");
    EXPECT_EQ(report["findings"].size(), 1);
    EXPECT_EQ(report["runs"][0]["finished"], true);
    EXPECT_THAT(report["notes"].dump(), HasSubstr("stopped by a signal"));
    EXPECT_THAT(read_file(folder / "out/report.html"), HasSubstr("1 new finding"));
  }
}

TEST_F(Campaigns, LoseNoRecordedResultWhenKilledAtRandomMoments) {
  write_kernel(kWrong);
  Noise noise;
  Named<int64_t> cases_of_run;
  for (int trial = 0; trial < 12; ++trial) {
    const pid_t campaign = start_endless_campaign();
    if (trial % 2 == 1) await_a_finding();
    std::this_thread::sleep_for(std::chrono::duration<double>(1.5 * std::pow(noise.uniform(), 2)));
    kill(campaign, SIGKILL);
    ASSERT_EQ(wait_for_process(campaign), SIGKILL) << read_file(folder / "log");

    History history(folder / "out/history.db", History::or_new);
    Named<int64_t> now;
    Report last;
    for (const RunRecord& about : history.runs()) {
      const Report report = history.load(about).report;
      now[about.id] = report.tally().total();
      if (!cases_of_run.contains(about.id)) last = report;
    }
    EXPECT_THAT(now, testing::IsSupersetOf(cases_of_run));
    EXPECT_GE(last.tally().total(), acknowledged().first);
    EXPECT_GE(std::ssize(last.findings), acknowledged().second);
    cases_of_run = now;
  }
  EXPECT_EQ(run("report --out @out --json @r.json"), ExitCode::finding) << err;
  EXPECT_THAT(out, HasSubstr("a run was killed"));
  EXPECT_EQ(run("replay " + json()["findings"][0]["case_file"].get<std::string>()),
            ExitCode::finding);
}

TEST_F(Campaigns, StillTellWhatTheyFindWhenNothingCanBeWritten) {
  write_kernel(kWrong);
  ASSERT_EQ(fuzz(fmt::format("{} --cases 20", kRight)), ExitCode::held);
  const std::string before = read_file(folder / "out/history.db");
  // Room for the small files that a run starts with, and for no page of the database.
  const Completed campaign =
      run_to_completion({"sh", "-c", R"(trap "" XFSZ; ulimit -f 8; exec "$@")", "sh",
                         std::filesystem::read_symlink("/proc/self/exe"), "fuzz", folder / "k.toml",
                         "--cases=20", "--jobs=1", "--max-elements=100", "--db",
                         folder / "out/history.db", "--out", folder / "more"});
  EXPECT_EQ(describe_ending(campaign.status), "exited with status 1") << campaign.err;
  EXPECT_THAT(campaign.out, HasSubstr("mismatch in"));
  EXPECT_THAT(campaign.out, HasSubstr("not recorded"));
  EXPECT_EQ(run("report --out @out"), ExitCode::held) << err;
  EXPECT_EQ(read_file(folder / "out/history.db"), before);
}

}  // namespace
}  // namespace assay
