#include <unordered_map>

#include "core/tensor/print.h"
#include "core/tensor/rewrite.h"

namespace assay::tensor {
namespace {

class MergeRepeats final : public RewritingLayer {
 public:
  using RewritingLayer::RewritingLayer;

  ValueId bind(Operation operation, Type type) override {
    std::string text = to_string(operation);
    if (const auto seen = values_.find(text); seen != values_.end()) return seen->second;
    const ValueId value = RewritingLayer::bind(std::move(operation), std::move(type));
    values_.emplace(std::move(text), value);
    return value;
  }

 private:
  std::unordered_map<std::string, ValueId> values_;
};

}  // namespace

std::unique_ptr<Layer> merge_repeats(Layer& next) { return std::make_unique<MergeRepeats>(next); }

}  // namespace assay::tensor
