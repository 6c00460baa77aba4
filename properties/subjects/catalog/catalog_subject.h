#pragma once

#include "core/catalog/catalog.h"
#include "properties/subjects/subject.h"

namespace assay {

class CatalogDomain;

/// One catalog entry, or a sweep, which is one variant of a family under every schedule.
class CatalogSubject final : public Subject {
 public:
  /// Stands in for make_entry, as for a mutant.
  using EntryMaker = std::function<Entry(const Instance&)>;

  explicit CatalogSubject(const Instance& instance, EntryMaker make = {});
  CatalogSubject(const Family& family, const Variant& variant, DType dtype, EntryMaker make = {});

  /// For a sweep, the schedule holds only the variant.
  const Instance& instance() const { return *info().instance; }
  /// Throws BuildError.
  std::shared_ptr<const Entry> entry(const Knobs& knobs = {}) const;

  void run(const Case& test, Device& device, DeviceTensors tensors) const override;
  KernelContract contract(const Case& test) const override;
  std::optional<std::string> find_inconsistency(const Case& test) const override;
  Audit audit(const Case& test) const override;

 private:
  CatalogSubject(std::string target, const std::shared_ptr<const CatalogDomain>& schedules);

  std::shared_ptr<const CatalogDomain> schedules_;
};

/// Every listed entry, then every sweep.
Subjects catalog_subjects();

/// The entry, listed or not, or the sweep that has this target. Null if there is none.
/// Throws InputError for a well-formed target that cannot be built.
std::shared_ptr<const Subject> find_catalog_subject(std::string_view target);

}  // namespace assay
