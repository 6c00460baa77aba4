#include "properties/mutation/mutations.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/util/enum_names.h"
#include "core/kernel/print.h"
#include "properties/mutation/dataflow.h"

namespace assay {
namespace {

using Block = std::vector<ir::Instruction>;

/// Adds instructions just before one that is being changed.
class Splice {
 public:
  Splice(ir::Kernel& kernel, Block& block, size_t position)
      : kernel_(kernel), block_(block), position_(position) {}

  ir::Instruction& own() const { return block_[position_]; }
  ir::Type type_of(ir::ValueId value) const { return kernel_.type_of(value); }
  void remove() const { block_.erase(block_.begin() + static_cast<int64_t>(position_)); }

  ir::ValueId add(ir::Operation operation, std::vector<ir::ValueId> operands, ir::Type type) {
    const auto result = static_cast<ir::ValueId>(kernel_.value_types.size());
    kernel_.value_types.push_back(type);
    add_as({operation, std::move(operands), {result}});
    return result;
  }
  void add_as(ir::Instruction instruction) {
    block_.insert(block_.begin() + static_cast<int64_t>(position_++), std::move(instruction));
  }
  ir::ValueId number(double value, ir::Type type) {
    return add(ir::Constant{Scalar::from_double(type.dtype, value).bits}, {}, type);
  }

  void set(size_t operand, double value) {
    const ir::ValueId constant = number(value, type_of(own().operands[operand]));
    own().operands[operand] = constant;
  }
  void shift(size_t operand, int step) {
    const ir::ValueId old = own().operands[operand];
    const ir::ValueId sum =
        add(ir::Binary{ir::Binary::add}, {old, number(step, type_of(old))}, type_of(old));
    own().operands[operand] = sum;
  }
  /// Rounds one of a fold's carries to f16 after each trip.
  void narrow(size_t carry) const {
    ir::Region& body = own().regions.front();
    const ir::Type type = type_of(body.yields[carry]);
    Splice end(kernel_, body.instructions, body.instructions.size());
    body.yields[carry] = end.add(
        ir::Cast{}, {end.add(ir::Cast{}, {body.yields[carry]}, {DType::f16, type.lanes})}, type);
  }

 private:
  ir::Kernel& kernel_;
  Block& block_;
  size_t position_;
};

/// Each overload offers the mutations of one kind of instruction.
class Proposer {
 public:
  explicit Proposer(const ir::Kernel& kernel) : kernel_(kernel), flow_(kernel) {}

  std::vector<Mutation> propose_all() && {
    const auto is_hint = [](const Dataflow::Use& use) { return use.user->is<ir::Prefetch>(); };
    for (const ir::Instruction* instruction : flow_.instructions()) {
      own_ = instruction;
      const std::string mnemonic = ir::mnemonic(own_->operation);
      const int ordinal = ++ordinals_[mnemonic];
      label_ = own_->results.empty() ? fmt::format("{} {}", mnemonic, ordinal)
                                     : fmt::format("%{}", own_->results.front());
      const bool is_idle = own_->results.size() == 1 && own_->regions.empty() &&
                           !own_->is<ir::Atomic>() &&
                           flow_.only_reaches(own_->results.front(), is_hint);
      if (!is_idle && !own_->is<ir::Prefetch>()) {
        std::visit([this](const auto& operation) { propose(operation); }, own_->operation);
        for (size_t operand = 0; operand < own_->operands.size(); ++operand)
          propose_constant(operand);
      }
      ++place_;
    }
    return std::move(all_);
  }

 private:
  template <class Other>
  void propose(const Other& /*operation*/) {}

  void propose(const ir::Compare& compare) {
    using enum ir::Compare::Op;
    constexpr std::array kOtherEdge{le, lt, ge, gt};
    constexpr std::array kOtherWay{gt, ge, lt, le, ne, eq};
    if (compare.op < eq) replace(MutationKind::comparison, ir::Compare{kOtherEdge.at(compare.op)});
    replace(MutationKind::comparison, ir::Compare{kOtherWay.at(compare.op)});
  }

