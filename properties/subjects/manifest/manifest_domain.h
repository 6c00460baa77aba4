#pragma once

#include "core/base/util/memo.h"
#include "properties/subjects/domain.h"
#include "properties/subjects/manifest/manifest.h"

namespace assay {

/// The cases that a manifest allows, and the code that each of them runs.
class ManifestDomain final : public Domain {
 public:
  struct Build {
    ExternalCode code;
    /// The kernel's real signature. A library does not record one.
    std::optional<ModuleKernel> kernel;
    /// For a launcher: what the simulator runs.
    std::optional<cudart::Program> program;
    /// Set in place of those if the build failed.
    std::string error;
  };

  explicit ManifestDomain(Manifest manifest)
      : Domain(stated, manifest.constraints.knobs), manifest_(std::move(manifest)) {}

  const Manifest& manifest() const { return manifest_; }

  /// The values that expressions can name in this case.
  Bindings bind(const Case& test, std::span<const BufferDesc> buffers) const;
  /// Throws BuildError. A failure is remembered too, as shrinking asks for it again and again.
  Build build(const Bindings& bindings) const;

  std::optional<SizeRanges> ranges(const Knobs& knobs) const override;
  bool allows(const Knobs& knobs, const Sizes& sizes) const override;
  std::optional<Sizes> nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                       const SizeRanges& within) const override;
  void lay_out(const Case& test, std::vector<BufferDesc>& buffers) const override;
  bool allows_layout(const Case& test, std::span<const BufferDesc> buffers) const override;
  std::set<int64_t> numbers(const Knobs& knobs) const override;

 private:
  /// The knobs' values, and the values of the parts of the manifest's expressions.
  std::set<int64_t> stated_numbers(const Knobs& knobs) const;
  std::vector<int64_t> strides_under(const Knobs& knobs) const;

  Manifest manifest_;
  mutable Memo<std::string, Build> builds_{256};
  mutable Memo<Knobs, std::optional<SizeRanges>> ranges_{4096};
};

}  // namespace assay
