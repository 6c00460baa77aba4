// Convolution and pooling, along any number of axes: sliding windows, and then a product or a
// reduction over each.

#include "core/tensor/composites/tensor.h"

namespace assay::tensor {
namespace {

using Operands = Definition::Operands;

/// How windows slide along one axis.
struct Sliding {
  int64_t stride;
  int64_t dilation;
  int64_t padding;
  int64_t output_padding;
};

/// A keyword gives one number for each axis, or one for all, or is left out.
int64_t for_axis(std::string_view keyword, const Integers& numbers, size_t axis, size_t axes,
                 int64_t least, int64_t otherwise) {
  if (numbers.size() > 1 && numbers.size() != axes)
    throw InputError("{} has {} numbers for {} axes", keyword, numbers.size(), axes);
  const int64_t number = numbers.empty() ? otherwise : numbers[axis % numbers.size()];
  if (number < least) throw InputError("{} must be at least {}, not {}", keyword, least, number);
  return number;
}

Sliding sliding_of(const CompositeOptions& options, size_t axis, size_t axes, int64_t stride = 1) {
  return {for_axis("stride", options.stride, axis, axes, 1, stride),
          for_axis("dilation", options.dilation, axis, axes, 1, 1),
          for_axis("padding", options.padding, axis, axes, 0, 0),
          for_axis("output_padding", options.output_padding, axis, axes, 0, 0)};
}

Tensor padded(const Tensor& x, const Tensor& filler, const CompositeOptions& options) {
  return x.apply(composite_named("pad", options), {filler});
}

/// Splits an axis into groups, which get a new axis before it.
Tensor grouped(const Tensor& x, const std::string& axis, const Axis& groups) {
  const int64_t extent = x.extent(axis);
  if (groups.extent < 1 || extent % groups.extent != 0)
    throw InputError("{} groups do not divide {}={}", groups.extent, format_name(axis), extent);
  return x.reshaped(replaced(x.type(), axis, {groups, {axis, extent / groups.extent}}));
}

/// The operands are the input and the weights. As in PyTorch, the weights' axis that all groups
/// share out is that of the filters, or in a transposed convolution that of the channels.
template <bool IsTransposed>
Tensor convolution(const Operands& in, const CompositeOptions& options) {
  const auto& [spatial, taps] = options.window;
  Names paired = taps;
  std::ranges::copy(options.contract.right, std::back_inserter(paired));
  const Axes filters = in[1].type().axes_without(paired);
  if (options.contract.left.size() != 1 || filters.size() != 1)
    throw InputError("the weights need one axis of channels, one of filters, and those in window=");
  const std::string& channels = options.contract.left.front();
  const std::string& filter = filters.front().name;
  const Axis groups{unused_name("group", in), options.groups};

  Tensor x = in[0];
  Tensor w = in[1];
  DotGeneral product{options.contract, {{groups.name}, {groups.name}}};
  for (size_t i = 0; i < spatial.size(); ++i) {
    const Sliding s = sliding_of(options, i, spatial.size());
    const int64_t size = w.extent(taps[i]);
    if (size > INT32_MAX) throw InputError("a window of {} is too long", size);
    const int64_t border = IsTransposed ? s.dilation * (size - 1) - s.padding : s.padding;
    x = padded(x, x.number(0),
               {.axis = spatial[i],
                .low = border,
                .high = border + s.output_padding,
                .interior = IsTransposed ? s.stride - 1 : 0});
    const std::string tap = unused_name("tap", {x, w});
    x = x.apply(Windows{spatial[i], tap, size, IsTransposed ? 1 : s.stride, s.dilation});
    if (IsTransposed) w = w.apply(composite_named("flip", {.axis = taps[i]}));
    product.contract.left.push_back(tap);
    product.contract.right.push_back(taps[i]);
  }
  w = grouped(w, IsTransposed ? options.contract.right.front() : filter, groups);
  // The filters' axis may have the name of the channels' one, which the product removes.
  const Tensor sums = grouped(x, channels, groups).apply(product, {w});

  Names order;
  Axes merged;
  for (const std::string& name : in[0].type().names()) {
    if (name == channels) order.push_back(groups.name);
    order.push_back(name == channels ? filter : name);
    merged.push_back(sums.type().axis(order.back()));
    if (name == channels) merged.back().extent *= groups.extent;
  }
  return sums.apply(Transpose{order}).reshaped(merged);
}

/// Padding is -inf for a maximum. For a mean it is 0, and counts.
template <bool IsMean>
Tensor pool(const Operands& in, const CompositeOptions& options) {
  Tensor x = in[0];
  const Tensor filler = x.number(IsMean ? 0 : -HUGE_VAL);
  Names taps;
  for (size_t i = 0; const std::string& axis : options.over) {
    const int64_t size = for_axis("size", options.size, i, options.over.size(), 1, 0);
    const Sliding s = sliding_of(options, i++, options.over.size(), size);
    taps.push_back(unused_name("tap", {x}));
    x = padded(x, filler, {.axis = axis, .low = s.padding, .high = s.padding})
            .apply(Windows{axis, taps.back(), size, s.stride, s.dilation});
  }
  return IsMean ? x.mean(taps) : x.reduced(Reduce::max, taps);
}

}  // namespace

std::vector<Definition> window_definitions() {
  const Definition::Words sliding{"stride", "dilation", "padding"};
  const Definition::Words plain{"stride", "dilation", "padding", "groups"};
  const Definition::Words transposed{"stride", "dilation", "padding", "output_padding", "groups"};
  return {{"conv", 2, 2, Takes::numbers, {"window", "contract"}, plain, convolution<false>},
          {"conv_transpose",
           2,
           2,
           Takes::numbers,
           {"window", "contract"},
           transposed,
           convolution<true>},
          {"max_pool", 1, 1, Takes::numbers, {"over", "size"}, sliding, pool<false>},
          {"avg_pool", 1, 1, Takes::floats, {"over", "size"}, sliding, pool<true>}};
}

}  // namespace assay::tensor
