#include "core/device/worker/worker.h"

#include <future>

#include "core/base/tests/support.h"
#include "core/base/util/parallel.h"
#include "core/codegen/compiler.h"
#include "core/device/hardware.h"
#include "core/device/task.h"

namespace assay {
namespace {

/// Adds this to dst[1].
Program adder(int amount) {
  const auto body = [=](Builder& k) {
    const auto dst = k.buffer<Int>("dst", DType::i32);
    dst.store(k.i64(1), dst.load(k.i64(1)) + amount);
  };
  return AuthoredProgram{"add", {1}, {1}, body}.build();
}

class WorkerQueue : public testing::Test {
 protected:
  using Pair = std::array<int32_t, 2>;

  WorkerQueue() {
    const Pair start{5, 0};
    memory->write(0, std::as_bytes(std::span(start)));
  }
  void add(int amount) { device->launch(adder(amount), {{1}, {1}}, std::array{memory->address()}); }
  Pair contents() const {
    Pair pair{};
    memory->read(0, std::as_writable_bytes(std::span(pair)));
    return pair;
  }

  std::unique_ptr<Hardware> device = open_in_worker("cpu", this_program(), &llvm_compiler());
  std::unique_ptr<DeviceMemory> memory = device->allocate_bytes(sizeof(Pair));
};

TEST_F(WorkerQueue, KeepsItsOrderWhenAKernelIsLoadedInTheMiddle) {
  memory->copy(sizeof(int32_t), 0, sizeof(int32_t));
  device->time([&] {
    add(10);
    add(100);
  });
  EXPECT_EQ(contents(), (Pair{5, 115}));
}

TEST_F(WorkerQueue, DoesNotPassAnAbandonedLaunchOnToTheNextRun) {
  add(10);
  const auto next_run = device->reserve(60);
  EXPECT_EQ(contents(), (Pair{5, 0}));
}

TEST(Hardware, GivesEachOfSeveralThreadsItsOwnResults) {
  for (const bool is_isolated : {false, true}) {
    const std::unique_ptr<Hardware> device =
        is_isolated ? open_in_worker("cpu", this_program(), &llvm_compiler())
                    : open_cpu_device(&llvm_compiler());
    const auto run_several = [&](int thread) {
      for (int turn = 0; turn < 8; ++turn) {
        Plan plan{{{"dst", DType::i32, {2}, BufferRole::accumulator}}};
        plan.add_step(adder(thread + turn));
        const std::vector<HostTensor> contents{{DType::i32, {2}}};
        Task task = Task::of(plan, contents);
        task.runs = kRunsToShowRaces;
        const Execution execution = device->execute(task);
        EXPECT_THAT(execution.results.at(0).values(), testing::ElementsAre(0, thread + turn));
        EXPECT_THAT(execution.deviations, testing::IsEmpty());
      }
    };
    std::vector<std::future<void>> threads;
    for (int thread = 0; thread < 4; ++thread) {
      threads.push_back(
          std::async(std::launch::async, on_this_thread, [&, thread] { run_several(thread); }));
    }
    for (std::future<void>& thread : threads) thread.get();
  }
}

}  // namespace
}  // namespace assay
