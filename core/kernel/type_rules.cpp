#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/util/integer.h"
#include "core/kernel/fragments.h"
#include "core/kernel/print.h"
#include "core/kernel/verify.h"

namespace assay::ir {
namespace {

using Types = std::vector<Type>;

constexpr Type kBool{DType::i1};
constexpr Type kI32{DType::i32};

// f16 and bf16 are storage formats; the builder computes on them through f32.
bool is_real(DType dtype) { return dtype == DType::f32 || dtype == DType::f64; }
bool is_whole(DType dtype) { return is_integer(dtype) && !is_storage_only(dtype); }
bool is_number(DType dtype) { return is_real(dtype) || is_whole(dtype); }
bool is_index(Type type) { return is_whole(type.dtype) && type.lanes == 1; }
bool is_mask_for(Type mask, Type value) {
  return mask.dtype == DType::i1 && (mask.lanes == 1 || mask.lanes == value.lanes);
}

bool accepts(Binary::Op op, DType dtype) {
  if (op <= Binary::max) return is_number(dtype);
  if (op == Binary::pow) return is_real(dtype);
  return is_whole(dtype) || (op >= Binary::bit_and && dtype == DType::i1);
}

/// Each overload says whether the instruction is well typed.
class TypeRules {
 public:
  TypeRules(const Kernel& kernel, const Instruction& instruction)
      : kernel_(kernel),
        regions_(instruction.regions),
        in_(types_of(instruction.operands)),
        out_(types_of(instruction.results)) {}

  bool operator()(const Constant& op) const {
    if (!has(0, 1)) return false;
    const DType dtype = out_[0].dtype;
    return 64 - std::countl_zero(op.bits) <= (dtype == DType::i1 ? 1 : 8 * size_of(dtype));
  }
  bool operator()(const Argument& op) const {
    return has(0, 1) && op.parameter < kernel_.parameters.size() &&
           !kernel_.parameters[op.parameter].is_buffer &&
           out_[0] == Type{kernel_.parameters[op.parameter].dtype};
  }
  bool operator()(const LaunchId& /*op*/) const { return has(0, 1) && out_[0] == kI32; }
  bool operator()(const Unary& op) const {
    return is_uniform(1) && (op.op <= Unary::abs ? is_number : is_real)(out_[0].dtype);
  }
  bool operator()(const Binary& op) const { return is_uniform(2) && accepts(op.op, out_[0].dtype); }
  bool operator()(const Fma& /*op*/) const { return is_uniform(3) && is_real(out_[0].dtype); }
  bool operator()(const Compare& /*op*/) const {
    return has(2, 1) && in_[0] == in_[1] && is_number(in_[0].dtype) &&
           out_[0] == Type{DType::i1, in_[0].lanes};
  }
  bool operator()(const Select& /*op*/) const {
    return has(3, 1) && is_mask_for(in_[0], out_[0]) && in_[1] == out_[0] && in_[2] == out_[0];
  }
  bool operator()(const Cast& /*op*/) const {
    return has(1, 1) && in_[0].lanes == out_[0].lanes && in_[0].dtype != out_[0].dtype;
  }
  bool operator()(const Splat& /*op*/) const { return has(1, 1) && in_[0] == Type{out_[0].dtype}; }
  bool operator()(const LaneIndex& /*op*/) const {
    return has(0, 1) && out_[0].dtype == DType::i32;
  }
  bool operator()(const Slice& op) const {
    return has(1, 1) && in_[0].dtype == out_[0].dtype && op.first >= 0 &&
           op.first <= in_[0].lanes - out_[0].lanes;
  }
  bool operator()(const IsAligned& op) const {
    return has(0, 1) && is_buffer(op.buffer) && is_power_of_two(op.lanes) && out_[0] == kBool;
  }
  bool operator()(const Load& op) const {
    return (has(1, 1) || (has(2, 1) && is_mask_for(in_[1], out_[0]))) && moves(op.buffer, out_[0]);
  }
  bool operator()(const Store& op) const {
    return (has(2, 0) || (has(3, 0) && is_mask_for(in_[2], in_[1]))) && moves(op.buffer, in_[1]);
  }
  bool operator()(const Prefetch& op) const {
    return has(1, 0) && is_buffer(op.buffer) && is_index(in_[0]);
  }
  bool operator()(const Atomic& op) const {
    return has(2, 1) && moves(op.buffer, in_[1]) && in_[1] == out_[0] && out_[0].lanes == 1 &&
           (op.op == Atomic::add ? is_number : is_whole)(out_[0].dtype);
  }
  bool operator()(const Barrier& /*op*/) const { return has(0, 0); }
  bool operator()(const Shuffle& /*op*/) const {
    return has(2, 1) && in_[0] == out_[0] && in_[0].lanes == 1 && in_[1] == kI32;
  }
  bool operator()(const Mma& /*op*/) const {
    return has(3, 1) && is_half(in_[0].dtype) && in_[0].lanes == fragments::kLeftLanes &&
           in_[1] == Type{in_[0].dtype, fragments::kRightLanes} &&
           in_[2] == Type{DType::f32, fragments::kSumLanes} && out_[0] == in_[2];
  }
  bool operator()(const LoadMatrices& op) const {
    return has(1, 1) && op.buffer.space == Space::shared && moves(op.buffer, out_[0]) &&
           is_half(out_[0].dtype) && out_[0].lanes == fragments::kLeftLanes;
  }
  bool operator()(const StartCopy& op) const {
    if (!has(3, 0) || !is_buffer(op.source) || op.source.space != Space::global) return false;
    const DType dtype = kernel_.dtype_of(op.source);
    const int64_t bytes = size_of(dtype) * op.lanes;
    return op.buffer.space == Space::shared && moves(op.buffer, {dtype}) && is_index(in_[1]) &&
           in_[2] == kBool && size_of(dtype) <= 4 && (bytes == 4 || bytes == 8 || bytes == 16);
  }
  bool operator()(const AwaitCopies& op) const { return has(0, 0) && op.pending >= 0; }
  bool operator()(const Guard& /*op*/) const {
    return in_ == Types{kBool} && regions_.size() == 2 && fits(regions_[0], {}) &&
           fits(regions_[1], {});
  }
  bool operator()(const Fold& /*op*/) const {
    if (in_.size() < 3 || regions_.size() != 1) return false;
    return is_index(in_[0]) && in_[1] == in_[0] && in_[2] == in_[0] &&
           Types(in_.begin() + 3, in_.end()) == out_ &&
           fits(regions_[0], Types(in_.begin() + 2, in_.end()));
  }

