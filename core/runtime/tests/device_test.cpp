#include "core/base/parallel.h"
#include "core/catalog/target.h"
#include "core/runtime/device_backend.h"
#include "core/runtime/recording_device.h"
#include "core/runtime/tests/every_backend.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

Entry entry(std::string_view target) { return make_entry(parse_target(target).value()); }

/// One thread stores 1 at `index` of `victim`.
Execution poke(Backend& backend, const std::string& victim, int64_t index) {
  const auto body = [&](Builder& k) {
    k.buffer<Float>(victim, DType::f32).store(k.i64(index), k.f32(1));
  };
  Plan plan = Plan::for_op(op_named("relu"), DType::f32, {{"n", 3}});
  plan.buffers[0].offset = 1;
  plan.add_step(AuthoredProgram{"poke", {1}, {1}, body}.build());
  return backend.execute(plan, std::vector<HostTensor>{{}, {DType::f32, {3}}});
}

TEST(Artifact, CarriesWhatALaunchNeeds) {
  const Artifact add = make_artifact(entry("elementwise.add8x4_f32"), ArtifactFormat::cuda_ptx);
  EXPECT_EQ(add.target, "assay.kernel.elementwise.add8x4_f32");
  EXPECT_EQ(add.entry_name, "assay_kernel_elementwise_add8x4_f32");
  EXPECT_EQ(add.argument_count(), 3);
  EXPECT_THAT(add.parameters, testing::Each(testing::Field(&ir::Parameter::dtype, DType::f32)));
  EXPECT_THAT(add.payload, HasSubstr(".entry " + add.entry_name));
  EXPECT_TRUE(add.launch.is_fixed());
  EXPECT_EQ(add.launch.resolve(), (Launch{{2}, {4}}));

  const Artifact family =
      make_artifact(entry("elementwise.add_family_tiled_8_f16"), ArtifactFormat::cpu_object);
  EXPECT_THAT(family.payload, testing::StartsWith("\177ELF"));
  EXPECT_EQ(family.launch.resolve({{"n", 17}}), (Launch{{3}, {8}}));
}

TEST(Registry, FindsByTargetVersionAndFormat) {
  Registry registry;
  const Artifact artifact{
      .target = "t", .version = 2, .format = ArtifactFormat::cuda_ptx, .payload = "p"};
  registry.add(artifact);
  EXPECT_EQ(registry.find("t", 2, ArtifactFormat::cuda_ptx)->payload, "p");
  EXPECT_EQ(registry.find("t", 1, ArtifactFormat::cuda_ptx), nullptr);
  EXPECT_EQ(registry.find("t", 2, ArtifactFormat::cpu_object), nullptr);
  EXPECT_EQ(registry.find("u", 2, ArtifactFormat::cuda_ptx), nullptr);
  EXPECT_THAT([&] { registry.add(artifact); }, throws<InputError>("already registered"));
}

TEST(RecordingDevice, LogsLaunchesAndRefusesWrongOnes) {
  RecordingDevice device;
  const Artifact artifact = make_artifact(entry("elementwise.add8x4_f32"), device.format());
  const auto kernel = device.load(artifact);
  const std::vector<uint64_t> arguments{16, 32, 48};
  kernel->launch(artifact.launch.resolve(), arguments);
  kernel->launch({{0}, {4}}, arguments);
  EXPECT_THAT([&] { kernel->launch({{2}, {4}}, Arguments(arguments).first(2)); },
              throws<LaunchError>("3 arguments, not 2"));
  EXPECT_THAT([&] { kernel->launch({{1}, {8}}, arguments); },
              throws<LaunchError>("compiled for block 4"));
  EXPECT_THAT([&] { RecordingDevice(ArtifactFormat::cpu_object).load(artifact); },
              throws<BuildError>("cuda_ptx"));

  ASSERT_THAT(device.launches(), SizeIs(1));
  EXPECT_EQ(device.launches()[0].entry_name, artifact.entry_name);
  EXPECT_EQ(device.launches()[0].launch, (Launch{{2}, {4}}));
  EXPECT_EQ(device.launches()[0].arguments, arguments);
}

