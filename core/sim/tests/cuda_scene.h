#pragma once

#include "core/device/toolkit/nvrtc.h"
#include "core/sim/tests/ptx_support.h"

namespace assay {

/// Runs CUDA C++ over 256 floats each of output and input, in which src[i] is i. It needs NVRTC.
class CudaScene : public testing::Test {
 protected:
  void SetUp() override {
    try {
      describe_nvrtc();
    } catch (const Unavailable& error) {
      GTEST_SKIP() << error.what();
    }
  }

  /// `body` starts on line 1, and has `t`, its thread's index in the block, and `b`, the block's.
  Plan plan_of(int64_t blocks, int64_t threads, const std::string& body) const {
    const std::string source = prelude + "\nextern \"C\" __global__ void " + attributes +
                               " k(float* dst, const float* src) {\n"
                               "const int t = threadIdx.x, b = blockIdx.x;\n#line 1\n" +
                               body + "\n}";
    return plan_for_ptx(ptx_of_cuda(source, options),
                        {{"dst", DType::f32, {kElements}, BufferRole::output},
                         {"src", DType::f32, {kElements}, BufferRole::input}},
                        {{blocks}, {threads}, shared_bytes});
  }

  static std::vector<HostTensor> contents() {
    HostTensor src(DType::f32, {kElements});
    for (int64_t i = 0; i < kElements; ++i) src.set(i, static_cast<double>(i));
    return {{}, src};
  }

  void execute(Device& device, const Plan& plan, double time_limit) {
    const std::vector<HostTensor> inputs = contents();
    Task task = Task::of(plan, inputs);
    task.time_limit = time_limit;
    execution = device.execute(task);
  }

  std::string simulate(int64_t blocks, int64_t threads, const std::string& body) {
    execute(test_device("sim"), plan_of(blocks, threads, body), 0.25);
    return summary_of(execution);
  }

  double result(int64_t index) const { return execution.results.at(0).value(index); }

  static constexpr int64_t kElements = 256;
  std::string prelude;
  /// Of the kernel, such as its launch bounds.
  std::string attributes;
  std::vector<std::string> options;
  int64_t shared_bytes = 0;
  Execution execution;
};

}  // namespace assay
