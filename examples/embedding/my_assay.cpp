#include <assay/catalog.h>
#include <assay/command_line.h>

namespace {

using namespace assay;

// A new op. Its definition gives its signature and its oracle.
constexpr const char* kSoftsign = R"(
program softsign
size n = 67108864
input src: f32[n]
output src / (1 + abs(src))
)";

void softsign(Builder& k, const Operands& a) {
  k.for_each(a.axis("n"), [&](const Index& i) {
    const Float x = a.floats("src").load(i);
    a.floats("dst").store(i, x / (1 + abs(x)));
  });
}

// Another kernel for an op that the catalog has: a block sums one row.
void sum_one_row(Builder& k, const Operands& a) {
  const Int cols = a.axis("cols").extent;
  k.for_each_tile(Dim::x, a.axis("rows"), 1, [&](const Int& row) {
    const Range share{to_i64(k.thread_id()), cols, k.block_shape().x};
    const Float part = k.fold(share, k.f32(0), [&](const Int& col, const Float& sum) {
      return sum + a.floats("src").load(row * cols + col);
    });
    const Float total(reduce_threads(kSum, part));
    k.guard(k.thread_id() == 0, [&] { a.floats("dst").store(row, total); });
    // The block's next row reuses the shared memory of the reduction.
    k.barrier();
  });
}

}  // namespace

int main(int argc, char** argv) {
  add_op(kSoftsign, {.variant = "tiled",
                     .body = softsign,
                     .knobs = {{"threads_x", {1, 33, 256}}, {"vector", {1, 4}}, {"items", {1, 3}}},
                     .on_gpu = {.threads = {256}, .vector = 4},
                     .on_cpu = {.vector = 16, .items = 512}});
  add_kernel("row_sum", {.variant = "one_row", .body = sum_one_row});
  return command_line(argc, argv);
}
