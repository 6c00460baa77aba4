// A launch whose blocks run on several threads ends just as it does on one.

#include "core/base/util/parallel.h"
#include "core/base/tests/support.h"
#include "core/base/util/hash.h"
#include "core/sim/fault.h"
#include "core/sim/ir/interpreter.h"
#include "core/sim/ptx/decode.h"
#include "core/sim/ptx/launch.h"
#include "core/sim/tests/cuda_scene.h"

namespace assay {
namespace {

using testing::HasSubstr;

constexpr int64_t kLargeGrid = 6000;
constexpr int64_t kBlockThreads = 256;

/// All that a launch leaves to be seen.
struct Ending {
  std::string finding = "clean";
  std::string memory;
  int64_t steps = 0;
  int64_t bytes_written = 0;
  std::vector<sim::Accesses> footprint;

  bool operator==(const Ending&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Ending& ending) {
    return out << ending.finding << ", " << ending.memory << ", " << ending.steps << " steps";
  }
};

using Launcher = std::function<void(sim::Machine&, std::span<const uint64_t>)>;

/// `dst` has an element for each thread. It starts as a copy of `src`, but for its last element.
Ending run_on(int threads, const Launcher& launch, bool& has_forked) {
  HostTensor src(DType::f32, {kLargeGrid * kBlockThreads});
  const std::span values(reinterpret_cast<float*>(src.bytes().data()), src.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = 1 / static_cast<float>(1 + i % 1009);
  sim::Machine machine;
  machine.on_reach = [](sim::ShadowBuffer& /*buffer*/) {};
  const std::array<uint64_t, 2> arguments{
      machine.allocate({{"dst", DType::f32, src.shape(), BufferRole::accumulator}}),
      machine.allocate({{"src", DType::f32, src.shape(), BufferRole::input}})};
  sim::ShadowBuffer& dst = *machine.resolve(arguments[0]).buffer;
  dst.fill(src.bytes());
  dst.forget(dst.size() - 4, 4);
  machine.resolve(arguments[1]).buffer->fill(src.bytes());

  Ending ending;
  try {
    with_threads(threads, [&] { launch(machine, arguments); });
    machine.check_results();
  } catch (const sim::Fault& fault) {
    ending.finding = fmt::format("{}: {}", name_of(fault.kind()), fault.what());
  }
  std::string bytes(dst.size(), 0);
  dst.read_from_host(0, std::as_writable_bytes(std::span(bytes)));
  ending.memory = digest(bytes);
  ending.steps = machine.steps;
  ending.bytes_written = dst.bytes_written();
  ending.footprint = dst.take_accesses();
  has_forked = machine.forked_blocks > 0;
  return ending;
}

/// Gives the finding, and whether the launch got to its end on several threads.
std::string compare_threads(const Launcher& launch) {
  bool has_forked = false;
  const Ending alone = run_on(1, launch, has_forked);
  EXPECT_FALSE(has_forked);
  for (const int threads : {2, 5}) EXPECT_EQ(run_on(threads, launch, has_forked), alone);
  return alone.finding + (has_forked ? ", in parallel" : ", in order");
}

class ParallelPtx : public CudaScene {
 protected:
  /// `body` has `i` too, its thread's index in the grid.
  std::string compare(const std::string& body, int64_t launch_steps = INT64_MAX / 2) const {
    const Plan plan = plan_of(kLargeGrid, kBlockThreads, "const int i = b * 256 + t;" + body);
    const std::string& text = std::get<ExternalCode>(plan.steps[0].code)->ptx;
    const ptx::Code code = ptx::decode(ptx::parse(text, "k.ptx"), "k");
    return compare_threads([&](sim::Machine& machine, std::span<const uint64_t> arguments) {
      ptx::run_launch(code, plan.steps[0].launch, arguments, machine, {INT32_MAX, launch_steps});
    });
  }
};

TEST_F(ParallelPtx, BlocksKeepTheirOwnSharedAndLocalMemory) {
  EXPECT_EQ(compare(R"(__shared__ float s[256]; float own[4];
      for (int j = 0; j < 4; ++j) own[j] = src[i] + j;
      s[t] = own[(t + b) % 4]; __syncthreads();
      dst[i] = s[255 - t];)"),
            "clean, in parallel");
}

TEST_F(ParallelPtx, FloatsAreAddedInTheOrderOfTheBlocks) {
  EXPECT_EQ(compare("atomicAdd(&dst[t % 3], src[i]);"), "clean, in parallel");
}

TEST_F(ParallelPtx, AKernelThatUsesWhatAnAtomicGaveRunsInOrder) {
  EXPECT_EQ(compare("dst[1 + i % 999999] = 0; if (t == 0) dst[1000000 + b] = atomicAdd(dst, 1);"),
            "clean, in order");
}

TEST_F(ParallelPtx, TheFirstOfTwoLateFaultsIsFound) {
  EXPECT_THAT(compare("dst[i] = src[b == 4321 || b == 4400 ? i + 2000000 : i];"),
              testing::StartsWith("out_of_bounds: thread 0 of block 4321 reads"));
}

TEST_F(ParallelPtx, ARaceBetweenAnyTwoBlocksIsFound) {
  // The other block runs before the threads start, next to it, far from it, and last.
  for (const int other : {1, 3001, 4500, 5999}) {
    EXPECT_THAT(
        compare(fmt::format("dst[i] = src[i] + (i == 3000 * 256 ? dst[{} * 256] : 1);", other)),
        testing::AllOf(testing::StartsWith("race"), HasSubstr(fmt::format("block {} ", other))));
  }
}

TEST_F(ParallelPtx, ARaceWithinOneLateBlockIsFound) {
  EXPECT_THAT(compare(R"(__shared__ float s[256]; s[t] = src[i];
      if (b != 5000) __syncthreads();
      dst[i] = s[255 - t];)"),
              testing::AllOf(testing::StartsWith("race"), HasSubstr("block 5000")));
}

TEST_F(ParallelPtx, APlainReadRacesWithALateAtomic) {
  EXPECT_THAT(compare("if (b == 4000) atomicAdd(dst, 1); if (i == 5000 * 256) dst[1] = dst[0];"),
              testing::StartsWith("race"));
}

TEST_F(ParallelPtx, AnUndefinedValueInTheLastBlockIsFound) {
  EXPECT_THAT(compare("dst[i] += src[i];"), testing::StartsWith("uninitialized_read"));
}

// To run all of its blocks would take minutes.
TEST_F(ParallelPtx, ALaunchWhoseLaterBlocksAreLongIsOnlySampled) {
  EXPECT_EQ(compare(R"(float x = src[i];
      for (int j = 0; b > 2500 && j < 40000; ++j) x = x * x + 0.1F;
      dst[i] = x;)",
                    3'000'000),
            "clean, in order");
}

TEST(SimulatedMemory, KeepsNoBytesOfAnEarlierBlock) {
  sim::Machine machine;
  sim::ShadowBuffer& shared = machine.variable(sim::BufferLayout::raw("s", 8, sim::Space::shared));
  shared.put(0, 8, 7);
  shared.forget();
  EXPECT_EQ(shared.get(0, 8), 0);
  shared.put(0, 8, 7);
  shared.forget(0);
  EXPECT_EQ(shared.get(0, 8), 0);
}

TEST(ParallelIr, EndsAsOnOneThread) {
  const auto compare = [](int64_t culprit) {
    const Program program = AuthoredProgram{
        "k", {kLargeGrid}, {kBlockThreads}, [&](Builder& k) {
          const auto dst = k.buffer<Float>("dst", DType::f32);
          const auto src = k.buffer<Float>("src", DType::f32);
          const Int i = k.global_id();
          dst.store(select(i == culprit, i - 700000, i), src.load(i) * src.load(i) + k.f32(1));
        }}.build();
    return compare_threads([&](sim::Machine& machine, std::span<const uint64_t> arguments) {
      machine.review.is_strict = true;
      sim::run_launch(program.kernel(), program.kernel().launch.resolve(), arguments, machine);
    });
  };
  EXPECT_EQ(compare(-1), "clean, in parallel");
  EXPECT_THAT(compare(1200000), testing::StartsWith("race"));
}

}  // namespace
}  // namespace assay
