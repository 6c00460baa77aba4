// Mbarriers. Their scopes are not checked: see docs/simulator.md.

#include "core/sim/ptx/mbarrier.h"
#include "core/sim/ptx/reader.h"

namespace assay::ptx {
namespace {

UseMbarrier take_use(Reader& r, UseMbarrier::Kind kind) {
  UseMbarrier use{kind, {.space = take_space(r), .access = Access::atomic}};
  use.is_relaxed = r.take_one_of({"relaxed", "release", "acquire"}) == 0;
  r.take_one_of({"cta", "cluster"});
  r.take("b64");
  return use;
}

void arrive(Reader& r, bool drops) {
  UseMbarrier use = take_use(r, UseMbarrier::arrive);
  use.drops = drops;
  use.must_not_complete = r.take("noComplete");
  const bool expects = r.take("expect_tx");
  const bool has_number = expects || r.operand_count() > 2;
  r.expect_operands(has_number ? 3 : 2);
  std::vector<Ref> sources{read_address(r, 1, use.barrier), r.constant(1), r.constant(0)};
  if (has_number) sources[expects ? 2 : 1] = r.source(2, kB32);
  r.emit(use, {r.result(0, kB64)}, sources);
}

void test_phase(Reader& r) {
  UseMbarrier use = take_use(r, UseMbarrier::test);
  const bool has_parity = r.take("parity");
  // An H100 sleeps for about this long, unless a last operand says otherwise.
  constexpr int kUsualNanoseconds = 4000;
  const bool has_hint = r.names("try_wait") && r.operand_count() == 4;
  r.expect_operands(has_hint ? 4 : 3);
  const Ref sleep =
      has_hint ? r.source(3, kB32) : r.constant(r.names("try_wait") ? kUsualNanoseconds : 0);
  const Ref parity = has_parity ? r.source(2, kB32)
                                : r.compute(r.temporary(), dense<1>(Mbarrier::parity_of_state),
                                            {r.source(2, kB64)});
  const Ref address = read_address(r, 1, use.barrier);
  r.emit(use, {r.result(0, kPredicate)}, {address, parity, sleep});
}

void use_mbarrier(Reader& r) {
  if (const auto drops = r.take_one_of({"arrive", "arrive_drop"})) {
    arrive(r, drops == 1);
  } else if (r.take_one_of({"test_wait", "try_wait"})) {
    test_phase(r);
  } else if (r.take("pending_count")) {
    r.take("b64");
    r.compute(dense<1>(Mbarrier::pending_in_state), {kB32, kB64});
  } else {
    constexpr std::array kKinds{UseMbarrier::init, UseMbarrier::invalidate, UseMbarrier::expect,
                                UseMbarrier::complete};
    UseMbarrier use =
        take_use(r, kKinds.at(r.require_one_of({"init", "inval", "expect_tx", "complete_tx"})));
    const bool has_number = use.kind != UseMbarrier::invalidate;
    r.expect_operands(has_number ? 2 : 1);
    std::vector<Ref> sources{read_address(r, 0, use.barrier), r.constant(0), r.constant(0)};
    if (has_number) sources[use.kind == UseMbarrier::init ? 1 : 2] = r.source(1, kB32);
    r.emit(use, {}, sources);
  }
}

}  // namespace

void track_copies(Reader& r) {
  r.support(r.take("arrive"));
  const Ref arrivals = r.constant(r.take("noinc") ? 1 : 0);
  UseMbarrier use = take_use(r, UseMbarrier::track_copies);
  r.expect_operands(1);
  const Ref address = read_address(r, 0, use.barrier);
  r.emit(use, {}, {address, arrivals, r.constant(0)});
}

const Rules& mbarrier_rules() {
  static const Rules rules{{"mbarrier", use_mbarrier}};
  return rules;
}

}  // namespace assay::ptx
