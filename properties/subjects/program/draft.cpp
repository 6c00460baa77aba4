#include "properties/subjects/program/draft.h"

#include <algorithm>

#include "core/lower/callees.h"
#include "core/tensor/rewrite.h"
#include "oracle/judge/judge.h"

namespace assay {
namespace {

using namespace tensor;

int64_t draw_extent(Random& random, bool is_large) {
  static const std::vector<std::vector<int64_t>> kinds{{0},
                                                       {1},
                                                       {2, 3, 4, 5},
                                                       {6, 7, 8, 9, 12, 16, 17},
                                                       {31, 32, 33, 64, 100, 130},
                                                       {256, 257, 1000}};
  return random.among(kinds[random.weighted({2, 13, 55, 20, 10, is_large ? 25 : 0})]);
}

Scalar draw_element(Random& random, DType dtype) {
  static const std::vector<double> common{0, 0, -0.0, -0.0, 1, 1, -1, 2, 3, 0.5, -0.25, 0.1};
  static const std::vector<double> rare{HUGE_VAL, -HUGE_VAL, NAN, 1e-7, 1000};
  return Scalar::from_double(dtype, random.among(random.chance(6) ? rare : common));
}

}  // namespace

Palette::Palette(Random& source, std::vector<DType> dtypes, int64_t max_elements)
    : random(source),
      dtypes_(dtypes.empty() ? arithmetic_dtypes() : std::move(dtypes)),
      main_dtype_(random.among(dtypes_)) {
  const bool is_large = random.chance(4);
  most_elements = std::min<int64_t>(max_elements, is_large ? 32768 : 1024);
  for (const char name : std::string_view("abcdefgh"))
    axes_.push_back({std::string(1, name), draw_extent(random, is_large)});
}

std::optional<DType> Palette::dtype_for(std::string_view op) {
  if (accepts(op, main_dtype_) && random.chance(85)) return main_dtype_;
  std::vector<DType> taken = dtypes_;
  std::erase_if(taken, [&](DType dtype) { return !accepts(op, dtype); });
  return taken.empty() ? std::nullopt : std::optional(random.among(taken));
}

Axes Palette::axes(size_t count, const Axes& taken, int64_t room) {
  Axes chosen;
  for (const tensor::Axis& axis : random.shuffled(axes_)) {
    if (chosen.size() == count || axis.extent > room || find_named(taken, axis.name)) continue;
    room /= std::max<int64_t>(axis.extent, 1);
    chosen.push_back(axis);
  }
  return chosen;
}

Draft::Draft(Palette& colours) : palette(colours), random(colours.random), recorder_("random") {}

Draft::Draft(const Draft& outer, const ValueIds& inits)
    : palette(outer.palette), random(outer.random), recorder_("body"), depth_(outer.depth_ + 1) {
  for (const ValueId init : inits) {
    pending_ = outer.values_[init].front();
    adopted_.push_back(emit.parameter(fmt::format("c{}", adopted_.size()), outer.type_of(init)));
  }
}

ValueId Draft::bind(Operation operation, Type type) {
  if (const auto* call = operation.as<CustomCall>())
    lower::register_callee(palette.registry, *call);
  values_.push_back(
      operation.is<Parameter>()
          ? Results{*pending_}
          : evaluate_alone(recorded(), operation, values_,
                           {lower::signatures_in(palette.registry), {}, Contract::strict()}));
  return recorder_.bind(std::move(operation), std::move(type));
}

tensor::Program Draft::finish(ValueIds outputs) { return recorder_.finish(std::move(outputs)); }

Specimen Draft::snapshot(const ValueIds& outputs) const {
  return Specimen{recorded(), inputs_}.pruned_to(outputs);
}

ValueId Draft::recent(const ValueIds& candidates) {
  return random.chance(60) ? candidates.back() : random.among(candidates);
}

std::optional<ValueId> Draft::operand_for(std::string_view op, size_t fewest_axes) {
  ValueIds known = adopted_;
  std::erase_if(known, [&](ValueId value) {
    return !accepts(op, type_of(value).dtype()) || type_of(value).rank() < fewest_axes;
  });
  if (!known.empty() && (depth_ > 0 || random.chance(92))) return recent(known);
  const std::optional<DType> dtype = palette.dtype_for(op);
  const size_t rank = std::max(palette.rank(), fewest_axes);
  const Axes axes = palette.axes(rank, {}, palette.most_elements);
  if (!dtype || axes.size() < fewest_axes) return std::nullopt;
  return leaf(Type(*dtype, axes));
}

ValueId Draft::like(const Type& type) {
  ValueIds known = adopted_;
  std::erase_if(known, [&](ValueId value) {
    const Type& own = type_of(value);
    return own.dtype() != type.dtype() || !std::ranges::all_of(own.axes(), [&](const auto& axis) {
             return std::ranges::count(type.axes(), axis) > 0;
           });
  });
  if (known.empty() || random.chance(depth_ > 0 ? 10 : 35)) return leaf(type);
  const ValueId value = random.among(known);
  if (type_of(value) == type) return value;
  return emit.broadcast_in_dim(value, type.axes(), type_of(value).names());
}

ValueId Draft::indices(const Axes& axes, int64_t extent) {
  const Type type(random.chance(75) ? DType::i32 : DType::i64, axes);
  if (random.chance(20)) return like(type);
  return data(type, {Pattern::indices, static_cast<int>(random.weighted({2, 4, 2, 3, 2}))}, extent);
}

ValueId Draft::leaf(const Type& type) {
  const DType dtype = type.dtype();
  const size_t kind = random.weighted({75, 18, type.rank() > 0 && accepts("iota", dtype) ? 7 : 0});
  if (kind == 1) return emit.constant(type.axes(), draw_element(random, dtype));
  if (kind == 2) return emit.iota(type, random.among(type.names()));
  return data(type, random.draw(gen::program_values(dtype)));
}

// A body is closed, so there data can only be constant, and long constants make long text.
ValueId Draft::data(const Type& type, Recipe recipe, int64_t extent) {
  constexpr int64_t kLongestConstant = 64;
  recipe.seed = random.bits();
  const Literal values = make_literal(materialize(recipe, type.dtype(), type.shape(), {extent}));
  if (type.elements() <= kLongestConstant && (depth_ > 0 || random.chance(15)))
    return emit.constant_bytes(type, values->bytes());
  if (depth_ > 0) return emit.constant(type.axes(), values->at(0));
  const std::string name = fmt::format("p{}", inputs_.size());
  inputs_.emplace(name, values);
  pending_ = BoundsTensor::of(*values);
  return emit.parameter(name, type);
}

double Draft::wild_share(ValueId value) const {
  constexpr double kLargestTame = 1e4;
  const BoundsTensor& bounds = values_[value].front();
  if (!is_float(type_of(value).dtype()) || bounds.size() == 0) return 0;
  int64_t wild = 0;
  const Tile all = bounds.read(0, bounds.size());
  for (int64_t i = 0; i < all.size(); ++i) wild += std::abs(all[i].value) <= kLargestTame ? 0 : 1;
  return static_cast<double>(wild) / static_cast<double>(bounds.size());
}

bool Draft::adopt(ValueId value) {
  const Type& type = type_of(value);
  // Special values that came in with the data may go on, and now and then anything may.
  double tolerated = 0.2;
  for (const ValueId operand : recorded().operation_of(value).operands)
    tolerated = std::max(tolerated, std::min(wild_share(operand), 0.5));
  const bool is_finite = wild_share(value) <= tolerated &&
                         5 * count_vacuous(values_[value].front(), type) <= type.elements();
  if (!is_finite && !random.chance(4)) return false;
  if (std::ranges::count(adopted_, value) > 0) return true;

  const std::vector<bool> is_used = find_live(recorded(), {value});
  std::erase_if(loose_ends_, [&](ValueId end) { return is_used[end]; });
  loose_ends_.push_back(value);
  // The leaves that it brought in are offered too, so that values come to have several consumers.
  for (const ValueId operand : recorded().operation_of(value).operands) {
    if (std::ranges::count(adopted_, operand) == 0) adopted_.push_back(operand);
  }
  adopted_.push_back(value);
  return true;
}

}  // namespace assay
