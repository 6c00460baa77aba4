#pragma once

#include "core/base/util/memo.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {

/// The schedules that a catalog entry or a sweep may have, and the sizes that each takes.
class CatalogDomain final : public Domain {
 public:
  /// What follows from one setting of the knobs. Every case asks for it many times.
  struct Setting {
    Schedule schedule;
    /// Unset for a kernel that does not build. That is a finding, which a run will raise.
    std::optional<LaunchRule> rule;
    std::optional<std::string> inconsistency;
    /// Unset if the subject does not take the knobs.
    std::optional<SizeRanges> ranges;
  };

  CatalogDomain(Instance instance, std::vector<Knob> knobs, CatalogSubject::EntryMaker make);

  const Instance& instance() const { return instance_; }
  /// Throws BuildError.
  std::shared_ptr<const Entry> entry(const Knobs& knobs) const;
  std::shared_ptr<const Setting> setting(const Knobs& knobs) const;

  std::optional<SizeRanges> ranges(const Knobs& knobs) const override;
  bool allows(const Knobs& knobs, const Sizes& sizes) const override;
  bool strides_over_grid(const Knobs& knobs) const override;
  std::optional<double> work(const Knobs& knobs, const Sizes& sizes) const override;
  std::set<int64_t> numbers(const Knobs& knobs) const override;

 private:
  const OpSignature& op() const { return instance_.family->signature(); }
  bool accepts(const Knobs& knobs) const;
  SizeRanges ranges_of(const Schedule& schedule, const LaunchRule& rule) const;

  Instance instance_;
  CatalogSubject::EntryMaker make_;
  mutable Memo<Knobs, std::shared_ptr<const Entry>> entries_{32};
  mutable Memo<Knobs, std::shared_ptr<const Setting>> settings_{32};
};

}  // namespace assay
