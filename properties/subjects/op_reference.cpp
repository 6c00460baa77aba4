// The reference of a catalog op.

#include <algorithm>

#include "core/catalog/catalog.h"
#include "oracle/evaluate.h"
#include "oracle/oracle.h"
#include "properties/cases/case.h"
#include "properties/subjects/reference.h"

namespace assay {
namespace {

class OpReference final : public Reference {
 public:
  OpReference(const OpSignature& op, const Storage& storage)
      : Reference(stored(op, storage), storage.dtype), is_plain_(storage.exceptions.empty()) {
    if (op.is_added) definition_ = of_program(op.definition, storage, {});
  }

  std::vector<BufferDesc> buffers(const Sizes& sizes) const override {
    return Plan::for_op(signature(), dtype(), sizes).buffers;
  }

  Sizes typical_sizes() const override {
    if (find_op(signature().name) != nullptr) return family_of(signature().name).typical_sizes;
    Sizes ones;
    for (const SizeSpec& size : signature().sizes) ones[size.name] = 1;
    return ones;
  }

  std::shared_ptr<const tensor::Program> program(const Sizes& sizes) const override {
    return oracle::definition_of(signature(), sizes);
  }

  double formula_steps(const Sizes& sizes) const override {
    return assay::formula_steps(signature(), sizes);
  }

  double work(const Sizes& sizes) const override {
    // One element takes about as long as this many multiply-adds.
    constexpr double kProductsPerElement = 16;
    return std::max(static_cast<double>(largest_buffer(sizes)),
                    formula_steps(sizes) / kProductsPerElement);
  }

  double oracle_steps(const Sizes& sizes) const override {
    constexpr double kElementsPerStep = 3;
    // A histogram's oracle passes over the data again for every so many bins.
    constexpr double kBinsPerPass = 0x1p19;
    if (definition_) return definition_->oracle_steps(sizes);
    const double bins = signature().is_binning()
                            ? static_cast<double>(sizes.at(signature().result().axes.front()))
                            : 0;
    return work(sizes) * std::max(1.0, bins / kBinsPerPass) / kElementsPerStep;
  }

  std::vector<HostTensor> true_results(const OpCall& call,
                                       const Contract& contract) const override {
    return {true_result(call, contract)};
  }

  std::vector<Outcome> judge(const OpCall& call, const KernelContract& contract,
                             Candidates candidates) const override {
    std::vector<const HostTensor*> results;
    for (const std::vector<HostTensor>& candidate : candidates)
      results.push_back(&candidate.front());
    return assay::judge(call, contract, results);
  }

  std::optional<ReferencePart> part(const Sizes& sizes, const BufferWindow& window) const override {
    if (definition_) return part_of_definition(sizes, window.window);
    const OpSignature& op = signature();
    ReferencePart smaller{shared_from_this(), sizes};
    Sizes starts;
    for (size_t axis = 0; const std::string& size : op.result().axes) {
      starts[size] = window.window.first[axis];
      smaller.sizes[size] = window.window.shape[axis++];
      if (smaller.sizes[size] != sizes.at(size) && std::ranges::count(op.separable, size) == 0)
        return std::nullopt;
    }
    for (const BufferSpec& spec : op.buffers) {
      Window own{{}, spec.shape(smaller.sizes)};
      for (const std::string& size : spec.axes) own.first.push_back(starts[size]);
      smaller.sources.push_back({smaller.sources.size(), std::move(own)});
    }
    return smaller;
  }

  const OpSignature* catalog_op() const override {
    return is_plain_ ? find_op(signature().name) : nullptr;
  }

 private:
  static OpSignature stored(OpSignature op, const Storage& storage) {
    apply_storage(storage, op);
    return op;
  }

  /// An op's result is its first buffer, and a program's is its last.
  std::optional<ReferencePart> part_of_definition(const Sizes& sizes, const Window& window) const {
    std::optional<ReferencePart> smaller =
        definition_->part(sizes, {signature().buffers.size() - 1, window});
    if (!smaller) return std::nullopt;
    for (BufferWindow& source : smaller->sources) ++source.buffer;
    return smaller;
  }

  bool is_plain_;
  /// Set for an op that has been added, of which nothing is known but its definition.
  std::shared_ptr<const Reference> definition_;
};

}  // namespace

std::shared_ptr<const Reference> Reference::of_op(const OpSignature& op, const Storage& storage) {
  return std::make_shared<OpReference>(op, storage);
}

}  // namespace assay
