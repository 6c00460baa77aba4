#pragma once

#include "core/base/util/memo.h"
#include "core/tensor/parse.h"
#include "properties/subjects/reference.h"

namespace assay {

struct Problem;

/// A reference is judged in parts where it is large, so its values may be of any size that memory
/// could hold, and some more.
inline constexpr tensor::Limits kReferenceLimits{.value_bytes = int64_t{1} << 56};

/// The reference that a tensor program gives.
class ProgramReference final : public Reference {
 public:
  /// The program at some sizes, with the kernels that it calls.
  struct Resolved {
    tensor::Program program;
    Registry registry;
  };

  /// `parsed` is the text at its declared sizes, or at the `ambient` ones. With no `storage`, its
  /// tensors are in memory just as it declares them, as for a program that assay lowers itself.
  /// `outputs` names its results, if they are not "dst" and so on.
  ProgramReference(std::string text, const tensor::ParsedProgram& parsed,
                   std::optional<Storage> storage = {}, Sizes ambient = {},
                   std::vector<std::string> outputs = {});

  /// Throws InputError if the program is ill typed or too large at these sizes.
  std::shared_ptr<const Resolved> at(const Sizes& sizes) const;

  std::vector<BufferDesc> buffers(const Sizes& sizes) const override;
  int64_t largest_buffer(const Sizes& sizes) const override;
  Sizes typical_sizes() const override;
  bool allows(const Sizes& sizes) const override;
  double formula_steps(const Sizes& sizes) const override;
  double work(const Sizes& sizes) const override;
  double oracle_steps(const Sizes& sizes) const override;
  std::vector<HostTensor> true_results(const OpCall& call, const Contract& contract) const override;
  std::vector<Outcome> judge(const OpCall& call, const KernelContract& contract,
                             Candidates candidates) const override;
  std::optional<ReferencePart> part(const Sizes& sizes, const BufferWindow& window) const override;
  std::shared_ptr<const tensor::Program> program(const Sizes& sizes) const override;
  std::set<int64_t> numbers() const override;

 private:
  std::vector<BufferDesc> results_of(const tensor::Program& program) const;

  Problem problem_for(const Resolved& resolved, const OpCall& call,
                      const KernelContract& contract) const;

  std::string text_;
  /// Unset if its tensors are stored as they are declared.
  std::optional<Storage> storage_;
  Sizes ambient_;
  std::vector<std::string> outputs_;
  /// As a parsed program has them. A program that assay lowers itself writes its outputs apart.
  std::map<size_t, std::string> updates_;
  Sizes declared_sizes_;
  std::shared_ptr<const Resolved> declared_;
  mutable Memo<Sizes, std::shared_ptr<const Resolved>> others_{32};
};

/// Resolves each call as it is read, so that a wrong one is reported with its place.
tensor::ParsedProgram parse_and_check_calls(std::string_view text,
                                            tensor::ParseOptions options = {});

/// A program whose extents are all fixed, as if it had been read from its text.
tensor::ParsedProgram without_sizes(const tensor::Program& program);

}  // namespace assay
