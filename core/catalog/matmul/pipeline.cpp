#include "core/catalog/matmul/pipeline.h"

#include "core/base/error.h"
#include "core/base/util/integer.h"

namespace assay::matmul {
namespace {

/// How much of `most` lies before the end, or a little below 0. An i32, which compares faster.
Int room(const Int& first, const Int& end, int64_t most) { return to_i32(min(end - first, most)); }

class Pipeline {
 public:
  Pipeline(const Product& product, const WarpWork& work)
      : p_(product),
        k_(product.k),
        work_(work),
        slice_(k_.schedule().capacity),
        stages_(k_.schedule().stages) {}

  Values sum_overlapped() {
    for (int64_t stage = 0; stage < stages_ - 1; ++stage) {
      for (const Builder::Action& copy : copies(k_.i64(stage), k_.i64(stage * slice_))) copy();
      await_oldest();
    }
    k_.barrier();
    Values state = work_.zeros;
    std::ranges::copy(work_.load(k_.i64(0), k_.i64(0)), std::back_inserter(state));
    state.insert(state.end(), {k_.i32(0), k_.i32(stages_ - 1)});
    state = k_.fold_values({0, p_.depth(), slice_}, state, [&](const Int& from, const Values& own) {
      return add_slice(from, own);
    });
    // The block's next tile uses the same ring.
    k_.await_copies(0);
    k_.barrier();
    return {state.begin(), state.begin() + std::ssize(work_.zeros)};
  }

  Values sum_plainly() {
    return k_.fold_values(
        {0, p_.depth(), slice_}, work_.zeros, [&](const Int& from, const Values& sums) {
          work_.lhs.fill(p_.top, from);
          work_.rhs.fill(from, p_.left);
          k_.barrier();
          Values next =
              k_.fold_values({0, work_.steps}, sums, [&](const Int& step, const Values& own) {
                return work_.multiply(work_.load(k_.i64(0), step), own);
              });
          k_.barrier();
          return next;
        });
  }

 private:
  void await_oldest() { k_.await_copies(static_cast<int>(stages_ - 2)); }

  std::vector<Builder::Action> copies(const Int& stage, const Int& from) const {
    std::vector<Builder::Action> all = work_.lhs.copies(stage, p_.top, from);
    std::ranges::move(work_.rhs.copies(stage, from, p_.left), std::back_inserter(all));
    return all;
  }

  /// The state is the sums, the first step's fragments, the stage to read and the one to refill.
  /// Fragments are loaded a step early, so the last step's arithmetic covers the barrier.
  Values add_slice(const Int& from, const Values& state) {
    const auto first_fragment = state.begin() + std::ssize(work_.zeros);
    Values sums(state.begin(), first_fragment);
    Values fragments(first_fragment, state.end() - 2);
    const Int stage(state.end()[-2]);
    const Int next_stage = select(stage == stages_ - 1, 0, stage + 1);
    const std::vector<Builder::Action> refill =
        copies(to_i64(state.back()), from + (stages_ - 1) * slice_);

    // Spread out, they are issued in the shadow of the arithmetic.
    const int64_t per_step = ceil_div(std::ssize(refill), std::max<int64_t>(work_.steps - 1, 1));
    for (int64_t step = 0; step < work_.steps; ++step) {
      for (int64_t i = step * per_step; i < std::min((step + 1) * per_step, std::ssize(refill));
           ++i)
        refill[i]();
      const bool is_last = step == work_.steps - 1;
      if (is_last) {
        await_oldest();
        k_.barrier();
      }
      Values next =
          work_.load(to_i64(is_last ? next_stage : stage), k_.i64(is_last ? 0 : step + 1));
      sums = work_.multiply(std::exchange(fragments, std::move(next)), std::move(sums));
    }
    sums.insert(sums.end(), fragments.begin(), fragments.end());
    sums.insert(sums.end(), {next_stage, stage});
    return sums;
  }

