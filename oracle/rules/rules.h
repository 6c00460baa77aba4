#pragma once

// Sharp rules for some composites. Each knows its composite's usual algorithms, and so allows less
// than the bounds of its expansion would. docs/radii.md has the derivations.

#include "core/base/util/parallel.h"
#include "oracle/ops/ops.h"

namespace assay::oracle {

/// A composite's operands, in f32, with the axes that it mixes last.
struct RuleCall {
  const Step& step;
  /// A further operand that is no scalar has been spread to the first one's shape.
  std::vector<BoundsTensor> operands;
  /// The length of a row, which is the product of those axes.
  int64_t cols;

  double scalar(size_t operand) const { return operands[operand].read(0, 1)[0].value; }
  /// At most the row's length.
  int64_t sum_depth() const { return std::min(step.contract().sum_depth.value_or(cols), cols); }
};

struct Rule {
  std::string_view name;
  BoundsTensor (*evaluate)(const RuleCall&);
  bool needs_exact_operands = true;
};

// One source file each.
std::vector<Rule> activation_rules();
std::vector<Rule> softmax_rules();
std::vector<Rule> norm_rules();
std::vector<Rule> histogram_rules();

/// `logits` is rows × cols.
BoundsTensor cross_entropy(const Step& step, const BoundsTensor& logits,
                           const BoundsTensor& targets, int64_t cols);

/// A tensor whose elements follow from a summary of their row. `summarize` takes a row's index, and
/// `answer` takes the positions wanted and a function from a position to its row's summary.
template <class Summarize, class Answer>
BoundsTensor from_row_summaries(const BoundsTensor& x, int64_t cols, Summarize summarize,
                                const Answer& answer) {
  using Summary = decltype(summarize(0));
  // The summaries of short rows would take more room than the rows do.
  constexpr int64_t kShortRow = 8;
  const int64_t rows = cols == 0 ? 0 : x.size() / cols;
  auto all = std::make_shared<std::vector<Summary>>(cols > kShortRow ? rows : 0);
  parallel_ranges(std::ssize(*all), 1 + 16 * Tile::kLength / (cols + 1),
                  [&](int64_t first, int64_t end) {
                    for (int64_t row = first; row < end; ++row) (*all)[row] = summarize(row);
                  });
  return BoundsTensor::derived(x.size(), {x, x, x}, [=](const Positions& wanted) {
    int64_t start = -cols;
    Summary held{};
    return answer(wanted, [&](int64_t position) -> const Summary& {
      if (position < start || position >= start + cols) {
        const int64_t row = position / cols;
        start = row * cols;
        held = all->empty() ? summarize(row) : (*all)[row];
      }
      return held;
    });
  });
}

}  // namespace assay::oracle
