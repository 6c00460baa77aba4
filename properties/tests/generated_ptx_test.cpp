// The CUDA code generator's output, run where there is no GPU.

#include <regex>

#include "core/codegen/compile.h"
#include "core/device/sim/simulator.h"
#include "core/device/tests/every_device.h"
#include "core/sim/ptx/decode.h"
#include "properties/check/runner.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {
namespace {

class GeneratedPtx : public testing::Test {
 protected:
  void SetUp() override {
    if (!codegen::has_libdevice()) GTEST_SKIP() << "built without the CUDA toolkit";
  }

  /// What the op's first entry for a GPU gives when its PTX is edited.
  static std::string finding_with(std::string_view op, const char* from, const char* to) {
    Simulator simulator({[&](const ir::Kernel& kernel) {
      return std::regex_replace(codegen::compile_to_ptx(kernel), std::regex(from), to);
    }});
    const Subjects all = catalog_subjects();
    const auto subject = std::ranges::find_if(all, [&](const auto& candidate) {
      return candidate->op().name == op && candidate->dtype() == DType::f32 &&
             candidate->usage().suits(Processor::gpu);
    });
    const CheckOptions options{.sampling = {.max_elements = 1 << 13}, .cases = 20};
    const std::optional<Failure> failure =
        check(Subjects{*subject}, {&simulator}, options).front().failure;
    if (!failure) return "none";
    return fmt::format("{}: {}", name_of(failure->finding.kind), failure->finding.message);
  }

  /// Whether a GPU has no choice of results for it.
  static bool is_exact(const Step& step) {
    const std::regex choice(R"(\.approx|\.full|(atom|red)\S*\.(b?f\d+|cas))");
    const ir::Kernel& kernel = step.program().kernel();
    const std::string text = codegen::compile_to_ptx(kernel);
    return !ptx::Kernel::from(ptx::parse(text, "k.ptx"), kernel.name).fused &&
           !std::regex_search(text, choice);
  }
};

TEST_F(GeneratedPtx, OfTheWholeCatalogPasses) {
  Simulator simulator({codegen::compile_to_ptx});
  const Subjects subjects = catalog_subjects();
  const std::vector<CheckResult> results = check(
      subjects, {&simulator}, {.sampling = {.seed = 2, .max_elements = 1 << 13}, .cases = 40});
  for (size_t i = 0; i < subjects.size(); ++i) {
    SCOPED_TRACE(subjects[i]->target());
    EXPECT_GT(results[i].tallies[0].passed, 20);
    EXPECT_EQ(results[i].failure ? results[i].failure->finding.message : "", "");
    EXPECT_EQ(results[i].obstacle + results[i].shortfall, "");
  }
}

TEST_F(GeneratedPtx, FailsIfTheGeneratorErrs) {
  using testing::ContainsRegex;
  EXPECT_THAT(finding_with("relu", R"(max\.f32)", "min.f32"),
              ContainsRegex("^mismatch: .*in its PTX"));
  EXPECT_THAT(finding_with("transpose", R"(bar(rier)?\.sync[^;]*;)", ""),
              ContainsRegex("^race: .*in its PTX"));
}

TEST_F(GeneratedPtx, GivesTheBitsThatTheGpuGives) {
  Device* gpu = nullptr;
  try {
    gpu = &test_device("cuda");
  } catch (const Unavailable& error) {
    GTEST_SKIP() << error.what();
  }
  Simulator simulator({codegen::compile_to_ptx});
  int compared = 0;
  for (const auto& subject : catalog_subjects()) {
    for (int64_t index = 0; index < 4; ++index) {
      const Case test =
          generate_case(*subject, {.seed = 3, .max_elements = 1 << 13}, index).value();
      Task task = task_for(*subject, test);
      if (!std::ranges::all_of(record(task).plan.steps, is_exact)) break;
      const OpCall call = make_call(subject->op(), subject->dtype(), test);
      task.contents = call.buffers;
      const Execution simulated = simulator.execute(task);
      ASSERT_FALSE(simulated.results.empty()) << subject->target();
      // The run of the PTX comes second, and is kept only if it differs from that of the IR.
      const std::vector<HostTensor>& of_ptx =
          simulated.deviations.empty() ? simulated.results : simulated.deviations.front().results;
      EXPECT_TRUE(of_ptx == gpu->execute(task).results) << subject->target() << ", case " << index;
      ++compared;
    }
  }
  RecordProperty("cases", compared);
  EXPECT_GT(compared, 300);
}

}  // namespace
}  // namespace assay
