// The simulator's matrix instructions and bulk copies beside an H100's.

#include "core/base/util/hash.h"
#include "core/device/hardware.h"
#include "core/sim/tests/ptx_support.h"
#include "core/sim/tests/tile_forms.h"

namespace assay {
namespace {

const std::vector<TileFamily>& tile_families() {
  static const std::vector<TileFamily> families = [] {
    std::vector<TileFamily> all = product_families();
    std::ranges::move(copy_families(), std::back_inserter(all));
    return all;
  }();
  return families;
}

HostTensor run_form(const TileForm& form, Device& device) {
  const std::vector<HostTensor> contents{{}, form.make_operands()};
  const Plan plan =
      plan_for_ptx(form.ptx(),
                   {{"dst", DType::i32, {TileForm::kTrials, form.result_words}, BufferRole::output},
                    {"src", DType::i64, contents[1].shape(), BufferRole::input},
                    {"scratch", DType::i32, {TileForm::kTrials, 64}, BufferRole::scratch}},
                   {{TileForm::kTrials}, {TileForm::kThreads}});
  Execution execution = device.execute(Task::of(plan, contents));
  if (summary_of(execution) != "clean") throw Error("{}: {}", form.name, summary_of(execution));
  return std::move(execution.results.front());
}

class TileInstructions : public testing::TestWithParam<size_t> {
 protected:
  /// Of the family's results on an H100 with CUDA 13.0. After a change to the forms, take the new
  /// one from AgreeWithAnH100BitForBit, and never from the simulator.
  std::string recorded_digest() const {
    const std::map<std::string, std::string> digests{
        {"linear_copies", "2f2175176b4feafe"},
        {"mma_f64", "c88714e4ee3e8126"},
        {"mma_fp8", "9adcb1b02cf3bda9"},
        {"mma_halves", "eab3e6511c5e6cd7"},
        {"mma_integers", "595ce33a3f1f34df"},
        {"mma_quad_pairs", "e99bc2bcb658752c"},
        {"moves", "cb8e0f26c36e6813"},
        {"tensor_loads", "3cda287b75766c8e"},
        {"tensor_reductions", "cdeb5e9f9ca1daf9"},
        {"tensor_stores", "0266f351c8bce07c"},
        {"wgmma_floats", "04ef266dde572252"},
        {"wgmma_integers", "e707df100809652b"},
        {"wgmma_layouts", "be88da7dc8335330"},
        {"wmma_floats", "17b29f0ca4febfcd"},
        {"wmma_integers", "80195a03b82a32da"},
    };
    return digests.contains(family.name) ? digests.at(family.name) : "none";
  }

  const TileFamily& family = tile_families()[GetParam()];
};

INSTANTIATE_TEST_SUITE_P(, TileInstructions, testing::Range<size_t>(0, tile_families().size()),
                         [](const auto& test) { return tile_families()[test.param].name; });

TEST_P(TileInstructions, GiveWhatHopperGave) {
  std::string digests;
  for (const TileForm& form : family.forms)
    digests += digest(run_form(form, test_device("sim")).bytes());
  EXPECT_EQ(digest(digests).substr(0, 16), recorded_digest());
}

TEST_P(TileInstructions, AgreeWithAnH100BitForBit) {
  Device* gpu = gpu_or_skip();
  if (!gpu) return;
  if (cuda_capability() != 90) GTEST_SKIP() << "other GPUs have other instructions and bits";
  std::string digests;
  for (const TileForm& form : family.forms) {
    const HostTensor real = run_form(form, *gpu);
    const HostTensor simulated = run_form(form, test_device("sim"));
    digests += digest(real.bytes());
    std::vector<int64_t> wrong;
    for (int64_t i = 0; i < real.size(); ++i) {
      if (real.at(i) != simulated.at(i)) wrong.push_back(i);
    }
    if (wrong.empty()) continue;
    ADD_FAILURE() << fmt::format(
        "{}: {} words differ; word {} of trial {} is {:x} on the GPU, and {:x} in sim", form.name,
        wrong.size(), wrong[0] % form.result_words, wrong[0] / form.result_words,
        real.at(wrong[0]).bits, simulated.at(wrong[0]).bits);
  }
  EXPECT_EQ(digest(digests).substr(0, 16), recorded_digest());
}

}  // namespace
}  // namespace assay
