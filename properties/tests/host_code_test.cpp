// A subject whose launches cannot be known in advance.

#include "core/base/tests/support.h"
#include "core/device/tests/every_device.h"
#include "core/device/toolkit/nvrtc.h"
#include "core/kernel/builder.h"
#include "core/sim/tests/ptx_support.h"
#include "properties/check/runner.h"

namespace assay {
namespace {

/// A relu in two launches. The first clears dst, and finds where the positive values end. The host
/// reads that back and allocates a workspace of that length, through which the second passes them.
class ReluWithWorkspace final : public Subject {
 public:
  enum Language : uint8_t { kernel_ir, cuda };
  /// The ways in which the host code can be wrong.
  enum Mistake : uint8_t { none, short_workspace, reads_wrong_word };

  ReluWithWorkspace(Language language, Mistake mistake)
      : Subject({"test.relu_with_workspace"}, Reference::of_op(op_named("relu"), {}),
                std::make_shared<BoxDomain>(Domain::stated, SizeRanges{{"n", {1, 3000, {32}}}}),
                {.runs = kRunsWithEachGarbage + 2}),
        measure_(language == cuda ? from_cuda(kMeasure) : measure_in_ir()),
        pass_on_(language == cuda ? from_cuda(kPassOn) : pass_on_in_ir()),
        mistake_(mistake) {}

  void run(const Case& test, Device& device, DeviceTensors tensors) const override {
    const uint64_t dst = tensors[0].address();
    const uint64_t src = tensors[1].address();
    // The kernel is given a pointer into the middle of this.
    const auto words = device.allocate({"words", DType::i32, {3}, BufferRole::scratch});
    device.launch(measure_, {{1}, {1}},
                  std::array{dst, src, words->address() + sizeof(int32_t),
                             static_cast<uint64_t>(test.sizes.at("n"))});

    int32_t end = 0;
    words->read(mistake_ == reads_wrong_word ? 0 : sizeof(int32_t),
                std::as_writable_bytes(std::span(&end, 1)));
    if (end == 0) return;
    const auto workspace = device.allocate({"workspace",
                                            DType::f32,
                                            {mistake_ == short_workspace ? end - 1 : end},
                                            BufferRole::scratch});
    device.launch(pass_on_, {{(end + 31) / 32}, {32}},
                  std::array{dst, src, workspace->address(), static_cast<uint64_t>(end)});
  }

 private:
  static constexpr const char* kMeasure = R"(int* third, int n) {
    int end = 0;
    for (int i = 0; i < n; ++i) { dst[i] = 0; if (src[i] > 0) end = i + 1; }
    *third = end; })";
  static constexpr const char* kPassOn = R"(volatile float* third, int n) {
    const int i = blockIdx.x * 32 + threadIdx.x;
    if (i < n) { third[i] = fmaxf(src[i], 0); dst[i] = third[i]; } })";

  static KernelCode from_cuda(const std::string& rest) {
    const std::string ptx =
        ptx_of_cuda("extern \"C\" __global__ void k(float* dst, const float* src, " + rest);
    return external_code(ptx, {{"dst", DType::f32, true},
                               {"src", DType::f32, true},
                               {"third", DType::f32, true},
                               {"n", DType::i32}});
  }

  static KernelCode measure_in_ir() {
    const auto body = [](Builder& k) {
      const auto dst = k.buffer<Float>("dst", DType::f32);
      const auto src = k.buffer<Float>("src", DType::f32);
      const auto end = k.buffer<Int>("end", DType::i32);
      const Int n(k.scalar("n", DType::i32));
      end.store(k.i32(0), k.fold({k.i32(0), n}, k.i32(0), [&](const Int& i, const Int& so_far) {
        dst.store(i, k.f32(0));
        return select(src.load(i) > 0, i + 1, so_far);
      }));
    };
    return AuthoredProgram{"measure", {1}, {1}, body}.build();
  }

  static KernelCode pass_on_in_ir() {
    const auto body = [](Builder& k) {
      const auto dst = k.buffer<Float>("dst", DType::f32);
      const auto src = k.buffer<Float>("src", DType::f32);
      const auto workspace = k.buffer<Float>("workspace", DType::f32);
      const Int n(k.scalar("n", DType::i32));
      const Int i = k.block_id() * 32 + k.thread_id();
      k.guard(i < n, [&] {
        workspace.store(i, max(src.load(i), 0));
        dst.store(i, workspace.load(i));
      });
    };
    return AuthoredProgram{"pass_on", {1}, {32}, body}.build();
  }

  KernelCode measure_;
  KernelCode pass_on_;
  Mistake mistake_;
};

class HostCodeTest : public EveryDevice {
 protected:
  static CheckResult check_relu(ReluWithWorkspace::Language language,
                                ReluWithWorkspace::Mistake mistake) {
    const Subjects subjects{std::make_shared<ReluWithWorkspace>(language, mistake)};
    return check(subjects, {&device()}, {.cases = 60, .default_steps = 1e8}).front();
  }

  static void expect_verdicts(ReluWithWorkspace::Language language) {
    const CheckResult right = check_relu(language, ReluWithWorkspace::none);
    EXPECT_EQ(right.verdict, Verdict::pass)
        << (right.failure ? right.failure->finding.message : "");
    EXPECT_GE(right.tallies[0].passed, 60);
    EXPECT_EQ(format_spans(right.reach[0].judged), "1 <= n <= 3000");

    const Failure stray = check_relu(language, ReluWithWorkspace::short_workspace).failure.value();
    EXPECT_EQ(stray.finding.kind, FindingKind::out_of_bounds);
    EXPECT_THAT(stray.finding.message, testing::HasSubstr("workspace["));
    EXPECT_EQ(stray.shrunk.sizes.at("n"), 1);
  }
};
ASSAY_TEST_ON_EVERY_DEVICE(HostCodeTest);

TEST_P(HostCodeTest, MaySizeAWorkspaceByAValueThatItReadsBack) {
  expect_verdicts(ReluWithWorkspace::kernel_ir);
}

class CudaHostCode : public HostCodeTest {};
ASSAY_TEST_ON(CudaHostCode, "sim", "cuda");

TEST_P(CudaHostCode, MaySizeAWorkspaceByAValueThatItReadsBack) {
  try {
    describe_nvrtc();
  } catch (const Unavailable& error) {
    GTEST_SKIP() << error.what();
  }
  expect_verdicts(ReluWithWorkspace::cuda);
}

class SimulatedHostCode : public HostCodeTest {};
ASSAY_TEST_ON(SimulatedHostCode, "sim");

TEST_P(SimulatedHostCode, MayNotReadBackWhatNothingWrote) {
  const Failure failure =
      check_relu(ReluWithWorkspace::kernel_ir, ReluWithWorkspace::reads_wrong_word).failure.value();
  EXPECT_EQ(failure.finding.kind, FindingKind::uninitialized_read);
  EXPECT_THAT(failure.finding.message, testing::HasSubstr("words[0]"));
}

}  // namespace
}  // namespace assay
