#include "properties/subjects/program/random_programs.h"

#include "core/catalog/catalog.h"
#include "properties/cases/shrink.h"
#include "properties/subjects/program/proposals.h"
#include "properties/subjects/program/shrink_program.h"

namespace assay {
namespace {

/// The newest loose ends, and now and then an earlier value too, perhaps one of the same.
tensor::ValueIds draw_outputs(Draft& draft) {
  constexpr size_t kMostLooseEnds = 4;
  const tensor::ValueIds& ends = draft.loose_ends();
  tensor::ValueIds outputs(ends.rbegin(), ends.rend());
  outputs.resize(std::min(outputs.size(), kMostLooseEnds));
  if (draft.random.chance(20)) outputs.push_back(draft.random.among(draft.adopted()));
  return outputs;
}

}  // namespace

std::vector<std::string> own_ops() {
  std::vector<std::string> ops;
  for (const Family& family : all_families()) {
    if (!family.variants.front().is_added) ops.push_back(family.op);
  }
  return ops;
}

Specimen RandomPrograms::generate(const Sampling& sampling, int64_t index,
                                  std::vector<std::string> callees) const {
  constexpr int kMostProposals = 80;
  Random random(target(), sampling.seed, Random::data, index);
  Palette palette(random, dtypes_, sampling.max_elements);
  palette.callees = std::move(callees);
  Draft draft(palette);
  const int64_t wanted = random.between(1, kMostOperations);
  const tensor::ValueId first = *draft.operand_for("constant");
  Specimen specimen = draft.snapshot({first});
  draft.adopt(first);
  for (int i = 0; i < kMostProposals && specimen.program.census().operations < wanted; ++i) {
    if (!propose_operation(draft)) continue;
    Specimen grown = draft.snapshot(draw_outputs(draft));
    if (grown.program.census().operations > kMostOperations) break;
    specimen = std::move(grown);
  }
  return specimen;
}

Trial RandomPrograms::trial_of(const Specimen& specimen, const Case& setup) const {
  Case test{.knobs = setup.knobs};
  for (const auto& [name, values] : specimen.inputs) {
    test.inputs[name] = values;
    if (setup.offsets.contains(name)) test.offsets[name] = setup.offsets.at(name);
  }
  return {std::make_shared<ProgramSubject>(specimen.program, Tuning::any, lowering_), test};
}

std::vector<Trial> RandomPrograms::draw(const Sampling& sampling, int64_t index) const {
  const Specimen specimen = generate(sampling, index);
  Random random(target(), sampling.seed, Random::knobs, index);
  Case one{.knobs = sampling.pins.knobs};
  if (random.chance(25)) {
    for (const auto& input : specimen.inputs) {
      if (random.chance(50)) one.offsets[input.first] = random.draw(gen::offset());
    }
  }
  Trial first = trial_of(specimen, one);
  Trial second = first;
  for (const auto& [name, choices] : lowering_knobs()) {
    const int64_t choice = random.among(choices);
    first.test.knobs.emplace(name, choice);
    second.test.knobs.emplace(name, choices.size() == 2 ? 1 - choice : random.among(choices));
  }
  if (!first.subject->takes(first.test.knobs, {})) return {};
  return {std::move(first), std::move(second)};
}

Trial RandomPrograms::shrink(const Trial& failing, const Pins& pins,
                             const Fails& still_fails) const {
  const auto simpler_case = [&](const Trial& trial) {
    const auto fails = [&](const Case& test) { return still_fails({trial.subject, test}); };
    return Trial{trial.subject, assay::shrink(*trial.subject, trial.test, pins, fails)};
  };
  const auto simpler_program = [&](const Trial& trial) {
    Specimen specimen{*trial.subject->reference().program({})};
    for (const auto& [name, input] : trial.test.inputs)
      specimen.inputs[name] = std::get<Literal>(input);
    const auto fails = [&](const Specimen& other) {
      return still_fails(trial_of(other, trial.test));
    };
    return trial_of(shrink_program(specimen, fails), trial.test);
  };
  // With plainer knobs, operations that only steered the lowering may have become needless.
  return simpler_program(simpler_case(simpler_program(failing)));
}

}  // namespace assay
