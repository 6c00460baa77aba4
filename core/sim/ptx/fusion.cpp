// ptxas may fuse a product into the sums that it feeds, but only if nothing else uses it: libdevice
// computes a product's rounding error by relying on that. This fuses such a product wherever no
// label lies between it and the sum.

#include <set>

#include "core/sim/ptx/passes.h"

namespace assay::ptx {
namespace {

const Fusible* fusible_of(const Op& op) {
  const auto* compute = std::get_if<Compute>(&op.operation);
  return compute ? compute->fusible.get() : nullptr;
}

bool is_sum(const Op& op) { return fusible_of(op) != nullptr && !fusible_of(op)->is_product(); }

bool is_move(const Op& op) {
  const auto* compute = std::get_if<Compute>(&op.operation);
  return compute != nullptr && compute->spread == Spread::copy && !op.guard;
}

bool is_label(const Op& op) {
  const auto* mark = std::get_if<Mark>(&op.operation);
  return mark != nullptr && mark->label;
}

/// The registers that something other than a sum reads, with no write since the last label.
std::set<Ref> needed_from_elsewhere(const Routine& routine) {
  std::set<Ref> needed(routine.results.begin(), routine.results.end());
  std::set<Ref> written;
  for (const Op& op : routine.ops) {
    if (is_label(op)) written.clear();
    for (const Ref source : op.sources) {
      if (!is_sum(op) && !written.contains(source)) needed.insert(source);
    }
    if (!op.guard) written.insert(op.results.begin(), op.results.end());
  }
  return needed;
}

/// Products and sums are known by the indices of their ops.
struct Uses {
  /// For a sum, the product that each operand holds.
  std::map<size_t, std::array<std::optional<size_t>, 2>> operands;
  /// The products that something other than a sum needs.
  std::set<size_t> needed;
};

class UseFinder {
 public:
  explicit UseFinder(const Routine& routine)
      : routine_(routine), needed_elsewhere_(needed_from_elsewhere(routine)) {}

  Uses find() && {
    for (size_t index = 0; index < routine_.ops.size(); ++index) {
      note_reads(index);
      note_writes(index);
    }
    return std::move(uses_);
  }

 private:
  void note_reads(size_t index) {
    const Op& op = routine_.ops[index];
    for (size_t side = 0; side < op.sources.size() && !is_move(op); ++side) {
      const auto held = held_.find(op.sources[side]);
      if (held == held_.end()) continue;
      const Fusible& product = *fusible_of(routine_.ops[held->second]);
      if (is_sum(op) && product.type == fusible_of(op)->type &&
          product.flushes == fusible_of(op)->flushes) {
        uses_.operands[index][side] = held->second;
      } else {
        uses_.needed.insert(held->second);
      }
    }
    if (!is_label(op) && !std::holds_alternative<Branch>(op.operation) &&
        !std::holds_alternative<Return>(op.operation))
      return;
    // Control may leave here, and take these registers along.
    for (const Ref ref : std::exchange(escaping_, {})) {
      if (held_.contains(ref)) uses_.needed.insert(held_.at(ref));
    }
    if (is_label(op)) held_.clear();
  }

  /// A product stays one when it is moved.
  void note_writes(size_t index) {
    const Op& op = routine_.ops[index];
    std::optional<size_t> product;
    if (fusible_of(op) != nullptr && !is_sum(op) && !op.guard) product = index;
    if (is_move(op) && held_.contains(op.sources[0])) product = held_.at(op.sources[0]);
    for (const Ref result : op.results) {
      // Lanes that skip the op keep the product, for whatever comes next.
      if (op.guard && held_.contains(result)) uses_.needed.insert(held_.at(result));
      held_.erase(result);
    }
    if (!product) return;
    held_[op.results[0]] = *product;
    if (needed_elsewhere_.contains(op.results[0])) escaping_.push_back(op.results[0]);
  }

  const Routine& routine_;
  std::set<Ref> needed_elsewhere_;
  /// For each register that holds a product, the op that made it.
  std::map<Ref, size_t> held_;
  /// Those of them that are needed elsewhere.
  std::vector<Ref> escaping_;
  Uses uses_;
};

}  // namespace

bool fuse_products(Routine& routine) {
  const Uses uses = UseFinder(routine).find();
  // For each product that is fused, registers with its factors, whose own may be written again.
  std::map<size_t, std::array<Ref, 2>> factors;
  for (const auto& [index, products] : uses.operands) {
    const size_t side = products[0] && !uses.needed.contains(*products[0]) ? 0 : 1;
    if (!products[side] || uses.needed.contains(*products[side])) continue;
    Op& sum = routine.ops[index];
    const Fusible form = *fusible_of(sum);
    const auto [kept, is_new] = factors.try_emplace(*products[side]);
    if (is_new)
      kept->second = {routine.add_register(form.type.bits), routine.add_register(form.type.bits)};
    sum.sources = {kept->second[0], kept->second[1], sum.sources[1 - side]};
    std::get<Compute>(sum.operation).formula = form.fused[side];
  }
  std::vector<Op> ops;
  for (size_t i = 0; i < routine.ops.size(); ++i) {
    Op& op = routine.ops[i];
    for (size_t side = 0; side < 2 && factors.contains(i); ++side) {
      const Ref kept = factors[i][side];
      ops.push_back(
          {Compute{identity(routine.registers[kept]), Spread::copy}, {kept}, {op.sources[side]}});
      ops.back().site = op.site;
    }
    ops.push_back(std::move(op));
  }
  routine.ops = std::move(ops);
  return !factors.empty();
}

}  // namespace assay::ptx
