// Plants slight faults in common formulas, and shows what catches them: a default check, allclose
// at 1e-2, and FlashAttention's rule of twice the error of eager code.
//
//   assay_planted_formulas [LENGTH...] [FORMULA...]

#include <cmath>
#include <regex>

#include <fmt/ranges.h>
#include "core/base/util/text.h"
#include "core/tensor/composite.h"
#include "core/tensor/parse.h"
#include "properties/check/runner.h"
#include "properties/tests/formulas/model_kernel.h"

namespace assay::trials {
namespace {

/// A formula that sums along the axis n. In it, terms(x) marks the terms of one such sum, and
/// "* off" a constant's error.
struct Formula {
  const char* name;
  const char* text;
};

constexpr auto kFormulas = std::to_array<Formula>({
    {"matmul", R"(input a: f32[m, n], b: f32[n, d]
      output dot_general(terms(a), terms(b), contract=[n]) * (0.7 * off))"},
    {"attention", R"(input q: f32[m, d], k: f32[n, d], v: f32[n, d]
      s = dot_general(q, terms(k), contract=[d]) * (1 / sqrt(d) * off)
      output dot_general(softmax(s, over=[n]), terms(v), contract=[n]))"},
    {"rmsnorm", R"(input x: f32[m, n], w: f32[n]
      output x * rsqrt(reduce_sum(terms(x * x), over=[n]) / (n * off) + 1e-6) * w)"},
    {"layernorm", R"(input x: f32[m, n]
      c = x - reduce_mean(x, over=[n])
      output c * rsqrt(reduce_sum(terms(c * c), over=[n]) / (n * off) + 1e-5))"},
    {"attention_dq", R"(input q: f32[m, d], k: f32[n, d], v: f32[n, d], dy: f32[m, d]
      p = softmax(dot_general(q, k, contract=[d]) / sqrt(d), over=[n])
      dp = dot_general(dy, v, contract=[d])
      ds = p * (dp - reduce_sum(p * dp, over=[n]))
      output dot_general(terms(ds), terms(k), contract=[n]) * (1 / sqrt(d) * off))"},
    {"rmsnorm_dx", R"(input x: f32[m, n], dy: f32[m, n]
      r = rsqrt(reduce_sum(x * x, over=[n]) / (n * off) + 1e-6)
      output r * (dy - x * r * r * (reduce_sum(terms(dy * x), over=[n]) / n)))"},
    {"layernorm_dx", R"(input x: f32[m, n], dy: f32[m, n]
      c = x - reduce_mean(x, over=[n])
      r = rsqrt(reduce_sum(c * c, over=[n]) / (n * off) + 1e-5)
      y = c * r
      output r * (dy - reduce_mean(dy, over=[n]) - y * (reduce_sum(terms(dy * y), over=[n]) / n)))"},
});

enum Fault : uint8_t { none, last_dropped, inner_dropped, constant_off, half_accumulator };
constexpr auto kFaultNames = enum_names<Fault>("none", "last term dropped", "inner term dropped",
                                               "constant 2% off", "half accumulator");

std::string text_of(const Formula& formula, Fault fault) {
  static const std::regex terms(R"(terms\(([^)]*)\))");
  static const std::regex off(R"( \* off)");
  const char* kept = "($1)";
  if (fault == last_dropped) kept = "slice($1, axis=n, stop=n - 1)";
  if (fault == inner_dropped)
    kept = "concat(slice($1, axis=n, stop=n - 27), slice($1, axis=n, start=n - 26), axis=n)";
  return fmt::format("program {}\n{}\n", formula.name,
                     std::regex_replace(std::regex_replace(formula.text, terms, kept), off,
                                        fault == constant_off ? " * 1.02" : ""));
}

/// Like a fused kernel it works in f32, and sums in 32 lanes. A sum in a half is serial. Eager code
/// rounds every step instead, and sums pairwise.
struct Kernel {
  const Formula& formula;
  DType dtype;
  Fault fault;
  bool is_eager = false;

  std::vector<HostTensor> run(const Sizes& sizes, std::span<const HostTensor> inputs) const {
    const tensor::Program program = tensor::expand_composites(
        tensor::parse_program(text_of(formula, fault), {.ambient = sizes}).program);
    std::vector<Habit> habits(program.value_count(),
                              {is_eager ? Habit::pairwise : Habit::lanes, true});
    for (tensor::ValueId value = 0; value < program.value_count(); ++value) {
      const tensor::Operation& operation = program.operation_of(value);
      if (is_eager && !operation.is<tensor::Constant>()) habits[value].result = dtype;
      if (fault == half_accumulator && operation.is<tensor::Reduce, tensor::DotGeneral>() &&
          program.operand_type(value, 0).has("n") && !program.type_of(value).has("n"))
        habits[value] = {.accumulator = is_half(dtype) ? dtype : DType::f16};
    }
    return run_model(program, habits, inputs, dtype);
  }
};

/// A device that runs one kernel for every task.
class ModelDevice final : public Device {
 public:
  ModelDevice(const Kernel& kernel, const OpSignature& op) : kernel_(kernel), op_(op) {}

  std::string_view name() const override { return "cpu"; }
  std::string description() const override { return "a model of a kernel"; }
  Processor processor() const override { return Processor::cpu; }
  std::unique_ptr<DeviceMemory> allocate(const BufferDesc& /*buffer*/) override {
    throw Unavailable("a model has no memory");
  }
  std::shared_ptr<const LoadedKernel> load(const KernelCode& /*code*/) override {
    throw Unavailable("a model loads no code");
  }

