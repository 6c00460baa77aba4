// A cluster's barrier, and the addresses of its blocks' shared memory.

#include "core/sim/ptx/reader.h"

namespace assay::ptx {
namespace {

void map_address(Reader& r) {
  r.take("shared::cluster");
  const Type type = r.take_type();
  r.expect_operands(3);
  const auto in_block = [](Cell address, Cell rank, Cell own) {
    return (rank & UINT32_MAX) == own ? in_own_block(address) : in_peer(address, rank & UINT32_MAX);
  };
  r.compute(r.result(0, type), dense<3>(in_block),
            {r.source(1, kB32), r.source(2, kB32), *read_special(r, "%cluster_ctarank")});
}

void find_rank(Reader& r) {
  r.take("shared::cluster");
  r.take_type();
  r.expect_operands(2);
  const auto rank = [](Cell address, Cell own) -> Cell {
    return is_of_peer(address) ? peer_of(address) : own;
  };
  r.compute(r.result(0, kB32), dense<2>(rank),
            {r.source(1, kB32), *read_special(r, "%cluster_ctarank")});
}

}  // namespace

void use_cluster_barrier(Reader& r) {
  r.take("aligned");
  const bool waits = r.require_one_of({"arrive", "wait"}) == 1;
  const bool is_relaxed = r.take_one_of({"relaxed", "release", "acquire"}) == 0;
  r.expect_operands(0);
  const ClusterBarrier::Kind arrival =
      is_relaxed ? ClusterBarrier::arrive_relaxed : ClusterBarrier::arrive;
  r.emit(ClusterBarrier{waits ? ClusterBarrier::wait : arrival});
}

const Rules& cluster_rules() {
  static const Rules rules{{"mapa", map_address}, {"getctarank", find_rank}};
  return rules;
}

}  // namespace assay::ptx
