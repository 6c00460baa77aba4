#include "core/lower/expression.h"

#include <cmath>
#include <numeric>
#include <set>
#include "core/lower/conversion.h"
#include "core/lower/support.h"

namespace assay::lower {
namespace {

using tensor::Axes;
using tensor::Type;
using Values = Builder::Values;

/// Whether the kernel of `root` finds the value in a buffer.
bool is_loaded(const Fusion& fusion, ValueId root, ValueId value) {
  return value != root && fusion[value].placement != Placement::inlined &&
         !fusion.program().uniform_constant(value);
}

// NaN is the identity of a float max that ignores it, where -inf would show through a row of NaN.
Reduction reduction_for(tensor::Reduce::Op op, DType dtype) {
  Reduction reduction = std::array{kSum, kMax, kMin}.at(op);
  if (op != tensor::Reduce::sum && is_float(dtype)) reduction.identity = NAN;
  return reduction;
}

Value unchanged(const Value& x, const Site& /*site*/) { return x; }

}  // namespace

Footprint::Footprint(const Fusion& fusion, ValueId root, const ValueIds& wanted) {
  const tensor::Program& program = fusion.program();
  std::set<ValueId> seen;
  ValueIds waiting(wanted.rbegin(), wanted.rend());
  while (!waiting.empty()) {
    const ValueId value = waiting.back();
    waiting.pop_back();
    if (program.type_of(value).elements() == 0 || !seen.insert(value).second) continue;
    if (is_loaded(fusion, root, value)) {
      inputs.push_back(value);
      continue;
    }
    const tensor::Operation& operation = program.operation_of(value);
    const bool is_scalar_spread =
        operation.is_layout() && program.operand_type(value, 0).elements() == 1;
    needs_coordinates =
        needs_coordinates || !(operation.is_elementwise() || operation.is<tensor::Constant>() ||
                               is_scalar_spread || keeps_order(program, value));
    has_loops = has_loops || needs_loop(operation);
    waiting.insert(waiting.end(), operation.operands.rbegin(), operation.operands.rend());
  }
}

/// Each overload gives one operation's elements at the site.
class Expression::Emission {
 public:
  Emission(Expression& expression, ValueId value, Site& site)
      : e_(expression),
        k_(expression.k_),
        program_(expression.fusion_.program()),
        value_(value),
        result_(program_.type_of(value)),
        site_(site) {}

  Value operator()(const auto& /*never_inlined*/) const {
    throw BuildError("{} cannot be fused", mnemonic(program_.operation_of(value_)));
  }

  Value operator()(const tensor::Constant& op) const {
    return k_.constant(op.uniform()->cast(computed_as(result_.dtype())));
  }
  Value operator()(const tensor::Iota& op) const {
    return cast(site_.expand(own_coordinates().at(op.axis)), computed_as(result_.dtype()));
  }

  Value operator()(const tensor::Unary& op) const { return unary(*in_ir<ir::Unary>(op), here(0)); }

  Value operator()(const tensor::Binary& op) const {
    const Value a = here(0);
    return binary(*in_ir<ir::Binary>(op), a, here(1));
  }

  Value operator()(const tensor::Convert& op) const { return convert(op, here(0)); }

  Value operator()(const tensor::Compare& op) const {
    using C = ir::Compare;
    constexpr std::array kOps{C::lt, C::le, C::gt, C::ge, C::eq, C::ne};
    const Value a = here(0);
    return to_i32(compare(kOps.at(op.op), a, here(1)));
  }
  Value operator()(const tensor::Select& /*op*/) const {
    const Int predicate(type(0).elements() == result_.elements() ? here(0) : at(0, {}));
    const Value a = here(1);
    return choose_value(predicate != 0, a, here(2));
  }

  Value operator()(const tensor::Reshape& /*op*/) const { return here(0); }
  Value operator()(const tensor::Broadcast& /*op*/) const { return rearranged(); }
  Value operator()(const tensor::BroadcastInDim& /*op*/) const { return rearranged(); }
  Value operator()(const tensor::Transpose& /*op*/) const { return rearranged(); }

