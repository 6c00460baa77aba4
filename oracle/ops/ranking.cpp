// Sorting. Where keys tie, or lie within each other's bounds, several orders are right.

#include <algorithm>
#include <numeric>

#include "core/base/util/parallel.h"
#include "oracle/ops/ops.h"

namespace assay::oracle {
namespace {

/// A place in the order. Lower ones come first, and NaN has a tier of its own at one end.
struct Key {
  int tier = 0;
  Real number = 0;
  /// Breaks ties, where the sort is stable.
  int64_t index = 0;

  auto operator<=>(const Key&) const = default;
};

/// The order of one row.
class Ranking {
 public:
  Ranking(const Step& step, const tensor::Sort& op, const Tile& row)
      : sign_(op.is_descending ? -1 : 1), order_(row.size()) {
    const int nan_tier = op.is_descending && step.contract().nan == NanRule::propagate ? -1 : 1;
    for (int64_t i = 0; i < row.size(); ++i) {
      const Bounds x = row.bounds(i).hull();
      const int64_t index = op.is_stable ? i : 0;
      const Key nan{nan_tier, 0, index};
      const auto key_of = [&](Real number) {
        return std::isnan(number) ? nan : Key{0, sign_ * number, index};
      };
      std::pair ends =
          x.has_numbers() ? std::minmax({key_of(x.low), key_of(x.high)}) : std::pair(nan, nan);
      if (x.may_be_nan) ends = {std::min(ends.first, nan), std::max(ends.second, nan)};
      if (x.may_be_nan && op.is_descending) step.note_nan_choice();
      has_unbounded_key_ = has_unbounded_key_ || !(x.is_finite() || x.is_exact());
      truth_.push_back(key_of(x.value));
      earliest_.push_back(ends.first);
      latest_.push_back(ends.second);
    }
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](int64_t i) { return truth_[i]; });
    std::ranges::sort(sorted_earliest_ = earliest_, std::less());
    std::ranges::sort(sorted_latest_ = latest_, std::less());
  }

  /// Such a key may pass any others, and so move each of their values to the next rank.
  bool has_unbounded_key() const { return has_unbounded_key_; }

  /// The value at a rank lies between the values that the two ends of all bounds have there.
  Bounds value_at(int64_t rank) const {
    const auto number_of = [&](const Key& key) { return key.tier == 0 ? sign_ * key.number : NAN; };
    Bounds result{number_of(truth_[order_[rank]])};
    const Key& first = sorted_earliest_[rank];
    const Key& last = sorted_latest_[rank];
    result.include(number_of(first));
    result.include(number_of(last));
    if (first.tier < 0 && last.tier >= 0) result.include(-sign_ * kRealInfinity);
    if (last.tier > 0 && first.tier <= 0) result.include(sign_ * kRealInfinity);
    return result;
  }

  /// For each of the first ranks: from the least to the greatest index that may have it.
  void set_indices(Tile& result) const {
    const int64_t count = result.size();
    std::vector<Bounds> spans(count);
    // Taken in order from each end, the first element that may have a rank bounds it.
    for (const bool is_backwards : {false, true}) {
      std::vector<int64_t> next_open(count + 1);
      std::iota(next_open.begin(), next_open.end(), 0);
      for (int64_t turn = 0; turn < std::ssize(order_); ++turn) {
        const int64_t index = is_backwards ? std::ssize(order_) - 1 - turn : turn;
        const auto [first, last] = ranks_of(index);
        for (int64_t rank = std::min(first, count); rank <= std::min(last, count - 1);) {
          if (next_open[rank] == rank) spans[rank].include(static_cast<Real>(index));
          const int64_t next = std::max(next_open[rank], rank + 1);
          next_open[rank] = std::max(next, std::min(last + 1, count));
          rank = next;
        }
      }
    }
    for (int64_t rank = 0; rank < count; ++rank) {
      spans[rank].value = static_cast<Real>(order_[rank]);
      result.set(rank, spans[rank]);
    }
  }

