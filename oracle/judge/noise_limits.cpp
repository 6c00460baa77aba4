#include "oracle/judge/noise_limits.h"

#include <cmath>

namespace assay::oracle {
namespace {

/// An upper bound on the largest eigenvalue of a positive semidefinite matrix: the 32nd root of the
/// norm of its 32nd power.
double spectral_bound(Eigen::MatrixXd matrix) {
  double bound = 1;
  for (double root = 1; root >= 1.0 / 32; root /= 2) {
    const double norm = matrix.norm();
    if (norm == 0) return 0;
    bound *= std::pow(norm, root);
    matrix /= norm;
    matrix = matrix * matrix;
  }
  return bound;
}

}  // namespace

double least_sample_share(double count, double t) {
  // This climbs to the fixed point from below, so stopping early errs on the safe side.
  double share = 0;
  for (int round = 0; round < 100; ++round) share = std::exp(share - 1 - 2 * t / count);
  return share;
}

double limit_of_one(double count, double t) {
  return std::sqrt(2 * t / least_sample_share(count, t));
}

double limit_of_energy(const Eigen::MatrixXd& samples, double t) {
  const auto count = static_cast<double>(samples.rows());
  const double share = least_sample_share(count, t);
  const double mean = samples.squaredNorm() / count;
  // The samples' variance along the true covariance's top eigenvector is at most their own top one.
  const double top = spectral_bound(samples * samples.transpose()) / count / share;
  // Both tails are those of Laurent and Massart.
  const double doubt = std::sqrt(top * t / count);
  const double trace = std::min(std::pow(doubt + std::sqrt(doubt * doubt + mean), 2), mean / share);
  return trace + 2 * std::sqrt(trace * top * t) + 2 * top * t;
}

}  // namespace assay::oracle
