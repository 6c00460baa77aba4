#include "properties/gate/other_contract.h"

#include "properties/outside/outside_subject.h"

namespace assay {

std::optional<std::string> find_allowing_contract(const Failure& failure,
                                                  const Reproducer& reproduce) {
  const auto* outside = dynamic_cast<const OutsideSubject*>(failure.subject.get());
  if (!outside || failure.finding.kind != FindingKind::mismatch || failure.is_intermittent)
    return std::nullopt;
  Manifest other = outside->manifest();
  const auto passes = [&] {
    const auto subject = std::make_shared<const OutsideSubject>(other);
    return std::ranges::all_of(
        std::array{&failure.shrunk, &failure.original}, [&](const Case* test) {
          return reproduce.outcome({subject, *test}, true).verdict == Verdict::pass;
        });
  };
  const Contract& own = outside->manifest().contract;
  other.contract.propagates_nan = !own.propagates_nan;
  if (passes()) return fmt::format("nan = \"{}\"", own.propagates_nan ? "ignore" : "propagate");
  other.contract = own;
  for (const Accuracy looser : {Accuracy::fast, Accuracy::tf32}) {
    other.contract.accuracy = looser;
    if (looser > own.accuracy && passes())
      return fmt::format("accuracy = \"{}\"", kAccuracyNames[looser]);
  }
  return std::nullopt;
}

}  // namespace assay