  /// Each use by itself, as the builder shares one constant among them.
  void propose_constant(size_t operand) {
    const std::optional<Scalar> old = flow_.constant(own_->operands[operand]);
    const bool is_index = own_->is<ir::Fold>() ? operand < 2 : operand == 0 && is_access(*own_);
    if (!old || is_index || own_->is<ir::Splat>()) return;
    const double value = old->to_double();
    const auto change = [&](double changed, int step = 0) {
      offer(
          MutationKind::constant,
          fmt::format("{}'s {} made {}", ir::mnemonic(own_->operation), to_string(*old),
                      to_string(Scalar::from_double(old->dtype, changed))),
          [=](Splice& splice) { splice.set(operand, changed); }, operand, step);
    };
    if (is_integer(old->dtype)) {
      change(value - 1, -1);
      // A butterfly over one lane further may still meet every lane, and so only reorder a sum.
      if (!own_->is<ir::Shuffle>()) change(value + 1, 1);
    } else if (value == 0 || old->dtype == DType::i1) {
      change(1 - value);
    } else {
      // The fourth digit of a coefficient, or an identity that is none.
      change(std::isfinite(value) ? value * (1 + 0x1p-10) : 0);
    }
  }

  void propose(const ir::Unary& unary) {
    using enum ir::Unary::Op;
    static const std::map<ir::Unary::Op, ir::Unary::Op> others{
        {neg, abs},  {abs, neg},  {sqrt, rsqrt}, {rsqrt, sqrt}, {exp, exp2}, {exp2, exp},
        {log, sqrt}, {tanh, tan}, {sin, cos},    {cos, sin},    {tan, tanh}};
    replace(MutationKind::op, ir::Unary{others.at(unary.op)});
  }

  void propose(const ir::Binary& binary) {
    using enum ir::Binary::Op;
    static const std::map<ir::Binary::Op, ir::Binary::Op> others{
        {add, sub},        {sub, add},        {mul, add},       {div, mul}, {min, max},
        {max, min},        {pow, mul},        {rem, div},       {shl, shr}, {shr, shl},
        {bit_and, bit_or}, {bit_or, bit_and}, {bit_xor, bit_or}};
    const bool adds_zero =
        binary.op == add && flow_.constant(own_->operands[1]) == Scalar{DType::f32, 0};
    if (!adds_zero) replace(MutationKind::op, ir::Binary{others.at(binary.op)});
    const auto truncates = [&](const Dataflow::Use& use) {
      return use.user->is<ir::Cast>() &&
             is_integer(kernel_.type_of(use.user->results.front()).dtype);
    };
    if (binary.op != div || !is_float(type_of_result().dtype) ||
        std::ranges::none_of(flow_.uses_of(own_->results.front()), truncates))
      return;
    offer(MutationKind::reciprocal, "div made a product with the reciprocal", [](Splice& splice) {
      const ir::ValueId divisor = splice.own().operands[1];
      const ir::Type type = splice.type_of(divisor);
      const ir::ValueId reciprocal =
          splice.add(ir::Binary{div}, {splice.number(1, type), divisor}, type);
      splice.own().operation = ir::Binary{mul};
      splice.own().operands[1] = reciprocal;
    });
  }

  void propose(const ir::Fma& /*fma*/) {
    offer(MutationKind::op, "fma made mul", [](Splice& splice) {
      splice.own().operation = ir::Binary{ir::Binary::mul};
      splice.own().operands.pop_back();
    });
  }

  void propose(const ir::LaunchId& id) {
    replace(MutationKind::op, ir::LaunchId{id.kind == ir::LaunchId::block ? ir::LaunchId::thread
                                                                          : ir::LaunchId::block,
                                           id.dim});
  }

  void propose(const ir::Slice& slice) {
    const int spare = kernel_.type_of(own_->operands.front()).lanes - type_of_result().lanes;
    for (const int first : {slice.first - 1, slice.first + 1}) {
      if (first < 0 || first > spare) continue;
      offer(MutationKind::index, fmt::format("slice from lane {} made {}", slice.first, first),
            [=](Splice& splice) { splice.own().operation = ir::Slice{first}; });
    }
  }

  void propose(const ir::IsAligned& test) {
    offer(MutationKind::guard, fmt::format("{} taken to be aligned", kernel_.name_of(test.buffer)),
          [](Splice& splice) { splice.own().operation = ir::Constant{1}; });
  }

  void propose(const ir::Select& /*select*/) { drop_condition("select's condition", 0); }
  void propose(const ir::Guard& /*guard*/) { drop_condition("guard's condition", 0); }
  void propose(const ir::Load& load) { propose_access(load.buffer, 1); }
  void propose(const ir::Store& store) { propose_access(store.buffer, 2); }
  void propose(const ir::Barrier& /*barrier*/) {
    offer(MutationKind::barrier, "dropped", [](Splice& splice) { splice.remove(); });
  }