  Value operator()(const tensor::Slice& op) const {
    Coordinates coordinates = own_coordinates();
    Coordinate& along = coordinates.at(op.axis);
    const int64_t start = op.first(type(0).axis(op.axis).extent);
    along = {along.base * op.step + start, along.step * op.step,
             std::gcd(along.multiple * op.step, start)};
    return at(0, coordinates);
  }

  Value operator()(const tensor::Windows& op) const {
    Coordinates coordinates = own_coordinates();
    Coordinate& along = coordinates.at(op.axis);
    along = {site_.expand(along) * op.stride + site_.expand(coordinates.at(op.taps)) * op.dilation};
    return at(0, coordinates);
  }

  // Every part is read, each at the nearest position that it has.
  Value operator()(const tensor::Concat& op) const {
    Coordinates coordinates = own_coordinates();
    const Int position = site_.expand(coordinates.at(op.axis));
    std::optional<Value> chosen;
    int64_t start = 0;
    for (size_t part = 0; part < program_.operation_of(value_).operands.size(); ++part) {
      const int64_t extent = type(part).axis(op.axis).extent;
      if (extent == 0) continue;
      coordinates.at(op.axis) = {min(max(position - start, 0), extent - 1)};
      const Value own = at(part, coordinates);
      chosen = chosen ? choose_value(position >= start, own, *chosen) : own;
      start += extent;
    }
    return *chosen;
  }

  Value operator()(const tensor::Gather& op) const {
    const int64_t extent = type(0).axis(op.axis).extent;
    if (extent == 0) return number(0);
    Coordinates coordinates = own_coordinates();
    const Int index = to_i64(at(1, coordinates));
    coordinates.insert_or_assign(op.axis, Coordinate{min(max(index, 0), extent - 1)});
    return at(0, coordinates);
  }

  Value operator()(const tensor::Reduce& op) const {
    const Value init = at(1, {});
    if (type(0).elements() == 0) return init;
    const Reduction reduction = reduction_for(op.op, result_.dtype());
    return reduction(init, fold_operand(reduction, unchanged));
  }

  Value operator()(const tensor::SparseCrossEntropy& op) const {
    if (type(0).elements() == 0) return number(NAN);
    const Int target = to_i64(here(1));
    // The target's logit comes from a pass too. Computed on its own it could differ in its last
    // bits from the one in the sum, as a maths function's scalar and vector forms do.
    const auto if_target = [&](const Value& x, const Site& site) {
      const Int position = site.expand(site.coordinates(type(0).axes()).at(op.axis));
      return select(position == target, Float(x), NAN);
    };
    const Float peak(fold_operand(kMax, unchanged));
    const Float total(
        fold_operand(kSum, [&](const Value& x, const Site&) { return exp(Float(x) - peak); }));
    const Float picked(
        fold_operand(reduction_for(tensor::Reduce::max, result_.dtype()), if_target));
    return log(total) - (picked - peak);
  }

  Value operator()(const tensor::DotGeneral& op) const {
    if (type(0).elements() == 0) return number(0);
    const Coordinates own = own_coordinates();
    const auto add_product = [&](const Coordinates& summed, const Value& sum) -> Value {
      Coordinates left = summed;
      left.insert(own.begin(), own.end());
      Coordinates right;
      for (const tensor::AxisPairs* pairs : {&op.batch, &op.contract}) {
        for (size_t i = 0; i < pairs->left.size(); ++i)
          right.emplace(pairs->right[i], left.at(pairs->left[i]));
      }
      right.insert(own.begin(), own.end());
      const Value a = at(0, left);
      const Value b = at(1, right);
      if (is_float(sum.dtype())) return fma(Float(a), Float(b), Float(sum));
      return Int(a) * Int(b) + Int(sum);
    };
    return loop(type(0).axes_named(op.contract.left), 0, add_product);
  }

 private:
  ValueId operand(size_t index) const { return program_.operation_of(value_).operands[index]; }
  const Type& type(size_t index) const { return program_.operand_type(value_, index); }
  Coordinates own_coordinates() const { return site_.coordinates(result_.axes()); }

  Value number(double value, int lanes = 1) const {
    return k_.constant(Scalar::from_double(computed_as(result_.dtype()), value), lanes);
  }

  Value here(size_t index) const { return e_.at(operand(index), site_); }
  Value at(size_t index, const Coordinates& coordinates) const {
    Site site = site_.moved_to(type(index).axes(), coordinates);
    return e_.at(operand(index), site);
  }

