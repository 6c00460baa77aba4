#include "core/base/error.h"
#include "core/base/integer.h"
#include "core/catalog/family.h"

namespace assay {
namespace {

using Values = Builder::Values;

constexpr const char* kUnshared = "direct";
constexpr const char* kTiled = "tiled";

/// A block's tile of one product. Each thread holds `items` adjacent rows of `vector` columns.
class Tile {
 public:
  Tile(Builder& k, const Operands& a, const Int& batch, const Int& top, const Int& left)
      : k_(k),
        a_(a),
        m_(a.axis("m").extent),
        n_(a.axis("n").extent),
        depth_(a.axis("k").extent),
        batch_(batch),
        top_(top),
        left_(left),
        own_row_(to_i64(k.thread_id(Dim::y)) * k.schedule().items),
        own_column_(to_i64(k.thread_id()) * k.schedule().vector) {}

  static int64_t height(const Schedule& schedule) { return schedule.threads.y * schedule.items; }
  static int64_t width(const Schedule& schedule) { return schedule.threads.x * schedule.vector; }

  /// Straight from the operands, which a CPU's cache serves well enough.
  void multiply_directly() {
    k_.guard(top_ + own_row_ < m_, [&] {
      at_own_run([&](const Index& run) {
        std::vector<Int> starts;
        for (int64_t i = 0; i < k_.schedule().items; ++i)
          starts.push_back(lhs_at(min(top_ + own_row_ + i, m_ - 1), k_.i64(0)));
        store(run,
              accumulate(
                  zeros(), depth_,
                  [&](int64_t i, const Int& p) { return a_.floats("lhs").load(starts[i] + p); },
                  [&](const Int& p) { return a_.floats("rhs").load(rhs_row(p) + run); }));
      });
    });
  }

  /// Through shared memory, `capacity` steps of the sum at a time. Both are padded with zeros.
  void multiply_in_slices() {
    const int64_t slice = k_.schedule().capacity;
    const int64_t rows = height(k_.schedule());
    const int64_t cols = width(k_.schedule());
    const auto lanes = static_cast<int>(k_.schedule().vector);
    const auto lhs = k_.shared<Float>("lhs_slice", DType::f32, rows * slice);
    const auto rhs = k_.shared<Float>("rhs_slice", DType::f32, slice * cols);
    const Int first_of_rows = to_i32(own_row_) * slice;
    const Int column = to_i32(own_column_);

    const auto add_slice = [&](const Int& from, const Values& sums) {
      fill(lhs, rows, slice, [&](const Int& i, const Int& p) {
        const Bool exists = (top_ + i < m_) & (from + p < depth_);
        return a_.floats("lhs").load({lhs_at(top_ + i, from + p), 1, false, exists});
      });
      fill(rhs, slice, cols, [&](const Int& p, const Int& j) {
        const Bool exists = (from + p < depth_) & (left_ + j < n_);
        return a_.floats("rhs").load({rhs_row(from + p) + left_ + j, 1, false, exists});
      });
      k_.barrier();
      Values next = accumulate(
          sums, k_.i32(slice),
          [&](int64_t i, const Int& p) { return lhs.load(first_of_rows + p + i * slice); },
          [&](const Int& p) { return rhs.load({p * cols + column, lanes, true}); });
      k_.barrier();
      return next;
    };
    const Values sums = k_.fold_values({0, depth_, slice}, zeros(), add_slice);
    at_own_run([&](const Index& run) { store(run, sums); });
  }

 private:
  Int lhs_at(const Int& row, const Int& p) const { return (batch_ * m_ + row) * depth_ + p; }
  Int rhs_row(const Int& p) const { return (batch_ * depth_ + p) * n_; }

  Values zeros() const {
    return Values(k_.schedule().items, k_.f32(0, static_cast<int>(k_.schedule().vector)));
  }

  void at_own_run(const std::function<void(const Index&)>& body) {
    k_.at_run(left_ + own_column_, n_, k_.vectors_aligned(n_), body);
  }

