#include "properties/subjects/program/proposals.h"

#include <algorithm>

#include "core/catalog/selection.h"
#include "core/catalog/target.h"
#include "core/lower/support.h"
#include "core/tensor/composite.h"
#include "core/tensor/rewrite.h"

namespace assay {
namespace {

using namespace tensor;
using Proposal = std::optional<ValueId>;

Axes joined(Axes first, const Axes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Further axes that a value with these has room for.
Axes more_axes(Draft& d, const Axes& beside, size_t most, const Axes& also_taken = {}) {
  int64_t room = d.palette.most_elements;
  for (const tensor::Axis& axis : beside) room /= std::max<int64_t>(axis.extent, 1);
  const size_t count =
      std::min<size_t>(d.random.below(most + 1), Palette::kMostAxes - beside.size());
  return d.palette.axes(count, joined(beside, also_taken), room);
}

template <class Kind>
Kind::Op any_op(Draft& d) {
  while (true) {
    const auto op = static_cast<Kind::Op>(d.random.below(Kind::kNames.names.size()));
    if (lower::can_lower({Kind{op}})) return op;
  }
}

Proposal a_leaf(Draft& d) {
  const std::optional<DType> dtype = d.palette.dtype_for("constant");
  const size_t rank = d.palette.rank();
  return d.leaf(Type(*dtype, d.palette.axes(rank, {}, d.palette.most_elements)));
}

Proposal a_unary(Draft& d) {
  const Unary::Op op = any_op<Unary>(d);
  Proposal x = d.operand_for(Unary::kNames[op]);
  if (!x) return x;
  if ((op == Unary::log || op == Unary::sqrt || op == Unary::rsqrt || op == Unary::log1p) &&
      d.random.chance(50))
    x = d.emit.unary(Unary::abs, *x);
  return d.emit.unary(op, *x);
}

Proposal a_binary(Draft& d) {
  const Binary::Op op = any_op<Binary>(d);
  Proposal x = d.operand_for(Binary::kNames[op]);
  if (!x) return x;
  if (op == Binary::pow && d.random.chance(50)) x = d.emit.unary(Unary::abs, *x);
  // Simplifiers have rules for 0, which a constant of any value would seldom be.
  const ValueId y = d.random.chance(6) ? d.emit.zeros(Type(d.type_of(*x))) : d.like(d.type_of(*x));
  return d.random.chance(70) ? d.emit.binary(op, *x, y) : d.emit.binary(op, y, *x);
}

ValueId compared(Draft& d, ValueId x) {
  const Compare::Op op = any_op<Compare>(d);
  return d.emit.compare(op, x, d.like(d.type_of(x)));
}

Proposal a_compare(Draft& d) {
  const Proposal x = d.operand_for("lt");
  return x ? Proposal(compared(d, *x)) : x;
}

Proposal a_select(Draft& d) {
  const Proposal x = d.operand_for("lt");
  if (!x) return x;
  const Type& type = d.type_of(*x);
  const size_t kind = d.random.weighted({5, 3, 2});
  const ValueId predicate =
      kind == 0 ? compared(d, *x) : d.like(kind == 1 ? type.with(DType::i1) : Type(DType::i1));
  const std::optional<DType> other =
      d.random.chance(25) ? d.palette.dtype_for("select") : std::nullopt;
  const ValueId a = other ? d.like(type.with(*other)) : *x;
  return d.emit.select(predicate, a, d.like(d.type_of(a)));
}

/// A value that is only for storage goes straight on to another dtype, or else is an output.
Proposal a_conversion(Draft& d) {
  const Proposal x = d.operand_for("add");
  if (!x) return x;
  const auto converted = [&](ValueId value, DType to) {
    Convert op{to, Rounding::usual, d.random.chance(30)};
    if (is_float(d.type_of(value).dtype()) && to != DType::i1 && d.random.chance(50))
      op.rounding = d.random.among<Rounding>(
          {Rounding::nearest, Rounding::toward_zero, Rounding::down, Rounding::up});
    return d.emit.emit({op, {value}});
  };
  const DType to =
      d.random.chance(40) ? d.random.among(Palette::storage_dtypes()) : d.palette.any_dtype();
  const ValueId first = converted(*x, to);
  return is_storage_only(to) && d.random.chance(80) ? converted(first, d.palette.any_dtype())
                                                    : first;
}

/// Slices, flips, pads, joins, or takes windows along one axis.
Proposal a_rearrangement(Draft& d) {
  const Proposal x = d.operand_for("slice", 1);
  if (!x) return x;
  const Type& type = d.type_of(*x);
  const auto [axis, extent] = d.random.among(type.axes());
  const size_t kind = d.random.weighted({4, 1, 4, 4, 2});
  const bool has_room = 4 * type.elements() <= d.palette.most_elements;
  if (kind == 1) return d.emit.emit({composite_named("flip", {.axis = axis}), {*x}});
  if (kind == 0 || !has_room) {
    const int64_t start = d.random.between(0, extent / 2);
    return d.emit.emit(
        {Slice{axis, start, d.random.between(start, extent), d.random.between(1, 3)}, {*x}});
  }
  if (kind == 2) {
    const int64_t low = d.random.between(-extent / 2, 3);
    const int64_t high = d.random.between(-extent / 2, 3);
    const CompositeOptions options{
        .axis = axis, .low = low, .high = high, .interior = d.random.chance(25) ? 1 : 0};
    return d.emit.emit({composite_named("pad", options), {*x, d.like(Type(type.dtype()))}});
  }
  if (kind == 3) {
    Axes other = type.axes();
    other[type.position_of(axis)].extent = d.random.between(0, extent + 1);
    return d.emit.emit({Concat{axis}, d.random.shuffled<ValueId>(
                                          {*x, d.like(Type(type.dtype(), other)), d.like(type)})});
  }
  if (type.rank() == Palette::kMostAxes) return std::nullopt;
  return d.emit.emit({Windows{axis, d.palette.coin(1).name, d.random.between(1, 3),
                              d.random.between(1, 2), d.random.between(1, 2)},
                      {*x}});
}

Proposal a_broadcast(Draft& d) {
  const Proposal x = d.operand_for("broadcast");
  if (!x) return x;
  const Axes& own = d.type_of(*x).axes();
  return d.emit.broadcast(*x, joined(more_axes(d, own, 2), own));
}

Proposal a_broadcast_in_dim(Draft& d) {
  const Proposal x = d.operand_for("broadcast_in_dim");
  if (!x) return x;
  Axes mapped = d.type_of(*x).axes();
  for (tensor::Axis& axis : mapped) {
    if (axis.extent != 1 || product_of(mapped) > d.palette.most_elements / 8) continue;
    axis = d.palette.coin(d.random.between(0, 5));
  }
  Axes sizes = joined(mapped, more_axes(d, mapped, 2));
  if (d.random.chance(60)) sizes = d.random.shuffled(sizes);
  return d.emit.broadcast_in_dim(*x, sizes, names_of(mapped));
}

/// Regroups the prime factors of some adjacent axes.
Proposal a_reshape(Draft& d) {
  const Proposal x = d.operand_for("reshape");
  if (!x) return x;
  Axes axes = d.type_of(*x).axes();
  const int64_t first = d.random.between(0, std::ssize(axes));
  const int64_t end = d.random.between(first, std::ssize(axes));
  int64_t rest = product_of({axes.begin() + first, axes.begin() + end});
  const auto place = axes.erase(axes.begin() + first, axes.begin() + end);
  const auto room = static_cast<int64_t>(Palette::kMostAxes - axes.size());
  Axes parts(d.random.between(rest == 1 ? 0 : 1, std::min<int64_t>(room, 3)));
  for (tensor::Axis& part : parts) part = d.palette.coin(1);
  if (rest == 0) parts[d.random.below(parts.size())].extent = 0;
  for (int64_t factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) parts[d.random.below(parts.size())].extent *= factor;
  }
  axes.insert(place, parts.begin(), parts.end());
  return d.emit.reshape(*x, axes);
}

Proposal a_transpose(Draft& d) {
  const Proposal x = d.operand_for("transpose", d.random.chance(90) ? 2 : 0);
  return x ? Proposal(d.emit.transpose(*x, d.random.shuffled(d.type_of(*x).names()))) : x;
}

ValueId reduced(Draft& d, Reduce::Op op, ValueId x, bool is_trailing) {
  const Type& type = d.type_of(x);
  Names axes = is_trailing ? type.names() : d.random.shuffled(type.names());
  const int64_t kept =
      d.random.chance(5) ? std::ssize(axes) : d.random.below(std::max<size_t>(axes.size(), 1));
  axes.erase(axes.begin(), axes.begin() + kept);
  const ValueId init = d.random.chance(50) ? d.emit.constant({}, Reduce::identity(op, type.dtype()))
                                           : d.like(Type(type.dtype()));
  return d.emit.reduce(op, x, init, axes);
}

Proposal a_reduce(Draft& d) {
  const Reduce::Op op = any_op<Reduce>(d);
  const Proposal x = d.operand_for(Reduce::kNames[op], d.random.chance(95) ? 1 : 0);
  return x ? Proposal(reduced(d, op, *x, d.random.chance(40))) : x;
}

/// A row's statistic, applied back to the row, as a normalization does.
Proposal a_normalization(Draft& d) {
  const Reduce::Op op = any_op<Reduce>(d);
  const Proposal x = d.operand_for("sub", 1);
  if (!x) return x;
  ValueId statistic = reduced(d, op, *x, d.random.chance(85));
  if (d.random.chance(40))
    statistic = d.emit.binary(Binary::mul, statistic, d.like(d.type_of(statistic)));
  const ValueId spread =
      d.emit.broadcast_in_dim(statistic, d.type_of(*x).axes(), d.type_of(statistic).names());
  return d.emit.binary(d.random.chance(70) ? Binary::sub : Binary::mul, *x, spread);
}

/// Draws the axis too. The first is the likeliest, since the catalog's kernels take that.
std::pair<std::string, ValueId> indices_into(Draft& d, const Type& type) {
  const tensor::Axis axis = d.random.chance(40) ? type.axes().front() : d.random.among(type.axes());
  const Axes others = type.axes_without({axis.name});
  Axes axes = more_axes(d, others, 2);
  // An axis that both operands have is shared.
  if (!others.empty() && d.random.chance(25)) axes.push_back(d.random.among(others));
  return {axis.name, d.indices(d.random.shuffled(axes), axis.extent)};
}

Proposal a_gather(Draft& d) {
  const Proposal x = d.operand_for("gather", 1);
  if (!x) return x;
  const auto [axis, indices] = indices_into(d, d.type_of(*x));
  return d.emit.gather(*x, indices, axis);
}

Proposal a_scatter_add(Draft& d) {
  const Proposal x = d.operand_for("scatter_add", 1);
  if (!x) return x;
  const auto [axis, indices] = indices_into(d, d.type_of(*x));
  const ValueId updates = d.like(infer_type(d.recorded(), {Gather{axis}, {*x, indices}}));
  return d.emit.scatter_add(*x, indices, updates, axis);
}

Proposal a_cross_entropy(Draft& d) {
  const Proposal x = d.operand_for("sparse_cross_entropy", 1);
  if (!x) return x;
  const Type& type = d.type_of(*x);
  const tensor::Axis axis = d.random.chance(50) ? type.axes().back() : d.random.among(type.axes());
  return d.emit.sparse_cross_entropy(*x, d.indices(type.axes_without({axis.name}), axis.extent),
                                     axis.name);
}

Proposal a_dot_general(Draft& d) {
  const Proposal x = d.operand_for("dot_general", d.random.chance(90) ? 1 : 0);
  if (!x) return x;
  const Type& type = d.type_of(*x);
  DotGeneral dot;
  Axes kept;
  Axes right;
  for (const tensor::Axis& axis : d.random.shuffled(type.axes())) {
    const size_t role = d.random.weighted({dot.contract.left.empty() ? 12 : 1, 2, 4});
    if (role != 0) kept.push_back(axis);
    if (role == 2) continue;
    right.push_back(d.random.chance(20) ? d.palette.coin(axis.extent) : axis);
    AxisPairs& pairs = role == 0 ? dot.contract : dot.batch;
    pairs.left.push_back(axis.name);
    pairs.right.push_back(right.back().name);
  }
  right = joined(right, more_axes(d, kept, 2, type.axes()));
  if (right.size() > Palette::kMostAxes || product_of(right) > d.palette.most_elements)
    return std::nullopt;
  if (d.random.chance(60)) right = d.random.shuffled(right);
  return d.emit.dot_general(*x, d.like(Type(type.dtype(), right)), dot.contract, dot.batch);
}

/// An axis for each of the op's sizes. Those of its main input are `lent`, if there are any.
Named<tensor::Axis> axes_for_sizes(Draft& d, const OpSignature& op, Axes lent) {
  Named<tensor::Axis> axes;
  for (size_t i = 0; i < lent.size(); ++i) axes[op.main_input().axes[i]] = lent[i];
  for (const SizeSpec& size : op.sizes) {
    if (axes.contains(size.name)) continue;
    const Axes more = more_axes(d, lent, 9);
    lent.push_back(axes[size.name] = more.empty() ? d.palette.coin(1) : more.front());
  }
  return axes;
}

/// The catalog's kernels take only i32 indices.
ValueId narrow_indices(Draft& d, const Axes& axes, int64_t extent) {
  const ValueId indices = d.indices(axes, extent);
  return d.type_of(indices).dtype() == DType::i32 ? indices : d.emit.convert(indices, DType::i32);
}

Proposal a_custom_call(Draft& d) {
  const Family& family = family_of(d.palette.callees[d.random.below(d.palette.callees.size())]);
  const OpSignature& op = family.signature();
  const std::optional<DType> dtype = op.is_binning() ? DType::f32 : d.palette.dtype_for("exp");
  if (!dtype || std::ranges::count(family.variants.front().dtypes, *dtype) == 0)
    return std::nullopt;

  // A value that is at hand becomes the main input, if it has the right number of axes.
  const Proposal x = d.operand_for("exp");
  const bool lends =
      x && d.type_of(*x).dtype() == *dtype && d.type_of(*x).rank() == op.main_input().axes.size();
  const Named<tensor::Axis> axes = axes_for_sizes(d, op, lends ? d.type_of(*x).axes() : Axes{});
  Request request{*dtype, kind_of(op.name)};
  for (const SizeSpec& size : op.sizes) {
    request.sizes[size.name] = axes.at(size.name).extent;
    if (request.sizes[size.name] < size.min) return std::nullopt;
  }
  const auto type_for = [&](const BufferSpec& spec) {
    Axes own;
    for (const std::string& size : spec.axes) own.push_back(axes.at(size));
    return Type(spec.dtype(*dtype), own);
  };

  ValueIds operands;
  for (const BufferSpec& spec : std::span(op.buffers).subspan(1)) {
    if (!spec.indexed_axis.empty()) {
      operands.push_back(
          narrow_indices(d, type_for(spec).axes(), request.sizes.at(spec.indexed_axis)));
    } else {
      operands.push_back(lends && operands.empty() ? *x : d.like(type_for(spec)));
    }
  }
  for (const ScalarSpec& spec : op.scalars) {
    const double value =
        spec.role == ScalarRole::bin_origin ? -1 : d.random.among<double>({0.1, 0.5});
    operands.push_back(d.emit.full_float(Type(DType::f32), spec.default_value.value_or(value)));
  }
  request.allows_tensor_cores = false;
  const Processor processor = d.random.chance(50) ? Processor::gpu : Processor::cpu;
  Instance callee = specialize(request, processor);
  // The choice among those depends on this machine's processor, as a case must not.
  if (callee.variant().made_for == Processor::cpu)
    callee.schedule = d.random.among(callee.variant().listed);
  return d.emit.custom_call(target_of(callee), operands, type_for(op.result()));
}

/// What a body gives for a carry: mostly something new, but also itself or another carry.
ValueId next_carry(Draft& body, const Type& type) {
  ValueIds known = body.adopted();
  std::erase_if(known, [&](ValueId value) { return body.type_of(value) != type; });
  const ValueId chosen = body.random.chance(50) ? known.back() : body.random.among(known);
  if (body.random.chance(50)) return chosen;
  if (is_storage_only(type.dtype())) return chosen;
  const auto op = type.dtype() == DType::i1
                      ? Binary::min
                      : body.random.among<Binary::Op>({Binary::add, Binary::sub, Binary::mul});
  return body.emit.binary(op, chosen, body.like(type));
}

Proposal a_scan(Draft& d) {
  constexpr int kDeepest = 3;
  ValueIds inits;
  for (size_t count = 1 + d.random.weighted({30, 40, 16, 4, 2, 1, 1, 3}); inits.size() < count;) {
    const Proposal init = !inits.empty() && d.random.chance(60) ? d.like(d.type_of(inits.back()))
                                                                : d.operand_for("scan");
    if (!init || d.depth() == kDeepest) return std::nullopt;
    inits.push_back(*init);
  }
  Draft body(d, inits);
  for (int64_t count = d.random.between(0, 3); count > 0; --count) propose_operation(body);
  if (const Proposal nested = d.random.chance(25) ? a_scan(body) : std::nullopt)
    body.adopt(*nested);
  ValueIds outputs;
  for (const ValueId init : inits) outputs.push_back(next_carry(body, d.type_of(init)));
  const auto length = d.random.among<int64_t>({0, 1, 2, 2, 3, 3, 4, d.depth() == 0 ? 19 : 2});
  const ValueId scan = d.emit.scan(without_dead_code(body.finish(outputs)), inits, length);
  for (size_t carry = 1; carry < inits.size(); ++carry) {
    if (d.random.chance(50)) d.adopt(d.emit.projection(scan, carry));
  }
  return scan;
}

}  // namespace

bool propose_operation(Draft& draft) {
  static const std::vector<std::pair<int, Proposal (*)(Draft&)>> proposers{
      {1, a_leaf},        {24, a_unary},        {24, a_binary},          {4, a_compare},
      {6, a_select},      {3, a_broadcast},     {3, a_broadcast_in_dim}, {5, a_reshape},
      {6, a_transpose},   {7, a_reduce},        {5, a_normalization},    {4, a_gather},
      {4, a_scatter_add}, {3, a_cross_entropy}, {5, a_dot_general},      {6, a_custom_call},
      {5, a_scan},        {8, a_conversion},    {10, a_rearrangement}};
  std::vector<int> weights;
  for (const auto& proposer : proposers) weights.push_back(proposer.first);
  const Proposal proposal = proposers[draft.random.weighted(weights)].second(draft);
  return proposal && draft.adopt(*proposal);
}

}  // namespace assay
