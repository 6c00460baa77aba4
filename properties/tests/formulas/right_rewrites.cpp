// Applies random right rewrites to random programs, and counts the false alarms.
//
//   assay_right_rewrites [CASES] [FIRST]

#include <fmt/ranges.h>

#include <mutex>

#include "core/base/util/parallel.h"
#include "core/tensor/print.h"
#include "core/tensor/rewrite.h"
#include "properties/cases/generate.h"
#include "properties/cases/special_cases.h"
#include "properties/tests/formulas/rewriter.h"

namespace assay::trials {
namespace {

/// Writes the text of a random formula, of the sort that kernels compute.
class FormulaWriter {
 public:
  explicit FormulaWriter(Random& random) : random_(random) {}

  std::string write() && {
    for (int64_t steps = random_.between(1, 6); steps > 0; --steps) {
      const bool is_row = random_.chance(30);
      std::vector<std::string>& names = is_row ? rows_ : matrices_;
      const std::string formula = fill(random_.among(is_row ? kOfRows : kOfMatrices));
      names.push_back(fmt::format("t{}", steps));
      body_ += fmt::format("{} = {}\n", names.back(), formula);
      last_ = names.back();
    }
    if (random_.chance(25)) last_ = fill(random_.among(kEndings));
    std::string text = "program random\n";
    for (const auto& [name, type] : kInputs) {
      if (used_.contains(name)) text += fmt::format("input {}: f32{}\n", name, type);
    }
    return fmt::format("{}{}output {}\n", text, body_, last_);
  }

 private:
  // M is a matrix, R has a value for each row, A is any operand, and C is a constant. Within one
  // pattern, each N is the same matrix.
  static inline const std::vector<std::string> kOfMatrices{
      "M + A",
      "M - A",
      "M + A + A",
      "M - (M + A)",
      "M * A",
      "M * A + A",
      "M * A * A",
      "(M + A) * A",
      "(M - A) / (abs(A) + 1)",
      "M / C",
      "N - N * C",
      "M + C",
      "C * M + C * M",
      "tanh(M)",
      "exp(M * C)",
      "sin(M)",
      "max(M, 0)",
      "log1p(abs(M))",
      "N - reduce_mean(N, over=[cols])",
      "softmax(M, over=[cols])",
      "log_softmax(M * C, over=[cols])",
      "layernorm(M, 1e-5, over=[cols]) * A + A",
      "N * rsqrt(reduce_mean(N * N, over=[cols]) + 1e-6)",
      "rmsnorm(M, 1e-5, over=[cols])",
      "gelu(M)",
      "silu(M) * M",
      "gelu_erf(M)",
      "sigmoid(M)",
      "select(N > C, N, N * 0.1)",
      "select(M > A, M, M)",
      "round(M * 20) / 20",
      "floor(M * C)",
      "convert(convert(M, to=e4m3, saturate=true), to=f32)",
      "cumsum(M, axis=cols)"};
  static inline const std::vector<std::string> kOfRows{
      "reduce_sum(M, over=[cols])",
      "reduce_sum(M * A, over=[cols]) + R",
      "reduce_sum(M - M, over=[cols])",
      "reduce_sum(M, over=[cols]) * R",
      "reduce_mean(M * M, over=[cols])",
      "reduce_max(M, over=[cols])",
      "reduce_sum(M / (abs(R) + C * C), over=[cols])"};
  static inline const std::vector<std::string> kEndings{
      "dot_general(M, W, contract=[cols])",
      "dot_general(M, W, contract=[cols]) * C + R",
      "dot_general(softmax(M, over=[cols]), W, contract=[cols])",
      "reduce_sum(M * M, over=[rows]) / rows",
      "reduce_mean(M * M, over=[rows, cols]) * C",
      "convert(M * 20, to=i8)",
      "convert(round(N / (reduce_max(abs(N), over=[cols]) / 127 + 1e-3)), to=i8)"};
  static inline const std::vector<std::pair<std::string, std::string>> kInputs{
      {"x", "[rows, cols]"}, {"y", "[rows, cols]"}, {"g", "[cols]"},
      {"r", "[rows]"},       {"w", "[cols, outs]"}, {"alpha", ""}};

  std::string use(std::string name) { return *used_.insert(std::move(name)).first; }
  std::string recent(const std::vector<std::string>& names) {
    return use(random_.chance(60) ? names.back() : random_.among(names));
  }
  std::string constant() {
    return random_.among<std::string>(
        {"0.5", "3", "0.1", "1.702", "0.002", "0.0003", "(1 / sqrt(24))"});
  }

