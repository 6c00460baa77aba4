#include "oracle/judge/noise.h"

#include "core/base/util/parallel.h"
#include "core/tensor/composite.h"
#include "oracle/judge/noise_limits.h"
#include "oracle/judge/output_noise.h"
#include "oracle/judge/unshare.h"

namespace assay::oracle {
namespace {

constexpr int64_t kFewestSamples = 2;
/// More than the usual are drawn only for a small problem, and only if they promise a finding.
constexpr int64_t kUsualSamples = 256;
constexpr int64_t kMostSamples = 1024;
/// A finding needs this many, or twice as many, and so on.
constexpr int64_t kFewestSamplesToFail = 16;

/// Roughly the elements that one pass steps over.
double work_of(const tensor::Program& program) {
  constexpr double kProductsPerElement = 32;
  double work = 0;
  for (tensor::ValueId value = 0; value < program.value_count(); ++value) {
    const tensor::Operation& operation = program.operation_of(value);
    auto elements = static_cast<double>(program.type_of(value).elements());
    if (const auto* dot = operation.as<tensor::DotGeneral>()) {
      const tensor::Axes summed = program.operand_type(value, 0).axes_named(dot->contract.left);
      elements *= 1 + static_cast<double>(product_of(summed)) / kProductsPerElement;
    }
    if (const auto* composite = operation.as<tensor::Composite>())
      elements = work_of(*composite->body);
    if (const auto* scan = operation.as<tensor::Scan>())
      elements = static_cast<double>(scan->length) * work_of(*scan->body);
    work += operation.is_view() || operation.is<tensor::Constant>() ? 0 : elements;
  }
  return work;
}

/// Whether a step with few elements has a kink or a turning point. No sum then evens out the effect
/// of one element that sits there.
bool may_bend_at_few(const tensor::Program& program) {
  using tensor::Binary, tensor::Reduce, tensor::Unary;
  const auto varies = [&](tensor::ValueId operand) { return !program.uniform_constant(operand); };
  for (tensor::ValueId value = 0; value < program.value_count(); ++value) {
    const tensor::Operation& step = program.operation_of(value);
    if (const auto* scan = step.as<tensor::Scan>(); scan != nullptr && may_bend_at_few(*scan->body))
      return true;
    if (program.type_of(value).elements() < kFewestElements &&
        (step.is<Unary>(Unary::abs, Unary::sin, Unary::cos) ||
         step.is<Binary>(Binary::max, Binary::min, Binary::pow) ||
         step.is<Reduce>(Reduce::max, Reduce::min) || step.is<tensor::Sort>() ||
         (step.is<Binary>(Binary::mul) && std::ranges::all_of(step.operands, varies))))
      return true;
  }
  return false;
}

std::vector<double> values_of(const BoundsTensor& x) {
  std::vector<double> values(x.size());
  parallel_ranges(x.size(), 16 * Tile::kLength, [&](int64_t first, int64_t end) {
    x.for_each_tile(first, end - first, [&](int64_t offset, const Tile& tile) {
      for (int64_t i = 0; i < tile.size(); ++i) values[first + offset + i] = tile[i].value;
    });
  });
  return values;
}

}  // namespace

std::unique_ptr<NoiseTest> NoiseTest::if_worthwhile(const Problem& problem, const Results& outputs,
                                                    std::span<const Sharpness> sharpness,
                                                    const Sightings& seen) {
  constexpr double kMostWork = 0x1p23;
  // A radius under this already catches what the test could.
  constexpr double kNarrow = 64 * kU;
  const Contract& contract = problem.promises.contract;
  const auto is_f64 = [](const BoundsTensor& x) { return x.traits.stored == DType::f64; };
  if (!problem.has_random_values || !contract.allows_rewrites() || is_half(contract.accumulator) ||
      seen.defies_noise || std::ranges::any_of(problem.inputs, is_f64))
    return nullptr;
  const double work = work_of(problem.program);
  if (work > kMostWork) return nullptr;
  std::vector<size_t> wide;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const DType dtype = problem.results[i].dtype;
    const std::optional<double> resolution = sharpness[i].typical_resolution().value();
    if (is_float(dtype) ? resolution > std::max(kNarrow, 3 * unit_of(dtype)) : seen.has_jump.load())
      wide.push_back(i);
  }
  if (wide.empty()) return nullptr;

