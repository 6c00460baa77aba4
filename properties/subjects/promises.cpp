#include "properties/subjects/promises.h"

#include "core/base/util/integer.h"

namespace assay {

void read_promises(const WordReader& read, Usage& usage, Contract& contract) {
  usage.values = static_cast<ValueSet>(read("values", {"any", "finite"}));
  usage.has_indices_in_range = read("indices", {"any", "in_range"}) == 1;
  contract.accuracy = static_cast<Accuracy>(
      read("accuracy", {kAccuracyNames.names.begin(), kAccuracyNames.names.end()}));
  contract.nan =
      static_cast<NanRule>(read("nan", {kNanRuleNames.names.begin(), kNanRuleNames.names.end()}));
  contract.rounds_between_steps = read("intermediates", {"half", "f32"}) == 0;
  contract.accumulator = std::array{DType::f32, DType::f16, DType::bf16}.at(
      read("accumulator", {"f32", "f16", "bf16"}));
  contract.has_two_pass_variance = read("variance", {"any", "two_pass"}) == 1;
}

std::optional<std::string> find_fault_in_alignment(int64_t bytes) {
  if (is_power_of_two(bytes) && bytes <= kDeviceAlignment) return std::nullopt;
  return fmt::format("alignment must be a power of two, up to {}", kDeviceAlignment);
}

std::vector<std::pair<std::string, Contract>> looser_contracts(const Contract& own) {
  std::vector<std::pair<std::string, Contract>> all;
  if (own.nan != NanRule::either)
    all.emplace_back("nan = \"either\"", own).second.nan = NanRule::either;
  if (!own.rounds_between_steps)
    all.emplace_back("intermediates = \"half\"", own).second.rounds_between_steps = true;
  for (const Accuracy looser : {Accuracy::fast, Accuracy::tf32}) {
    if (looser <= own.accuracy) continue;
    all.emplace_back(fmt::format("accuracy = \"{}\"", kAccuracyNames[looser]), own)
        .second.accuracy = looser;
  }
  for (const DType half : {DType::f16, DType::bf16}) {
    if (own.accumulator != DType::bf16 && own.accumulator != half)
      all.emplace_back(fmt::format("accumulator = \"{}\"", name_of(half)), own).second.accumulator =
          half;
  }
  return all;
}

}  // namespace assay