  bool has_valid_lanes() const {
    return std::ranges::all_of(
        out_, [](Type type) { return is_power_of_two(type.lanes) && type.lanes <= kMaxLanes; });
  }

  std::string signature() const {
    std::string text = fmt::format("({}) -> ({})", format(in_), format(out_));
    for (const Region& region : regions_) {
      text += fmt::format(", yielding ({})", format(types_of(region.yields)));
    }
    return text;
  }

 private:
  Types types_of(const std::vector<ValueId>& values) const {
    Types types;
    for (const ValueId value : values) types.push_back(kernel_.type_of(value));
    return types;
  }

  static std::string format(const Types& types) {
    std::vector<std::string> names;
    for (const Type type : types) names.push_back(to_string(type));
    return fmt::to_string(fmt::join(names, ", "));
  }

  bool has(size_t operands, size_t results) const {
    return in_.size() == operands && out_.size() == results && regions_.empty();
  }
  bool is_uniform(size_t operands) const {
    return has(operands, 1) && in_ == Types(operands, out_[0]);
  }
  bool is_buffer(BufferRef buffer) const {
    if (buffer.space == Space::shared) return buffer.index < kernel_.shared.size();
    return buffer.index < kernel_.parameters.size() && kernel_.parameters[buffer.index].is_buffer;
  }
  bool moves(BufferRef buffer, Type value) const {
    return is_buffer(buffer) && is_index(in_[0]) && kernel_.dtype_of(buffer) == value.dtype;
  }
  bool fits(const Region& region, const Types& parameters) const {
    return types_of(region.parameters) == parameters && types_of(region.yields) == out_;
  }

  const Kernel& kernel_;
  const std::vector<Region>& regions_;
  Types in_;
  Types out_;
};

}  // namespace

void check_types(const Kernel& kernel, const Instruction& instruction) {
  const TypeRules rules(kernel, instruction);
  if (!rules.has_valid_lanes() || !std::visit(rules, instruction.operation)) {
    throw BuildError("'{}' is not defined for {}", mnemonic(instruction.operation),
                     rules.signature());
  }
}

}  // namespace assay::ir