TEST(DeviceBackend, CompilesOnceForEachFingerprint) {
  DeviceBackend backend(std::make_unique<RecordingDevice>());
  for (const int64_t index : {0, 1, 0}) poke(backend, "dst", index);
  const auto& device = dynamic_cast<RecordingDevice&>(backend.device());
  EXPECT_THAT(device.loads(), SizeIs(2));
  ASSERT_THAT(device.launches(), SizeIs(3));
  EXPECT_EQ(device.launches()[0].arguments[0] % kDeviceAlignment, sizeof(float));
}

class Fences : public EveryBackend {};
ASSAY_TEST_ON(Fences, "cpu", "cuda");

TEST_P(Fences, CatchStrayWritesOnEitherSide) {
  for (const int64_t index : {-1000, -1, 3, 1000}) {
    const Finding finding = poke(backend(), "dst", index).finding.value();
    EXPECT_EQ(finding.kind, FindingKind::out_of_bounds);
    EXPECT_EQ(finding.message, fmt::format("dst[{}] was written, but its length is 3", index));
  }
  EXPECT_EQ(poke(backend(), "src", 2).finding.value().message,
            "the input src[2] changed from 0 to 1");
}

TEST_P(Fences, LeavePoisonWhereNothingWasWritten) {
  const HostTensor result = poke(backend(), "dst", 1).results.at(0);
  EXPECT_THAT(
      (std::array{result.at(0), result.at(1), result.at(2)}),
      ElementsAre(poison(DType::f32), Scalar::from_double(DType::f32, 1), poison(DType::f32)));
}

TEST_P(Fences, RefuseAPayloadThatIsNotCode) {
  Device& device = dynamic_cast<DeviceBackend&>(backend()).device();
  Artifact artifact = make_artifact(entry("elementwise.add8x4_f32"), device.format());
  artifact.payload = "not code";
  EXPECT_THROW(device.load(artifact), BuildError);
  EXPECT_FALSE(poke(backend(), "dst", 0).finding);
}

TEST(CpuDevice, TakesItsCacheSizeFromTheEnvironment) {
  const auto with_setting = [](const char* value) {
    setenv("ASSAY_CPU_CACHE_MIB", value, 1);
    return open_cpu_device()->cache_bytes();
  };
  EXPECT_THAT([&] { with_setting("32M"); }, throws<InputError>("must be from 1 to 32767"));
  EXPECT_THAT([&] { with_setting("0"); }, throws<InputError>("must be from 1 to 32767"));
  EXPECT_EQ(with_setting("8"), 8 << 20);
}

TEST(CpuDevice, GivesEveryBlockOfEveryLaunchSoiledSharedMemory) {
  constexpr int64_t kBlocks = 64;
  const auto body = [](Builder& k) {
    const auto dst = k.buffer<Float>("dst", DType::f32);
    const auto unwritten = k.shared<Float>("unwritten", DType::f32, 1);
    dst.store(k.block_id(), unwritten.load(k.i32(0)));
    unwritten.store(k.i32(0), k.f32(0));
  };
  Plan plan = Plan::for_op(op_named("relu"), DType::f32, {{"n", kBlocks}});
  for (int launch = 0; launch < 2; ++launch)
    plan.add_step(AuthoredProgram{"peek", {kBlocks}, {1}, body}.build());
  const std::vector<HostTensor> contents{{}, {DType::f32, {kBlocks}}};
  with_threads(4, [&] {
    EXPECT_THAT(test_backend("cpu").execute(plan, contents).results.at(0).bytes(),
                testing::Each(byte_of(Garbage::poison)));
  });
}

class GpuFault : public EveryBackend {};
ASSAY_TEST_ON(GpuFault, "cuda");

TEST_P(GpuFault, IsACrashAfterWhichNothingIsDecided) {
  // In a process of its own, since the fault outlasts the test.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fault_twice = [] {
    const Finding finding = poke(backend(), "dst", int64_t{1} << 40).finding.value();
    std::cerr << name_of(finding.kind) << ": " << finding.message;
    try {
      poke(backend(), "dst", 0);
    } catch (const Unavailable&) {
      std::_Exit(0);
    }
    std::_Exit(1);
  };
  EXPECT_EXIT(fault_twice(), testing::ExitedWithCode(0), "crash: .*CUDA_ERROR_ILLEGAL_ADDRESS");
}

}  // namespace
}  // namespace assay
