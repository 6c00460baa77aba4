// A warp's use of tensor cores.

#include "core/sim/fault.h"
#include "core/sim/ptx/warp.h"

namespace assay::ptx {

sim::Fragments Warp::fragments_in(const Group& group, std::span<const Ref> refs, int bits) const {
  if (group.lanes != sim::kAllLanes) {
    throw sim::Fault(
        FindingKind::divergence, "{} reaches a matrix instruction{} without lane {} of its warp",
        describe(sim::first_lane(group.lanes)), at(group), sim::first_lane(~group.lanes));
  }
  const auto mask = static_cast<uint32_t>(Type{.bits = bits}.mask());
  sim::Fragments matrix;
  for (int element = 0; const Ref ref : refs) {
    const Words cells = (*registers_)[group.place(ref)].low;
    const Lanes doubtful = registers_->undefined_lanes(group.place(ref));
    for (int shift = 0; shift < kB32.bits; shift += bits, ++element) {
      for (int lane = 0; lane < kWarpSize; ++lane)
        matrix.elements(element)[lane] = (cells[lane] >> shift) & mask;
      for (const int lane : EachBit{doubtful}) {
        const Undefined doubt = undefined(group, ref, lane);
        if (((doubt.bits >> shift) & mask) != 0) matrix.set_taint({lane, element}, doubt.taint);
      }
    }
  }
  return matrix;
}

void Warp::assign_results(const Group& group, const sim::Fragments& matrix, int bits) {
  const int per_register = kB32.bits / bits;
  for (int first = 0; const Ref result : group.op().results) {
    Words cells = matrix.elements(first);
    for (int lane = 0; per_register > 1 && lane < kWarpSize; ++lane)
      cells[lane] |= matrix.elements(first + 1)[lane] << 16;
    registers_->define(group.place(result), sim::kAllLanes).low = cells;
    for (int lane = 0; matrix.has_taints() && lane < kWarpSize; ++lane) {
      Undefined doubt;
      for (int i = 0; i < per_register; ++i) {
        if (const Taint taint = matrix.taint({lane, first + i}))
          doubt = {doubt.bits | Type{.bits = bits}.mask() << (i * bits), taint};
      }
      registers_->set_undefined(group.place(result), lane, doubt);
    }
    first += per_register;
  }
}

bool Warp::step(const MultiplyMatrices& product, const Op& op, Group& group, Lanes /*lanes*/) {
  const std::span sources = op.sources;
  assign_results(group,
                 multiply_fragments(product.dtype, fragments_in(group, sources.first(4), 16),
                                    fragments_in(group, sources.subspan(4, 2), 16),
                                    fragments_in(group, sources.last(4), 32)),
                 32);
  return true;
}

bool Warp::step(const DistributeRows& rows, const Op& op, Group& group, Lanes /*lanes*/) {
  assign_results(group, distribute_rows(fragments_in(group, op.sources, 16), rows.transposed), 16);
  return true;
}

}  // namespace assay::ptx
