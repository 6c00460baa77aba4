#include "core/catalog/row.h"

#include "core/base/error.h"
#include "core/base/integer.h"

namespace assay {
namespace {

using Values = Builder::Values;

struct RowSpan {
  Buffer<Float> dst;
  /// Whether dst has the whole row, rather than one value for it.
  bool writes_row;
  Index row;
  /// The index of the row's first element.
  Int start;
  Int length;
};

Float masked(const Reduction& reduction, const Term& term, const Chunk& chunk) {
  return Float(masked(reduction, term(chunk), chunk.columns));
}

/// A row that goes back to memory for each pass.
class RereadRow : public Row {
 public:
  RereadRow(Builder& builder, const RowSpan& row_span)
      : Row(row_span.row), k(builder), span(row_span) {}

  Term load(const Buffer<Float>& matrix) override {
    return [=, this](const Chunk& c) { return matrix.load(span.start + c.columns); };
  }
  Term load_columns(const Buffer<Float>& vector) override {
    return [=](const Chunk& c) { return vector.load(c.columns); };
  }

 protected:
  Builder& k;
  RowSpan span;
};

class PointwiseRow final : public RereadRow {
 public:
  PointwiseRow(Builder& builder, const RowSpan& row_span, const Index& own)
      : RereadRow(builder, row_span), own_(own) {}

  Float reduce(const Reduction& reduction, const Term& term) override {
    return k.fold({0, span.length}, k.f32(reduction.identity),
                  [&](const Int& i, const Float& total) { return reduction(total, term({i})); });
  }
  void store(const Term& term) override { span.dst.store(span.start + own_, term({own_})); }

 private:
  Index own_;
};

class StreamedRow final : public RereadRow {
 public:
  StreamedRow(Builder& builder, const RowSpan& row_span, const Bool& aligned)
      : RereadRow(builder, row_span), aligned_(aligned) {}

  // The second pass finds its own row in the cache, which leaves memory free to fetch what comes
  // next: the lines that the last pass will write, and the next block's row.
  Term load(const Buffer<Float>& matrix) override {
    return [=, this](const Chunk& c) {
      const Index own = span.start + c.columns;
      if (passes_ == 1) {
        if (span.writes_row && k.schedule().streaming == 0) span.dst.prefetch(own.first);
        matrix.prefetch(own.first + span.length * k.block_shape().y);
      }
      return matrix.load(own);
    };
  }

  Term keep(Term term) override {
    if (k.schedule().variant != row_variants::kStaged) return term;
    const int64_t pitch = round_up(k.schedule().capacity, k.schedule().vector);
    const auto stage = k.shared<Float>("stage", DType::f32, pitch * k.block_shape().y);
    const Int start = to_i64(k.thread_id(Dim::y)) * pitch;
    // The next pass computes the term. Each thread reads back only what it wrote itself.
    return [=, this, computing_pass = passes_](const Chunk& c) {
      if (passes_ != computing_pass) return stage.load(start + c.columns);
      const Float value = term(c);
      stage.store(start + c.columns, value);
      return value;
    };
  }

  Float reduce(const Reduction& reduction, const Term& term) override {
    const Float identity = k.f32(reduction.identity, static_cast<int>(k.schedule().vector));
    const Values total = pass({identity}, [&](const Index& run, const Values& carry) {
      return Values{reduction(Float(carry[0]), masked(reduction, term, {run}))};
    });
    return Float(reduce_threads(reduction, total[0]));
  }

  void store(const Term& term) override {
    pass({}, [&](const Index& run, const Values& none) {
      span.dst.store(span.start + run, term({run}));
      return none;
    });
  }

 private:
  Values pass(const Values& initial, const Builder::RunFold& body) {
    Values result = k.fold_runs(k.i64(0), span.length, aligned_, initial, body);
    ++passes_;
    return result;
  }

  Bool aligned_;
  int passes_ = 0;
};

class HeldRow final : public Row {
 public:
  HeldRow(Builder& k, const RowSpan& span, const Bool& aligned)
      : Row(span.row), k_(k), span_(span), aligned_(aligned) {
    const auto lanes = static_cast<int>(k.schedule().vector);
    // The row fits a tile, so columns fit an i32, which a GPU handles twice as fast.
    const Int length = to_i32(span.length);
    for (int64_t item = 0; item < k.schedule().items; ++item) {
      const Int first = (k.thread_id() + item * k.block_shape().x) * lanes;
      const Int wide_first = to_i64(first);
      whole_.emplace_back(wide_first, lanes, true, first < length);
      chunks_.push_back(
          {{wide_first, lanes, false, k.lane_index(lanes) < length - first}, chunks_.size()});
    }
  }

  Term load(const Buffer<Float>& matrix) override { return load_from(matrix, span_.start); }
  Term load_columns(const Buffer<Float>& vector) override { return load_from(vector, k_.i64(0)); }
  Term keep(Term term) override { return held(evaluate(term)); }

  Float reduce(const Reduction& reduction, const Term& term) override {
    Float total = masked(reduction, term, chunks_.front());
    for (const Chunk& chunk : std::span(chunks_).subspan(1)) {
      total = reduction(total, masked(reduction, term, chunk));
    }
    return Float(reduce_threads(reduction, total));
  }

  void store(const Term& term) override {
    const Values values = evaluate(term);
    access([&](const Index& run, size_t item) {
      span_.dst.store(span_.start + run, Float(values[item]));
      return Values{};
    });
  }

 private:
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
    if (k_.schedule().vector == 1) return all(true);
    return k_.choose(aligned_, [&] { return all(true); }, [&] { return all(false); });
  }

  Builder& k_;
  RowSpan span_;
  Bool aligned_;
  std::vector<Chunk> chunks_;
  /// The chunks again, for when each is aligned and wholly inside or outside the row.
  std::vector<Index> whole_;
};

}  // namespace

void for_each_row(Builder& k, const Operands& a, const std::function<void(Row&)>& body) {
  const Axis& rows = a.axis("rows");
  const Axis& cols = a.axis("cols");
  const Buffer<Float>& dst = a.floats("dst");
  const Schedule& schedule = k.schedule();
  if (schedule.variant == row_variants::kPointwise) {
    k.for_each(rows, cols, [&](const Int& index, const Index& columns) {
      PointwiseRow row(k, {dst, true, index, index * cols.extent, cols.extent}, columns);
      body(row);
    });
    return;
  }

  if (schedule.threads.z != 1) throw BuildError("rows need a 1-D or 2-D block");
  k.cover(Dim::x, rows, schedule.threads.y);
  const Int index = to_i64(k.block_id()) * schedule.threads.y + to_i64(k.thread_id(Dim::y));
  // Threads past the last row get an empty one, since they must still reach the barriers.
  const Bool exists = index < rows.extent;
  const RowSpan span{dst,
                     a.op().empties_result(cols.name),
                     {index, 1, false, exists},
                     index * cols.extent,
                     select(exists, cols.extent, 0)};
  const Bool aligned = k.vectors_aligned(cols.extent);
  if (schedule.variant == row_variants::kRegisters) {
    k.require_at_most(cols, schedule.tile());
    HeldRow row(k, span, aligned);
    body(row);
  } else {
    if (schedule.variant == row_variants::kStaged) k.require_at_most(cols, schedule.capacity);
    StreamedRow row(k, span, aligned);
    body(row);
  }
}

}  // namespace assay
