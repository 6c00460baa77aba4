#include "oracle/rules/rules.h"

namespace assay::oracle {
namespace {

/// Double holds over twice f32's precision, so this is the same as having worked in f32.
double rounded(double step) { return round_to(DType::f32, step); }

BoundsTensor histogram(const RuleCall& call) {
  const BoundsTensor& data = call.operands[0];
  const BoundsTensor& before = call.operands[1];
  const double lo = call.scalar(2);
  const double width = call.scalar(3);
  const auto bins = static_cast<double>(before.size());
  const double upper = rounded(lo + rounded(rounded(bins) * width));
  auto counts = std::make_shared<std::vector<uint32_t>>(before.size());
  data.for_each_tile(0, data.size(), [&](int64_t /*offset*/, const Tile& tile) {
    for (int64_t i = 0; i < tile.size(); ++i) {
      const double v = tile[i].value;
      const double place = std::trunc(rounded(rounded(v - lo) / width));
      if (v >= lo && v < upper && place >= 0 && place < bins)
        ++(*counts)[static_cast<size_t>(place)];
    }
  });
  return BoundsTensor::derived(before.size(), {before}, [=](const Positions& wanted) {
    Tile tile = before.read(wanted);
    for (int64_t i = 0; i < tile.size(); ++i) {
      const int64_t count = static_cast<int64_t>(tile[i].value) + (*counts)[wanted[i]];
      tile.set(i, Ball{Scalar::from_integer(DType::i32, count).to_double()});
    }
    return tile;
  });
}

}  // namespace

std::vector<Rule> histogram_rules() { return {{"histogram", histogram}}; }

}  // namespace assay::oracle
