#include "core/base/op.h"

namespace assay {
namespace {

using Names = std::initializer_list<const char*>;

OpSignature elementwise(std::string name, Names inputs, std::vector<ScalarSpec> scalars = {}) {
  OpSignature op{
      std::move(name), {{"dst", BufferRole::output, {"n"}}}, {{"n"}}, std::move(scalars)};
  for (const char* input : inputs) op.buffers.push_back({input, BufferRole::input, {"n"}});
  return op;
}

OpSignature rowwise(std::string name, Names per_column = {}, std::vector<ScalarSpec> scalars = {}) {
  const std::vector<std::string> matrix{"rows", "cols"};
  OpSignature op{std::move(name),
                 {{"dst", BufferRole::output, matrix}, {"src", BufferRole::input, matrix}},
                 {{"rows"}, {"cols"}},
                 std::move(scalars)};
  for (const char* input : per_column) op.buffers.push_back({input, BufferRole::input, {"cols"}});
  return op;
}

OpSignature histogram() {
  return {"histogram",
          {{"dst", BufferRole::accumulator, {"bins"}, DType::i32},
           {"data", BufferRole::input, {"count"}}},
          {{"bins", 1, DType::i32}, {"count", 0, DType::i32}},
          {{"lo", ScalarRole::bin_origin}, {"width", ScalarRole::bin_width}}};
}

}  // namespace

const std::vector<OpSignature>& all_ops() {
  static const ScalarSpec alpha{"alpha", ScalarRole::factor};
  static const ScalarSpec eps{"eps", ScalarRole::epsilon, 1e-5F};
  static const std::vector<OpSignature> ops{
      elementwise("add", {"lhs", "rhs"}),
      elementwise("axpy", {"x", "y"}, {alpha}),
      elementwise("scale", {"src"}, {alpha}),
      elementwise("relu", {"src"}),
      elementwise("gelu", {"src"}),
      elementwise("silu", {"src"}),
      rowwise("softmax"),
      rowwise("log_softmax"),
      rowwise("rmsnorm", {"scale"}, {eps}),
      rowwise("layernorm", {}, {eps}),
      rowwise("layernorm_affine", {"scale", "bias"}, {eps}),
      histogram(),
  };
  return ops;
}

}  // namespace assay
