#include "properties/check/exhaustive.h"

#include "core/device/tests/every_device.h"
#include "oracle/oracle.h"
#include "properties/subjects/catalog/maths_subject.h"
#include "properties/tests/altered.h"

namespace assay {
namespace {

class EveryInput : public EveryDevice {
 protected:
  static Processor processor() { return GetParam() == "cpu" ? Processor::cpu : Processor::gpu; }
};
ASSAY_TEST_ON(EveryInput, "cpu", "cuda");

TEST_P(EveryInput, ASpreadOfRunsKeepsEachFunctionWithinItsBound) {
  const Named<double> exact{{"neg", 0}, {"abs", 0}, {"sqrt", 0.5}};
  for (const std::string& function : maths_functions()) {
    const auto subject = maths_subject(function, processor());
    EXPECT_EQ(find_maths_subject(subject->target())->op().name, function);
    const auto [record, tally, failure] =
        check_every_input({{subject, &device()}}, {.stride = 2039}).front();
    EXPECT_FALSE(failure) << function;
    EXPECT_EQ(record.inputs, 33 << 16);
    EXPECT_LE(record.worst_ulp, exact.contains(function) ? exact.at(function) : 4) << function;
    EXPECT_EQ(record.worst_ulp > 0.49,
              !std::set<std::string>({"neg", "abs", "round", "floor"}).contains(function))
        << function;
  }
}

TEST_P(EveryInput, FindsTheOneInputThatIsWrong) {
  const Altered relu("relu", [](Builder& k, const Operands& a) {
    k.for_each(a.axis("n"), [&](const Index& i) {
      const Float x = a.floats("src").load(i);
      a.floats("dst").store(i, select(x == 1234, 1235, max(x, 0)));
    });
  });
  const ExhaustiveResult result =
      check_every_input({{relu.entry({{64}}, {}, DType::f16), &device()}}).front();
  EXPECT_EQ(result.tally.failed, 1);
  EXPECT_EQ(result.record.worst_ulp, 1);
  EXPECT_EQ(result.record.worst_input, 1234);
  EXPECT_EQ(std::get<Literal>(result.failure.value().shrunk.inputs.at("src"))->values(),
            std::vector<double>{1234});
}

TEST(MathsOracle, AllowsTwoUlpAndNoMore) {
  const auto subject = maths_subject("exp2", Processor::cpu);
  const OpCall call{&subject->op(), DType::f32, {{"n", 1}}, {}, {{}, {DType::f32, {1}, {3}}}};
  const auto verdict = [&](double result) {
    return judge(call, subject->contract({}), HostTensor(DType::f32, {1}, {result})).verdict;
  };
  EXPECT_EQ(verdict(8 + 2 * 0x1p-20), Verdict::pass);
  EXPECT_EQ(verdict(8 + 3 * 0x1p-20), Verdict::fail);
}

}  // namespace
}  // namespace assay
