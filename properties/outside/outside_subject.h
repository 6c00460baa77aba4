#pragma once

#include "core/base/memo.h"
#include "properties/outside/manifest.h"

namespace assay {

/// A kernel that a manifest describes. Its target is the manifest's path.
class OutsideSubject final : public Subject {
 public:
  explicit OutsideSubject(Manifest manifest);

  const Manifest& manifest() const { return manifest_; }
  /// The kernel's real signature. Nothing for a library. Throws BuildError.
  std::optional<std::string> declaration(const Case& test) const;

  std::optional<Domain> domain(const Knobs& knobs) const override;
  bool allows(const Knobs& knobs, const Sizes& sizes) const override;
  std::optional<Sizes> nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                       const Domain& within) const override;
  bool allows_layout(const Case& test) const override;
  bool suits(Processor processor) const override { return processor == usage().outside_on; }
  Sizes typical_sizes() const override { return specification().typical_sizes(); }
  std::vector<PlanBuffer> buffers(const Sizes& sizes) const override {
    return specification().buffers(sizes);
  }
  Plan plan(const Case& test) const override;
  Contract contract(const Case& test) const override;
  std::optional<std::string> find_inconsistency(const Case& test) const override;
  double work(const Knobs& /*knobs*/, const Sizes& sizes) const override {
    return specification().work(sizes);
  }

  std::vector<HostTensor> true_results(const OpCall& call) const override {
    return specification().true_results(call, manifest_.contract);
  }
  std::vector<Outcome> judge(const Case& test, const OpCall& call,
                             std::span<const std::vector<HostTensor>> candidates) const override {
    return specification().judge(call, contract(test), candidates);
  }
  std::optional<std::filesystem::path> manifest_file() const override { return manifest_.file; }

 private:
  /// A build that fails is remembered too, as shrinking asks for it again and again.
  struct Code {
    OutsideCode artifact;
    std::optional<ModuleKernel> kernel;
    std::string error;
  };

  const Specification& specification() const { return *manifest_.specification; }
  /// With the case's paddings and overlap.
  std::vector<PlanBuffer> laid_out(const Case& test) const;
  Bindings bind(const Case& test, const std::vector<PlanBuffer>& buffers) const;
  Code code_for(const Bindings& bindings) const;
  std::vector<int64_t> strides_under(const Knobs& knobs) const;

  Manifest manifest_;
  mutable Memo<std::string, Code> builds_{256};
  mutable Memo<Knobs, std::optional<Domain>> domains_{4096};
};

}  // namespace assay