  Execution execute(const Task& task) override {
    Sizes sizes;
    std::vector<HostTensor> inputs;
    for (size_t i = 0; const BufferSpec& spec : op_.buffers) {
      const BufferDesc& buffer = task.buffers[i];
      for (size_t axis = 0; axis < spec.axes.size(); ++axis)
        sizes[spec.axes[axis]] = buffer.shape[axis];
      const HostTensor& contents = task.contents[i++];
      inputs.push_back(task.windows ? window_of_tiled(buffer, contents, Window::whole(buffer.shape))
                                    : contents);
    }
    Execution execution{kernel_.run(sizes, inputs)};
    if (!task.windows) return execution;
    const HostTensor whole = std::exchange(execution.results, {}).front();
    execution.windows = *task.windows;
    for (const auto& [buffer, window] : *task.windows)
      execution.results.push_back(window_of_tiled(task.buffers[buffer], whole, window));
    return execution;
  }

 private:
  const Kernel& kernel_;
  const OpSignature& op_;
};

/// Whether each of the three calls the kernel wrong.
std::array<bool, 3> try_kernel(const Kernel& kernel, int64_t length) {
  const SizeRanges ranges{{"m", {1, 64, {4}}}, {"n", {length, length, {32}}}, {"d", {64, 64, {4}}}};
  const auto subject =
      std::make_shared<FormulaSubject>(text_of(kernel.formula, none), kernel.dtype, ranges, true);
  ModelDevice device(kernel, subject->op());
  // The bounds of `assay validate`.
  const CheckOptions options{.cases = 2000, .default_steps = 8e7, .shrinks = false};
  const CheckResult result = check(Subjects{subject}, {&device}, options).front();
  const Verdict verdict = result.verdict;
  if (kernel.fault == none && result.failure) {
    fmt::print("{}\n{}\n", result.failure->finding.message,
               fmt::join(describe(subject->op(), result.failure->original), "; "));
  }
  for (const std::string& doubt : result.doubts) fmt::print("{}\n", doubt);

  // The other two see one case of standard normal data, as they do in practice.
  Case test;
  for (const SizeSpec& size : subject->op().sizes) test.sizes[size.name] = ranges.at(size.name).max;
  for (const BufferSpec& spec : subject->op().buffers)
    test.inputs[spec.name] = Recipe{.seed = test.inputs.size()};
  OpCall call = make_call(subject->op(), kernel.dtype, test);
  const std::vector<double> got = kernel.run(test.sizes, call.buffers).front().values();
  const std::vector<double> eager = Kernel{kernel.formula, kernel.dtype, none, true}
                                        .run(test.sizes, call.buffers)
                                        .front()
                                        .values();
  const FormulaSubject in_f32(text_of(kernel.formula, none), DType::f32, ranges, true);
  const std::vector<double> truth = in_f32.reference().true_results(call, {}).front().values();
  bool is_far = false;
  double error = 0;
  double eager_error = 0;
  for (size_t i = 0; i < truth.size(); ++i) {
    is_far = is_far || !(std::abs(got[i] - truth[i]) <= 1e-2 * (1 + std::abs(truth[i])));
    error = std::max(error, std::abs(got[i] - truth[i]));
    eager_error = std::max(eager_error, std::abs(eager[i] - truth[i]));
  }
  // A right kernel that is left undecided counts against the check.
  return {verdict == Verdict::fail || (kernel.fault == none && verdict != Verdict::pass), is_far,
          error > 2 * eager_error};
}

/// Prints a line for each dtype and fault. Gives the kernels that the check got wrong.
int run_at(int64_t length, std::span<const Formula> formulas) {
  int mistakes = 0;
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const Fault fault : {none, last_dropped, inner_dropped, constant_off, half_accumulator}) {
      std::array<int, 3> failed{};
      std::string missed;
      for (const Formula& formula : formulas) {
        const std::array<bool, 3> fails =
            try_kernel({formula, dtype, fault, fault == none && is_half(dtype)}, length);
        for (size_t i = 0; i < fails.size(); ++i) failed.at(i) += fails.at(i) ? 1 : 0;
        if (fails[0] == (fault != none)) continue;
        ++mistakes;
        missed += fmt::format(" WRONG:{}", formula.name);
      }
      fmt::print("{:>6}  {:<5} {:<18} {:>5} {:>8} {:>11}{}\n", length, name_of(dtype),
                 kFaultNames[fault], failed[0], failed[1], failed[2], missed);
      (void)std::fflush(stdout);
    }
  }
  return mistakes;
}

}  // namespace
}  // namespace assay::trials

int main(int argc, char** argv) {
  using namespace assay::trials;
  std::vector<int64_t> lengths;
  std::vector<Formula> formulas;
  for (const char* word : std::span(argv, argc).subspan(1)) {
    if (const Formula* formula = assay::find_named(kFormulas, word)) {
      formulas.push_back(*formula);
    } else {
      lengths.push_back(std::stoll(word));
    }
  }
  if (lengths.empty()) lengths = {64, 1024, 4096};
  if (formulas.empty()) formulas.assign(kFormulas.begin(), kFormulas.end());
  fmt::print("Of {} formulas, those that each calls wrong:\n", formulas.size());
  fmt::print("length  dtype fault              assay allclose twice eager\n");
  int mistakes = 0;
  for (const int64_t length : lengths) mistakes += run_at(length, formulas);
  return mistakes == 0 ? 0 : 1;
}
