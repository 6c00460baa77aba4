#pragma once

#include <unistd.h>

#include <csignal>

#include "core/catalog/selection.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {

/// A right relu. Running it on over ten elements brings down assay's own process.
class Treacherous : public Subject {
 public:
  Treacherous(std::string target, void (*downfall)())
      : Subject({std::move(target)}, Reference::of_op(*find_op("relu"), {}),
                std::make_shared<BoxDomain>(Domain::implied, SizeRanges{{"n", {1, 1000, {32}}}})),
        downfall_(downfall) {}

  void run(const Case& test, Device& device, DeviceTensors tensors) const override {
    // A campaign's first process records a few cases, to learn what code they launch.
    if (test.sizes.at("n") > 10 && device.name() != "recording") downfall_();
    relu_.run(test, device, tensors);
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
