#pragma once

// The cases that are placed at chosen sizes, where the generated ones are drawn at random.

#include "properties/cases/generate.h"

namespace assay {

/// No device holds a buffer of more elements.
inline constexpr int64_t kMostElementsOnADevice = int64_t{1} << 36;
/// At about this many terms, the radius of a sum becomes wide unless the sum is exact.
inline constexpr int64_t kLongSum = 2048;
/// The length at which one element of a row is looked for.
inline constexpr int64_t kLongAxis = 4096;

/// Cases at the corners of the domain, under many knobs. They are not run: they only show whether
/// the subject could launch there.
std::vector<Case> corner_cases(const Subject& subject, const Sampling& sampling);

/// Cases with enough blocks to fill a GPU, each run many times back to back, so that races show.
std::vector<Case> stress_cases(const Subject& subject, const Sampling& sampling);

/// Cases past the sizes at which a grid, a counter or an index gives out, as far as the domain
/// goes. The least work comes first.
std::vector<Case> large_cases(const Subject& subject, const Sampling& sampling);

/// Cases that make a slight fault large: a term that is dropped, a sum that is kept in a half, a
/// constant that is a little off, or an algorithm that cancels. The least work comes first.
std::vector<Case> precision_cases(const Subject& subject, const Sampling& sampling);

/// Cases in which each position of a long axis in turn decides a maximum, a minimum or a sort along
/// it, or a good part of a sum of halves.
std::vector<Case> sweep_cases(const Subject& subject, const Sampling& sampling);

/// A value of one size at which a kernel may change course, with the other sizes small.
struct Edge {
  std::string size;
  /// Whether it is an end of the size's range. Otherwise it is at or beside one of the numbers in
  /// the subject's source, manifest or reference.
  bool is_end;
  Knobs knobs;
  Sizes sizes;
  /// For an upper end: other settings of the knobs that take these sizes.
  std::vector<Knobs> other_knobs;

  int64_t value() const { return sizes.at(size); }
};

struct Edges {
  /// The ends first, and then the rest in order of their work.
  std::vector<Edge> all;
  /// How many more there would be, but for a limit on their number.
  int64_t left_out = 0;
};

/// A range that goes past what any memory holds has no upper end here.
Edges edges_of(const Subject& subject, const Sampling& sampling);

/// A case at the edge, with ordinary values.
Case case_at(const Subject& subject, const Sampling& sampling, const Edge& edge);
/// Further cases there, under other knobs, or with values that make a fault at a boundary large.
std::vector<Case> probes_at(const Subject& subject, const Sampling& sampling, const Edge& edge);

/// A case in place of one on which the oracle allows almost anything. It has plainer values, and
/// from the second attempt on, no size that is very small. Nothing if no attempt is left.
std::optional<Case> plainer_case(const Subject& subject, const Sampling& sampling,
                                 const Case& vacuous, int attempt);

/// What a run's time is roughly in proportion to.
inline double run_steps(const Subject& subject, const Case& test) {
  return std::max(subject.work(test.knobs, test.sizes),
                  subject.reference().formula_steps(test.sizes));
}

}  // namespace assay
