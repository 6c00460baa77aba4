#include "properties/sample.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/integer.h"
#include "properties/dice.h"

namespace assay {
namespace {

constexpr int64_t kTileElements = 1048573;
constexpr int kRandomWindows = 4;

/// The sizes of one window's call, if that is not too large.
std::optional<Sizes> window_sizes(const OpSignature& op, Sizes sizes) {
  constexpr double kWantedSteps = 0x1p17;
  constexpr double kMostSteps = 0x1p23;
  if (op.separable.empty()) return std::nullopt;
  while (formula_steps(op, sizes) > kWantedSteps) {
    int64_t& longest = sizes.at(std::ranges::max(
        op.separable, {}, [&](const std::string& axis) { return sizes.at(axis); }));
    if (longest <= 1) break;
    longest = ceil_div(longest, 2);
  }
  return formula_steps(op, sizes) <= kMostSteps ? std::optional(sizes) : std::nullopt;
}

}  // namespace

Shape cooked_shape(const BufferSpec& spec, const Case& test) {
  const Shape shape = spec.shape(test.sizes);
  return test.is_sampled ? Shape{std::min(element_count(shape), kTileElements)} : shape;
}

bool Sample::is_possible(const OpSignature& op, const Sizes& sizes) {
  return window_sizes(op, sizes).has_value();
}

Sample::Sample(const OpSignature& op, DType dtype, const Case& test)
    : whole_(make_call(op, dtype, test)) {
  const std::optional<Sizes> sizes = window_sizes(op, test.sizes);
  if (!sizes) throw Unavailable("{} is too large to judge", format_sizes(op.sizes, test.sizes));
  const Shape whole = whole_.result_shape();
  const Shape shape = op.result().shape(*sizes);
  Dice dice(op.name, 0, Dice::placed, largest_buffer(op, test.sizes));
  const int corners = 1 << shape.size();
  for (int i = 0; i < corners + kRandomWindows; ++i) {
    Shape first;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t last = whole[axis] - shape[axis];
      first.push_back(i < corners ? ((i >> axis) & 1) * last : dice.between(0, last));
    }
    if (std::ranges::count(windows_, first, &Window::first) == 0)
      windows_.push_back({first, shape});
  }
}

OpCall Sample::call_for(const Window& window) const {
  const OpSignature& op = *whole_.op;
  OpCall call{&op, whole_.dtype, whole_.sizes, whole_.scalars};
  Sizes starts;
  for (size_t axis = 0; const std::string& size : op.result().axes) {
    starts[size] = window.first[axis];
    call.sizes[size] = window.shape[axis++];
  }
  for (size_t slot = 0; const BufferSpec& spec : op.buffers) {
    const HostTensor& tile = whole_.buffers[slot++];
    HostTensor& part = call.buffers.emplace_back();
    if (!has_contents(spec.role)) continue;
    Window own{{}, spec.shape(call.sizes)};
    for (const std::string& size : spec.axes) own.first.push_back(starts[size]);
    part = HostTensor(tile.dtype(), own.shape);
    own.for_each_stretch(spec.shape(whole_.sizes), [&](int64_t from, int64_t to, int64_t length) {
      for (int64_t i = 0; i < length; ++i) part.put(to + i, tile.at((from + i) % tile.size()));
    });
  }
  return call;
}

}  // namespace assay
