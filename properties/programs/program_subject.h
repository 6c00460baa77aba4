#pragma once

#include "core/base/memo.h"
#include "core/lower/lower.h"
#include "core/tensor/parse.h"
#include "properties/subject.h"

namespace assay {

/// Whose schedules a program is lowered with. Under `any` the lowering's options are knobs.
enum class Tuning : uint8_t { gpu, cpu, any };

/// A tensor program as something to check. Its sizes are those that its text declares.
class ProgramSubject : public Subject {
 public:
  /// Stands in for lower::to_plan, which tests replace to plant a fault.
  using Lowering =
      std::function<Plan(const tensor::Program&, const Registry&, const lower::Options&)>;

  /// The program at some sizes, with the kernels that it calls.
  struct Resolved {
    tensor::Program program;
    Registry registry;
  };

  /// Throws tensor::ParseError.
  ProgramSubject(const std::string& text, Tuning tuning, Lowering lowering = lower::to_plan);
  ProgramSubject(const tensor::Program& program, Tuning tuning, Lowering lowering = lower::to_plan);

  /// The tuning that ends a program's target, if one does.
  static std::optional<Tuning> tuning_in(std::string_view target);

  /// Throws InputError if the program is ill typed or too large at these sizes.
  std::shared_ptr<const Resolved> at(const Sizes& sizes) const;
  lower::Options options(const Knobs& knobs) const;

  std::optional<Domain> domain(const Knobs& knobs) const override;
  bool allows(const Knobs& knobs, const Sizes& sizes) const override;
  bool suits(Processor processor) const override;
  Plan plan(const Case& test) const override;
  std::optional<std::string> find_inconsistency(const Case& test) const override;
  double work(const Knobs& knobs, const Sizes& sizes) const override;

  std::vector<HostTensor> true_results(const OpCall& call) const override;
  std::vector<Outcome> judge(const Case& test, const OpCall& call,
                             std::span<const std::vector<HostTensor>> candidates) const override;
  std::set<Cell> cells(const Case& test) const override;
  std::optional<std::string> program_text() const override { return text_; }

 private:
  ProgramSubject(std::string text, const tensor::ParsedProgram& parsed, Tuning tuning,
                 Lowering lowering);

  std::string text_;
  Tuning tuning_;
  Lowering lowering_;
  /// At the declared sizes.
  std::shared_ptr<const Resolved> declared_;
  mutable Memo<Sizes, std::shared_ptr<const Resolved>> others_{32};
};

/// Resolves each call as it is read, so that a wrong one is reported with its place. The sizes are
/// those of tensor::ParseOptions.
tensor::ParsedProgram parse_and_check_calls(std::string_view text, const Sizes& sizes = {},
                                            const Sizes& ambient = {});

/// The switches that turn a part of the lowering on or off, and then the schedule's knobs.
const std::vector<Knob>& lowering_knobs();

}  // namespace assay
