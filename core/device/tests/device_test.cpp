#include "core/base/util/parallel.h"
#include "core/catalog/target.h"
#include "core/codegen/compiler.h"
#include "core/device/fenced_layout.h"
#include "core/device/hardware.h"
#include "core/device/recording_device.h"
#include "core/device/tests/every_device.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

Entry entry(std::string_view target) { return make_entry(parse_target(target).value()); }

/// One thread stores 1 at `index` of `victim`.
Execution poke(Device& device, const std::string& victim, int64_t index) {
  const auto body = [&](Builder& k) {
    k.buffer<Float>(victim, DType::f32).store(k.i64(index), k.f32(1));
  };
  Plan plan = Plan::for_op(op_named("relu"), DType::f32, {{"n", 3}});
  plan.buffers[0].offset = 1;
  plan.add_step(AuthoredProgram{"poke", {1}, {1}, body}.build());
  return device.execute(Task::of(plan, std::vector<HostTensor>{{}, {DType::f32, {3}}}));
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
  const Program add = entry("elementwise.add8x4_f32").program;
  const auto kernel = device.load(add);
  const auto memory = device.allocate({"all", DType::f32, {24}, BufferRole::scratch});
  const uint64_t base = memory->address();
  const std::vector<uint64_t> arguments{base, base + 32, base + 64};
  kernel->launch({{2}, {4}}, arguments);
  kernel->launch({{0}, {4}}, arguments);
  EXPECT_THAT([&] { kernel->launch({{2}, {4}}, Arguments(arguments).first(2)); },
              throws<LaunchError>("3 arguments, not 2"));
  EXPECT_THAT([&] { kernel->launch({{1}, {8}}, arguments); },
              throws<LaunchError>("compiled for block 4"));

  ASSERT_THAT(device.loads(), SizeIs(1));
  EXPECT_EQ(fingerprint_of(device.loads()[0]), add.fingerprint());
  ASSERT_THAT(device.plan().steps, SizeIs(1));
  const Step& step = device.plan().steps[0];
  EXPECT_EQ(step.launch, (Launch{{2}, {4}}));
  EXPECT_EQ(step.words([&](size_t /*slot*/) { return base; }), arguments);
}

TEST(Hardware, CompilesOnceForEachFingerprint) {
  struct CountingCompiler final : KernelCompiler {
    Artifact compile(const Program& program, ArtifactFormat format) const override {
      ++compiles;
      return llvm_compiler().compile(program, format);
    }
    std::unique_ptr<LinkedObject> link(std::string_view object) const override {
      return llvm_compiler().link(object);
    }
    std::string host_processor() const override { return llvm_compiler().host_processor(); }
    mutable int compiles = 0;
  } compiler;
  const std::unique_ptr<Hardware> device = open_cpu_device(&compiler);
  for (const int64_t index : {0, 1, 0}) EXPECT_FALSE(poke(*device, "dst", index).finding);
  EXPECT_EQ(compiler.compiles, 2);
}

TEST(Hardware, RefusesCodeThatItCannotLoad) {
  const std::unique_ptr<Hardware> device = open_cpu_device();
  EXPECT_THAT([&] { poke(*device, "dst", 0); }, throws<Unavailable>("no compiler"));
  const Artifact ptx = make_artifact(entry("elementwise.add8x4_f32"), ArtifactFormat::cuda_ptx);
  EXPECT_THAT([&] { device->load_artifact(ptx); }, throws<BuildError>("cuda_ptx"));
}

class Fences : public EveryDevice {};
ASSAY_TEST_ON(Fences, "cpu", "cuda");

TEST_P(Fences, CatchStrayWritesOnEitherSide) {
  for (const int64_t index : {-1000, -1, 3, 1000}) {
    const Finding finding = poke(device(), "dst", index).finding.value();
    EXPECT_EQ(finding.kind, FindingKind::out_of_bounds);
    EXPECT_EQ(finding.message, fmt::format("dst[{}] was written, but its length is 3", index));
  }
  EXPECT_EQ(poke(device(), "src", 2).finding.value().message,
            "the input src[2] changed from 0 to 1");
}

TEST_P(Fences, LeavePoisonWhereNothingWasWritten) {
  const HostTensor result = poke(device(), "dst", 1).results.at(0);
  EXPECT_THAT(
      (std::array{result.at(0), result.at(1), result.at(2)}),
      ElementsAre(poison(DType::f32), Scalar::from_double(DType::f32, 1), poison(DType::f32)));
}

TEST_P(Fences, RefuseAPayloadThatIsNotCode) {
  auto& hardware = dynamic_cast<Hardware&>(device());
  Artifact artifact = make_artifact(entry("elementwise.add8x4_f32"), hardware.format());
  artifact.payload = "not code";
  EXPECT_THROW(hardware.load_artifact(artifact), BuildError);
  EXPECT_FALSE(poke(device(), "dst", 0).finding);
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

TEST(CpuDevice, GivesEveryBlockOfEveryLaunchPoisonedSharedMemory) {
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
    EXPECT_THAT(test_device("cpu").execute(Task::of(plan, contents)).results.at(0).bytes(),
                testing::Each(byte_of(Garbage::poison)));
  });
}

class GpuFault : public EveryDevice {};
ASSAY_TEST_ON(GpuFault, "cuda");

TEST_P(GpuFault, IsACrashAfterWhichNothingIsDecided) {
  // In a process of its own, since the fault outlasts the test.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fault_twice = [] {
    const Finding finding = poke(device(), "dst", int64_t{1} << 40).finding.value();
    std::cerr << name_of(finding.kind) << ": " << finding.message;
    try {
      poke(device(), "dst", 0);
    } catch (const Unavailable&) {
      std::_Exit(0);
    }
    std::_Exit(1);
  };
  EXPECT_EXIT(fault_twice(), testing::ExitedWithCode(0), "crash: .*CUDA_ERROR_ILLEGAL_ADDRESS");
}

}  // namespace
}  // namespace assay
