// When a finding is known, fixed or closed, from one run to the next.

#include "app/tests/campaign_fixture.h"
#include "reports/history/history.h"

namespace assay {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

class Findings : public WithCampaign {
 protected:
  /// Lists the fault that the kernel has now as known.
  void accept_present_fault() {
    ASSERT_EQ(fuzz("@k.toml --cases 200 --seed 1"), ExitCode::finding) << out << err;
    ASSERT_EQ(json()["findings"].size(), 1) << out;
    list(json()["findings"][0]["id"]);
  }
  void list(const std::string& id) const {
    write_file(folder / "known.toml", fmt::format("[[finding]]\nid = '{}'\nreason = 'r'", id));
  }
  /// With no history to draw on.
  ExitCode check(const std::string& words = "") {
    return run("check @k.toml --cases 300 --out @other --json @r.json --known @known.toml " +
               words);
  }
  ExitCode report() { return run("report --out @out"); }

  static constexpr const char* kAtOne = "if (n == 1) dst[i] = -1;";
};

TEST_F(Findings, AKnownFaultStaysKnownOnOtherSeedsAndAfterAHarmlessEdit) {
  for (const std::string fault :
       {kAtOne, "if (n % 4 == 3) dst[i] = -1;", "if (i == 700) dst[i] = -1;",
        "if (isnan(src[i])) dst[i] = -1;"}) {
    std::filesystem::remove_all(folder / "out");
    write_kernel(fault);
    accept_present_fault();
    write_kernel(fault + "if (n < 0) dst[77] = 0;");
    EXPECT_EQ(fuzz("@k.toml --cases 200 --seed 2 --known @known.toml"), ExitCode::held) << out;
    EXPECT_EQ(check("--seed 3"), ExitCode::held) << out;
  }
}

TEST_F(Findings, AKnownFaultExcusesNoLaterOneWithTheSameSymptom) {
  write_kernel(kAtOne);
  accept_present_fault();
  for (const std::string later : {"dst[i] = -dst[i];", "if (isnan(src[i])) dst[i] = -1;",
                                  "if (n > 1100 && n < 1900) dst[i] = -1;"}) {
    write_kernel(kAtOne + later);
    EXPECT_EQ(check(), ExitCode::finding) << later << out;
    EXPECT_EQ(fuzz("@k.toml --cases 300 --seed 2 --known @known.toml"), ExitCode::finding) << later;
  }
  // The last of those did not shrink into the known one.
  check();
  EXPECT_EQ(Json::parse(read_file(json()["findings"].back()["case_file"]))["sizes"]["n"], 1101);
}

TEST_F(Findings, AKnownFaultIsNewOnceItSpreadsBetweenTwoProbes) {
  write_kernel("if (n == 1 || n == 257) dst[i] = -1;");
  accept_present_fault();
  write_kernel("if (n == 1 || (n >= 257 && n < 1024)) dst[i] = -1;");
  EXPECT_EQ(check(), ExitCode::finding) << out;
}

TEST_F(Findings, AKnownFaultThatNoProbeShowsIsExcusedOnlyInTheSameCode) {
  for (const auto& [first, later] : {std::pair{"if (n > 1100 && n < 1500) dst[i] = -1;",
                                               "if (n > 300 && n < 1000) dst[i] = -1;"},
                                     {"while (n == 1) *(volatile float*)dst = 0;",
                                      "while (n > 1) *(volatile float*)dst = 0;"}}) {
    std::filesystem::remove_all(folder / "out");
    write_kernel(first);
    accept_present_fault();
    EXPECT_NE(check("--seed 2"), ExitCode::finding) << out;
    write_kernel(later);
    EXPECT_EQ(check(), ExitCode::finding) << later << out;
  }
}

TEST_F(Findings, FaultsThatShowAtEverySizeAreToldApartByTheirManner) {
  std::set<std::string> ids;
  for (const std::string fault : {"if (i == 0) dst[i] = -1;", "dst[i] = -1;", "dst[i] *= 1.001f;",
                                  "dst[i] += src[n];", "dst[n] = 0;"}) {
    std::filesystem::remove_all(folder / "out");
    write_kernel(fault);
    ASSERT_EQ(fuzz("@k.toml --cases 3 --seed 1 --set n=100"), ExitCode::finding) << out << err;
    EXPECT_TRUE(ids.insert(json()["findings"].at(0)["id"]).second) << fault;
  }
}

TEST_F(Findings, TheIdOfASymptomStandsForTheFirstFaultThatHadIt) {
  write_kernel(kAtOne);
  accept_present_fault();
  const FindingRecord found =
      History(folder / "out/history.db", History::existing).findings().at(0);
  list(found.symptom_id);
  EXPECT_EQ(fuzz("@k.toml --cases 100 --known @known.toml"), ExitCode::held) << out;
  EXPECT_THAT(out, HasSubstr("put " + found.id + " in its place"));
  write_kernel("dst[i] = -1;");
  EXPECT_EQ(fuzz("@k.toml --cases 100 --known @known.toml"), ExitCode::finding) << out;
}

TEST_F(Findings, OnlyItsOwnMachineFixesOne) {
  write_kernel(kWrong);
  ASSERT_EQ(fuzz("@k.toml --cases 20 --machine a"), ExitCode::finding);
  write_kernel("");
  EXPECT_EQ(fuzz("@k.toml --cases 20 --machine b"), ExitCode::held);
  EXPECT_THAT(json()["fixed"], IsEmpty());
  EXPECT_THAT(out, HasSubstr("stays open: it was found on a,"));
  EXPECT_EQ(report(), ExitCode::finding);
  // Whichever shard its case would fall to.
  for (const char* shard : {"0/2", "1/2"}) {
    fuzz(fmt::format("@k.toml --cases 40 --machine a --shard {}", shard));
    EXPECT_NE(report(), ExitCode::finding) << out;
  }
  EXPECT_EQ(report(), ExitCode::held) << out;
}

TEST_F(Findings, OneWhoseManifestIsGoneIsClosedAndNotFixed) {
  write_kernel(kWrong);
  ASSERT_EQ(fuzz("@k.toml --cases 20"), ExitCode::finding);
  EXPECT_EQ(fuzz(fmt::format("{} --cases 1", kRight)), ExitCode::held);
  EXPECT_EQ(report(), ExitCode::finding);
  std::filesystem::rename(folder / "k.toml", folder / "renamed.toml");
  EXPECT_EQ(fuzz(fmt::format("{} --cases 1", kRight)), ExitCode::held);
  EXPECT_EQ(json()["fixed"].at(0)["status"], "closed");
  EXPECT_EQ(report(), ExitCode::held);
  EXPECT_THAT(out, HasSubstr("closed (its manifest is gone)"));
  EXPECT_THAT(out, HasSubstr("0 fixed findings, 1 closed"));
  // As after a visit to a branch that lacks it.
  std::filesystem::rename(folder / "renamed.toml", folder / "k.toml");
  EXPECT_EQ(report(), ExitCode::finding);
  write_kernel("");
  EXPECT_EQ(fuzz("@k.toml --cases 20"), ExitCode::held);
  EXPECT_EQ(report(), ExitCode::held);
  EXPECT_EQ(Json::parse(read_file(folder / "out/report.json"))["fixed"].at(0)["status"], "fixed");
}

TEST_F(Findings, ACampaignThatCannotStartLeavesTheReportUndecided) {
  ASSERT_EQ(fuzz(fmt::format("{} --cases 1", kRight)), ExitCode::held);
  write_kernel("");
  EXPECT_EQ(run("fuzz @k.toml --backend sim --cases 1 --out @out"), ExitCode::undecided);
  EXPECT_EQ(report(), ExitCode::undecided);
  EXPECT_THAT(read_file(folder / "out/report.xml"), HasSubstr("<error "));
  ASSERT_EQ(fuzz(fmt::format("{} --cases 1", kRight)), ExitCode::held);
  EXPECT_EQ(report(), ExitCode::held) << out;
}

TEST_F(Findings, ACaseOfDataThatBreaksAPromiseCanBeReplayed) {
  save("x.npy", HostTensor(DType::f32, {100}, std::vector(100, 1e30)));
  write_library(
      "void k(float* dst, const float* src, int64_t n) { while (n--) dst[n] = fminf(src[n], 1e20); "
      "}",
      "op = 'relu'\nargs = ['dst', 'src', 'n']\nvalues = 'finite'\n[domain]\nn = 100");
  expect_finding(run("check @k.toml --input src=@x.npy --out @out --json @r.json"), "mismatch");
}

TEST_F(Findings, AShrunkInputShowsTheValuesThatMatter) {
  write_kernel("if (i == 700 && src[i] < -0.5f) dst[i] = -1;");
  ASSERT_EQ(run("check @k.toml --out @out"), ExitCode::finding) << err;
  EXPECT_THAT(out, testing::ContainsRegex("src = zeros, but .700. = -[^,]*\n"));
}

}  // namespace
}  // namespace assay
