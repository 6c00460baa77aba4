// Mbarriers, and the bulk copies that they count.

#include "core/sim/ptx/reader.h"

namespace assay::ptx {
namespace {

void use_mbarrier(Reader& r) {
  const std::optional<size_t> which = r.take_one_of({"init", "arrive", "try_wait", "test_wait"});
  r.support(which.has_value());
  UseMbarrier use{static_cast<UseMbarrier::Kind>(std::min<size_t>(*which, UseMbarrier::test))};
  r.support(use.kind != UseMbarrier::test || r.take("parity"));
  const bool has_count = use.kind != UseMbarrier::arrive || r.take("expect_tx");
  r.take_one_of({"acquire", "release"});
  r.take("cta");
  constexpr std::array kAccesses{Access::write, Access::atomic, Access::atomic_read};
  use.barrier = {.space = take_space(r), .access = kAccesses[use.kind]};
  r.take("b64");
  const size_t address_at = use.kind == UseMbarrier::init ? 0 : 1;
  r.support(r.operand_count() == address_at + (has_count ? 2 : 1));
  r.expect_operands(r.operand_count());
  const std::vector<Ref> sources{read_address(r, address_at, use.barrier),
                                 has_count ? r.source(address_at + 1, kB32) : r.constant(0)};
  std::vector<Ref> results;
  if (address_at > 0) results = {r.result(0, use.kind == UseMbarrier::test ? kPredicate : kB64)};
  r.emit(use, results, sources);
}

}  // namespace

void copy_in_bulk(Reader& r) {
  r.support(!r.names("tensor") && r.take_one_of({"shared::cta", "shared::cluster"}) &&
            r.take("global") && r.take("mbarrier::complete_tx::bytes"));
  r.discard("L2::");
  r.expect_operands(r.names("L2::cache_hint") ? 5 : 4);
  StartBulkCopy copy{.barrier = {.space = Space::shared, .access = Access::atomic},
                     .to = {.space = Space::shared, .access = Access::write},
                     .from = {.space = Space::global}};
  const std::vector<Ref> sources{read_address(r, 3, copy.barrier), read_address(r, 0, copy.to),
                                 read_address(r, 1, copy.from), r.source(2, kB32)};
  r.emit(copy, {}, sources);
}

const Rules& mbarrier_rules() {
  static const Rules rules{{"mbarrier", use_mbarrier}};
  return rules;
}

}  // namespace assay::ptx
