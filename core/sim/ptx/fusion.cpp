// ptxas may fuse a product into a sum that it feeds. This does so wherever no label lies between.

#include "core/sim/ptx/passes.h"

namespace assay::ptx {
namespace {

const Fusible* fusible_of(const Op& op) {
  const auto* compute = std::get_if<Compute>(&op.operation);
  return compute ? compute->fusible.get() : nullptr;
}

/// For each register that holds one, the op that made it.
using Products = std::map<Ref, size_t>;
/// For each product that is fused, registers with its factors, whose own may be written again.
using Factors = std::map<size_t, std::array<Ref, 2>>;

void fuse(Op& sum, const Products& products, Routine& routine, Factors& factors) {
  const Fusible& form = *fusible_of(sum);
  for (size_t side = 0; side < 2; ++side) {
    const auto found = products.find(sum.sources[side]);
    if (found == products.end()) continue;
    const Fusible& product = *fusible_of(routine.ops[found->second]);
    if (product.type != form.type || product.flushes != form.flushes) continue;
    const auto [kept, is_new] = factors.try_emplace(found->second);
    if (is_new)
      kept->second = {routine.add_register(form.type.bits), routine.add_register(form.type.bits)};
    sum.sources = {kept->second[0], kept->second[1], sum.sources[1 - side]};
    sum.operation = Compute{form.fused[side], std::get<Compute>(sum.operation).spread};
    return;
  }
}

/// A product stays one when it is moved.
void follow(const Op& op, size_t index, Products& products) {
  std::optional<size_t> product;
  const auto* compute = std::get_if<Compute>(&op.operation);
  if (const Fusible* form = fusible_of(op); form && form->is_product()) {
    product = index;
  } else if (compute && compute->spread == Spread::copy && products.contains(op.sources[0])) {
    product = products.at(op.sources[0]);
  }
  for (const Ref result : op.results) products.erase(result);
  if (product && !op.guard) products[op.results[0]] = *product;
  if (const auto* mark = std::get_if<Mark>(&op.operation); mark && mark->label) products.clear();
}

}  // namespace

bool fuse_products(Routine& routine) {
  Products products;
  Factors factors;
  for (size_t i = 0; i < routine.ops.size(); ++i) {
    Op& op = routine.ops[i];
    if (const Fusible* form = fusible_of(op); form && !form->is_product())
      fuse(op, products, routine, factors);
    follow(op, i, products);
  }
  std::vector<Op> ops;
  for (size_t i = 0; i < routine.ops.size(); ++i) {
    Op& op = routine.ops[i];
    for (size_t side = 0; side < 2 && factors.contains(i); ++side) {
      ops.push_back({Compute{identity(), Spread::copy}, {factors[i][side]}, {op.sources[side]}});
      ops.back().site = op.site;
    }
    ops.push_back(std::move(op));
  }
  routine.ops = std::move(ops);
  return !factors.empty();
}

}  // namespace assay::ptx
