// Steps that round to a grid, such as round() and a conversion to i8. An error before one either
// vanishes or grows to a whole spacing. A pass that dithers treats that as more noise.

#include "oracle/ops/ops.h"
#include "oracle/ulp.h"

namespace assay::oracle {
namespace {

/// The values of a dtype. Any integer dtype stands for all whole numbers.
struct Grid {
  DType dtype;

  double spacing_at(double x) const { return is_float(dtype) ? ulp_at(x, dtype) : 1; }
  bool has(double x) const { return x == (is_float(dtype) ? round_to(dtype, x) : std::floor(x)); }
};

/// Each result that may be inexact, as a ball that is one spacing wider than its operand. A
/// likely ball lies about the unrounded value, so that it tells nothing of which way that rounds.
BoundsTensor smoothed(Pass::Kind pass, const BoundsTensor& x, const BoundsTensor& rounded,
                      Grid grid) {
  return BoundsTensor::derived(x.size(), {x, rounded}, [=](const Positions& wanted) {
    const Tile before = x.read(wanted);
    Tile tile = rounded.read(wanted);
    for (int64_t i = 0; i < tile.size(); ++i) {
      if (!before[i].is_finite() || before[i].radius == 0 || !std::isfinite(tile[i].value))
        continue;
      const double spacing = grid.spacing_at(before[i].value);
      const double leash = pass == Pass::likely ? spacing : 0;
      const double centre =
          std::clamp(before[i].value, tile[i].value - leash, tile[i].value + leash);
      tile.set(i, Ball{centre, before[i].radius + spacing});
    }
    return tile;
  });
}

BoundsTensor dithered(const Step& step, const BoundsTensor& x, Grid grid) {
  const Site site{step.id, step.leeway.operands.size() + 1};
  step.seen->sites.insert(site);
  // A result that is one of two neighbours has tails no heavier than a normal number's whose
  // deviation is half their spacing, by Hoeffding's lemma.
  const double deviation = step.pass.kind == Pass::noise ? 0.5 : 0;
  // An operand that was rounded before can lie on a boundary, and all such go the same way.
  const double bias = step.pass.is_biased_at(site) ? unit_of(x.traits.stored) : 0;
  return BoundsTensor::derived(
      x.size(), {x}, [=, key = step.pass.key_of(site)](const Positions& wanted) {
        Tile tile = x.read(wanted);
        for (int64_t i = 0; i < tile.size(); ++i) {
          const double value = tile[i].value;
          if (!std::isfinite(value) || grid.has(value)) continue;
          const double noise = deviation * grid.spacing_at(value) * noise_at(key, value, 52);
          tile.set(i, Ball{value * (1 + bias) + noise});
        }
        return tile;
      });
}

}  // namespace

BoundsTensor quantized(const Step& step, const BoundsTensor& x, DType grid,
                       const std::function<BoundsTensor(const BoundsTensor&)>& round) {
  if (!step.pass.dithers || x.traits.is_exact) return round(x);
  return step.pass.gives_bounds() ? smoothed(step.pass.kind, x, round(x), {grid})
                                  : round(dithered(step, x, {grid}));
}

}  // namespace assay::oracle
