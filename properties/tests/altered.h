#pragma once

#include "core/catalog/row.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {

/// A catalog entry or sweep with another body, for tests that need a kernel to be wrong.
class Altered {
 public:
  Altered(std::string_view op, KernelBody body) : family_(family_of(op)) {
    family_.category = "altered";
    family_.body = std::move(body);
  }
  Altered(const Altered&) = delete;
  Altered& operator=(const Altered&) = delete;

  /// These must not outlive this object.
  std::shared_ptr<const Subject> entry(const Schedule& schedule, std::optional<Sizes> sizes = {},
                                       DType dtype = DType::f32) const {
    return std::make_shared<CatalogSubject>(Instance{&family_, dtype, schedule, std::move(sizes)});
  }
  std::shared_ptr<const Subject> sweep(std::string_view variant) const {
    return std::make_shared<CatalogSubject>(family_, *find_named(family_.variants, variant),
                                            DType::f32);
  }

 private:
  Family family_;
};

/// relu, but wrong above `threshold`.
inline KernelBody clipped_relu(double threshold) {
  return [=](Builder& k, const Operands& a) {
    k.for_each(a.axis("n"), [&](const Index& i) {
      a.floats("dst").store(i, min(max(a.floats("src").load(i), 0), threshold));
    });
  };
}

}  // namespace assay
