#pragma once

// How large a Gaussian error can be, judging by some samples of it. Each limit fails to hold with a
// chance of at most exp(-t) for each inequality that it uses.

#include <Eigen/Core>

namespace assay::oracle {

/// The mean square of `count` samples is at least this share of the true one. It is the x below 1
/// with x - ln x - 1 = 2t / count, from the Chernoff bound on a chi-square's lower tail.
double least_sample_share(double count, double t);

/// For one number, in multiples of its samples' root mean square. Uses two inequalities.
double limit_of_one(double count, double t);

/// For the sum of a vector's squares. Each row of `samples` is one sample. Uses four inequalities.
double limit_of_energy(const Eigen::MatrixXd& samples, double t);

}  // namespace assay::oracle
