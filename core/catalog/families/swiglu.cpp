#include "core/catalog/families.h"
#include "core/catalog/pointwise.h"

namespace assay {
namespace {

void swiglu(Builder& k, const Operands& a) {
  k.for_each(a.axis("n"), [&](const Index& i) {
    const Float gate = a.floats("gate").load(i);
    a.floats("dst").store(i, gate / (1 + exp(-gate)) * a.floats("up").load(i));
  });
}

}  // namespace

std::vector<Family> swiglu_families() { return {pointwise_family("swiglu", "activation", swiglu)}; }

}  // namespace assay
