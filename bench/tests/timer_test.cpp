#include "bench/timer.h"

#include <set>

#include "bench/peer.h"
#include "bench/rotation.h"
#include "core/device/recording_device.h"
#include "core/device/tests/every_device.h"
#include "properties/tests/altered.h"

namespace assay {
namespace {

constexpr Effort kLeast{2, 1e-4};

/// Its clock advances only when told to, and its cache is small.
class ScriptedDevice final : public Hardware {
 public:
  ScriptedDevice() : Hardware(nullptr) {}

  double now = 0;

  std::string_view name() const override { return "scripted"; }
  std::string description() const override { return ""; }
  ArtifactFormat format() const override { return inner_->format(); }
  int64_t cache_bytes() const override { return 1 << 20; }
  std::unique_ptr<LoadedKernel> load_artifact(const Artifact& artifact) override {
    return inner_->load_artifact(artifact);
  }
  std::unique_ptr<DeviceMemory> allocate_bytes(int64_t bytes) override {
    return inner_->allocate_bytes(bytes);
  }
  double time(const std::function<void()>& enqueue) override {
    const double start = now;
    enqueue();
    return now - start;
  }

 private:
  std::unique_ptr<Hardware> inner_ = open_cpu_device();
};

Case case_for(const Subject& subject, int64_t max_elements, const Pins& pins = {}) {
  return timing_case(subject, max_elements, pins).value();
}

TEST(Stopwatch, GivesTheMedianTimeOfOneRunOfEach) {
  ScriptedDevice device;
  int runs = 0;
  const auto steady = [&] { device.now += 3e-6; };
  // Slow at first, as a cold kernel is, and once more in the middle.
  const auto uneven = [&] {
    ++runs;
    device.now += runs == 1 || runs == 400 ? 0.5 : 5e-5;
  };
  const std::vector<Timing> timings = time_each(device, {steady, uneven}, {5, 0.01});
  EXPECT_NEAR(timings[0].nanoseconds, 3000, 1e-3);
  EXPECT_NEAR(timings[0].variation, 0, 1e-6);
  EXPECT_NEAR(timings[1].nanoseconds, 50000, 1e-2);
  EXPECT_GT(timings[1].variation, 1);
}

TEST(Stopwatch, PassesOnAFailureAndWorksAfterwards) {
  ScriptedDevice device;
  const auto failing = [&] {
    device.now += 1;
    if (device.now > 2) throw DeviceError("lost");
  };
  EXPECT_THAT([&] { time_each(device, {failing}, kLeast); }, throws<DeviceError>("lost"));
  EXPECT_NEAR(time_each(device, {[&] { device.now += 1; }}, kLeast).at(0).nanoseconds, 1e9, 1);
}

TEST(Rotation, TakesTurnsOverMoreThanTheCache) {
  ScriptedDevice device;
  const auto subject = find_catalog_subject("elementwise.add_family_tiled_256v4_f32");
  const Case test = case_for(*subject, 1 << 14);
  const Plan plan = record(task_for(*subject, test)).plan;
  const OpCall call = make_call(subject->op(), DType::f32, test);
  Rotation rotation(device, plan, call);
  std::set<uint64_t> addresses;
  while (addresses.insert(rotation.next()).second) {
  }
  EXPECT_EQ(rotation.traffic(), 3 * 4 << 14);
  EXPECT_GE(std::ssize(addresses) * rotation.traffic(), 3 * device.cache_bytes());
  EXPECT_TRUE(rotation.is_cold());
  // This device ran nothing.
  const auto judged = [&](const auto& results) { return judge(call, {}, results.front()); };
  EXPECT_EQ(rotation.verify(judged).finding.value().kind, FindingKind::unwritten_output);
}

TEST(TimingCase, FitsTheSubjectTheLimitAndThePins) {
  const auto sizes = [](std::string_view target, const Pins& pins = {}) {
    return case_for(*find_catalog_subject(target), 1 << 20, pins).sizes;
  };
  EXPECT_EQ(sizes("normalization.softmax_family_stream_256_f32"),
            (Sizes{{"rows", 256}, {"cols", 4096}}));
  EXPECT_EQ(sizes("normalization.softmax_family_registers_32i2_f32"),
            (Sizes{{"rows", 16384}, {"cols", 64}}));
  EXPECT_EQ(sizes("normalization.softmax2x4_4x2_f32"), (Sizes{{"rows", 2}, {"cols", 4}}));
  EXPECT_EQ(sizes("elementwise.add_family_tiled_8_f32", {.sizes = {{"n", 5'000'000}}}),
            (Sizes{{"n", 5'000'000}}));
  EXPECT_EQ(sizes("indexing.gather_family_tiled_8_f32"),
            (Sizes{{"rows", 256}, {"cols", 4096}, {"count", 256}}));
  EXPECT_EQ(sizes("contraction.matmul_family_direct_8_f32"),
            (Sizes{{"m", 512}, {"n", 512}, {"k", 512}, {"batch", 1}}));
}

class TimerTest : public EveryDevice {
 protected:
  static Timer timer(bool with_peers = false) {
    return {dynamic_cast<Hardware&>(device()), kLeast, with_peers};
  }
};
ASSAY_TEST_ON(TimerTest, "cpu", "cuda");

TEST_P(TimerTest, VerifiesAnAccumulatorThatEveryRunAddedTo) {
  const auto subject = find_catalog_subject("binning.histogram_family_direct_256v4_f32");
  const Measurement measurement =
      timer().measure(*subject, case_for(*subject, 512)).measurement.value();
  EXPECT_EQ(measurement.bytes, 4 * (256 + 512));
  EXPECT_FALSE(measurement.is_cold);
  EXPECT_GT(measurement.ceiling_gbps, 0);
}

TEST_P(TimerTest, GivesNoTimeForAWrongOutput) {
  const Altered relu("relu", clipped_relu(1));
  const auto subject = relu.entry({{64}});
  const Timer::Result result = timer().measure(*subject, case_for(*subject, 512));
  EXPECT_EQ(result.outcome.finding.value().kind, FindingKind::mismatch);
  EXPECT_FALSE(result.measurement);
}

TEST_P(TimerTest, TellsOfABaselineWhoseOutputIsWrong) {
  const Altered relu("relu", clipped_relu(1));
  const auto right = find_catalog_subject("elementwise.relu_family_tiled_64_f32");
  const Case test = case_for(*right, 512);
  const Timer::Result result = timer().measure(*right, test, relu.entry({{64}}).get());
  EXPECT_EQ(result.baseline_finding.value().kind, FindingKind::mismatch);
  EXPECT_THAT(result.measurement.value().peers, testing::IsEmpty());
}

class Peers : public testing::TestWithParam<PeerLibrary> {};

INSTANTIATE_TEST_SUITE_P(, Peers, testing::ValuesIn(kPeerLibraries),
                         [](const auto& test) { return test.param.name; });

TEST_P(Peers, AreTimedOnEveryOpThatTheyHave) {
  const Named<size_t> op_counts{
      {"eigen", 20}, {"onednn", 8}, {"openblas", 1}, {"cub", 2}, {"cublas", 2}};
  const auto [name, processor] = GetParam();
  Hardware* device = nullptr;
  try {
    device = &dynamic_cast<Hardware&>(test_device(processor == Processor::cpu ? "cpu" : "cuda"));
    describe_peer(GetParam());
  } catch (const Unavailable& error) {
    GTEST_SKIP() << error.what();
  }
  const Timer timer(
      *device, {.repetitions = 2, .seconds = 1e-4, .has_ceiling = false, .is_cached = true}, true);
  size_t timed = 0;
  for (const Family& family : all_families()) {
    const CatalogSubject subject(
        {&family, DType::f32, family.tune(processor, DType::f32, family.typical_sizes)});
    const Case test = case_for(
        subject, 1 << 16,
        {.sizes = {{"n", family.op == "matmul" ? 37 : 40001}, {"cols", 1001}, {"batch", 3}}});
    if (!find_peer(GetParam(), make_call(subject.op(), DType::f32, test))) continue;
    const Timer::Result result = timer.measure(subject, test);
    EXPECT_NE(find_named(result.measurement.value().peers, name), nullptr)
        << family.op << ": " << testing::PrintToString(result.notes);
    // The Eigen peer is written here, so it is held to the contract, and not merely timed.
    for (const std::string& note : result.notes) EXPECT_FALSE(note.starts_with("eigen")) << note;
    ++timed;
  }
  EXPECT_EQ(timed, op_counts.at(name));
}

}  // namespace
}  // namespace assay
