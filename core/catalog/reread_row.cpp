#include "core/base/util/integer.h"
#include "core/catalog/family.h"
#include "core/catalog/prefetch.h"
#include "core/catalog/row_span.h"

namespace assay {
namespace {

using Values = Builder::Values;

/// A row that goes back to memory for each pass.
class RereadRow : public Row {
 public:
  RereadRow(Builder& builder, const RowSpan& row_span)
      : Row(row_span.row, row_span.length), k(builder), span(row_span) {}

  Term load(const Buffer<Float>& matrix) override {
    return [=, this](const Chunk& c) { return matrix.load(span.start + c.columns); };
  }
  Term load_columns(const Buffer<Float>& vector) override {
    return [=, this](const Chunk& c) { return vector.load(span.first_column + c.columns); };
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
      if (passes_ == 1 && k.schedule().stages > 1) {
        if (span.writes_row && k.schedule().streaming == 0) prefetch_run(span.dst, own, 0);
        prefetch_run(matrix, own, span.length * k.block_shape().y);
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
    const auto add = [&](const Index& run, const Values& carry) {
      return Values{reduction(Float(carry[0]), masked(reduction, term, {run}))};
    };
    const Values total = pass({identity}, add, [&](const Values& carry) {
      return Values{reduce_lanes(reduction, carry[0], ragged_lanes())};
    });
    return Float(reduce_threads(reduction, total[0]));
  }

  void store(const Term& term) override {
    if (is_lone() && k.schedule().streaming != 0) {
      store_past_cache(term);
      return;
    }
    pass({}, [&](const Index& run, const Values& none) {
      span.dst.store(span.start + run, term({run}));
      return none;
    });
  }

 private:
  using Narrow = std::function<Values(const Values&)>;

  /// One thread a block is a CPU's schedule.
  bool is_lone() const { return k.block_shape().count() == 1; }
  /// A lone thread's vector may be several registers, which a row's ends would mostly waste.
  int ragged_lanes() const { return static_cast<int>(std::min(k.schedule().vector, kCpuLanes)); }

  Values pass(const Values& initial, const Builder::RunFold& body, const Narrow& narrow = {}) {
    Values result = is_lone() ? fold_from(k.i64(0), initial, body, narrow)
                              : k.fold_runs(k.i64(0), span.length, aligned_, initial, body);
    ++passes_;
    return result;
  }

  /// For a lone thread, and with no promise of alignment. `narrow` fits the carries to the end.
  Values fold_from(const Int& begin, const Values& initial, const Builder::RunFold& body,
                   const Narrow& narrow = {}) {
    const auto lanes = static_cast<int>(k.schedule().vector);
    const Int rest = begin + ((span.length - begin) & -lanes);
    const Values whole = k.fold_values(
        {begin, rest, lanes}, initial,
        [&](const Int& i, const Values& carry) { return body({i, lanes, false}, carry); });
    return k.fold_values({rest, span.length, ragged_lanes()}, narrow ? narrow(whole) : whole,
                         [&](const Int& i, const Values& carry) {
                           return body(k.ragged_run(i, span.length, ragged_lanes()), carry);
                         });
  }

  /// Only the stores need be aligned, so they start wherever this row of dst first is.
  void store_past_cache(const Term& term) {
    const auto lanes = static_cast<int>(k.schedule().vector);
    const int64_t grain =
        ir::access_alignment({span.dst.dtype(), lanes}) / size_of(span.dst.dtype());
    const Bool can_align = span.dst.starts_aligned(lanes);
    const Int head = select(can_align, min(-span.start & (grain - 1), span.length), span.length);
    k.loop({0, head, ragged_lanes()}, [&](const Int& i) {
      const Index run = k.ragged_run(i, head, ragged_lanes());
      span.dst.store(span.start + run, term({run}));
    });
    fold_from(head, {}, [&](const Index& run, const Values& none) {
      span.dst.store({span.start + run.first, run.lanes, !run.mask, run.mask}, term({run}));
      return none;
    });
  }

  Bool aligned_;
  int passes_ = 0;
};

}  // namespace

void with_pointwise_row(const RowSpan& span, const Index& own, const RowBody& body) {
  PointwiseRow row(span.length.builder(), span, own);
  body(row);
}

void with_streamed_row(const RowSpan& span, const Bool& aligned, const RowBody& body) {
  StreamedRow row(span.length.builder(), span, aligned);
  body(row);
}

}  // namespace assay
