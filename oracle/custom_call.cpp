#include "oracle/custom_call.h"

#include "oracle/bounds/definitions.h"
#include "oracle/reference.h"

namespace assay::oracle {
namespace {

/// Moves both ends out by the radius, and takes in what the flags allow.
Bounds widened(Bounds x, const Allowed& allowed, DType dtype) {
  if (allowed.is_anything()) return Bounds::anything(x.value);
  if (!is_float(dtype)) return x;
  if (allowed.radius > 0 && std::isfinite(allowed.value)) {
    const Real reach = allowed.radius + 0x1p-52 * std::abs(allowed.value);
    x.low -= reach;
    x.high += reach;
  }
  if ((allowed.flags & Allowed::kZero) != 0) x.include(std::copysign(0.0L, allowed.value));
  if ((allowed.flags & Allowed::kNan) != 0) x.include(NAN);
  if ((allowed.flags & Allowed::kPositiveInfinity) != 0) x.include(kRealInfinity);
  if ((allowed.flags & Allowed::kNegativeInfinity) != 0) x.include(-kRealInfinity);
  if ((allowed.flags & Allowed::kSignedZero) == 0) x.free_zero_sign();
  return x;
}

/// Whether storing it leaves one possibility for each element.
bool is_exact(const BoundsTensor& operand, DType dtype) {
  for (int64_t i = 0; i < operand.size(); ++i) {
    const Bounds x = operand[i].stored(dtype);
    if (x.has_numbers() && (x.may_be_nan || !x.is_one_number())) return false;
  }
  return true;
}

}  // namespace

// An op's reference is sharp, and knows the op's rewrites, but only for exact inputs. For others
// the definition carries their radii through, and the reference's at the true inputs comes on top.
BoundsTensor evaluate_call(const tensor::CallBinding& binding,
                           const std::vector<BoundsTensor>& operands, const Contract& contract) {
  const OpSignature& op = *binding.op;
  const DType dtype = op.result().dtype(binding.dtype);
  const int64_t size = element_count(op.result().shape(binding.sizes));
  const Arithmetic storing(dtype, contract);
  const Definition definition = find_definition(op.name);
  const BoundsCall bounds_call{Arithmetic(DType::f32, contract), binding.sizes, binding.scalars,
                               operands};
  if (!find_reference(op.name)) {
    const BoundsTensor result = definition(bounds_call);
    return BoundsTensor::derived(size, {result},
                                 [=](int64_t i) { return storing.rounded(result[i]); });
  }

  OpCall call{&op, binding.dtype, binding.sizes, binding.scalars};
  call.buffers.emplace_back(dtype, has_contents(op.result().role) ? call.result_shape() : Shape{0});
  bool has_exact_inputs = true;
  for (size_t i = 1; i < op.buffers.size(); ++i) {
    const DType stored = op.buffers[i].dtype(binding.dtype);
    call.buffers.push_back(operands[i - 1].true_values(stored, op.buffers[i].shape(call.sizes)));
    has_exact_inputs = has_exact_inputs && is_exact(operands[i - 1], stored);
  }
  std::optional<BoundsTensor> carried;
  if (!has_exact_inputs && definition) carried = definition(bounds_call);
  const auto element = [=, allowed = allowed_results(call, contract)](int64_t i) {
    const Real value = allowed[i].value;
    if (!has_exact_inputs && !carried)
      return is_float(dtype) ? Bounds::anything(value) : storing.any_integer(value);
    Bounds x = Bounds::exactly(value);
    if (carried) x.include((*carried)[i]);
    return storing.rounded(widened(x, allowed[i], dtype));
  };
  return BoundsTensor::derived(size, carried ? std::vector{*carried} : operands, element);
}

}  // namespace assay::oracle