  std::string operand() {
    switch (random_.weighted({3, 2, 2, 1})) {
      case 0: return recent(matrices_);
      case 1: return use("g");
      case 2: return recent(rows_);
      default: return use("alpha");
    }
  }

  std::string fill(const std::string& pattern) {
    std::string text;
    std::string same;
    for (const char c : pattern) {
      if (c == 'N' && same.empty()) same = recent(matrices_);
      switch (c) {
        case 'M': text += recent(matrices_); break;
        case 'N': text += same; break;
        case 'R': text += recent(rows_); break;
        case 'A': text += operand(); break;
        case 'C': text += constant(); break;
        case 'W': text += use("w"); break;
        default: text += c;
      }
    }
    return text;
  }

  Random& random_;
  std::vector<std::string> matrices_{"y", "x"};
  std::vector<std::string> rows_{"r"};
  std::set<std::string> used_;
  std::string body_;
  std::string last_;
};

std::vector<HostTensor> parameters_of(const tensor::Program& program, const OpCall& call) {
  std::vector<HostTensor> inputs;
  for (size_t i = 0; i < program.parameters().size(); ++i) {
    const std::string& name = program.parameter_name(i);
    inputs.push_back(call.scalars.contains(name)
                         ? HostTensor(DType::f32, {}, {call.scalars.at(name)})
                         : call.buffer(name));
  }
  return inputs;
}

/// One case in 40 is of those that aim at slight faults, where the oracle is at its sharpest.
Case draw_case(const Subject& subject, int64_t index, Random& random) {
  const Sampling sampling{.seed = static_cast<uint64_t>(index), .max_elements = 1 << 14};
  if (index % 40 == 0) return random.among(precision_cases(subject, sampling));
  return generate_case(subject, sampling, 4 + index % 64).value();
}

struct Score {
  Tally tally;
  int64_t on_random_data = 0;
  Named<int64_t> kinds;
  std::mutex mutex;
};

void run_case(int64_t index, Score& score) {
  Random random("rewrites", 0, Random::data, index);
  const std::string text = FormulaWriter(random).write();
  const auto dtype = random.among<DType>({DType::f32, DType::f32, DType::bf16, DType::f16});
  const SizeRanges ranges{
      {"rows", {1, 64, {4}}}, {"cols", {1, 4096, {32}}}, {"outs", {1, 16, {4}}}};
  const FormulaSubject subject(text, dtype, ranges, random.chance(60));
  const Case test = draw_case(subject, index, random);
  const OpCall call = make_call(subject.op(), dtype, test);
  const Rewritten kernel =
      rewrite_at_random(*subject.reference().program(test.sizes), dtype, random);
  const std::vector<HostTensor> results =
      run_model(kernel.program, kernel.habits, parameters_of(kernel.program, call), dtype);
  const Outcome outcome = subject.judge(test, call, {&results, 1}).front();

  const std::scoped_lock lock(score.mutex);
  score.tally.add(outcome);
  score.on_random_data += call.has_random_values ? 1 : 0;
  for (const std::string& kind : kernel.kinds) ++score.kinds[kind];
  if (!outcome.finding) return;
  fmt::print("case {}, in {}: {}\n{}\n{}\n{}\n", index, name_of(dtype), outcome.finding->message,
             fmt::join(describe(subject.op(), test), "; "), text,
             to_string(tensor::without_dead_code(kernel.program)));
}

}  // namespace
}  // namespace assay::trials

int main(int argc, char** argv) {
  using namespace assay;
  const int64_t cases = argc > 1 ? std::stoll(argv[1]) : 1000;
  const int64_t first = argc > 2 ? std::stoll(argv[2]) : 0;
  trials::Score score;
  parallel_ranges(cases, 16, [&](int64_t begin, int64_t end) {
    on_this_thread([&] {
      for (int64_t i = begin; i < end; ++i) trials::run_case(first + i, score);
    });
  });
  for (const auto& [kind, count] : score.kinds) fmt::print("{:>8} with {}\n", count, kind);
  fmt::print("{} cases, {} of them on random data: {} passed, {} undecided, {} false alarms\n",
             cases, score.on_random_data, score.tally.passed, score.tally.undecided,
             score.tally.failed);
  // An oracle that decided little could not raise a false alarm.
  return score.tally.failed == 0 && 4 * score.tally.undecided < cases ? 0 : 1;
}
