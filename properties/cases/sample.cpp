#include "properties/cases/sample.h"

#include <algorithm>

#include <utility>
#include "core/base/util/integer.h"
#include "properties/cases/random.h"

namespace assay {
namespace {

/// The oracle's steps for one window: what it is cut down to, and the most that it may take.
constexpr double kWantedSteps = 0x1p16;
constexpr double kMostSteps = 0x1p22;

struct WindowShape {
  Shape shape;
  double steps;
};

/// Tells what it costs to judge windows of one result.
struct WindowPrices {
  const Reference& reference;
  const Sizes& sizes;
  size_t buffer;
  const Shape& whole;

  /// The price is infinite if such a window cannot be worked out by itself.
  WindowShape of(Shape shape) const {
    // The far corner, since a window that starts at 0 may be simpler than the others.
    Shape first = whole;
    for (size_t axis = 0; axis < shape.size(); ++axis) first[axis] -= shape[axis];
    const std::optional<ReferencePart> part = reference.part(sizes, {buffer, {first, shape}});
    return {std::move(shape), part ? part->reference->oracle_steps(part->sizes) : HUGE_VAL};
  }

  WindowShape of_cut(Shape shape, size_t axis, int64_t factor) const {
    const int64_t extent = std::exchange(shape[axis], ceil_div(shape[axis], factor));
    WindowShape cheapest = of(shape);
    if (std::isfinite(cheapest.steps)) return cheapest;
    // Where a reshape has merged two axes into this one, a window may hold a row of the inner one.
    for (const auto& size : sizes) {
      shape[axis] = size.second;
      if (size.second == 0 || size.second >= extent) continue;
      if (WindowShape cut = of(shape); cut.steps < cheapest.steps) cheapest = std::move(cut);
    }
    return cheapest;
  }
};

/// Cuts whichever axis saves the most work, until the window is cheap or no cut helps.
std::optional<WindowShape> find_window_shape(const Reference& reference, const Sizes& sizes,
                                             size_t buffer, const Shape& whole) {
  const WindowPrices prices{reference, sizes, buffer, whole};
  WindowShape best = prices.of(whole);
  while (best.steps > kWantedSteps) {
    const auto factor = static_cast<int64_t>(std::clamp(best.steps / kWantedSteps / 4, 2.0, 16.0));
    WindowShape next = best;
    for (size_t axis = 0; axis < whole.size(); ++axis) {
      if (best.shape[axis] <= 1) continue;
      WindowShape cut = prices.of_cut(best.shape, axis, factor);
      // Of two cuts that save about as much, that of the longer axis keeps the window square.
      const bool is_longer = best.shape[axis] == std::ranges::max(best.shape);
      if (cut.steps < (is_longer && next.steps < best.steps ? 1.05 : 0.95) * next.steps)
        next = std::move(cut);
    }
    if (next.steps >= best.steps) break;
    best = std::move(next);
  }
  return best.steps <= kMostSteps ? std::optional(std::move(best)) : std::nullopt;
}

}  // namespace

bool Sample::is_possible(const Reference& reference, const Sizes& sizes) {
  const std::vector<BufferDesc> buffers = reference.buffers(sizes);
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (is_result(buffers[i].role) && !find_window_shape(reference, sizes, i, buffers[i].shape))
      return false;
  }
  return true;
}

Sample::Sample(const Subject& subject, const Case& test)
    : reference_(subject.reference()),
      buffers_(subject.buffers(test)),
      whole_(make_call(subject.op(), subject.dtype(), test)) {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (!is_result(buffers_[i].role)) continue;
    if (const auto found = find_window_shape(reference_, test.sizes, i, buffers_[i].shape)) {
      add_windows(i, found->shape, found->steps);
    } else {
      unjudged_.insert(buffers_[i].name);
    }
  }
}

void Sample::add_windows(size_t buffer, const Shape& shape, double steps_each) {
  constexpr int kRandomWindows = 4;
  // The other axes all go with the first, or a result of high rank would have too many corners.
  constexpr size_t kFreeAxes = 3;
  const Shape& whole = buffers_[buffer].shape;
  Random random(reference_.signature().name, 0, Random::placed, element_count(whole));
  const int corners = 1 << std::min(shape.size(), kFreeAxes);
  for (int i = 0; i < corners + kRandomWindows; ++i) {
    // The first and the last corner come first, and are judged whatever they cost.
    if (i >= 2 && i * steps_each > kMostSteps) break;
    const int corner = (corners - i) % corners;
    BufferWindow part{buffer, {{}, shape}};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t last = whole[axis] - shape[axis];
      const size_t bit = std::min(shape.size() - 1 - axis, kFreeAxes - 1);
      part.window.first.push_back(i < corners ? ((corner >> bit) & 1) * last
                                              : random.between(0, last));
    }
    // It may straddle two rows that a reshape has merged.
    if (!reference_.part(whole_.sizes, part)) {
      for (size_t axis = 0; axis < shape.size(); ++axis)
        part.window.first[axis] -= part.window.first[axis] % shape[axis];
    }
    if (std::ranges::count(windows_, part) == 0) windows_.push_back(std::move(part));
  }
}

std::vector<BufferWindow> Sample::sources() const {
  std::set<BufferWindow> all;
  for (const BufferWindow& window : windows_) {
    for (const BufferWindow& source :
         reference_.part(whole_.sizes, window).value_or(ReferencePart()).sources) {
      if (buffers_[source.buffer].role == BufferRole::scratch) all.insert(source);
    }
  }
  return {all.begin(), all.end()};
}

std::optional<Sample::Problem> Sample::problem_for(
    const BufferWindow& window, const std::map<BufferWindow, HostTensor>& read) const {
  const std::optional<ReferencePart> found = reference_.part(whole_.sizes, window);
  if (!found) return std::nullopt;
  const ReferencePart& part = *found;
  OpCall call{&part.reference->signature(), whole_.dtype, part.sizes, whole_.scalars};
  for (const auto& [source, own] : part.sources) {
    HostTensor& values = call.buffers.emplace_back();
    if (buffers_[source].role == BufferRole::scratch) values = read.at({source, own});
    if (has_contents(buffers_[source].role))
      values = window_of_tiled(buffers_[source], whole_.buffers[source], own);
  }
  return Problem{part.reference, std::move(call)};
}

}  // namespace assay
