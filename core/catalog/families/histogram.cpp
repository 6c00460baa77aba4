#include "core/base/util/integer.h"
#include "core/catalog/families.h"

namespace assay {
namespace {

constexpr const char* kDirect = "direct";
constexpr const char* kSharedBins = "shared_bins";

// Every step rounds to f32 in exactly this order: the edges are part of the op's meaning.
void for_each_value(Builder& k, const Operands& a,
                    const std::function<void(const Int&, const Bool&)>& count) {
  const Float lo = a.scalar("lo");
  const Float width = a.scalar("width");
  const Int bins = to_i32(a.axis("bins").extent);
  const Float upper = lo + to_f32(bins) * width;
  k.for_each(a.axis("count"), [&](const Index& i) {
    const Float v = a.floats("data").load(i);
    const Int bin = to_i32((v - lo) / width);
    Bool counted = (v >= lo) & (v < upper) & (bin < bins);
    if (i.mask) counted = counted & *i.mask;
    count(bin, counted);
  });
}

void histogram(Builder& k, const Operands& a) {
  const Buffer<Int>& dst = a.integers("dst");
  if (k.schedule().variant == kDirect) {
    for_each_value(k, a, [&](const Int& bin, const Bool& counted) {
      for (int lane = 0; lane < bin.lanes(); ++lane)
        k.guard(slice(counted, lane), [&] { dst.atomic_add(slice(bin, lane), k.i32(1)); });
    });
    return;
  }
  k.require_at_most(a.axis("bins"), k.schedule().capacity);
  // Values that are dropped go to one more bin, which nothing reads. That spares each a branch.
  const int64_t spare = k.schedule().capacity;
  const auto local = k.shared<Int>("local", DType::i32, spare + 1);
  const Range own_bins{k.thread_id(), to_i32(a.axis("bins").extent), k.block_shape().x};
  k.loop(own_bins, [&](const Int& bin) { local.store(bin, k.i32(0)); });
  k.barrier();
  for_each_value(k, a, [&](const Int& bin, const Bool& counted) {
    const Int place = select(counted, bin, spare);
    for (int lane = 0; lane < bin.lanes(); ++lane) local.atomic_add(slice(place, lane), k.i32(1));
  });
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
  // A block takes many more values than it has bins, to pay for clearing and merging them. Short of
  // that, there should be a few blocks for each processor.
  const int64_t capacity = std::max(kFewestBins, next_power_of_two(sizes.at("bins")));
  const int64_t count = sizes.at("count");
  if (on_cpu) {
    const int64_t values =
        std::max(std::clamp<int64_t>(next_power_of_two(count / 64), 1 << 13, 1 << 17),
                 8 * next_power_of_two(sizes.at("bins")));
    return {.vector = kCpuLanes,
            .items = values / kCpuLanes,
            .capacity = capacity,
            .variant = kSharedBins};
  }
  const int64_t items = std::min<int64_t>(next_power_of_two(ceil_div(count, int64_t{1} << 20)), 64);
  return {
      .threads = {1024}, .vector = 4, .items = items, .capacity = capacity, .variant = kSharedBins};
}

}  // namespace

std::vector<Family> histogram_families() {
  const std::vector<Knob> tiles{block_widths(), vector_widths(), {"items", {1, 2, 3, 8}}};
  std::vector<Knob> tables = tiles;
  // The last is over the 48 KB of shared memory that a kernel gets without asking.
  tables.push_back({"capacity", {1, 2, 8, 33, 256, 1000, 4096, 16384}});
  return {Family{
      .op = "histogram",
      .category = "binning",
      .operation = "histogram",
      .variants =
          {{kDirect, tiles, {direct_on_gpu()}, {DType::f32}},
           {.name = kSharedBins, .knobs = tables, .dtypes = {DType::f32}, .capacity_axis = "bins"}},
      .body = histogram,
      .tune = tune_histogram,
      .typical_sizes = {{"bins", 256}, {"count", int64_t{1} << 26}},
      .always_takes_sizes = true}};
}

}  // namespace assay