  Values accumulate(const Values& initial, const Int& steps,
                    const std::function<Float(int64_t, const Int&)>& lhs,
                    const std::function<Float(const Int&)>& rhs) {
    return k_.fold_values({0, steps}, initial, [&](const Int& p, Values sums) {
      const Float right = rhs(p);
      for (int64_t i = 0; Value & sum : sums) sum = fma(lhs(i++, p), right, Float(sum));
      return sums;
    });
  }

  void fill(const Buffer<Float>& slice, int64_t rows, int64_t cols,
            const std::function<Float(const Int&, const Int&)>& element) {
    const Int thread = k_.thread_id(Dim::y) * k_.block_shape().x + k_.thread_id();
    k_.loop({thread, rows * cols, k_.block_shape().count()},
            [&](const Int& i) { slice.store(i, element(to_i64(i / cols), to_i64(i % cols))); });
  }

  void store(const Index& run, const Values& sums) {
    for (int64_t i = 0; const Value& sum : sums) {
      const Int row = top_ + own_row_ + i++;
      k_.guard(row < m_,
               [&] { a_.floats("dst").store((batch_ * m_ + row) * n_ + run, Float(sum)); });
    }
  }

  Builder& k_;
  const Operands& a_;
  Int m_;
  Int n_;
  Int depth_;
  Int batch_;
  Int top_;
  Int left_;
  Int own_row_;
  Int own_column_;
};

void matmul(Builder& k, const Operands& a) {
  if (k.block_shape().z != 1) throw BuildError("tiles need a 1-D or 2-D block");
  // Blocks that run together then share their columns of rhs, which a CPU can keep in its cache.
  k.for_each_tile(Dim::z, a.axis("batch"), 1, [&](const Int& batch) {
    k.for_each_tile(Dim::y, a.axis("n"), Tile::width(k.schedule()), [&](const Int& left) {
      k.for_each_tile(Dim::x, a.axis("m"), Tile::height(k.schedule()), [&](const Int& top) {
        Tile tile(k, a, batch, top, left);
        k.schedule().variant == kTiled ? tile.multiply_in_slices() : tile.multiply_directly();
      });
    });
  });
}

Schedule tune_matmul(Processor processor, DType /*dtype*/, const Sizes& sizes) {
  if (processor == Processor::cpu) return {.vector = kCpuLanes, .items = 6, .variant = kUnshared};
  // Large tiles reuse more, but only large products have enough of them to fill a GPU.
  const bool is_large = sizes.at("m") >= 512 && sizes.at("n") >= 512;
  return {.threads = {16, 16},
          .vector = is_large ? 8 : 2,
          .items = is_large ? 8 : 2,
          .capacity = 16,
          .variant = kTiled};
}

// A multiply-add costs the simulator about a quarter of what an element of another op does.
double matmul_work(const Schedule& schedule, const Sizes& sizes) {
  const auto padded = [&](const char* size, int64_t tile) {
    return static_cast<double>(round_up(sizes.at(size), std::max<int64_t>(tile, 1)));
  };
  return padded("batch", 1) * padded("m", Tile::height(schedule)) *
         padded("n", Tile::width(schedule)) * (padded("k", schedule.capacity) + 4) / 4;
}

}  // namespace

Family matmul_family() {
  const std::vector<Knob> tiles{{"threads_x", {1, 2, 3, 8, 16, 33}},
                                {"threads_y", {1, 2, 3, 8, 16}},
                                {"vector", {1, 2, 4, 8}},
                                {"items", {1, 2, 3, 4}}};
  std::vector<Knob> slices = tiles;
  slices.push_back({"capacity", {1, 3, 8, 16, 33}});
  return {.op = "matmul",
          .category = "contraction",
          .operation = "matmul",
          .variants = {{kUnshared, tiles}, {kTiled, slices}},
          .body = matmul,
          .tune = tune_matmul,
          .sum_depth = [](const Schedule&, const Sizes& sizes) { return sizes.at("k"); },
          .work = matmul_work,
          .typical_sizes = {{"m", 2048}, {"n", 2048}, {"k", 2048}, {"batch", 1}}};
}

}  // namespace assay
