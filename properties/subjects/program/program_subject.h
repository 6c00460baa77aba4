#pragma once

#include "core/lower/lower.h"
#include "properties/subjects/program/program_reference.h"
#include "properties/subjects/subject.h"
#include "reports/records/coverage.h"

namespace assay {

/// Whose schedules a program is lowered with. Under `any` the lowering's options are knobs.
enum class Tuning : uint8_t { gpu, cpu, any };

/// A tensor program that assay lowers, checked against the oracle's reading of the same program.
/// Its sizes are those that its text declares.
class ProgramSubject final : public Subject {
 public:
  /// Stands in for lower::to_plan, which tests replace to plant a fault.
  using Lowering =
      std::function<Plan(const tensor::Program&, const Registry&, const lower::Options&)>;

  /// Throws tensor::ParseError.
  ProgramSubject(const std::string& text, Tuning tuning, Lowering lowering = lower::to_plan);
  ProgramSubject(const tensor::Program& program, Tuning tuning, Lowering lowering = lower::to_plan);

  /// The tuning that ends a program's target, if one does.
  static std::optional<Tuning> tuning_in(std::string_view target);

  void run(const Case& test, Device& device, DeviceTensors tensors) const override;
  KernelContract contract(const Case& test) const override;
  std::optional<std::string> find_inconsistency(const Case& test) const override;

 private:
  ProgramSubject(const std::string& text, const std::shared_ptr<const ProgramReference>& program,
                 Tuning tuning, Lowering lowering);

  std::shared_ptr<const ProgramReference> program_;
  Tuning tuning_;
  Lowering lowering_;
  /// A case is run many times over, on several devices and in several ways.
  mutable Memo<std::pair<Knobs, Sizes>, std::shared_ptr<const Plan>> plans_{32};
  mutable Memo<Sizes, std::optional<std::string>> inconsistencies_{32};
};

/// The switches that turn a part of the lowering on or off, and then the schedule's knobs.
const std::vector<Knob>& lowering_knobs();

/// The operations whose lowering the case exercises. There are none unless assay lowers the
/// subject.
std::set<Cell> lowered_cells(const Subject& subject, const Case& test);

/// The text of the subject's program after the lowering's rewrites. Throws InputError unless assay
/// lowers the subject.
std::string optimized_text(const Subject& subject, const Case& test);

}  // namespace assay
