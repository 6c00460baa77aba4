#pragma once

#include <filesystem>

#include "core/catalog/catalog.h"
#include "properties/subjects/domain.h"
#include "properties/subjects/reference.h"
#include "properties/subjects/usage.h"

namespace assay {

/// What listings, reports and case files say of a subject. No verdict depends on it.
struct SubjectInfo {
  std::string target;
  /// What seeds its cases, if that is not the target.
  std::string name;
  /// The word for it in `assay list`.
  std::string kind = "other";
  /// What a history lists it under. Empty means the target.
  std::string family;
  /// The source of its kernels, which is the same for every dtype and schedule. Empty if that is
  /// not known.
  std::string source;
  /// For CUDA C++: a digest of the text, which is the same wherever it is compiled.
  std::string source_digest;
  /// What a pass does not show, because the subject was promised that it would not happen.
  std::vector<std::string> unchecked;

  // What it can be made again from. At most one of these is set.
  std::optional<Instance> instance;
  std::optional<std::string> program_text;
  std::optional<std::filesystem::path> manifest_file;
};

/// Something to check: a reference, a domain, a contract, and a way to run a case on a device.
/// Checking, shrinking, replay and timing know only this. Its members may be called from several
/// threads.
class Subject {
 public:
  /// How it fared in the checks of its metadata.
  struct Audit {
    /// Whether `text` says what was found to hold, or else what is wrong.
    bool is_sound;
    std::string text;
  };

  Subject(SubjectInfo info, std::shared_ptr<const Reference> reference,
          std::shared_ptr<const Domain> domain, Usage usage = {})
      : info_(std::move(info)),
        reference_(std::move(reference)),
        domain_(std::move(domain)),
        usage_(std::move(usage)) {}
  virtual ~Subject() = default;

  /// Computes the results among the tensors, which are buffers(test), as HostCode does. Throws
  /// BuildError or LaunchError for a fault of its own.
  virtual void run(const Case& test, Device& device, DeviceTensors tensors) const = 0;
  virtual KernelContract contract(const Case& /*test*/) const { return {}; }

  /// Where what it declares about itself is untrue. Every case asks. Throws BuildError.
  virtual std::optional<std::string> find_inconsistency(const Case& /*test*/) const { return {}; }
  /// Any further checks of that, which validation makes once. Throws BuildError.
  virtual Audit audit(const Case& /*test*/) const { return {true, "it is consistent"}; }

  const SubjectInfo& info() const { return info_; }
  const Reference& reference() const { return *reference_; }
  const Domain& domain() const { return *domain_; }
  const Usage& usage() const { return usage_; }

  const std::string& target() const { return info_.target; }
  /// This seeds its cases. It is mostly the target less any folder, so moving a manifest changes no
  /// case.
  std::string name() const;
  const OpSignature& op() const { return reference_->signature(); }
  DType dtype() const { return reference_->dtype(); }
  const std::vector<Knob>& knobs() const { return domain_->knobs(); }

  /// The ranges under these knobs, with any sizes that are given fixed. Nothing if the subject
  /// cannot take those.
  std::optional<SizeRanges> ranges(const Knobs& knobs, const Sizes& fixed = {}) const;
  /// These two are the domain's, for sizes that the reference takes too.
  bool allows(const Knobs& knobs, const Sizes& sizes) const;
  std::optional<Sizes> nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                       const SizeRanges& within) const;
  /// Whether it takes the case's paddings, and its use in place.
  bool allows_layout(const Case& test) const;
  /// Some of the sizes may be missing.
  bool takes(const Knobs& knobs, const Sizes& sizes) const;
  bool takes(const Case& test) const;

  /// Which promise about values, if any, the case's inputs break.
  std::optional<std::string> find_broken_promise(const Case& test) const;

  /// The reference's buffers, as they lie in memory in this case.
  std::vector<BufferDesc> buffers(const Case& test) const;

  int64_t largest_buffer(const Sizes& sizes) const { return reference_->largest_buffer(sizes); }
  /// Roughly the elements that a case steps over. It keeps generated cases quick.
  double work(const Knobs& knobs, const Sizes& sizes) const;
  /// Whether no buffer is over `max_elements`, and the work is at most twice that. Where a single
  /// tile is more work than that, a few tiles fit.
  bool fits(const Knobs& knobs, const Sizes& sizes, int64_t max_elements) const;

  std::vector<Outcome> judge(const Case& test, const OpCall& call, Candidates candidates) const {
    return reference_->judge(call, contract(test), candidates);
  }

 private:
  SubjectInfo info_;
  std::shared_ptr<const Reference> reference_;
  std::shared_ptr<const Domain> domain_;
  Usage usage_;
};

using Subjects = std::vector<std::shared_ptr<const Subject>>;

/// The most seconds that a run is given, unless its subject asks for more.
inline constexpr double kLongestRun = 10;

/// The task that runs the case, with no contents yet. The subject and the case must outlive it.
Task task_for(const Subject& subject, const Case& test);

}  // namespace assay
