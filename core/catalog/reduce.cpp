#include "core/catalog/reduce.h"

#include "core/base/util/integer.h"

namespace assay {
namespace {

Value butterfly(const Reduction& reduction, Value value, int64_t width) {
  for (int64_t distance = width / 2; distance > 0; distance /= 2) {
    value = reduction(value, shuffle(ir::Shuffle::butterfly, value, distance));
  }
  return value;
}

// Each reduction has shared memory of its own, which saves the barrier that reuse would need.
Value reduce_warps(Builder& k, const Reduction& reduction, const Value& value) {
  const int64_t warps = k.block_shape().x / kWarpSize;
  const auto partials = k.shared<Value>("warp_totals", value.dtype(), warps * k.block_shape().y);
  const Int first = k.thread_id(Dim::y) * warps;
  const Int lane = k.thread_id() & (kWarpSize - 1);

  const Value partial = butterfly(reduction, value, kWarpSize);
  k.guard(lane == 0,
          [&] { partials.store(first + (k.thread_id() >> ceil_log2(kWarpSize)), partial); });
  k.barrier();
  const int64_t width = next_power_of_two(warps);
  const Int source = lane & (width - 1);
  const Value loaded = partials.load(first + min(source, warps - 1));
  return butterfly(reduction, choose_value(source < warps, loaded, reduction.identity_like(value)),
                   width);
}

Value reduce_in_shared_memory(Builder& k, const Reduction& reduction, const Value& value) {
  const int64_t threads = k.block_shape().x;
  const auto tree = k.shared<Value>("tree", value.dtype(), k.block_shape().count());
  const Int root = k.thread_id(Dim::y) * threads;
  const Int own = root + k.thread_id();
  tree.store(own, value);
  k.barrier();
  for (int64_t distance = next_power_of_two(threads) / 2; distance > 0; distance /= 2) {
    k.guard(k.thread_id() < std::min(distance, threads - distance),
            [&] { tree.store(own, reduction(tree.load(own), tree.load(own + distance))); });
    k.barrier();
  }
  return tree.load(root);
}

}  // namespace

Value reduce_lanes(const Reduction& reduction, Value value, int left) {
  for (int half = value.lanes() / 2; half >= left; half /= 2) {
    value = reduction(slice(value, 0, half), slice(value, half, half));
  }
  return value;
}

Value masked(const Reduction& reduction, const Value& value, const Index& run) {
  return run.mask ? choose_value(*run.mask, value, reduction.identity_like(value)) : value;
}

Value reduce_threads(const Reduction& reduction, const Value& value) {
  Builder& k = value.builder();
  const Value own = reduce_lanes(reduction, value);
  const int64_t threads = k.block_shape().x;
  if (threads <= kWarpSize && is_power_of_two(threads)) return butterfly(reduction, own, threads);
  if (threads % kWarpSize == 0) return reduce_warps(k, reduction, own);
  // Rows straddle warps here, so shuffles would mix them.
  return reduce_in_shared_memory(k, reduction, own);
}

}  // namespace assay