  Value rearranged() const {
    if (keeps_order(program_, value_)) return here(0);
    if (type(0).elements() == 1) return at(0, {});
    const Coordinates own = own_coordinates();
    Coordinates coordinates;
    const tensor::Operation& operation = program_.operation_of(value_);
    for (size_t i = 0; const size_t destination : destinations(operation, type(0), result_))
      coordinates.emplace(type(0).axes()[i++].name, own.at(result_.axes()[destination].name));
    return at(0, coordinates);
  }

  /// This thread alone steps through the axes.
  Value loop(const Axes& axes, double initial,
             const std::function<Value(const Coordinates&, const Value&)>& step) const {
    const int64_t count = product_of(axes);
    return k_.fold({0, count}, number(initial, site_.lanes()),
                   [&](const Int& i, const Value& total) {
                     return step(Site::at(i, count).coordinates(axes), total);
                   });
  }

  Value fold_operand(const Reduction& reduction,
                     const std::function<Value(Value, const Site&)>& term) const {
    if (e_.fusion_[value_].is_cooperative) {
      const Value identity = number(reduction.identity, static_cast<int>(k_.schedule().vector));
      const Values total =
          e_.pass({identity}, [&](Site& site, const Index& run, const Values& sum) {
            return Values{
                reduction(sum[0], masked(reduction, term(e_.at(operand(0), site), site), run))};
          });
      return reduce_threads(reduction, total[0]);
    }
    const Coordinates own = own_coordinates();
    const auto step = [&](Coordinates coordinates, const Value& total) {
      coordinates.insert(own.begin(), own.end());
      Site site = site_.moved_to(type(0).axes(), coordinates);
      return reduction(total, term(e_.at(operand(0), site), site));
    };
    return loop(folded_axes(program_, value_), reduction.identity, step);
  }

  Expression& e_;
  Builder& k_;
  const tensor::Program& program_;
  ValueId value_;
  const Type& result_;
  Site& site_;
};

Expression::Expression(Builder& k, const Fusion& fusion, ValueId root, const ValueIds& inputs)
    : k_(k), fusion_(fusion), root_(root) {
  for (const ValueId input : inputs) {
    buffers_.emplace(input, k.buffer<Value>(fmt::format("in{}", buffers_.size()),
                                            fusion.program().type_of(input).dtype()));
  }
}

Value Expression::at(ValueId value, Site& site) {
  if (const auto found = per_row_.find(value); found != per_row_.end()) return found->second;
  if (const auto found = site.known.find(value); found != site.known.end()) return found->second;
  const Value result = is_loaded(fusion_, root_, value)
                           ? load(value, site)
                           : std::visit(Emission(*this, value, site),
                                        fusion_.program().operation_of(value).attributes);
  site.known.emplace(value, result);
  return result;
}

Value Expression::load(ValueId value, const Site& site) const {
  const Buffer<Value>& buffer = buffers_.at(value);
  // The second pass finds its own row in the cache, which leaves memory free to fetch the next.
  if (is_in_pass_ && passes_ == 1 &&
      fusion_.program().type_of(value).elements() == row_->split.rows * row_->split.cols) {
    if (const Coordinate place = site.flat(); place.step == 1)
      buffer.prefetch(place.base + row_->split.cols);
  }
  return cast(site.load(buffer), computed_as(buffer.dtype()));
}

void Expression::enter_row(const SharedRow& row) {
  row_ = row;
  Site site = Site::at(row.index, row.split.rows);
  for (const ValueId value : fusion_[root_].per_row) per_row_.emplace(value, at(value, site));
}

Values Expression::pass(const Values& initial,
                        const std::function<Values(Site&, const Index&, const Values&)>& body) {
  is_in_pass_ = true;
  Values result =
      k_.fold_runs(k_.i64(0), row_->length, row_->aligned, initial,
                   [&](const Index& run, const Values& carries) {
                     Site site = Site::of_run(row_->index, row_->split.rows, run, row_->split.cols);
                     return body(site, run, carries);
                   });
  is_in_pass_ = false;
  ++passes_;
  return result;
}

}  // namespace assay::lower
