#include "oracle/judge/noise.h"

#include <numbers>

#include "core/base/util/parallel.h"
#include "core/tensor/composite.h"
#include "oracle/judge/error_grid.h"
#include "oracle/judge/noise_limits.h"
#include "oracle/judge/unshare.h"
#include "oracle/ulp.h"

namespace assay::oracle {
namespace {

using Eigen::ArrayXd;

constexpr int64_t kFewestSamples = 2;
constexpr int64_t kMostSamples = 256;
/// A finding needs this many, or twice as many, and so on.
constexpr int64_t kFewestSamplesToFail = 16;
/// With fewer elements, the samples of one that sits at a bend in the formula could mislead.
constexpr int64_t kFewestElements = 32;
constexpr int64_t kMostElementsInEnergy = 4096;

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
    if (program.type_of(value).elements() < kFewestElements &&
        (step.is<Unary>(Unary::abs, Unary::sin, Unary::cos) ||
         step.is<Binary>(Binary::max, Binary::min, Binary::pow) ||
         step.is<Reduce>(Reduce::max, Reduce::min) ||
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

/// The noise of one output. Errors are measured in each element's own likely radius, which does
/// not depend on the samples.
class NoiseTest::Output {
 public:
  /// How far an error goes beyond its bias, by three measures.
  struct Excesses {
    /// The norm over some of the elements.
    double energy;
    /// The part that is in proportion to the true values.
    double scale;
    /// The element that is furthest out, in its own deviations, and its place among those tested.
    double element;
    int64_t place;
  };

  Output(size_t own, const BufferDesc& buffer, BoundsTensor worst_case, const BoundsTensor& likely,
         bool may_bend)
      : index(own), buffer_(buffer), bounds_(std::move(worst_case)), may_bend_(may_bend) {
    const FloatFormat format = format_of(buffer.dtype);
    std::vector<Ball> tested;
    likely.for_each_tile(0, likely.size(), [&](int64_t offset, const Tile& tile) {
      for (int64_t i = 0; i < tile.size(); ++i) {
        // The store's own error is not random for a result that underflows or may overflow.
        if (!(tile[i].magnitude() < format.largest()) ||
            std::abs(tile[i].value) < std::ldexp(4.0, format.min_exponent()))
          continue;
        positions_.push_back(offset + i);
        tested.push_back(tile[i]);
      }
    });
    values_.resize(size());
    weights_.resize(size());
    for (int64_t i = 0; i < size(); ++i) {
      values_[i] = tested[i].value;
      weights_[i] = 1 / (tested[i].radius + unit_of(buffer.dtype) * std::abs(tested[i].value));
    }
    direction_ = (values_ * weights_).matrix().normalized();
    squares_ = biases_ = ArrayXd::Zero(size());
    samples_.resize(0, std::min(size(), kMostElementsInEnergy));
  }

  int64_t size() const { return std::ssize(positions_); }

  void add_sample(std::vector<double> values, uint64_t seed) {
    const double deviation = unit_of(buffer_.dtype) / std::numbers::sqrt3;
    for (double& value : values)
      value *=
          1 + deviation * noise_at(~(seed << 40), value, format_of(buffer_.dtype).fraction_bits);
    const ArrayXd error = error_of([&](int64_t at) { return values[at]; });
    squares_ += error.square();
    scale_squares_ += std::pow((error * direction_).sum(), 2);
    samples_.conservativeResize(samples_.rows() + 1, Eigen::NoChange);
    samples_.bottomRows(1) = some_of(error).transpose();
  }

  void add_bias(const std::vector<double>& values) {
    const ArrayXd error = error_of([&](int64_t at) { return values[at]; });
    biases_ += error.abs();
    scale_bias_ += std::abs((error * direction_).sum());
    energy_bias_ += some_of(error).norm();
  }

  Excesses measure(const HostTensor& result) const {
    const ArrayXd error = error_of([&](int64_t at) { return result.value(at); });
    if (error.abs().maxCoeff() <= least_fault()) return {};
    Excesses found{some_of(error).norm() - energy_bias_,
                   std::abs((error * direction_).sum()) - scale_bias_};
    found.element = ((error.abs() - biases_) / deviations()).maxCoeff(&found.place);
    return found;
  }

  /// Whether it is so near to what the samples suggest that no more of them would make it a fault.
  bool is_plainly_noise(const Excesses& found) const {
    return found.energy <= std::sqrt(2 * samples_.squaredNorm() / count()) &&
           found.scale <= 7 * scale_deviation() && found.element <= 8;
  }

  /// Says in what way the error is over its limit, if it is.
  std::optional<Finding> find_fault(const HostTensor& result, const Excesses& found,
                                    double t) const {
    const double energy = std::sqrt(samples_.squaredNorm() / count());
    std::string how;
    if (found.energy > std::sqrt(limit_of_energy(samples_, t))) {
      how = fmt::format("its error is {:.3g} times", found.energy / energy);
    } else if (found.scale > limit_of_one(count(), t) * scale_deviation()) {
      how = fmt::format("the error in its scale is {:.3g} times", found.scale / scale_deviation());
    } else if (found.element > limit_of_one(count(), t + std::log(static_cast<double>(size())))) {
      how = fmt::format("this element's error is {:.3g} times", found.element);
    } else {
      return std::nullopt;
    }
    return finding_of(result, found.place, how);
  }

  /// With each radius cut to about the error that would be caught in that element alone.
  Sharpness sharpness() const {
    constexpr double kDeviationsCaught = 12;
    std::vector<Tile> rows{bounds_.read(0, bounds_.size())};
    const ArrayXd caught = (kDeviationsCaught * deviations()).max(least_fault()) / weights_;
    for (int64_t i = 0; i < size(); ++i) {
      const Ball ball = rows[0][positions_[i]];
      rows[0].set(positions_[i], Ball{values_[i], std::fmin(ball.radius, caught[i])});
    }
    return survey(of_rows(std::move(rows), bounds_.size()), buffer_.shape, buffer_.dtype,
                  [](int64_t, const Tile&) {});
  }

  size_t index;

 private:
  /// The likely radius holds at a bend too, so one of a few elements must be beyond that as well.
  double least_fault() const { return may_bend_ && size() < kFewestElements ? 1 : 0; }
  double count() const { return static_cast<double>(samples_.rows()); }
  double scale_deviation() const { return std::sqrt(scale_squares_ / count()); }
  /// Each has the mean of all added to it, so that none is taken for free of noise.
  ArrayXd deviations() const { return ((squares_ + squares_.mean()) / count() + 0x1p-100).sqrt(); }

  ArrayXd error_of(const auto& value_at) const {
    ArrayXd error(size());
    for (int64_t i = 0; i < size(); ++i)
      error[i] = (value_at(positions_[i]) - values_[i]) * weights_[i];
    // Whatever is not finite has been allowed as a special value.
    return error.isFinite().select(error, 0);
  }

  /// The same elements each time, spread over all rows and columns.
  Eigen::VectorXd some_of(const ArrayXd& all) const {
    constexpr int64_t kPrime = 2654435761;
    Eigen::VectorXd some(samples_.cols());
    for (int64_t i = 0; i < some.size(); ++i) some[i] = all[i * kPrime % size()];
    return some;
  }

  Finding finding_of(const HostTensor& result, int64_t place, const std::string& how) const {
    const ArrayXd excess =
        error_of([&](int64_t at) { return result.value(at); }).abs() / deviations();
    const ErrorGrid grid(result.shape());
    ErrorGrid::Cells cells;
    for (int64_t i = 0; i < size(); ++i) {
      if (excess[i] > 3 || i == place) cells.set(grid.cell_of(positions_[i]));
    }
    return {
        FindingKind::mismatch,
        fmt::format("{}{}: expected {:.10g}, got {}; {} the rounding noise of a right kernel on "
                    "this random data",
                    buffer_.name, format_position(result.shape(), positions_[place]),
                    values_[place], to_string(result.at(positions_[place])), how),
        grid.draw(buffer_.name, cells, {}), "most, near"};
  }

  BufferDesc buffer_;
  /// For the worst case.
  BoundsTensor bounds_;
  bool may_bend_;
  /// The elements that are tested, and for each its true value and the inverse of its radius.
  std::vector<int64_t> positions_;
  ArrayXd values_;
  ArrayXd weights_;
  /// The weighted true values, with a norm of 1.
  ArrayXd direction_;

  // Sums over the samples, and the samples themselves at some of the elements.
  ArrayXd squares_;
  double scale_squares_ = 0;
  Eigen::MatrixXd samples_;
  // Sums over the sites.
  ArrayXd biases_;
  double scale_bias_ = 0;
  double energy_bias_ = 0;
};

std::unique_ptr<NoiseTest> NoiseTest::if_worthwhile(const Problem& problem, const Results& outputs,
                                                    std::span<const Sharpness> sharpness) {
  constexpr double kMostWork = 0x1p23;
  // A radius under this already catches what the test could.
  constexpr double kNarrow = 64 * kU;
  const Contract& contract = problem.promises.contract;
  const auto is_f64 = [](const BoundsTensor& x) { return x.traits.stored == DType::f64; };
  if (!problem.has_random_values || !contract.allows_rewrites() || is_half(contract.accumulator) ||
      std::ranges::any_of(problem.inputs, is_f64) || work_of(problem.program) > kMostWork)
    return nullptr;
  std::vector<size_t> wide;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const DType dtype = problem.results[i].dtype;
    if (is_float(dtype) &&
        sharpness[i].typical_resolution().value() > std::max(kNarrow, 3 * unit_of(dtype)))
      wide.push_back(i);
  }
  if (wide.empty()) return nullptr;

  auto test = std::make_unique<NoiseTest>(problem);
  const auto seen = std::make_shared<Sightings>();
  const Results likely = test->formula_.evaluate({Pass::likely}, seen);
  const bool may_bend = may_bend_at_few(test->program_);
  for (const size_t i : wide) {
    Output output(i, problem.results[i], outputs[i], likely[i], may_bend);
    if (output.size() > 0) test->outputs_.push_back(std::move(output));
  }
  return seen->has_bend || test->outputs_.empty() ? nullptr : std::move(test);
}

NoiseTest::NoiseTest(const Problem& problem)
    : program_(unshare_terms(tensor::expand_composites(problem.program))),
      formula_(problem.formula_of(program_)) {}
NoiseTest::~NoiseTest() = default;

std::vector<std::vector<double>> NoiseTest::run(const Pass& pass) {
  const auto seen = std::make_shared<Sightings>();
  const Results all = formula_.evaluate(pass, seen);
  std::vector<std::vector<double>> values;
  for (const Output& output : outputs_) values.push_back(values_of(all[output.index]));
  sites_.merge(seen->sites);
  return values;
}

void NoiseTest::draw_samples(int64_t total) {
  for (; samples_ < total; ++samples_) {
    const auto seed = static_cast<uint64_t>(samples_ + 1);
    for (size_t i = 0; std::vector<double> & values : run({Pass::noise, seed}))
      outputs_[i++].add_sample(std::move(values), seed);
  }
}

void NoiseTest::find_biases() {
  has_biases_ = true;
  for (const Site& site : std::set(sites_)) {
    for (size_t i = 0; const std::vector<double>& values : run({Pass::bias, 0, site}))
      outputs_[i++].add_bias(values);
  }
}

std::optional<NoiseTest::Excess> NoiseTest::test(const Candidate& candidate, size_t candidates) {
  // Five counts of samples can give a finding, and the three limits use eight inequalities.
  const double t =
      std::log(5 * 8 * static_cast<double>(outputs_.size() * candidates) / kFalseAlarmChance);
  for (int64_t total = std::max(samples_, kFewestSamples); total <= kMostSamples; total *= 2) {
    draw_samples(total);
    bool is_settled = true;
    for (const Output& output : outputs_) {
      const HostTensor& result = *candidate[output.index];
      const auto find_fault = [&] { return output.find_fault(result, output.measure(result), t); };
      if (output.is_plainly_noise(output.measure(result))) continue;
      is_settled = false;
      if (total < kFewestSamplesToFail || !find_fault()) continue;
      // Biases can only excuse an error, so they are not worked out before one needs excusing.
      if (!has_biases_) find_biases();
      if (std::optional<Finding> finding = find_fault())
        return Excess{output.index, std::move(*finding)};
    }
    if (is_settled) break;
  }
  return std::nullopt;
}

std::optional<Sharpness> NoiseTest::sharpness(size_t output) const {
  const auto tested = std::ranges::find(outputs_, output, &Output::index);
  return tested == outputs_.end() ? std::nullopt : std::optional(tested->sharpness());
}

}  // namespace assay::oracle
