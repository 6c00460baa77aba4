#pragma once

#include <unistd.h>

#include <csignal>

#include "core/catalog/selection.h"
#include "properties/catalog_subject.h"

namespace assay {

/// A right relu. Judging over ten elements of it brings down assay's own process.
class Treacherous : public Subject {
 public:
  Treacherous(std::string target, void (*downfall)())
      : Subject(std::move(target), *find_op("relu"), DType::f32), downfall_(downfall) {}

  std::optional<Domain> domain(const Knobs& /*knobs*/) const override {
    return Domain{{"n", {1, 1000, {32}}}};
  }
  Plan plan(const Case& test) const override { return relu_.plan(test); }
  std::vector<Outcome> judge(const Case& test, const OpCall& call,
                             std::span<const std::vector<HostTensor>> candidates) const override {
    if (test.sizes.at("n") > 10) downfall_();
    return Subject::judge(test, call, candidates);
  }

 private:
  CatalogSubject relu_{specialize({DType::f32, kind_of("relu"), {{"n", 1000}}}, Processor::gpu)};
  void (*downfall_)();
};

inline Subjects catalog_with_treachery() {
  Subjects all = catalog_subjects();
  all.push_back(std::make_shared<Treacherous>("test.dies", [] { raise(SIGKILL); }));
  all.push_back(std::make_shared<Treacherous>("test.hangs", [] { pause(); }));
  return all;
}

}  // namespace assay
