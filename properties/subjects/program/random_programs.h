#pragma once

#include "properties/cases/case_source.h"
#include "properties/subjects/program/program_subject.h"
#include "properties/subjects/program/specimen.h"

namespace assay {

/// The word that asks for them.
inline constexpr std::string_view kRandomPrograms = "tensor";

/// Those that no embedding program added, whose calls a program is sure to be able to write.
std::vector<std::string> own_ops();

/// A case is one random program, lowered twice: with random options, and with every switch the
/// other way. So each program runs fused and unfused, with and without each layer, under two
/// schedules.
class RandomPrograms : public CaseSource {
 public:
  /// With its parameters and the bodies of its scans.
  static constexpr int64_t kMostOperations = 40;

  /// Values have these dtypes, or all if there are none, besides predicates and indices.
  explicit RandomPrograms(std::vector<DType> dtypes = {},
                          ProgramSubject::Lowering lowering = lower::to_plan)
      : dtypes_(std::move(dtypes)), lowering_(std::move(lowering)) {}

  /// Its custom calls are to these ops.
  Specimen generate(const Sampling& sampling, int64_t index,
                    std::vector<std::string> callees = own_ops()) const;

  std::string target() const override { return std::string(kRandomPrograms); }
  std::vector<Trial> draw(const Sampling& sampling, int64_t index) const override;
  Trial shrink(const Trial& failing, const Pins& pins, const Fails& still_fails) const override;

 private:
  /// With the knobs of `setup`, and those of its offsets that still apply.
  Trial trial_of(const Specimen& specimen, const Case& setup) const;

  std::vector<DType> dtypes_;
  ProgramSubject::Lowering lowering_;
};

}  // namespace assay
