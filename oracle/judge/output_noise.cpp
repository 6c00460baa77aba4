#include "oracle/judge/output_noise.h"

#include <numbers>

#include "oracle/judge/error_grid.h"
#include "oracle/judge/noise_limits.h"
#include "oracle/ops/ops.h"

namespace assay::oracle {
namespace {

using Eigen::ArrayXd;

constexpr int64_t kMostElementsInEnergy = 4096;

bool has_random_error(const Ball& x, DType dtype) {
  if (!is_float(dtype)) return x.radius > 0;
  // The store's own error is not random for a result that underflows or may overflow.
  const FloatFormat format = format_of(dtype);
  return x.magnitude() < format.largest() &&
         std::abs(x.value) >= std::ldexp(4.0, format.min_exponent());
}

}  // namespace

OutputNoise::OutputNoise(size_t own, BufferDesc buffer, const Passes& passes, bool may_bend)
    : index(own), buffer_(std::move(buffer)), worst_case_(passes.worst_case), may_bend_(may_bend) {
  for (ArrayXd* each : {&values_, &weights_, &direction_}) each->resize(passes.likely.size());
  passes.likely.for_each_tile(0, passes.likely.size(), [&](int64_t offset, const Tile& likely) {
    const Tile screened = passes.screened ? passes.screened->read(offset, likely.size()) : likely;
    for (int64_t i = 0; i < likely.size(); ++i) {
      if (!screened[i].is_held() || !has_random_error(likely[i], buffer_.dtype)) continue;
      values_[size()] = screened[i].value;
      weights_[size()] = 1 / (likely[i].radius + store_unit() * std::abs(likely[i].value));
      direction_[size()] = likely[i].value * weights_[size()];
      positions_.push_back(offset + i);
    }
  });
  for (ArrayXd* each : {&values_, &weights_, &direction_}) each->conservativeResize(size());
  direction_.matrix().normalize();
  squares_ = biases_ = ArrayXd::Zero(size());
  samples_.resize(0, std::min(size(), kMostElementsInEnergy));
  if (has_few_elements()) {
    add_to_biases(store_unit() * (values_.abs() * weights_ + 1));
  } else if (is_float(buffer_.dtype)) {
    // The store may lose a small addend from every element.
    const auto stored = [&](double value) { return round_to(buffer_.dtype, value); };
    scale_bias_ = std::abs(((values_.unaryExpr(stored) - values_) * weights_ * direction_).sum());
  }
}

ArrayXd OutputNoise::error_of(const auto& value_at) const {
  ArrayXd error(size());
  for (int64_t i = 0; i < size(); ++i)
    error[i] = (value_at(positions_[i]) - values_[i]) * weights_[i];
  // Whatever is not finite has been allowed as a special value.
  return error.isFinite().select(error, 0);
}

/// The same elements each time, spread over all rows and columns.
Eigen::VectorXd OutputNoise::some_of(const ArrayXd& all) const {
  constexpr int64_t kPrime = 2654435761;
  Eigen::VectorXd some(samples_.cols());
  for (int64_t i = 0; i < some.size(); ++i) some[i] = all[i * kPrime % size()];
  return some;
}

/// Each has the mean of all added to it, so that none is taken for free of noise.
ArrayXd OutputNoise::deviations() const {
  return ((squares_ + squares_.mean()) / count() + 0x1p-100).sqrt();
}

void OutputNoise::add_sample(std::vector<double> values, uint64_t seed) {
  if (is_float(buffer_.dtype) && !has_few_elements()) {
    const double deviation = store_unit() / std::numbers::sqrt3;
    const int bits = format_of(buffer_.dtype).fraction_bits;
    for (double& value : values) value *= 1 + deviation * noise_at(~(seed << 40), value, bits);
  }
  const ArrayXd error = error_of([&](int64_t at) { return values[at]; });
  squares_ += error.square();
  scale_squares_ += std::pow((error * direction_).sum(), 2);
  samples_.conservativeResize(samples_.rows() + 1, Eigen::NoChange);
  samples_.bottomRows(1) = some_of(error).transpose();
}

void OutputNoise::add_bias(const std::vector<double>& values) {
  add_to_biases(error_of([&](int64_t at) { return values[at]; }));
}

void OutputNoise::add_to_biases(const ArrayXd& error) {
  biases_ += error.abs();
  scale_bias_ +=
      has_few_elements() ? (error * direction_).abs().sum() : std::abs((error * direction_).sum());
  energy_bias_ += some_of(error).norm();
}

OutputNoise::Excesses OutputNoise::measure(const HostTensor& result) const {
  const ArrayXd error = error_of([&](int64_t at) { return result.value(at); });
  if (error.abs().maxCoeff() <= least_fault()) return {};
  Excesses found{some_of(error).norm() - energy_bias_,
                 std::abs((error * direction_).sum()) - scale_bias_};
  found.element = ((error.abs() - biases_) / deviations()).maxCoeff(&found.place);
  return found;
}

bool OutputNoise::is_plainly_noise(const Excesses& found) const {
  // A few samples may well overstate the deviation.
  const double most_in_scale = 7 * std::sqrt(count() / (count() + 4));
  return found.energy <= std::sqrt(2 * samples_.squaredNorm() / count()) &&
         found.scale <= most_in_scale * scale_deviation() && found.element <= 8;
}

std::optional<Finding> OutputNoise::find_fault(const HostTensor& result, double t) const {
  const Excesses found = measure(result);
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

Finding OutputNoise::finding_of(const HostTensor& result, int64_t place,
                                const std::string& how) const {
  const ArrayXd excess =
      error_of([&](int64_t at) { return result.value(at); }).abs() / deviations();
  const ErrorGrid grid(result.shape());
  ErrorGrid::Cells cells;
  for (int64_t i = 0; i < size(); ++i) {
    if (excess[i] > 3 || i == place) cells.set(grid.cell_of(positions_[i]));
  }
  return {FindingKind::mismatch,
          fmt::format("{}{}: expected {:.10g}, got {}; {} the rounding noise of a right kernel on "
                      "this random data",
                      buffer_.name, format_position(result.shape(), positions_[place]),
                      values_[place], to_string(result.at(positions_[place])), how),
          grid.draw(buffer_.name, cells, {}), "most, near"};
}

Sharpness OutputNoise::sharpness() const {
  constexpr double kDeviationsCaught = 12;
  std::vector<Tile> rows{worst_case_.read(0, worst_case_.size())};
  const ArrayXd caught = (kDeviationsCaught * deviations() + biases_).max(least_fault()) / weights_;
  for (int64_t i = 0; i < size(); ++i) {
    const Bounds own = rows[0].bounds(positions_[i]);
    if (!(own.high - own.low <= 2 * caught[i]))
      rows[0].set(positions_[i], Ball{values_[i], caught[i]});
  }
  return survey(of_rows(std::move(rows), worst_case_.size()), buffer_.shape, buffer_.dtype,
                [](int64_t, const Tile&) {});
}

}  // namespace assay::oracle
