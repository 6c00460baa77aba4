#include "core/base/error.h"
#include "core/base/op.h"

namespace assay {
namespace {

using Names = std::initializer_list<const char*>;

OpSignature elementwise(std::string name, Names inputs, std::vector<ScalarSpec> scalars = {}) {
  OpSignature op{
      std::move(name), {{"dst", BufferRole::output, {"n"}}}, {{"n"}}, std::move(scalars), {"n"}};
  for (const char* input : inputs) op.buffers.push_back({input, BufferRole::input, {"n"}});
  return op;
}

OpSignature rowwise(std::string name, Names per_column = {}, std::vector<ScalarSpec> scalars = {}) {
  const std::vector<std::string> matrix{"rows", "cols"};
  OpSignature op{std::move(name),
                 {{"dst", BufferRole::output, matrix}, {"src", BufferRole::input, matrix}},
                 {{"rows"}, {"cols"}},
                 std::move(scalars),
                 {"rows"}};
  for (const char* input : per_column) op.buffers.push_back({input, BufferRole::input, {"cols"}});
  return op;
}

OpSignature histogram() {
  return {"histogram",
          {{"dst", BufferRole::accumulator, {"bins"}, DType::i32},
           {.name = "data",
            .role = BufferRole::input,
            .axes = {"count"},
            .binning = Binning{"bins", "lo", "width"}}},
          {{"bins", 1, DType::i32}, {"count", 0, DType::i32}},
          {{"lo", ScalarRole::bin_origin}, {"width", ScalarRole::bin_width}}};
}

BufferSpec output(std::vector<std::string> axes) {
  return {"dst", BufferRole::output, std::move(axes)};
}

BufferSpec input(std::string name, std::vector<std::string> axes) {
  return {std::move(name), BufferRole::input, std::move(axes)};
}

BufferSpec indices(std::string name, std::string axis, std::string indexed_axis) {
  return {
      std::move(name), BufferRole::input, {std::move(axis)}, DType::i32, std::move(indexed_axis)};
}

OpSignature of_matrix(std::string name, const std::vector<std::string>& result_axes) {
  return {std::move(name),
          {output(result_axes), input("src", {"rows", "cols"})},
          {{"rows"}, {"cols"}},
          {},
          result_axes};
}

OpSignature matmul() {
  return {"matmul",
          {output({"batch", "m", "n"}), input("lhs", {"batch", "m", "k"}),
           input("rhs", {"batch", "k", "n"})},
          {{"m"}, {"n"}, {"k"}, {.name = "batch", .default_value = 1, .is_batch = true}},
          {},
          {"batch", "m", "n"}};
}

OpSignature gather() {
  return {"gather",
          {output({"count", "cols"}), input("src", {"rows", "cols"}),
           indices("indices", "count", "rows")},
          {{"rows"}, {"cols"}, {"count"}},
          {},
          {"count", "cols"}};
}

OpSignature scatter_add() {
  return {"scatter_add",
          {output({"rows", "cols"}), input("src", {"rows", "cols"}),
           indices("indices", "count", "rows"), input("updates", {"count", "cols"})},
          {{"rows"}, {"cols"}, {"count"}},
          {},
          {"cols"}};
}

OpSignature cross_entropy() {
  return {"cross_entropy",
          {output({"rows"}), input("logits", {"rows", "cols"}), indices("targets", "rows", "cols")},
          {{"rows"}, {"cols"}},
          {},
          {"rows"}};
}

OpSignature defined(OpSignature op, std::string_view formula) {
  op.define(formula);
  return op;
}

std::deque<OpSignature>& op_table() {
  static const ScalarSpec alpha{"alpha", ScalarRole::factor};
  static const ScalarSpec eps{"eps", ScalarRole::epsilon, 1e-5F};
  static std::deque<OpSignature> ops{
      defined(elementwise("add", {"lhs", "rhs"}), "lhs + rhs"),
      defined(elementwise("axpy", {"x", "y"}, {alpha}), "alpha * x + y"),
      defined(elementwise("scale", {"src"}, {alpha}), "alpha * src"),
      defined(elementwise("relu", {"src"}), "max(src, 0)"),
      defined(elementwise("gelu", {"src"}), "gelu(src)"),
      defined(elementwise("silu", {"src"}), "silu(src)"),
      defined(elementwise("swiglu", {"gate", "up"}), "silu(gate) * up"),
      defined(rowwise("softmax"), "softmax(src, over=[cols])"),
      defined(rowwise("log_softmax"), "log_softmax(src, over=[cols])"),
      defined(rowwise("rmsnorm", {"scale"}, {eps}), "rmsnorm(src, eps, scale, over=[cols])"),
      defined(rowwise("layernorm", {}, {eps}), "layernorm(src, eps, over=[cols])"),
      defined(rowwise("layernorm_affine", {"scale", "bias"}, {eps}),
              "layernorm(src, eps, scale, bias, over=[cols])"),
      defined(histogram(), "histogram(data, dst, lo, width, axis=bins)"),
      defined(of_matrix("row_sum", {"rows"}), "reduce_sum(src, over=[cols])"),
      defined(of_matrix("row_max", {"rows"}), "reduce_max(src, over=[cols])"),
      defined(of_matrix("row_min", {"rows"}), "reduce_min(src, over=[cols])"),
      defined(of_matrix("transpose", {"cols", "rows"}), "transpose(src, to=[cols, rows])"),
      defined(matmul(), "dot_general(lhs, rhs, contract=[k], batch=[batch])"),
      defined(gather(), "gather(src, indices, axis=rows)"),
      defined(scatter_add(), "scatter_add(src, indices, updates, axis=rows)"),
      defined(cross_entropy(), "sparse_cross_entropy(logits, targets, axis=cols)"),
  };
  return ops;
}

}  // namespace

const std::deque<OpSignature>& all_ops() { return op_table(); }

void add_signature(OpSignature op) {
  if (find_op(op.name)) throw InputError("there is already an op named '{}'", op.name);
  op_table().push_back(std::move(op));
}

}  // namespace assay
