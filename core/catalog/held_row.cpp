#include "core/base/util/integer.h"
#include "core/catalog/row_span.h"

namespace assay {
namespace {

class HeldRow final : public Row {
 public:
  using Values = Builder::Values;

  /// With `is_full` the row is aligned, and reaches at least to the last item.
  HeldRow(Builder& k, const RowSpan& span, const Bool& aligned, bool is_full)
      : Row(span.row, span.length), k_(k), span_(span), aligned_(aligned), is_full_(is_full) {
    const auto lanes = static_cast<int>(k.schedule().vector);
    // The row fits a tile, so columns fit an i32, which a GPU handles twice as fast.
    const Int own = k.thread_id() * lanes;
    const Int length = to_i32(span.length);
    const Int room = length - own;
    const Int wide_own = to_i64(own);
    for (int64_t item = 0; item < k.schedule().items; ++item) {
      const int64_t skipped = item * k.block_shape().x * lanes;
      const Int first = wide_own + skipped;
      const bool is_certain = is_full && item + 1 < k.schedule().items;
      std::optional<Bool> begins;
      if (!is_certain) begins = item == 0 ? own < length : room > skipped;
      const Index whole(first, lanes, true, begins);
      whole_.push_back(whole);
      chunks_.push_back({is_full || lanes == 1
                             ? whole
                             : Index(first, lanes, false, k.lane_index(lanes) < room - skipped),
                         chunks_.size()});
    }
  }

  Term load(const Buffer<Float>& matrix) override { return load_from(matrix, span_.start); }
  Term load_columns(const Buffer<Float>& vector) override {
    if (!is_full_) return load_from(vector, span_.first_column);
    // There is no room to hold these too.
    return [=, this](const Chunk& c) { return vector.load(span_.first_column + c.columns); };
  }
  Term keep(Term term) override { return held(evaluate(term)); }

  Float reduce(const Reduction& reduction, const Term& term) override {
    Float total = masked(reduction, term, chunks_.front());
    for (const Chunk& chunk : std::span(chunks_).subspan(1)) {
      total = reduction(total, masked(reduction, term, chunk));
    }
    return Float(reduce_threads(reduction, total));
  }

  void store(const Term& term) override {
    if (is_full_) {
      store_in_batches(term);
      return;
    }
    const Values values = evaluate(term);
    access([&](const Index& run, size_t item) {
      span_.dst.store(span_.start + run, Float(values[item]));
      return Values{};
    });
  }

 private:
  /// What a term loads for one batch then arrives while the batch before it is stored.
  void store_in_batches(const Term& term) {
    const auto batch =
        static_cast<size_t>(ceil_div(k_.block_shape().x > 512 ? 6 : 12, k_.schedule().vector));
    Values values;
    for (size_t stored = 0; stored < chunks_.size();) {
      const size_t ready = values.size();
      while (values.size() < std::min(ready + batch, chunks_.size()))
        values.push_back(term(chunks_[values.size()]));
      for (; stored < ready; ++stored)
        span_.dst.store(span_.start + whole_[stored], Float(values[stored]));
    }
  }

  static Term held(Values values) {
    return [kept = std::move(values)](const Chunk& c) { return Float(kept.at(c.item)); };
  }

  Values evaluate(const Term& term) const {
    Values values;
    for (const Chunk& chunk : chunks_) values.push_back(term(chunk));
    return values;
  }

  Term load_from(const Buffer<Float>& buffer, const Int& start) {
    return held(access(
        [&](const Index& run, size_t /*item*/) { return Values{buffer.load(start + run)}; }));
  }

  /// One branch on alignment around all the chunks, so that their accesses go out back to back.
  Values access(const std::function<Values(const Index&, size_t)>& each) {
    const auto all = [&](bool whole) {
      Values values;
      for (const Chunk& chunk : chunks_) {
        for (const Value& value : each(whole ? whole_[chunk.item] : chunk.columns, chunk.item)) {
          values.push_back(value);
        }
      }
      return values;
    };
    if (is_full_ || k_.schedule().vector == 1) return all(true);
    return k_.choose(aligned_, [&] { return all(true); }, [&] { return all(false); });
  }

  Builder& k_;
  RowSpan span_;
  Bool aligned_;
  bool is_full_;
  std::vector<Chunk> chunks_;
  /// The chunks again, for when each is aligned and wholly inside or outside the row.
  std::vector<Index> whole_;
};

}  // namespace

void with_held_row(const RowSpan& span, const Bool& aligned, const RowBody& body) {
  Builder& k = span.length.builder();
  const Schedule& schedule = k.schedule();
  const auto hold = [&](bool is_full) {
    HeldRow row(k, span, aligned, is_full);
    body(row);
  };
  const bool holds_much = schedule.items * schedule.vector >= 32 || schedule.items > 16;
  if (!holds_much || schedule.threads.y > 1) {
    hold(false);
    return;
  }
  // So many masks would crowd the row out of the registers. Only its last item gets one, and a row
  // that needs more is not held.
  const int64_t all_but_last = schedule.tile() / schedule.items * (schedule.items - 1);
  k.guard(
      aligned & (span.length >= all_but_last), [&] { hold(true); },
      [&] { with_streamed_row(span, aligned, body); });
}

}  // namespace assay