  const Product& p_;
  Builder& k_;
  const WarpWork& work_;
  int64_t slice_;
  int64_t stages_;
};

void store_tile(const Product& p, const WarpWork& work, const Values& sums, bool is_aligned) {
  const Int first = p.dst.at(p.top + work.row) + p.left + work.column;
  const Int rows_left = p.dst.rows - p.top - work.row;
  const Int columns_left = p.dst.cols - p.left - work.column;
  for (int64_t which = 0; const Value& sum : sums) {
    for (const auto& [down, across, values] : work.runs_of(which++, Float(sum))) {
      const Int start = first + p.dst.cols * down + across;
      const Bool columns_exist =
          is_aligned
              ? columns_left > across
              : p.k.lane_index(values.lanes()) < to_i32(min(columns_left - across, values.lanes()));
      p.dst.buffer.store({start, values.lanes(), is_aligned, (rows_left > down) & columns_exist},
                         values);
    }
  }
}

}  // namespace

Ring::Ring(Builder& k, const std::string& name, const Matrix& source, SliceLayout layout)
    : k_(k),
      source_(source),
      layout_(std::move(layout)),
      buffer_(k.shared<Float>(name, source.buffer.dtype(), layout_.elements * k.schedule().stages)),
      thread_(to_i64(k.thread_id(Dim::y) * k.block_shape().x + k.thread_id())) {}

Bool Ring::is_aligned() const {
  return source_.buffer.starts_aligned(layout_.lanes) & ((source_.cols & (layout_.lanes - 1)) == 0);
}

std::vector<Builder::Action> Ring::copies(const Int& stage, const Int& top, const Int& left) const {
  const auto [height, width] = layout_.shape;
  const int64_t across = std::min(width / layout_.lanes, k_.block_shape().count());
  const int64_t down = k_.block_shape().count() / across;
  const Int row = thread_ >> ceil_log2(across);
  const Int column = (thread_ & (across - 1)) * layout_.lanes;
  const Int first = source_.at(top + row) + left + column;
  const Int rows_left = room(top, source_.rows, height) - to_i32(row);
  const Int columns_left = room(left, source_.cols, width) - to_i32(column);

  std::vector<Builder::Action> all;
  for (int64_t i = 0; i < height; i += down) {
    for (int64_t j = 0; j < width; j += across * layout_.lanes) {
      all.emplace_back([=, this] {
        k_.start_copy({buffer_.ref(), source_.buffer.ref(), layout_.lanes},
                      place(stage, row + i, column + j), first + source_.cols * i + j,
                      (rows_left > i) & (columns_left > j));
      });
      if (down > height)
        all.back() = [this, copy = all.back(), is_used = row < height] { k_.guard(is_used, copy); };
    }
  }
  return all;
}

void Ring::fill(const Int& top, const Int& left) const {
  const Method::Tile shape = layout_.shape;
  k_.loop({thread_, shape.height * shape.width, k_.block_shape().count()}, [&](const Int& i) {
    const Int row = i >> ceil_log2(shape.width);
    const Int column = i & (shape.width - 1);
    const Bool exists = (top + row < source_.rows) & (left + column < source_.cols);
    k_.store(
        buffer_.ref(), layout_.place(row, column),
        k_.load(source_.buffer.ref(), {source_.at(top + row) + left + column, 1, false, exists}));
  });
}

void check_pipeline(const Schedule& schedule, const Schedule& least) {
  const Knobs floors = least.knobs();
  for (const auto& [name, value] : schedule.knobs()) {
    if (value < floors.at(name))
      throw BuildError("{} must be at least {}, not {}", name, floors.at(name), value);
    if (value > 0 && name != "stages" && !is_power_of_two(value))
      throw BuildError("{} must be a power of two, not {}", name, value);
  }
}

void run_pipeline(const Product& product, const WarpWork& work) {
  // The rows of dst are as long as those of rhs, whose runs are no shorter than this.
  constexpr int kWidestStore = 4;
  Pipeline pipeline(product, work);
  product.k.guard(
      work.lhs.is_aligned() & work.rhs.is_aligned() &
          product.dst.buffer.starts_aligned(kWidestStore),
      [&] { store_tile(product, work, pipeline.sum_overlapped(), true); },
      [&] { store_tile(product, work, pipeline.sum_plainly(), false); });
}

}  // namespace assay::matmul
