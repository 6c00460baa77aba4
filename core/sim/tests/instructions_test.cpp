// The simulator's instructions beside an H100's.

#include <fmt/ranges.h>

#include <set>

#include "core/base/util/hash.h"
#include "core/sim/ptx/reader.h"
#include "core/sim/tests/instruction_forms.h"
#include "core/sim/tests/ptx_support.h"

namespace assay {
namespace {

HostTensor results_of(const std::vector<std::string>& forms, const HostTensor& operands,
                      Device& device) {
  constexpr int64_t kThreads = 128;
  const Plan plan =
      plan_for_ptx(kernel_of_forms(forms),
                   {{"dst", DType::i64, {std::ssize(forms), kOperandSets, 2}, BufferRole::output},
                    {"src", DType::i64, operands.shape(), BufferRole::input}},
                   {{kOperandSets / kThreads}, {kThreads}, 48});
  Execution execution = device.execute(Task::of(plan, std::vector<HostTensor>{{}, operands}));
  if (summary_of(execution) != "clean") throw Error("{}", summary_of(execution));
  return std::move(execution.results.front());
}

/// Of each family's results on Hopper with CUDA 13.0. After a change to the forms, take the new
/// one from AgreeWithTheGpuBitForBit, and never from the simulator. Empty if there is none yet.
std::string recorded_digest(const std::string& family) {
  const std::map<std::string, std::string> digests{
      {"bf16", "08677db3cfc601b2"},
      {"bf16_atomics", "315e2d3b7a6fbad8"},
      {"bits", "0452e3d79a1daada"},
      {"f16", "552d6bd9f989b373"},
      {"f16_atomics", "89548c96e48169b1"},
      {"f32", "e7488611884dbe8e"},
      {"f32_atomics", "3d592fa83da72ed5"},
      {"rare_halves", "71a822642b7d8388"},
      {"rare_integers", "a15846043bef0fc2"},
      {"f64", "750718e20fa1cc7b"},
      {"f64_atomics", "3b7c24641fde436d"},
      {"from_bf16", "c46b0b7a40b1a0bc"},
      {"from_f16", "ee3faaa14c520af6"},
      {"from_f32", "e2d8e19ad2a4e3f8"},
      {"from_f64", "0841a8c8f8d09594"},
      {"from_integers", "9890e409a4a4988b"},
      {"integer_atomics", "782266a2da805d06"},
      {"integer_comparisons", "e982a7c34bc5361f"},
      {"integers", "1ee1432b063a09f3"},
      {"memory", "50b8403343158a88"},
      {"clusters", "52d1f6c0c7314abf"},
      {"fp8_and_f16", "8fe55a724a716460"},
      {"fp8_from_f32", "d6e43fb08a1e11eb"},
      {"packed_integers", "5bae09ee95855a64"},
      {"threads", "0a5a8dcfc345beab"},
  };
  return digests.contains(family) ? digests.at(family) : "";
}

class ExactInstructions : public testing::TestWithParam<size_t> {
 protected:
  const FormFamily& family = exact_forms()[GetParam()];
  HostTensor operands = operands_like(family.operands);
};

INSTANTIATE_TEST_SUITE_P(, ExactInstructions, testing::Range<size_t>(0, exact_forms().size()),
                         [](const auto& test) { return exact_forms()[test.param].name; });

TEST_P(ExactInstructions, GiveWhatHopperGave) {
  ASSERT_NE(recorded_digest(family.name), "");
  EXPECT_THAT(digest(results_of(family.forms, operands, test_device("sim")).bytes()),
              testing::StartsWith(recorded_digest(family.name)));
}

TEST_P(ExactInstructions, AgreeWithTheGpuBitForBit) {
  Device* gpu = gpu_or_skip();
  if (!gpu) return;
  const HostTensor real = results_of(family.forms, operands, *gpu);
  const HostTensor simulated = results_of(family.forms, operands, test_device("sim"));
  for (int64_t i = 0; i < real.size(); ++i) {
    if (real.at(i) == simulated.at(i)) continue;
    const int64_t form = i / 2 / kOperandSets;
    const int64_t first = i / 2 % kOperandSets * 4;
    ADD_FAILURE() << fmt::format("{} of {:x}, {:x}, {:x}: the GPU gives {:x}, and sim {:x}",
                                 family.forms[form], operands.at(first).bits,
                                 operands.at(first + 1).bits, operands.at(first + 2).bits,
                                 real.at(i).bits, simulated.at(i).bits);
    i = (form + 1) * 2 * kOperandSets - 1;
  }
  EXPECT_EQ(digest(real.bytes()).substr(0, 16), recorded_digest(family.name));
}

TEST(InstructionForms, LeaveOutNoOpcodeThatGivesAnExactValue) {
  std::set<std::string> missing;
  for (const ptx::Rules* rules : ptx::all_rules()) {
    for (const auto& rule : *rules) missing.emplace(rule.first);
  }
  for (const FormFamily& family : exact_forms()) {
    const std::string text = fmt::format(" {}", fmt::join(family.forms, " "));
    std::erase_if(missing, [&](const std::string& opcode) {
      return text.find(" " + opcode + ".") != std::string::npos;
    });
  }
  EXPECT_THAT(
      missing,
      testing::UnorderedElementsAre(
          // Approximate.
          "cos", "ex2", "lg2", "rsqrt", "sin", "tanh",
          // Control and order, which whole kernels test.
          "bra", "brx", "call", "exit", "ret", "trap", "fence", "membar", "mbarrier", "setmaxnreg",
          // Those that work on tiles, in tile_instructions_test.cpp.
          "mma", "wmma", "wgmma", "ldmatrix", "stmatrix", "movmatrix", "cp", "tensormap",
          // Hints.
          "createpolicy", "griddepcontrol", "nanosleep", "prefetch", "prefetchu"));
}

/// A result that the manual states, or that a radius relies on.
struct StatedResult {
  std::string form;
  uint64_t a;
  uint64_t b;
  /// In the one register that the form writes.
  uint64_t result;
};

class StatedResults : public EveryDevice {};
ASSAY_TEST_ON(StatedResults, "sim", "cuda");

TEST_P(StatedResults, AreGiven) {
  const std::vector<StatedResult> all{
      {"rcp.approx.ftz.f64 d64, a64", 0xfff0000500000007, 0, 0x7fffffff00000000},
      {"rsqrt.approx.ftz.f64 d64, a64", 0xfff8000500000007, 0, 0x7fffffff00000000},
      {"rcp.approx.ftz.f64 d64, a64", 0x8008000000000000, 0, 0xfff0000000000000},
      {"div.approx.f32 d32, a32, b32", 0xff000000, 0x7f000000, 0x80000000},
      {"div.approx.f32 t32, a32, b32; set.nan.u32.f32 d32, t32, t32", 0x7f800000, 0x7f000000,
       0xffffffff},
      {"cvt.f32.f32 d64, a64", 0x123456783f800000, 0, 0x3f800000},
      // These two are what Hopper gives. The manual would have 5 and 3.
      {"sub.cc.u32 t32, a32, b32; addc.u32 d32, 4, 0", 1, 2, 4},
      {"add.cc.u32 t32, a32, b32; subc.u32 d32, 4, 0", 0xffffffff, 2, 4},
      {("st.global.v2.b32 [global], {0, 0}; mov.b32 t32, a32; mov.b32 u32, b32; "
        "atom.global.v2.f32.add {t32, u32}, [global], {u32, t32}; ld.global.b64 d64, [global]"),
       0x3f800000, 0x40000000, 0x3f80000040000000},
      // 2,048 static bytes and 48 dynamic ones, in units of 128.
      {"st.volatile.shared.b32 [shared], a32; mov.u32 d32, %total_smem_size", 0, 0, 2176},
      // The radius of softmax takes exp(0) to be 1, and that of gelu takes tanh(-20) to be -1.
      {"ex2.approx.ftz.f32 d32, a32", 0, 0, 0x3f800000},
      {"tanh.approx.f32 d32, a32", 0xc1a00000, 0, 0xbf800000}};
  for (const auto& [form, a, b, result] : all) {
    HostTensor operands(DType::i64, {kOperandSets, 4});
    operands.put(0, {DType::i64, a});
    operands.put(1, {DType::i64, b});
    const HostTensor given = results_of({form}, operands, device());
    EXPECT_EQ(fmt::format("{:x}", given.at(0).bits | given.at(1).bits), fmt::format("{:x}", result))
        << form;
  }
}

/// The manual's bound for an approximate instruction, over a range of its last operand.
struct Approximation {
  std::string form;
  DType dtype;
  double (*truth)(double a, double b);
  double relative;
  double absolute = 0;
  double least = -HUGE_VAL;
  double most = HUGE_VAL;
};

std::vector<Approximation> approximations() {
  using enum DType;
  const auto quotient = [](double a, double b) { return a / b; };
  const auto inverse = [](double a, double) { return 1 / a; };
  const auto inverse_root = [](double a, double) { return 1 / std::sqrt(a); };
  const auto power = [](double a, double) { return std::exp2(a); };
  const auto logarithm = [](double a, double) { return std::log2(a); };
  const auto sine = [](double a, double) { return std::sin(a); };
  const auto cosine = [](double a, double) { return std::cos(a); };
  const auto tangent = [](double a, double) { return std::tanh(a); };
  return {{"div.full.f32 d32, a32, b32", f32, quotient, 0x1p-22},
          {"div.approx.f32 d32, a32, b32", f32, quotient, 0x1p-22, 0, 0x1p-126, 0x1p126},
          {"rcp.approx.f32 d32, a32", f32, inverse, 0x1p-23},
          {"sqrt.approx.f32 d32, a32", f32, [](double a, double) { return std::sqrt(a); }, 0x1p-23},
          {"rsqrt.approx.f32 d32, a32", f32, inverse_root, std::exp2(-22.9)},
          {"ex2.approx.f32 d32, a32", f32, power, 0x1p-22},
          {"ex2.approx.ftz.f32 d32, a32", f32, power, 0x1p-22, 0x1p-126},
          {"lg2.approx.f32 d32, a32", f32, logarithm, 0x1p-22, 0x1p-22},
          {"sin.approx.f32 d32, a32", f32, sine, 0, std::exp2(-21.41), -3.14, 3.14},
          {"cos.approx.f32 d32, a32", f32, cosine, 0, std::exp2(-21.19), -3.14, 3.14},
          {"sin.approx.f32 d32, a32", f32, sine, 0, std::exp2(-20.5), -6.28, 6.28},
          {"cos.approx.f32 d32, a32", f32, cosine, 0, std::exp2(-20.4), -6.28, 6.28},
          {"sin.approx.f32 d32, a32", f32, sine, 0, std::exp2(-14.7), -314, 314},
          {"cos.approx.f32 d32, a32", f32, cosine, 0, std::exp2(-14.7), -314, 314},
          {"tanh.approx.f32 d32, a32", f32, tangent, 0x1p-11},
          {"rsqrt.approx.f64 d64, a64", f64, inverse_root, 0x1p-51},
          {"rcp.approx.ftz.f64 d64, a64", f64, inverse, 0x1p-19, 0, 0x1p-1000, 0x1p1000},
          {"rsqrt.approx.ftz.f64 d64, a64", f64, inverse_root, 0x1p-19, 0, 0x1p-1000},
          {"ex2.approx.f16 d16, a16", f16, power, std::exp2(-9.9)},
          {"ex2.approx.f16x2 t32, a32; cvt.u16.u32 d16, t32", f16, power, std::exp2(-9.9)},
          {"tanh.approx.f16 d16, a16", f16, tangent, 0, std::exp2(-10.987)},
          {"ex2.approx.ftz.bf16 d16, a16", bf16, power, 0x1p-7, 0x1p-126},
          {"tanh.approx.bf16 d16, a16", bf16, tangent, 0, 0x1p-8}};
}

class ApproximateInstructions : public EveryDevice {};
ASSAY_TEST_ON(ApproximateInstructions, "sim", "cuda");

TEST_P(ApproximateInstructions, StayWithinTheirDocumentedError) {
  for (const Approximation& bound : approximations()) {
    const HostTensor operands = operands_like(bound.dtype);
    const HostTensor results = results_of({bound.form}, operands, device());
    const int64_t width = size_of(bound.dtype);
    const auto value_at = [&](const HostTensor& words, int64_t byte) {
      return read_element(words.bytes().data() + byte, bound.dtype, 0).to_double();
    };
    for (int64_t set = 0; set < kOperandSets; ++set) {
      const double a = value_at(operands, 32 * set);
      const double b = value_at(operands, 32 * set + 8);
      const double last = bound.form.starts_with("div") ? b : a;
      const bool is_in_range = last >= bound.least && last <= bound.most;
      if (std::isfinite(bound.least) && !is_in_range) continue;
      const double truth = bound.truth(a, b);
      // d64, d32 and d16 lie in that order.
      const double result = value_at(results, 16 * set + 16 - 2 * width);
      const double radius = bound.relative * std::abs(truth) + bound.absolute +
                            format_of(bound.dtype).smallest_subnormal();
      const bool is_close = std::isfinite(truth) && std::abs(result - truth) <= radius;
      if (is_close || result == round_to(bound.dtype, truth) ||
          (std::isnan(truth) && std::isnan(result)))
        continue;
      ADD_FAILURE() << fmt::format("{} of {}, {} gives {}, not {}", bound.form, a, b, result,
                                   truth);
      break;
    }
  }
}

}  // namespace
}  // namespace assay
