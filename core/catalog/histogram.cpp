#include "core/base/integer.h"
#include "core/catalog/family.h"

namespace assay {
namespace {

constexpr const char* kDirect = "direct";
constexpr const char* kSharedBins = "shared_bins";

// Every step rounds to f32 in exactly this order: the edges are part of the op's meaning.
void count_into(Builder& k, const Operands& a, const Buffer<Int>& counts) {
  const Float lo = a.scalar("lo");
  const Float width = a.scalar("width");
  const Int bins = to_i32(a.axis("bins").extent);
  const Float upper = lo + to_f32(bins) * width;
  k.for_each(a.axis("count"), [&](const Index& i) {
    const Float v = a.floats("data").load(i);
    const Int bin = to_i32((v - lo) / width);
    Bool counted = (v >= lo) & (v < upper) & (bin < bins);
    if (i.mask) counted = counted & *i.mask;
    for (int lane = 0; lane < i.lanes; ++lane) {
      k.guard(slice(counted, lane), [&] { counts.atomic_add(slice(bin, lane), k.i32(1)); });
    }
  });
}

void histogram(Builder& k, const Operands& a) {
  const Buffer<Int>& dst = a.integers("dst");
  if (k.schedule().variant == kDirect) {
    count_into(k, a, dst);
    return;
  }
  k.require_at_most(a.axis("bins"), k.schedule().capacity);
  const auto local = k.shared<Int>("local", DType::i32, k.schedule().capacity);
  const Range own_bins{k.thread_id(), to_i32(a.axis("bins").extent), k.block_shape().x};
  k.loop(own_bins, [&](const Int& bin) { local.store(bin, k.i32(0)); });
  k.barrier();
  count_into(k, a, local);
  k.barrier();
  k.loop(own_bins, [&](const Int& bin) {
    const Int hits = local.load(bin);
    k.guard(hits != 0, [&] { dst.atomic_add(bin, hits); });
  });
}

Schedule direct_on_gpu() { return {.threads = {256}, .vector = 4, .variant = kDirect}; }

Schedule tune_histogram(Processor processor, DType /*dtype*/, const Sizes& sizes) {
  constexpr int64_t kFewestBins = 4096;
  constexpr int64_t kMostBins = 32768;
  const bool on_cpu = processor == Processor::cpu;
  if (sizes.at("bins") > kMostBins) {
    return on_cpu ? Schedule{.vector = kCpuLanes, .items = 1024, .variant = kDirect}
                  : direct_on_gpu();
  }
  // A block takes many more values than it has bins, to pay for clearing and merging them.
  const int64_t capacity = std::max(kFewestBins, next_power_of_two(sizes.at("bins")));
  if (on_cpu)
    return {.vector = kCpuLanes, .items = capacity, .capacity = capacity, .variant = kSharedBins};
  return {.threads = {512},
          .vector = 4,
          .items = capacity / 256,
          .capacity = capacity,
          .variant = kSharedBins};
}

}  // namespace

Family histogram_family() {
  const std::vector<Knob> tiles{block_widths(), vector_widths(), {"items", {1, 2, 3, 8}}};
  std::vector<Knob> tables = tiles;
  // The last is over the 48 KB of shared memory that a kernel gets without asking.
  tables.push_back({"capacity", {1, 2, 8, 33, 256, 1000, 4096, 16384}});
  return {.op = "histogram",
          .category = "binning",
          .operation = "histogram",
          .variants = {{kDirect, tiles, {direct_on_gpu()}, {DType::f32}},
                       {.name = kSharedBins,
                        .knobs = tables,
                        .dtypes = {DType::f32},
                        .capacity_axis = "bins"}},
          .body = histogram,
          .tune = tune_histogram,
          .typical_sizes = {{"bins", 256}, {"count", int64_t{1} << 26}},
          .always_takes_sizes = true};
}

}  // namespace assay
