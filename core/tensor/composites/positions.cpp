// Operations that move elements along an axis, or rank them.

#include "core/tensor/composites/tensor.h"

namespace assay::tensor {
namespace {

using Operands = Definition::Operands;

Tensor flip(const Operands& in, const CompositeOptions& options) {
  return in[0].apply(Slice{.axis = options.axis, .step = -1});
}

/// Puts `gap` copies of the filler between each two neighbours.
Tensor spaced(const Tensor& x, const Tensor& filler, const std::string& axis, int64_t gap) {
  const int64_t extent = x.extent(axis);
  if (gap == 0 || extent == 0) return x;
  const std::string inner = unused_name("gap", {x});
  const auto with = [&](int64_t count) {
    return replaced(x.type(), axis, {{axis, extent}, {inner, count}});
  };
  const Tensor joined = x.reshaped(with(1)).apply(Concat{inner}, {filler.spread(with(gap))});
  const int64_t length = extent * (gap + 1);
  return joined.reshaped(replaced(x.type(), axis, {{axis, length}}))
      .apply(Slice{axis, 0, length - gap});
}

/// A negative amount at either end removes elements.
Tensor pad(const Operands& in, const CompositeOptions& options) {
  const std::string& axis = options.axis;
  if (options.interior < 0) throw InputError("interior cannot be negative");
  const Tensor filler = in.size() > 1 ? in[1] : in[0].number(0);
  if (filler.type().rank() > 0) throw InputError("its second operand must be a scalar");
  Tensor x = spaced(in[0], filler, axis, options.interior);
  const auto border = [&](int64_t extent) {
    return filler.spread(replaced(x.type(), axis, {{axis, extent}}));
  };
  if (options.low > 0) x = border(options.low).apply(Concat{axis}, {x});
  if (options.high > 0) x = x.apply(Concat{axis}, {border(options.high)});
  if (options.low >= 0 && options.high >= 0) return x;
  return x.apply(Slice{axis, std::max<int64_t>(-options.low, 0),
                       x.extent(axis) + std::min<int64_t>(options.high, 0)});
}

template <Sort::Op Result>
Tensor top(const Operands& in, const CompositeOptions& options) {
  return in[0].apply(Sort{Result, options.axis, true, options.is_stable, options.count});
}

Tensor first_position(const Tensor& x, bool is_descending, const CompositeOptions& options) {
  if (x.extent(options.axis) == 0) throw InputError("{} is empty", format_name(options.axis));
  return x.apply(Sort{Sort::indices, options.axis, is_descending, options.is_stable, 1})
      .reshaped(x.type().axes_without({options.axis}));
}

Tensor argmax(const Operands& in, const CompositeOptions& options) {
  return first_position(in[0], true, options);
}

// A kernel that keeps NaN gives its position here too, while an ascending sort puts it last.
Tensor argmin(const Operands& in, const CompositeOptions& options) {
  return is_float(in[0].dtype()) ? first_position(-in[0], true, options)
                                 : first_position(in[0], false, options);
}

}  // namespace

std::vector<Definition> position_definitions() {
  constexpr Takes kOrdered = Takes::arithmetic;
  return {{"flip", 1, 1, Takes::anything, {"axis"}, {}, flip},
          {"pad", 1, 2, Takes::anything, {"axis"}, {"low", "high", "interior"}, pad},
          {"topk", 1, 1, kOrdered, {"axis", "k"}, {}, top<Sort::values>},
          {"argtopk", 1, 1, kOrdered, {"axis", "k"}, {"stable"}, top<Sort::indices>},
          {"argmax", 1, 1, kOrdered, {"axis"}, {"stable"}, argmax},
          {"argmin", 1, 1, kOrdered, {"axis"}, {"stable"}, argmin}};
}

}  // namespace assay::tensor
