// The usual mistakes in reductions, products and indexing must be caught, and right rewrites pass.

#include <numbers>

#include "core/catalog/reduce.h"
#include "core/device/tests/every_device.h"
#include "properties/check/runner.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {
namespace {

/// A thread for each element of dst, which it computes from its flat index.
using ElementFormula = std::function<Float(Builder&, const Operands&, const Int&)>;

/// The kind of finding, or "pass".
std::string_view result_of(std::string_view op, const ElementFormula& formula) {
  Family family = family_of(op);
  family.sum_depth = {};
  family.body = [&](Builder& k, const Operands& a) {
    const std::vector<std::string>& axes = a.op().result().axes;
    Int inner = k.i64(1);
    for (const std::string& axis : std::span(axes).subspan(1)) inner = inner * a.axis(axis).extent;
    k.for_each_tile(Dim::x, a.axis(axes.front()), 1, [&](const Int& outer) {
      k.loop({outer * inner + to_i64(k.thread_id()), (outer + 1) * inner, 8},
             [&](const Int& i) { a.floats("dst").store(i, formula(k, a, i)); });
    });
  };
  const auto subject = std::make_shared<CatalogSubject>(
      Instance{&family, DType::f32, {.threads = {8}, .capacity = 1}});
  const CheckResult result =
      check({subject}, {&test_device("sim")}, {.sampling = {.max_elements = 4096}}).front();
  return result.failure ? name_of(result.failure->finding.kind) : "pass";
}

Float fold_row(Builder& k, const Operands& a, const char* buffer, const Int& row, double start,
               const std::function<Float(const Float&, const Float&)>& step) {
  const Int cols = a.axis("cols").extent;
  return k.fold({0, cols}, k.f32(start), [&](const Int& i, const Float& total) {
    return step(total, a.floats(buffer).load(row * cols + i));
  });
}

Float through(DType dtype, const Float& x) { return to_f32(cast(x, dtype)); }

TEST(BrokenFamily, RowSumWithANarrowAccumulator) {
  const auto in = [](DType dtype) {
    return result_of("row_sum", [=](Builder& k, const Operands& a, const Int& row) {
      return fold_row(k, a, "src", row, 0,
                      [&](const Float& sum, const Float& x) { return through(dtype, sum + x); });
    });
  };
  EXPECT_EQ(in(DType::f32), "pass");
  EXPECT_EQ(in(DType::bf16), "mismatch");
}

TEST(BrokenFamily, RowMaxThatStartsFromANumber) {
  const auto from = [](double start) {
    return result_of("row_max", [=](Builder& k, const Operands& a, const Int& row) {
      return fold_row(k, a, "src", row, start,
                      [](const Float& peak, const Float& x) { return max(peak, x); });
    });
  };
  EXPECT_EQ(from(-kInf), "pass");
  EXPECT_EQ(from(std::numeric_limits<float>::lowest()), "mismatch");
}

TEST(BrokenFamily, MatmulThatRoundsAnOperandToHalf) {
  const auto with_lhs_as = [](DType dtype) {
    return result_of("matmul", [=](Builder& k, const Operands& a, const Int& i) {
      const Int n = a.axis("n").extent;
      const Int depth = a.axis("k").extent;
      const Int batch = i / (a.axis("m").extent * n);
      return k.fold({0, depth}, k.f32(0), [&](const Int& p, const Float& sum) {
        return sum + through(dtype, a.floats("lhs").load(i / n * depth + p)) *
                         a.floats("rhs").load((batch * depth + p) * n + i % n);
      });
    });
  };
  EXPECT_EQ(with_lhs_as(DType::f32), "pass");
  EXPECT_EQ(with_lhs_as(DType::f16), "mismatch");
}

TEST(BrokenFamily, GatherThatClampsOnlyOneEnd) {
  const auto from = [](int64_t lowest) {
    return result_of("gather", [=](Builder& k, const Operands& a, const Int& i) {
      const Int rows = a.axis("rows").extent;
      const Int cols = a.axis("cols").extent;
      const Int row =
          min(max(to_i64(a.integers("indices").load(i / cols)), k.i64(lowest)), rows - 1);
      return a.floats("src").load({row * cols + i % cols, 1, false, rows > 0});
    });
  };
  EXPECT_EQ(from(0), "pass");
  EXPECT_EQ(from(-1), "out_of_bounds");
}

TEST(BrokenFamily, ScatterThatKeepsOnlyTheLastDuplicate) {
  const auto adding = [](bool adds_all) {
    return result_of("scatter_add", [=](Builder& k, const Operands& a, const Int& i) {
      const Int cols = a.axis("cols").extent;
      const Float own = a.floats("src").load(i);
      return k.fold({0, a.axis("count").extent}, own, [&](const Int& u, const Float& sum) {
        const Float added = (adds_all ? sum : own) + a.floats("updates").load(u * cols + i % cols);
        return select(to_i64(a.integers("indices").load(u)) == i / cols, added, sum);
      });
    });
  };
  EXPECT_EQ(adding(true), "pass");
  EXPECT_EQ(adding(false), "mismatch");
}

TEST(BrokenFamily, CrossEntropyWithoutTheShift) {
  const auto shifting = [](bool shifts) {
    return result_of("cross_entropy", [=](Builder& k, const Operands& a, const Int& row) {
      const Int cols = a.axis("cols").extent;
      const Float peak = shifts ? fold_row(k, a, "logits", row, -kInf, kMax) : k.f32(0);
      const Float total = fold_row(k, a, "logits", row, 0, [&](const Float& sum, const Float& x) {
        return sum + exp2((x - peak) * std::numbers::log2e);
      });
      const Int target = to_i64(a.integers("targets").load(row));
      const Bool is_class = (target >= 0) & (target < cols);
      const Float picked = a.floats("logits").load({row * cols + target, 1, false, is_class});
      return select(is_class, (peak + log(total)) - picked, k.f32(kNaN));
    });
  };
  EXPECT_EQ(shifting(true), "pass");
  EXPECT_EQ(shifting(false), "mismatch");
}

}  // namespace
}  // namespace assay