  void propose(const ir::Atomic& atomic) {
    propose_access(atomic.buffer, 2);
    offer(MutationKind::atomic, "made a load and a store", [atomic](Splice& splice) {
      constexpr std::array kOps{ir::Binary::add, ir::Binary::min, ir::Binary::max};
      const ir::Instruction old = splice.own();
      const ir::Type type = splice.type_of(old.operands[1]);
      const ir::ValueId loaded = old.results.front();
      splice.add_as({ir::Load{atomic.buffer, false}, {old.operands[0]}, {loaded}});
      const ir::ValueId updated =
          splice.add(ir::Binary{kOps.at(atomic.op)}, {loaded, old.operands[1]}, type);
      splice.own() = {ir::Store{atomic.buffer, false}, {old.operands[0], updated}};
    });
  }

  void propose(const ir::Fold& /*fold*/) {
    shift_both_ways("fold's begin", 0);
    shift_both_ways("fold's end", 1);
    for (size_t carry = 0; carry < own_->results.size(); ++carry) {
      if (kernel_.type_of(own_->results[carry]).dtype == DType::f32)
        offer(MutationKind::accumulator, fmt::format("carry {} kept in f16", carry),
              [=](Splice& splice) { splice.narrow(carry); });
    }
  }

  void propose_access(ir::BufferRef buffer, size_t mask) {
    shift_both_ways("index into " + kernel_.name_of(buffer), 0);
    if (own_->operands.size() > mask)
      drop_condition(fmt::format("mask on {}", kernel_.name_of(buffer)), mask);
  }

  void shift_both_ways(std::string_view what, size_t operand) {
    for (const int step : {-1, 1})
      offer(
          MutationKind::index, fmt::format("{} {:+}", what, step),
          [=](Splice& splice) { splice.shift(operand, step); }, operand, step);
  }
  void drop_condition(std::string_view what, size_t operand) {
    offer(
        MutationKind::guard, fmt::format("{} made true", what),
        [=](Splice& splice) { splice.set(operand, 1); }, operand);
  }
  void replace(MutationKind kind, const ir::Operation& other) {
    offer(kind, fmt::format("{} made {}", ir::mnemonic(own_->operation), ir::mnemonic(other)),
          [=](Splice& splice) { splice.own().operation = other; });
    all_.back().replacement = other;
  }
  void offer(MutationKind kind, std::string_view what, const std::function<void(Splice&)>& edit,
             std::optional<size_t> operand = {}, int step = 0) {
    const auto edit_in_place = [=](ir::Kernel& kernel, Block& block, size_t position) {
      Splice splice(kernel, block, position);
      edit(splice);
    };
    all_.push_back(
        {kind, place_, operand, step, {}, fmt::format("{}: {}", label_, what), edit_in_place});
  }
  ir::Type type_of_result() const { return kernel_.type_of(own_->results.front()); }

  const ir::Kernel& kernel_;
  Dataflow flow_;
  const ir::Instruction* own_ = nullptr;
  size_t place_ = 0;
  std::string label_;
  Named<int> ordinals_;
  std::vector<Mutation> all_;
};

/// Counts `place` down through the region, and edits the instruction at which it reaches 0.
bool edit_at(const Mutation& mutation, ir::Kernel& kernel, ir::Region& region, size_t& place) {
  for (size_t position = 0; position < region.instructions.size(); ++position) {
    if (place-- == 0) {
      mutation.edit(kernel, region.instructions, position);
      return true;
    }
    for (ir::Region& nested : region.instructions[position].regions) {
      if (edit_at(mutation, kernel, nested, place)) return true;
    }
  }
  return false;
}

}  // namespace

std::string_view name_of(MutationKind kind) {
  return enum_names<MutationKind>("comparison changed", "constant changed", "guard dropped",
                                  "barrier dropped", "index off by one", "operator swapped",
                                  "atomic made plain", "accumulator narrowed",
                                  "division made a reciprocal")[kind];
}

Program Mutation::apply(const ir::Kernel& kernel) const {
  ir::Kernel copy = kernel;
  size_t remaining = place;
  edit_at(*this, copy, copy.body, remaining);
  return Program(std::move(copy));
}

std::vector<Mutation> mutations_of(const ir::Kernel& kernel) {
  return Proposer(kernel).propose_all();
}

}  // namespace assay
