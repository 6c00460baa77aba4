#include <algorithm>

#include "core/base/error.h"
#include "core/base/util/integer.h"
#include "core/catalog/families.h"
#include "core/catalog/reduce.h"

namespace assay {
namespace {

using Values = Builder::Values;

void gather(Builder& k, const Operands& a) {
  const Int rows = a.axis("rows").extent;
  const Int cols = a.axis("cols").extent;
  k.for_each(a.axis("count"), a.axis("cols"), [&](const Int& i, const Index& run) {
    const Int row = min(max(to_i64(a.integers("indices").load(i)), 0), rows - 1);
    const Values picked = k.choose(
        rows > 0, [&] { return Values{a.floats("src").load(row * cols + run)}; },
        [&] { return Values{k.f32(0, run.lanes)}; });
    a.floats("dst").store(i * cols + run, Float(picked[0]));
  });
}

/// Lists, as far as there is room, the updates that are for the block's row. Gives how many there
/// are.
Int list_hits(Builder& k, const Operands& a, const Buffer<Int>& list) {
  const auto found = k.shared<Int>("found", DType::i32, 1);
  const Int count = a.axis("count").extent;
  k.guard(k.thread_id() == 0, [&] { found.store(k.i32(0), k.i32(0)); });
  k.barrier();
  const auto search = [&](const Index& run, const Values& none) {
    const Int is_hit(masked(kSum, to_i32(a.integers("indices").load(run) == k.block_id()), run));
    k.guard(Int(reduce_lanes(kSum, is_hit)) > 0, [&] {
      for (int lane = 0; lane < run.lanes; ++lane) {
        k.guard(slice(is_hit, lane) != 0, [&] {
          const Int place = found.atomic_add(k.i32(0), k.i32(1));
          k.guard(place < k.schedule().capacity, [&] { list.store(place, run.first + lane); });
        });
      }
    });
    return none;
  };
  k.fold_runs(k.i64(0), count, k.vectors_aligned(), {}, search);
  k.barrier();
  return found.load(k.i32(0));
}

// A block owns a row of dst and finds its updates, rather than updates finding their rows. That
// takes one launch and no float atomics, so halves are summed in f32 and rounded once.
void scatter_add(Builder& k, const Operands& a) {
  if (k.block_shape().count() != k.block_shape().x) throw BuildError("a row needs a 1-D block");
  const Int cols = a.axis("cols").extent;
  k.require_at_most(a.axis("count"), std::numeric_limits<int32_t>::max());
  k.cover(Dim::x, a.axis("rows"), 1);
  const Int row = to_i64(k.block_id());
  const auto list = k.shared<Int>("list", DType::i64, k.schedule().capacity);
  const Int hits = list_hits(k, a, list);

  const auto add_updates = [&](const Index& run, const Values& none) {
    const auto update = [&](const Int& i) { return a.floats("updates").load(i * cols + run); };
    const auto from_list = [&](const Int& hit, const Float& sum) {
      return sum + update(list.load(hit));
    };
    const auto from_all = [&](const Int& i, const Float& sum) {
      return Float(k.choose(
          to_i64(a.integers("indices").load(i)) == row, [&] { return Values{sum + update(i)}; },
          [&] { return Values{sum}; })[0]);
    };
    const Float own = a.floats("src").load(row * cols + run);
    const Values total = k.choose(
        hits <= k.schedule().capacity, [&] { return Values{k.fold({0, hits}, own, from_list)}; },
        [&] { return Values{k.fold({0, a.axis("count").extent}, own, from_all)}; });
    a.floats("dst").store(row * cols + run, Float(total[0]));
    return none;
  };
  k.fold_runs(k.i64(0), cols, k.vectors_aligned(cols), {}, add_updates);
}

Schedule tune_gather(Processor processor, DType dtype, const Sizes& sizes) {
  return tune_rows_of_runs(processor, dtype, sizes.at("count"), sizes.at("cols"));
}

Schedule tune_scatter_add(Processor processor, DType dtype, const Sizes& sizes) {
  constexpr int64_t kMostListed = 512;
  if (processor == Processor::gpu)
    return {.threads = {256}, .vector = gpu_lanes(dtype), .capacity = kMostListed};
  Schedule schedule = tune_rows_of_runs(processor, dtype, sizes.at("rows"), sizes.at("cols"));
  return schedule.with({{"items", 1}, {"capacity", kMostListed}});
}

double scatter_work(const Schedule& schedule, const Sizes& sizes) {
  const auto padded = [&](const char* size) {
    return static_cast<double>(round_up(sizes.at(size), schedule.tile()));
  };
  const auto rows = static_cast<double>(sizes.at("rows"));
  const auto count = static_cast<double>(sizes.at("count"));
  return (rows * padded("count") / 2 + (rows + count) * padded("cols")) / 2;
}

}  // namespace

std::vector<Family> indexing_families() {
  const Sizes typical{{"rows", 16384}, {"cols", 4096}, {"count", 16384}};
  const Knob items{"items", {1, 2, 3}};
  const Knob lists{"capacity", {1, 2, 8, 512}};
  return {{.op = "gather",
           .category = "indexing",
           .operation = "gather",
           .variants = {{"tiled",
                         {block_widths(), block_heights(), vector_widths(), items,
                          streaming_or_not()}}},
           .body = gather,
           .tune = tune_gather,
           .typical_sizes = typical},
          {.op = "scatter_add",
           .category = "indexing",
           .operation = "scatter_add",
           .variants = {{"listed", {block_widths(), vector_widths(), lists, streaming_or_not()}}},
           .body = scatter_add,
           .tune = tune_scatter_add,
           .work = scatter_work,
           .typical_sizes = typical}};
}

}  // namespace assay
