#pragma once

#include <Eigen/Core>

#include "oracle/judge/sharpness.h"
#include "oracle/step.h"

namespace assay::oracle {

/// With fewer elements, the samples of one that sits at a bend in the formula could mislead.
inline constexpr int64_t kFewestElements = 32;

/// The samples and biases of one output, and how a result compares with them. Errors are measured
/// in each element's own likely radius, which does not depend on the samples.
class OutputNoise {
 public:
  /// The output in each of the passes that give bounds. It is screened only if there is a jump.
  struct Passes {
    BoundsTensor worst_case;
    std::optional<BoundsTensor> screened;
    BoundsTensor likely;
  };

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

  OutputNoise(size_t own, BufferDesc buffer, const Passes& passes, bool may_bend);

  /// The elements that are tested.
  int64_t size() const { return std::ssize(positions_); }
  /// Their store is then a bias, and each bias may have another sign in each of them.
  bool has_few_elements() const { return size() <= kMostElementsBounded; }

  /// Both take all of the output's values, before they are stored.
  void add_sample(std::vector<double> values, uint64_t seed);
  void add_bias(const std::vector<double>& values);

  Excesses measure(const HostTensor& result) const;
  /// Whether it is so near to what the samples suggest that no more of them would make it a fault.
  bool is_plainly_noise(const Excesses& found) const;
  bool has_scale_over(const HostTensor& result, double deviations) const {
    return measure(result).scale > deviations * scale_deviation();
  }
  /// Says in what way the error is over its limit, if it is. `t` is as in noise_limits.h.
  std::optional<Finding> find_fault(const HostTensor& result, double t) const;

  /// With each radius cut to about the error that would be caught in that element alone.
  Sharpness sharpness() const;

  size_t index;

 private:
  /// The likely radius holds at a bend too, so one of a few elements must be beyond that as well.
  double least_fault() const { return may_bend_ && size() < kFewestElements ? 1 : 0; }
  /// The relative error of the store. An integer is stored as it is.
  double store_unit() const { return is_float(buffer_.dtype) ? unit_of(buffer_.dtype) : 0; }
  double count() const { return static_cast<double>(samples_.rows()); }
  double scale_deviation() const { return std::sqrt(scale_squares_ / count()); }
  Eigen::ArrayXd deviations() const;
  Eigen::ArrayXd error_of(const auto& value_at) const;
  Eigen::VectorXd some_of(const Eigen::ArrayXd& all) const;
  void add_to_biases(const Eigen::ArrayXd& error);
  Finding finding_of(const HostTensor& result, int64_t place, const std::string& how) const;

  BufferDesc buffer_;
  BoundsTensor worst_case_;
  bool may_bend_;
  /// The elements that are tested, and for each its true value and the inverse of its radius.
  std::vector<int64_t> positions_;
  Eigen::ArrayXd values_;
  Eigen::ArrayXd weights_;
  /// The weighted likely values, with a norm of 1.
  Eigen::ArrayXd direction_;

  // Sums over the samples, and the samples themselves at some of the elements.
  Eigen::ArrayXd squares_;
  double scale_squares_ = 0;
  Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> samples_;
  // Sums over the sites.
  Eigen::ArrayXd biases_;
  double scale_bias_ = 0;
  double energy_bias_ = 0;
};

}  // namespace assay::oracle
