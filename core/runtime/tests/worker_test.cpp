#include "core/runtime/worker/worker.h"

#include <future>

#include "core/base/parallel.h"
#include "core/base/tests/support.h"
#include "core/runtime/device_backend.h"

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
  void add(int amount) {
    backend.kernel_for(adder(amount))->launch({{1}, {1}}, std::array{memory->address()});
  }
  Pair contents() const {
    Pair pair{};
    memory->read(0, std::as_writable_bytes(std::span(pair)));
    return pair;
  }

  DeviceBackend backend{open_in_worker("cpu")};
  std::unique_ptr<DeviceMemory> memory = backend.device().allocate(sizeof(Pair));
};

TEST_F(WorkerQueue, KeepsItsOrderWhenAKernelIsLoadedInTheMiddle) {
  memory->copy(sizeof(int32_t), 0, sizeof(int32_t));
  backend.device().time([&] {
    add(10);
    add(100);
  });
  EXPECT_EQ(contents(), (Pair{5, 115}));
}

TEST_F(WorkerQueue, DoesNotPassAnAbandonedLaunchOnToTheNextRun) {
  add(10);
  const auto next_run = backend.device().reserve(60);
  EXPECT_EQ(contents(), (Pair{5, 0}));
}

TEST(DeviceBackend, GivesEachOfSeveralThreadsItsOwnResults) {
  for (const bool is_isolated : {false, true}) {
    DeviceBackend backend(is_isolated ? open_in_worker("cpu") : open_cpu_device());
    const auto run_several = [&](int thread) {
      for (int turn = 0; turn < 8; ++turn) {
        Plan plan{{{"dst", DType::i32, {2}, BufferRole::accumulator}}};
        plan.add_step(adder(thread + turn));
        plan.runs = kRunsToShowRaces;
        const Execution execution =
            backend.execute(plan, std::vector<HostTensor>{{DType::i32, {2}}});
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
