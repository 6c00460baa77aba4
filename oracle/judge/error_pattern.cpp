#include "oracle/judge/error_pattern.h"

#include <fmt/format.h>

#include <map>

#include "oracle/judge/offenders.h"
#include "oracle/ulp.h"

namespace assay::oracle {
namespace {

/// What one pass over a result learns of its errors.
struct Errors {
  struct Element {
    int64_t index;
    double got;
    double expected;
    /// The radius, and what the store may add.
    double room;
  };

  /// The elements that lie outside their bounds, and those of them that should be finite and are
  /// not, or the other way round.
  int64_t wrong = 0;
  int64_t special = 0;
  /// The first few of the others, and the one that is furthest out for its room.
  std::vector<Element> samples;
  std::optional<Element> worst;
  /// Sums over all finite elements, with each scaled by its room.
  int64_t finite = 0;
  double squared_error = 0;
  double squared_value = 0;
  double product = 0;
  double largest_error = 0;
  double largest_value = 0;

  void see(int64_t index, const Tile& tile, int64_t i, Scalar result) {
    const Bounds bounds = tile.bounds(i);
    if (bounds.is_unspecified) return;
    const bool is_wrong = !admits(tile, i, result, false);
    wrong += is_wrong ? 1 : 0;
    Element own{index, result.to_double(), tile[i].value, 0.5};
    const double error = own.got - own.expected;
    if (!std::isfinite(error)) {
      special += is_wrong ? 1 : 0;
      return;
    }
    if (is_float(result.dtype)) own.room = ulp_at(own.expected, result.dtype) / 2;
    own.room +=
        static_cast<double>(error > 0 ? bounds.high - bounds.value : bounds.value - bounds.low);
    if (!std::isfinite(own.room)) return;
    if (is_wrong && samples.size() < 8) samples.push_back(own);
    if (!worst || std::abs(error) / own.room > std::abs(worst->got - worst->expected) / worst->room)
      worst = own;
    ++finite;
    squared_error += std::pow(error / own.room, 2);
    squared_value += std::pow(own.expected / own.room, 2);
    product += error / own.room * own.expected / own.room;
    largest_error = std::max(largest_error, std::abs(error));
    largest_value = std::max(largest_value, std::abs(own.expected));
  }
};

/// If the wrong samples all hold what belongs the same number of places away, gives that number.
std::optional<int64_t> find_shift(const Errors& errors, const BoundsTensor& expected, DType dtype) {
  // Values that occur all over the result say nothing of where they came from.
  constexpr size_t kMostMatches = 4096;
  std::map<int64_t, size_t> votes;
  expected.for_each_tile(0, expected.size(), [&](int64_t offset, const Tile& tile) {
    for (int64_t i = 0; i < tile.size() && votes.size() < kMostMatches; ++i) {
      for (const Errors::Element& sample : errors.samples) {
        const bool is_sharp = 64 * tile[i].radius < std::abs(sample.got);
        if (is_sharp && (std::abs(sample.got - tile[i].value) <= tile[i].radius ||
                         round_to(dtype, tile[i].value) == sample.got))
          ++votes[offset + i - sample.index];
      }
    }
  });
  std::erase_if(votes, [&](const auto& vote) { return vote.second < errors.samples.size(); });
  const bool is_telling = errors.samples.size() >= (size_of(dtype) < 4 || !is_float(dtype) ? 3 : 1);
  return votes.size() == 1 && is_telling ? std::optional(votes.begin()->first) : std::nullopt;
}

std::string name_pattern(const Errors& errors, const BoundsTensor& expected,
                         const HostTensor& result) {
  constexpr double kSmall = 1.0 / 32;
  if (2 * errors.special > errors.wrong)
    return "most wrong elements are NaN or infinite where they should not be, or the reverse";
  const double excess = errors.product / errors.squared_value;
  if (errors.finite > 1 && excess * errors.product > 0.75 * errors.squared_error && excess != -1)
    return fmt::format("{}: the results are {:.7g} times too {}", kLooksLikeAScale,
                       excess > 0 ? 1 + excess : 1 / (1 + excess), excess > 0 ? "large" : "small");
  if (const std::optional<int64_t> shift = find_shift(errors, expected, result.dtype())) {
    return fmt::format("the error looks like a wrong element: each holds what belongs {} {} {}",
                       std::abs(*shift), std::abs(*shift) == 1 ? "place" : "places",
                       *shift > 0 ? "later" : "earlier");
  }
  if (is_float(result.dtype()) && errors.largest_error < kSmall * errors.largest_value) {
    return fmt::format(
        "the error looks like lower precision, or a formula that is slightly off: the results are "
        "good to {:.0f} bits of the largest",
        std::log2(errors.largest_value / errors.largest_error));
  }
  return 2 * errors.wrong < result.size()
             ? "the error looks like wrong elements: those are far off, and the rest are right"
             : "the error is large throughout, and is no common scale";
}

}  // namespace

std::vector<std::string> describe_errors(std::string_view name, const BoundsTensor& expected,
                                         const HostTensor& result) {
  Errors errors;
  expected.for_each_tile(0, expected.size(), [&](int64_t offset, const Tile& tile) {
    for (int64_t i = 0; i < tile.size(); ++i)
      errors.see(offset + i, tile, i, result.at(offset + i));
  });
  std::vector<std::string> remarks;
  if (errors.worst && errors.worst->got != errors.worst->expected &&
      errors.wrong != errors.special) {
    const auto [index, got, value, room] = *errors.worst;
    remarks.push_back(fmt::format("the worst element, {}{}, is {:.7g} for {:.7g}: off by {:.3g}",
                                  name, format_position(result.shape(), index), got, value,
                                  std::abs(got - value)));
    if (is_float(result.dtype()))
      remarks.back() +=
          fmt::format(", or {:.3g} times what is allowed", std::abs(got - value) / room);
  }
  if (errors.wrong > 0 || errors.largest_error > 0)
    remarks.push_back(name_pattern(errors, expected, result));
  return remarks;
}

}  // namespace assay::oracle