  auto test = std::make_unique<NoiseTest>(problem);
  test->dithers_ = seen.has_jump;
  test->is_small_ = work * kMostSamples <= kMostWork * kUsualSamples;
  const auto bounds_in = [&](Pass::Kind kind) {
    return test->formula_.evaluate({.kind = kind, .dithers = seen.has_jump});
  };
  const Results likely = bounds_in(Pass::likely);
  // A kernel may go the other way at a jump that is in doubt only in the worst case.
  const Results screened = seen.has_jump ? bounds_in(Pass::screening) : Results();
  const bool may_bend = may_bend_at_few(test->program_);
  for (const size_t i : wide) {
    OutputNoise::Passes passes{outputs[i], std::nullopt, likely[i]};
    if (seen.has_jump) passes.screened = screened[i];
    OutputNoise output(i, problem.results[i], passes, may_bend);
    if (output.size() > 0) test->outputs_.push_back(std::move(output));
  }
  return test->outputs_.empty() ? nullptr : std::move(test);
}

NoiseTest::NoiseTest(const Problem& problem)
    : program_(unshare_terms(tensor::expand_composites(problem.program))),
      formula_(problem.formula_of(program_)) {}
NoiseTest::~NoiseTest() = default;

void NoiseTest::run(const std::vector<Pass>& passes, const Take& take) {
  struct Evaluation {
    std::shared_ptr<Sightings> seen = std::make_shared<Sightings>();
    std::vector<std::vector<double>> values;
  };
  const bool bounds_few = std::ranges::any_of(outputs_, &OutputNoise::has_few_elements);
  // The passes run side by side, and are taken in their order. Each holds its own tensors.
  const auto together = static_cast<size_t>(std::min(thread_count(), 8));
  for (size_t start = 0; start < passes.size(); start += together) {
    std::vector<Evaluation> done(std::min(together, passes.size() - start));
    parallel_ranges(std::ssize(done), 1, [&](int64_t first, int64_t end) {
      for (int64_t i = first; i < end; ++i) {
        Pass pass = passes[start + i];
        pass.dithers = dithers_;
        pass.bounds_few = bounds_few;
        const Results all = formula_.evaluate(pass, done[i].seen);
        for (const OutputNoise& output : outputs_)
          done[i].values.push_back(values_of(all[output.index]));
      }
    });
    for (size_t i = 0; i < done.size(); ++i) {
      sites_.merge(done[i].seen->sites);
      bounded_sites_.merge(done[i].seen->bounded_sites);
      for (size_t output = 0; output < outputs_.size(); ++output)
        take(outputs_[output], std::move(done[i].values[output]), passes[start + i]);
    }
  }
}

void NoiseTest::draw_samples(int64_t total) {
  std::vector<Pass> passes;
  while (samples_ < total) passes.push_back({Pass::noise, static_cast<uint64_t>(++samples_)});
  run(passes, [](OutputNoise& output, std::vector<double>&& values, const Pass& pass) {
    output.add_sample(std::move(values), pass.seed);
  });
}

void NoiseTest::find_biases(const std::set<Site>& sites) {
  std::vector<Pass> passes;
  for (const Site& site : sites) {
    if (biased_sites_.insert(site).second) passes.push_back({Pass::bias, 0, site});
  }
  run(passes, [](OutputNoise& output, const std::vector<double>& values, const Pass& /*pass*/) {
    output.add_bias(values);
  });
}

std::optional<NoiseTest::Excess> NoiseTest::test(const Candidate& candidate, size_t candidates) {
  // Seven counts of samples can give a finding, and the three limits use eight inequalities.
  const double t =
      std::log(7 * 8 * static_cast<double>(outputs_.size() * candidates) / kFalseAlarmChance);
  for (int64_t total = std::max(samples_, kFewestSamples); total <= kMostSamples; total *= 2) {
    draw_samples(total);
    find_biases(bounded_sites_);
    bool is_settled = true;
    for (const OutputNoise& output : outputs_) {
      const HostTensor& result = *candidate[output.index];
      if (output.is_plainly_noise(output.measure(result))) continue;
      // This bias takes only one pass, and may spare many samples.
      if (sites_.contains(kEagerSite)) find_biases({kEagerSite});
      if (output.is_plainly_noise(output.measure(result))) continue;
      const auto is_promising = [&] {
        return total >= kUsualSamples && is_small_ &&
               output.has_scale_over(result, limit_of_one(kMostSamples, t));
      };
      if (total >= kFewestSamplesToFail && (is_promising() || output.find_fault(result, t))) {
        // Biases can only excuse an error, so they are not worked out before one needs excusing.
        find_biases(sites_);
        if (std::optional<Finding> finding = output.find_fault(result, t))
          return Excess{output.index, std::move(*finding)};
      }
      is_settled = is_settled && total >= kUsualSamples && !is_promising();
    }
    if (is_settled) break;
  }
  return std::nullopt;
}

std::optional<Sharpness> NoiseTest::sharpness(size_t output) const {
  const auto tested = std::ranges::find(outputs_, output, &OutputNoise::index);
  return tested == outputs_.end() ? std::nullopt : std::optional(tested->sharpness());
}

}  // namespace assay::oracle