  /// Takes over each index of the answer that a right kernel could give after those before it. In
  /// place of any other goes the best one that is left, so that the kernel's shows up as wrong.
  void adopt(std::span<const std::optional<int64_t>> answer, Tile& result) const {
    std::vector<int64_t> by_latest = order_;
    std::ranges::stable_sort(by_latest, {}, [&](int64_t i) { return latest_[i]; });
    std::vector<bool> is_taken(order_.size());
    auto most_urgent = by_latest.begin();
    std::optional<Key> floor;
    bool has_gap = false;
    for (int64_t rank = 0; rank < result.size(); ++rank) {
      has_gap = has_gap || !answer[rank];
      if (!answer[rank]) continue;
      while (is_taken[*most_urgent]) ++most_urgent;
      int64_t index = *answer[rank];
      bool is_right = index >= 0 && index < std::ssize(order_) && !is_taken[index];
      if (is_right) {
        const auto [first, last] = ranks_of(index);
        // With no gap, nothing that is left may surely come before it.
        is_right = first <= rank && rank <= last && (!floor || *floor <= latest_[index]) &&
                   (has_gap || earliest_[index] <= latest_[*most_urgent]);
      }
      if (!is_right) index = has_gap && order_[rank] != index ? order_[rank] : *most_urgent;
      is_taken[index] = true;
      floor = std::max(floor.value_or(earliest_[index]), earliest_[index]);
      result.set(rank, Ball{static_cast<double>(index)});
    }
  }

  /// Adds each right way to fill the first `count` ranks that begins with `start`, until `found`
  /// has more than can be tried.
  void complete(Answer& start, int64_t count, std::vector<Answer>& found) const {
    if (std::ssize(start) == count) {
      found.push_back(start);
      return;
    }
    std::vector<int64_t> left;
    std::vector<bool> is_taken(order_.size());
    for (const std::optional<int64_t>& index : start) is_taken[index.value()] = true;
    std::ranges::copy_if(order_, std::back_inserter(left), [&](int64_t i) { return !is_taken[i]; });
    const int64_t most_urgent = std::ranges::min(left, {}, [&](int64_t i) { return latest_[i]; });
    for (const int64_t index : left) {
      if (earliest_[index] > latest_[most_urgent] || found.size() > kMostAnswersTried) continue;
      start.emplace_back(index);
      complete(start, count, found);
      start.pop_back();
    }
  }

 private:
  /// The first and the last rank that an element may have.
  std::pair<int64_t, int64_t> ranks_of(int64_t index) const {
    return {
        std::ranges::lower_bound(sorted_latest_, earliest_[index]) - sorted_latest_.begin(),
        std::ranges::upper_bound(sorted_earliest_, latest_[index]) - sorted_earliest_.begin() - 1};
  }

  Real sign_;
  bool has_unbounded_key_ = false;
  /// For each element: its true key, and the two ends of those that a kernel may have.
  std::vector<Key> truth_;
  std::vector<Key> earliest_;
  std::vector<Key> latest_;
  /// The elements in their true order, with ties by index.
  std::vector<int64_t> order_;
  std::vector<Key> sorted_earliest_;
  std::vector<Key> sorted_latest_;
};

}  // namespace

BoundsTensor sort_rows(const Step& step, const tensor::Sort& op, const BoundsTensor& x,
                       int64_t rows, int64_t cols, const Answer& answer) {
  const int64_t count = op.count.value_or(cols);
  std::vector<Tile> results(count == 0 ? 0 : rows, Tile(count));
  parallel_ranges(
      std::ssize(results), 1 + Tile::kLength / (cols + 1), [&](int64_t first, int64_t end) {
        for (int64_t row = first; row < end; ++row) {
          const Ranking ranking(step, op, x.read(row * cols, cols));
          if (op.op == tensor::Sort::values) {
            for (int64_t rank = 0; rank < count; ++rank)
              results[row].set(rank,
                               step.noting(ranking.value_at(rank), ranking.has_unbounded_key()));
            continue;
          }
          ranking.set_indices(results[row]);
          if (!answer.empty())
            ranking.adopt(std::span(answer).subspan(row * count, count), results[row]);
        }
      });
  return of_rows(std::move(results), count);
}

std::vector<Answer> right_answers(const Step& step, const tensor::Sort& op, const BoundsTensor& x,
                                  int64_t rows, int64_t cols) {
  constexpr int64_t kMostKeys = 512;
  if (op.op != tensor::Sort::indices || x.size() > kMostKeys) return {};
  std::vector<Answer> all(1);
  for (int64_t row = 0; row < rows; ++row) {
    Answer start;
    std::vector<Answer> orders;
    Ranking(step, op, x.read(row * cols, cols)).complete(start, op.count.value_or(cols), orders);
    if (all.size() * orders.size() > kMostAnswersTried) return {};
    for (const Answer& before : std::exchange(all, {})) {
      for (const Answer& order : orders)
        std::ranges::copy(order, std::back_inserter(all.emplace_back(before)));
    }
  }
  return all.size() > 1 ? all : std::vector<Answer>();
}

}  // namespace assay::oracle
