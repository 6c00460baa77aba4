#include "properties/subjects/promises.h"

#include "core/base/util/integer.h"

namespace assay {

void read_promises(const WordReader& read, Usage& usage, Contract& contract) {
  usage.has_finite_values = read("values", {"any", "finite"}) == 1;
  usage.has_indices_in_range = read("indices", {"any", "in_range"}) == 1;
  contract.accuracy = static_cast<Accuracy>(
      read("accuracy", {kAccuracyNames.names.begin(), kAccuracyNames.names.end()}));
  contract.propagates_nan = read("nan", {"ignore", "propagate"}) == 1;
  contract.has_two_pass_variance = read("variance", {"any", "two_pass"}) == 1;
}

std::optional<std::string> find_fault_in_alignment(int64_t bytes) {
  if (is_power_of_two(bytes) && bytes <= kDeviceAlignment) return std::nullopt;
  return fmt::format("alignment must be a power of two, up to {}", kDeviceAlignment);
}

std::vector<std::pair<std::string, Contract>> looser_contracts(const Contract& own) {
  std::vector<std::pair<std::string, Contract>> all;
  all.emplace_back(fmt::format("nan = \"{}\"", own.propagates_nan ? "ignore" : "propagate"), own)
      .second.propagates_nan = !own.propagates_nan;
  for (const Accuracy looser : {Accuracy::fast, Accuracy::tf32}) {
    if (looser <= own.accuracy) continue;
    all.emplace_back(fmt::format("accuracy = \"{}\"", kAccuracyNames[looser]), own)
        .second.accuracy = looser;
  }
  return all;
}

}  // namespace assay
