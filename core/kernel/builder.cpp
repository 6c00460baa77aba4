#include "core/kernel/builder.h"

#include "core/base/error.h"
#include "core/base/util/integer.h"

namespace assay {
namespace {

std::vector<ir::Type> types_of(const Builder::Values& values) {
  std::vector<ir::Type> types;
  for (const Value& value : values) types.push_back(value.type());
  return types;
}

}  // namespace

Builder::Builder(std::string name, const Schedule& schedule, const ir::Limits& limits)
    : Builder(std::move(name), {}, schedule.threads, limits) {
  schedule.check();
  kernel_.snapshot = schedule;
}

Builder::Builder(std::string name, Dim3 grid, Dim3 block, const ir::Limits& limits)
    : kernel_{.name = std::move(name), .launch = LaunchRule::fixed(grid, block)}, limits_(limits) {}

ir::Kernel Builder::finish() && {
  kernel_.body.instructions = std::move(prologue_);
  for (ir::Instruction& instruction : open_regions_.front().instructions) {
    kernel_.body.instructions.push_back(std::move(instruction));
  }
  if (has_empty_axis_) kernel_.launch.grid[0].max_blocks = 0;
  return std::move(kernel_);
}

size_t Builder::declare_parameter(ir::Parameter parameter) {
  ir::check_limit("parameters", kernel_.parameters.size() + 1, limits_.parameters);
  kernel_.parameters.push_back(std::move(parameter));
  return kernel_.parameters.size() - 1;
}

ir::BufferRef Builder::declare_buffer(std::string name, DType dtype) {
  return {ir::Space::global, declare_parameter({std::move(name), dtype, true})};
}

ir::BufferRef Builder::declare_shared(const std::string& name, DType dtype, int64_t elements) {
  if (elements < 1 || elements > std::numeric_limits<int32_t>::max()) {
    throw BuildError("shared buffer '{}' cannot have {} elements", name, elements);
  }
  const int64_t offset = round_up(kernel_.launch.shared_bytes, ir::kMaxAlignment);
  kernel_.launch.shared_bytes = offset + elements * size_of(dtype);
  ir::check_limit("shared bytes", kernel_.launch.shared_bytes, limits_.shared_bytes);
  const size_t index = kernel_.shared.size();
  const bool is_taken = find_named(kernel_.shared, name) != nullptr;
  kernel_.shared.push_back(
      {is_taken ? fmt::format("{}_{}", name, index) : name, dtype, elements, offset});
  return {ir::Space::shared, index};
}

Value Builder::scalar(std::string name, DType dtype) {
  return emit_in_prologue(ir::Argument{declare_parameter({std::move(name), dtype, false})},
                          {dtype});
}

Axis Builder::size(const std::string& name, DType dtype, bool empties_launch) {
  kernel_.launch.sizes.push_back({name, SizeSpec{.dtype = dtype}.max(), empties_launch});
  return {name, to_i64(Int(scalar(name, dtype))), std::nullopt};
}

Axis Builder::axis(std::string name, int64_t extent, bool empties_launch) {
  if (extent < 0) throw BuildError("axis '{}' cannot have extent {}", name, extent);
  has_empty_axis_ = has_empty_axis_ || (extent == 0 && empties_launch);
  return {std::move(name), i64(extent), extent};
}

void Builder::require_at_most(const Axis& axis, int64_t max) {
  if (SizeBound* bound = find_named(kernel_.launch.sizes, axis.name)) {
    bound->max = std::min(bound->max, max);
  } else if (axis.fixed > max) {
    throw BuildError("{} is {}; this schedule holds at most {}", axis.name, *axis.fixed, max);
  }
}

Value Builder::constant(Scalar value, int lanes) {
  const std::tuple key{value.dtype, value.bits, lanes};
  if (const auto known = constants_.find(key); known != constants_.end()) return known->second;
  const Value result = emit_in_prologue(ir::Constant{value.bits}, {value.dtype, lanes});
  constants_.emplace(key, result);
  return result;
}

Int Builder::lane_index(int lanes) {
  return Int(emit_in_prologue(ir::LaneIndex{}, {DType::i32, lanes}));
}

Int Builder::thread_id(Dim dim) {
  return Int(emit_in_prologue(ir::LaunchId{ir::LaunchId::thread, dim}, {DType::i32}));
}

Int Builder::block_id(Dim dim) {
  return Int(emit_in_prologue(ir::LaunchId{ir::LaunchId::block, dim}, {DType::i32}));
}

Int Builder::grid_size(Dim dim) {
  return Int(emit_in_prologue(ir::LaunchId{ir::LaunchId::grid_size, dim}, {DType::i32}));
}

Int Builder::global_id(Dim dim) {
  const Int block_start = to_i64(block_id(dim)) * block_shape()[dim];
  return block_start + to_i64(thread_id(dim));
}

void Builder::guard(const Bool& condition, const Action& body, const Action& otherwise) {
  const auto yielding_nothing = [](const Action& action) {
    return [&action] {
      if (action) action();
      return Values{};
    };
  };
  choose(condition, yielding_nothing(body), yielding_nothing(otherwise));
}

Builder::Values Builder::choose(const Bool& condition, const std::function<Values()>& body,
                                const std::function<Values()>& otherwise) {
  std::vector<ir::Region> regions;
  regions.push_back(build_region({}, body));
  regions.push_back(build_region({}, otherwise));
  std::vector<ir::Type> types;
  for (const ir::ValueId value : regions[0].yields) types.push_back(kernel_.type_of(value));
  return append(ir::Guard{}, {condition}, types, std::move(regions));
}

void Builder::loop(const Range& range, const std::function<void(Int)>& body) {
  fold_values(range, {}, [&](const Int& i, const Values& none) {
    body(i);
    return none;
  });
}

Builder::Values Builder::fold_values(const Range& range, const Values& initial,
                                     const std::function<Values(Int, const Values&)>& body) {
  ir::Type index_type{DType::i64};
  for (const IntArg& bound : {range.step, range.end, range.begin}) {
    if (bound.value) index_type = bound.value->type();
  }
  Values operands{materialize(*this, range.begin, index_type),
                  materialize(*this, range.end, index_type),
                  materialize(*this, range.step, index_type)};
  operands.insert(operands.end(), initial.begin(), initial.end());

  Values parameters{make_value(index_type)};
  for (const Value& carry : initial) parameters.push_back(make_value(carry.type()));
  std::vector<ir::Region> regions;
  regions.push_back(build_region(parameters, [&] {
    return body(Int(parameters.front()), Values(parameters.begin() + 1, parameters.end()));
  }));
  return append(ir::Fold{}, operands, types_of(initial), std::move(regions));
}

void Builder::barrier() { append(ir::Barrier{}, {}, {}); }

void Builder::in_passes(int64_t partials,
                        const std::vector<std::function<void(const Buffer<Float>&)>>& bodies) {
  kernel_.launch.passes = std::ssize(bodies);
  kernel_.launch.partials = partials;
  const auto between = buffer<Float>(kPartialsParameter, DType::f32);
  const Int pass(scalar(kPassParameter, DType::i32));
  for (int64_t i = 0; const auto& body : bodies) guard(pass == i++, [&] { body(between); });
}

Value Builder::emit(const ir::Operation& operation, const Values& operands, ir::Type result) {
  return append(operation, operands, {result}).front();
}

Value Builder::load(ir::BufferRef buffer, const Index& index) {
  Values operands{index.first};
  if (index.mask) operands.push_back(*index.mask);
  return emit(ir::Load{buffer, index.aligned}, operands, {kernel_.dtype_of(buffer), index.lanes});
}

void Builder::store(ir::BufferRef buffer, const Index& index, const Value& value) {
  if (value.dtype() != kernel_.dtype_of(buffer)) {
    throw BuildError("cannot store {} in '{}', a buffer of {}", name_of(value.dtype()),
                     kernel_.name_of(buffer), name_of(kernel_.dtype_of(buffer)));
  }
  Values operands{index.first, splat(value, index.lanes)};
  if (index.mask) operands.push_back(*index.mask);
  const bool streams = kernel_.snapshot && kernel_.snapshot->streaming != 0 && index.aligned &&
                       buffer.space == ir::Space::global;
  append(ir::Store{buffer, index.aligned, streams}, operands, {});
}

Value Builder::make_value(ir::Type type) {
  ir::check_limit("values", kernel_.value_types.size() + 1, limits_.values);
  kernel_.value_types.push_back(type);
  return {*this, static_cast<ir::ValueId>(kernel_.value_types.size() - 1), type};
}

std::vector<ir::ValueId> Builder::ids_of(const Values& values) const {
  std::vector<ir::ValueId> ids;
  for (const Value& value : values) {
    if (&value.builder() != this) throw BuildError("a value of another kernel is used");
    ids.push_back(value.id());
  }
  return ids;
}

Builder::Values Builder::append(const ir::Operation& operation, const Values& operands,
                                const std::vector<ir::Type>& results,
                                std::vector<ir::Region> regions) {
  Values values;
  for (const ir::Type type : results) values.push_back(make_value(type));
  ir::Instruction instruction{operation, ids_of(operands), ids_of(values), std::move(regions)};
  ir::check_types(kernel_, instruction);
  open_regions_.back().instructions.push_back(std::move(instruction));
  return values;
}

Value Builder::emit_in_prologue(const ir::Operation& operation, ir::Type result) {
  const Value value = emit(operation, {}, result);
  std::vector<ir::Instruction>& current = open_regions_.back().instructions;
  prologue_.push_back(std::move(current.back()));
  current.pop_back();
  return value;
}

ir::Region Builder::build_region(const Values& parameters, const std::function<Values()>& body) {
  ir::check_limit("levels of nesting", open_regions_.size(), limits_.nesting);
  open_regions_.push_back({.parameters = ids_of(parameters)});
  const Values yields = body();
  ir::Region region = std::move(open_regions_.back());
  open_regions_.pop_back();
  region.yields = ids_of(yields);
  return region;
}

}  // namespace assay
