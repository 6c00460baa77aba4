#pragma once

// A test against rounding noise. A worst-case radius grows with a sum's length, but on random data
// rounding errors mostly cancel. So the oracle evaluates the formula with random errors of the same
// sizes, and compares a kernel's error with those. docs/radii.md derives the thresholds.

#include "oracle/judge/judge.h"
#include "oracle/judge/sharpness.h"

namespace assay::oracle {

/// The chance that a case raises a false alarm, if rounding errors are as random as assumed.
inline constexpr double kFalseAlarmChance = 1e-9;

class OutputNoise;

class NoiseTest {
 public:
  struct Excess {
    size_t output;
    Finding finding;
  };

  /// Null unless the data is random, some radius is wide, and the problem is small enough to be
  /// evaluated hundreds of times. `seen` is from the evaluation of `outputs`. The problem must
  /// outlive the test.
  static std::unique_ptr<NoiseTest> if_worthwhile(const Problem& problem, const Results& outputs,
                                                  std::span<const Sharpness> sharpness,
                                                  const Sightings& seen);

  explicit NoiseTest(const Problem& problem);
  NoiseTest(const NoiseTest&) = delete;
  NoiseTest& operator=(const NoiseTest&) = delete;
  ~NoiseTest();

  /// For one of `candidates` that are within their radii. It draws as many samples as that takes.
  std::optional<Excess> test(const Candidate& candidate, size_t candidates);

  /// What the samples so far can tell of an output, if it is tested.
  std::optional<Sharpness> sharpness(size_t output) const;

 private:
  void draw_samples(int64_t total);
  void find_biases(const std::set<Site>& sites);
  using Take = std::function<void(OutputNoise&, std::vector<double>&&, const Pass&)>;
  /// Hands over each tested output's values in each pass.
  void run(const std::vector<Pass>& passes, const Take& take);

  /// In primitives, since the sharp rules give no samples.
  tensor::Program program_;
  Formula formula_;
  std::vector<OutputNoise> outputs_;
  bool dithers_ = false;
  bool is_small_ = false;
  int64_t samples_ = 0;
  /// All sites, those that the samples leave out, and those whose biases have been worked out.
  std::set<Site> sites_;
  std::set<Site> bounded_sites_;
  std::set<Site> biased_sites_;
};

}  // namespace assay::oracle
