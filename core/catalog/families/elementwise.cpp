#include <numbers>

#include "core/catalog/families.h"
#include "core/catalog/pointwise.h"
#include "core/catalog/prefetch.h"

namespace assay {
namespace {

void add(Builder& k, const Operands& a) {
  const auto dst = a.floats("dst");
  const auto lhs = a.floats("lhs");
  const auto rhs = a.floats("rhs");
  k.for_each(a.axis("n"), [&](const Index& i) { dst.store(i, lhs.load(i) + rhs.load(i)); });
}

void axpy(Builder& k, const Operands& a) {
  const auto dst = a.floats("dst");
  const auto x = a.floats("x");
  const auto y = a.floats("y");
  const Float alpha = a.scalar("alpha");
  k.for_each(a.axis("n"), [&](const Index& i) { dst.store(i, alpha * x.load(i) + y.load(i)); });
}

void map_source(Builder& k, const Operands& a, const std::function<Float(const Float&)>& formula) {
  k.for_each(a.axis("n"), [&](const Index& i) {
    // A long formula fills a CPU's window, and so holds up the next loads. Streaming means that
    // they miss.
    if (k.schedule().streaming != 0) prefetch_run(a.floats("src"), i, 1024);
    a.floats("dst").store(i, formula(a.floats("src").load(i)));
  });
}

void scale(Builder& k, const Operands& a) {
  map_source(k, a, [&](const Float& x) { return a.scalar("alpha") * x; });
}

void authored_scale(Builder& k, const Operands& a) {
  const Int i = k.global_id();
  k.guard(i < a.axis("n").extent,
          [&] { a.floats("dst").store(i, a.scalar("alpha") * a.floats("src").load(i)); });
}

void relu(Builder& k, const Operands& a) {
  map_source(k, a, [](const Float& x) { return max(x, 0); });
}

// (1 + tanh(t)) / 2 = 1 / (1 + exp(-2t)), which is cheaper and does not cancel for negative x.
void gelu(Builder& k, const Operands& a) {
  constexpr double kLinear = -2 * 0.7978845608028654 * std::numbers::log2e;
  constexpr double kCubic = kLinear * 0.044715;
  map_source(k, a, [&](const Float& x) { return x / (1 + exp2(x * fma(x * x, kCubic, kLinear))); });
}

void silu(Builder& k, const Operands& a) {
  map_source(k, a, [](const Float& x) { return x / (1 + exp(-x)); });
}

}  // namespace

std::vector<Family> elementwise_families() {
  return {pointwise_family("add", "add", add),
          pointwise_family("axpy", "axpy", axpy),
          pointwise_family("scale", "scale", scale, authored_scale),
          pointwise_family("relu", "activation", relu),
          pointwise_family("gelu", "activation", gelu),
          pointwise_family("silu", "activation", silu)};
}

}  // namespace assay
