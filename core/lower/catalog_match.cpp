#include "core/lower/catalog_match.h"

#include "core/tensor/rewrite.h"

namespace assay::lower {
namespace {

using tensor::Axes;
using tensor::Operation;
using tensor::Type;

bool is_catalog_dtype(DType dtype) { return dtype == DType::f32 || is_half(dtype); }

/// The groups of axes that make a dot_general a batch of matrix products.
struct MatrixAxes {
  MatrixAxes(const tensor::DotGeneral& dot, const Type& a, const Type& b)
      : left{a.axes_named(dot.batch.left), dot.left_free(a), a.axes_named(dot.contract.left)},
        right{b.axes_named(dot.batch.right), b.axes_named(dot.contract.right), dot.right_free(b)} {}

  /// batch, m, k; and batch, k, n.
  std::array<Axes, 3> left;
  std::array<Axes, 3> right;
};

bool has_order(const Type& type, const std::array<Axes, 3>& groups) {
  return is_ordered_as(type, {groups[0], groups[1], groups[2]});
}

/// Each overload gives the op's name and sizes.
class Matcher {
 public:
  using Match = std::optional<std::pair<std::string_view, Sizes>>;

  Matcher(const tensor::Program& program, ValueId value)
      : program_(program), value_(value), result_(program.type_of(value)) {}

  Match operator()(const auto& /*other*/) const { return std::nullopt; }

  Match operator()(const tensor::Binary& op) const {
    if (op.op != tensor::Binary::add) return std::nullopt;
    return {{"add", {{"n", result_.elements()}}}};
  }

  Match operator()(const tensor::Reduce& op) const {
    const auto init = program_.uniform_constant(program_.operation_of(value_).operands[1]);
    if (init != tensor::Reduce::identity(op.op, result_.dtype())) return std::nullopt;
    return of_rows(enum_names<tensor::Reduce::Op>("row_sum", "row_max", "row_min")[op.op]);
  }

  Match operator()(const tensor::SparseCrossEntropy& /*op*/) const {
    return in(1).dtype() == DType::i32 ? of_rows("cross_entropy") : std::nullopt;
  }

  /// The leading axes, as one, change places with the rest.
  Match operator()(const tensor::Transpose& /*op*/) const {
    const Axes& axes = in(0).axes();
    for (auto cut = axes.begin(); cut != axes.end(); ++cut) {
      const Axes rows(axes.begin(), cut);
      const Axes cols(cut, axes.end());
      if (product_of(rows) > 1 && product_of(cols) > 1 && is_ordered_as(result_, {cols, rows}))
        return {{"transpose", {{"rows", product_of(rows)}, {"cols", product_of(cols)}}}};
    }
    return std::nullopt;
  }

  Match operator()(const tensor::Gather& op) const { return by_index("gather", op.axis); }

  // Each row of the catalog's kernel searches all the indices. That must cost less than the data.
  Match operator()(const tensor::ScatterAdd& op) const {
    const int64_t searched = in(0).axis(op.axis).extent * in(1).elements();
    if (searched > 4 * (in(0).elements() + in(2).elements())) return std::nullopt;
    return by_index("scatter_add", op.axis);
  }

  Match operator()(const tensor::DotGeneral& op) const {
    const MatrixAxes axes(op, in(0), in(1));
    if (!has_order(in(0), axes.left) || !has_order(in(1), axes.right)) return std::nullopt;
    return {{"matmul",
             {{"batch", product_of(axes.left[0])},
              {"m", product_of(axes.left[1])},
              {"k", product_of(axes.left[2])},
              {"n", product_of(axes.right[2])}}}};
  }

 private:
  const Type& in(size_t operand) const { return program_.operand_type(value_, operand); }

  Match of_rows(std::string_view op) const {
    if (!folds_rows(program_, value_)) return std::nullopt;
    return {{op, {{"rows", result_.elements()}, {"cols", in(0).elements() / result_.elements()}}}};
  }

  Match by_index(std::string_view op, const std::string& axis) const {
    const tensor::Axis& rows = in(0).axis(axis);
    const Axes cols = in(0).axes_without({axis});
    const auto is_shared = [&](const tensor::Axis& other) { return in(1).has(other.name); };
    if (in(1).dtype() != DType::i32 || std::ranges::any_of(cols, is_shared)) return std::nullopt;
    const auto place = static_cast<int64_t>(in(0).position_of(axis));
    if (tensor::product_of({cols.begin(), cols.begin() + place}) != 1) return std::nullopt;
    return {{op, {{"rows", rows.extent}, {"cols", product_of(cols)}, {"count", in(1).elements()}}}};
  }

  const tensor::Program& program_;
  ValueId value_;
  const Type& result_;
};

class OrderMatmulOperands final : public tensor::RewritingLayer {
 public:
  using RewritingLayer::RewritingLayer;

  ValueId bind(Operation operation, Type type) override {
    if (const auto* dot = operation.as<tensor::DotGeneral>();
        dot && is_catalog_dtype(type.dtype())) {
      ValueIds& in = operation.operands;
      const MatrixAxes axes(*dot, below.type_of(in[0]), below.type_of(in[1]));
      in = {ordered(in[0], axes.left), ordered(in[1], axes.right)};
    }
    return RewritingLayer::bind(std::move(operation), std::move(type));
  }

 private:
  ValueId ordered(ValueId operand, const std::array<Axes, 3>& groups) const {
    if (has_order(below.type_of(operand), groups)) return operand;
    tensor::Names order;
    for (const Axes& group : groups) std::ranges::copy(names_of(group), std::back_inserter(order));
    return below.transpose(operand, order);
  }
};

}  // namespace

std::optional<tensor::CallBinding> match_catalog(const tensor::Program& program, ValueId value) {
  const Operation& operation = program.operation_of(value);
  const Type& type = program.type_of(value);
  if (!is_catalog_dtype(type.dtype()) || type.elements() == 0) return std::nullopt;
  const Matcher::Match match = std::visit(Matcher(program, value), operation.attributes);
  if (!match) return std::nullopt;
  tensor::CallBinding binding{
      &op_named(match->first), type.dtype(), match->second, {}, operation.operands};
  binding.inputs.resize(binding.op->buffers.size() - 1);
  return binding;
}

std::unique_ptr<tensor::Layer> order_matmul_operands(tensor::Layer& next) {
  return std::make_unique<OrderMatmulOperands>(next);
}

}  // namespace assay::lower
