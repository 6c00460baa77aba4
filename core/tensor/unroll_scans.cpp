#include <unordered_map>

#include "core/tensor/rewrite.h"

namespace assay::tensor {
namespace {

/// Beyond this the kernels that unrolling adds take longer to compile than their launches save.
constexpr int64_t kMostUnrolled = 64;

// The scan itself is still recorded, as dead code, since its projections need an id that stands for
// it alone. Every later use of that id is turned to the copies.
class UnrollScans final : public RewritingLayer {
 public:
  using RewritingLayer::RewritingLayer;

  ValueId bind(Operation operation, Type type) override {
    if (const auto* projection = operation.as<Projection>()) {
      const auto unrolled = carries_.find(operation.operands[0]);
      if (unrolled != carries_.end()) return unrolled->second[projection->carry];
    }
    redirect(operation.operands);
    const ValueId value = RewritingLayer::bind(operation, std::move(type));
    const auto* scan = operation.as<Scan>();
    if (scan && scan->length <= kMostUnrolled / scan->body->census().operations) {
      ValueIds carries = operation.operands;
      for (int64_t trip = 0; trip < scan->length; ++trip)
        carries = emit_inline(below, *scan->body, carries);
      carries_.emplace(value, std::move(carries));
    }
    return value;
  }

  Program finish(ValueIds outputs) override {
    redirect(outputs);
    return RewritingLayer::finish(std::move(outputs));
  }

 private:
  void redirect(ValueIds& values) const {
    for (ValueId& value : values) {
      if (const auto unrolled = carries_.find(value); unrolled != carries_.end())
        value = unrolled->second.front();
    }
  }

  std::unordered_map<ValueId, ValueIds> carries_;
};

}  // namespace

std::unique_ptr<Layer> unroll_scans(Layer& next) { return std::make_unique<UnrollScans>(next); }

}  // namespace assay::tensor
