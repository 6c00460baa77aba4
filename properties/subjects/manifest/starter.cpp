#include "properties/subjects/manifest/starter.h"

#include <fmt/ranges.h>

#include "core/base/error.h"

namespace assay {
namespace {

/// How a starter spreads its work, and the code that each thread begins with.
struct Spread {
  std::string grid;
  std::string opening;
};

Spread thread_for_each(const std::string& count) {
  return {fmt::format("ceil_div({}, threads)", count),
          fmt::format("  const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;\n"
                      "  if (i >= {}) return;\n",
                      count)};
}

Spread warp_for_each_row(std::string_view matrix = "src") {
  return {
      "ceil_div(rows, threads / 32)",
      fmt::format(
          "  const long long row = (long long)blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;\n"
          "  const int lane = threadIdx.x % 32;\n"
          "  if (row >= rows) return;\n"
          "  const T* x = {} + row * cols;\n",
          matrix)};
}

/// Declares `name`, and folds `term` of each element `v` of the row into it.
std::string across_row(const std::string& name, std::string_view fold, std::string_view term) {
  const auto combined = [&](std::string_view other) {
    return fold == "+" ? fmt::format("{} += {}", name, other)
                       : fmt::format("{0} = {1}({0}, {2})", name, fold, other);
  };
  const Named<const char*> identities{{"+", "0.0f"}, {"fmaxf", "-INFINITY"}, {"fminf", "INFINITY"}};
  return fmt::format(
      "\n  float {} = {};\n"
      "  for (long long c = lane; c < cols; c += 32) {{\n    const float v = x[c];\n    {};\n  }}\n"
      "  for (int d = 16; d > 0; d /= 2) {};\n",
      name, identities.find(fold)->second, combined(term),
      combined(fmt::format("__shfl_xor_sync(0xffffffffu, {}, d)", name)));
}

std::string store_row(std::string_view term) {
  return fmt::format(
      "\n  for (long long c = lane; c < cols; c += 32) {{\n    const float v = x[c];\n    dst[row "
      "* cols + c] = {};\n  }}\n",
      term);
}

const Named<std::pair<Spread, std::string>>& starter_bodies() {
  static const auto bodies = []() -> Named<std::pair<Spread, std::string>> {
    const Spread each = thread_for_each("n");
    const Spread rows = warp_for_each_row();
    const auto map = [&](std::string_view term) {
      return std::pair(each, fmt::format("  const float v = src[i];\n  dst[i] = {};\n", term));
    };
    const auto reduce = [&](std::string_view fold) {
      return std::pair(rows,
                       across_row("result", fold, "v") + "  if (lane == 0) dst[row] = result;\n");
    };
    const std::string exponentials =
        across_row("peak", "fmaxf", "v") + across_row("total", "+", "expf(v - peak)");
    const std::string factor = "  const float factor = rsqrtf(squares / cols + eps);\n";
    const std::string moments = across_row("mean", "+", "v") + "  mean /= cols;\n" +
                                across_row("squares", "+", "(v - mean) * (v - mean)") + factor;
    return {
        {"add", {each, "  dst[i] = (float)lhs[i] + (float)rhs[i];\n"}},
        {"axpy", {each, "  dst[i] = alpha * (float)x[i] + (float)y[i];\n"}},
        {"scale", map("alpha * v")},
        {"relu", map("fmaxf(v, 0.0f)")},
        {"gelu", map("0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)))")},
        {"silu", map("v / (1.0f + expf(-v))")},
        {"swiglu",
         {each, "  const float v = gate[i];\n  dst[i] = v / (1.0f + expf(-v)) * (float)up[i];\n"}},
        {"softmax", {rows, exponentials + store_row("expf(v - peak) / total")}},
        {"log_softmax", {rows, exponentials + store_row("v - peak - logf(total)")}},
        {"rmsnorm",
         {rows, across_row("squares", "+", "v * v") + factor +
                    store_row("v * factor * (float)scale[c]")}},
        {"layernorm", {rows, moments + store_row("(v - mean) * factor")}},
        {"layernorm_affine",
         {rows, moments + store_row("(v - mean) * factor * (float)scale[c] + (float)bias[c]")}},
        {"histogram",
         {thread_for_each("count"),
          "  const float v = data[i];\n"
          "  // Each step rounds to f32: a fused multiply-add would move the upper edge.\n"
          "  if (!(v >= lo && v < __fadd_rn(lo, __fmul_rn(bins, width)))) return;\n"
          "  const int bin = (v - lo) / width;\n"
          "  if (bin < bins) atomicAdd(&dst[bin], 1);\n"}},
        {"row_sum", reduce("+")},
        {"row_max", reduce("fmaxf")},
        {"row_min", reduce("fminf")},
        {"transpose",
         {thread_for_each("rows * cols"), "  dst[i] = src[i % rows * cols + i / rows];\n"}},
        {"matmul",
         {thread_for_each("m * n"),
          "  float total = 0.0f;\n"
          "  for (long long p = 0; p < k; ++p) total += (float)lhs[i / n * k + p] * "
          "(float)rhs[p * n + i % n];\n"
          "  dst[i] = total;\n"}},
        {"gather",
         {thread_for_each("count * cols"),
          "  const long long row = min(max((long long)indices[i / cols], 0LL), rows - 1);\n"
          "  dst[i] = src[row * cols + i % cols];\n"}},
        {"scatter_add",
         {thread_for_each("rows * cols"),
          "  float total = src[i];\n"
          "  for (long long u = 0; u < count; ++u) {\n"
          "    if (indices[u] == i / cols) total += (float)updates[u * cols + i % cols];\n"
          "  }\n"
          "  dst[i] = total;\n"}},
        {"cross_entropy",
         {warp_for_each_row("logits"), exponentials +
                                           "\n  const int target = targets[row];\n"
                                           "  const bool is_class = target >= 0 && target < cols;\n"
                                           "  if (lane == 0) dst[row] = is_class ? logf(total) - "
                                           "((float)x[target] - peak) : NAN;\n"}}};
  }();
  return bodies;
}

}  // namespace

std::vector<std::string> ops_with_starters() {
  std::vector<std::string> ops = op_names();
  std::erase_if(ops, [](const std::string& op) { return !starter_bodies().contains(op); });
  return ops;
}

Starter starter_for(const OpSignature& op, DType dtype) {
  const std::map<DType, const char*> preambles{
      {DType::f32, "using T = float;"},
      {DType::f16, "#include <cuda_fp16.h>\n\nusing T = __half;"},
      {DType::bf16, "#include <cuda_bf16.h>\n\nusing T = __nv_bfloat16;"}};
  if (!preambles.contains(dtype))
    throw InputError("a kernel's dtype is f32, f16 or bf16, not {}", name_of(dtype));
  if (!starter_bodies().contains(op.name))
    throw InputError("there is no starter for {}: edit that of {}", op.name,
                     fmt::join(ops_with_starters(), ", "));
  const auto& [spread, body] = starter_bodies().at(op.name);

  std::vector<std::string> parameters;
  std::vector<std::string> names;
  const auto declare = [&](std::string_view type, const std::string& name) {
    parameters.push_back(fmt::format("{} {}", type, name));
    names.push_back(name);
  };
  for (const BufferSpec& spec : op.buffers)
    declare(
        fmt::format("{}{}*", is_result(spec.role) ? "" : "const ", spec.fixed_dtype ? "int" : "T"),
        spec.name);
  for (const ScalarSpec& spec : op.scalars) declare("float", spec.name);
  std::string domain;
  for (const SizeSpec& spec : op.sizes) {
    if (spec.default_value) continue;
    declare("long long", spec.name);
    const bool is_whole_length = op.main_input().axes == std::vector{spec.name};
    domain +=
        fmt::format("{} = {{ min = 1, max = {} }}\n", spec.name, is_whole_length ? 1 << 24 : 4096);
  }
  return {
      fmt::format("{}\n\nextern \"C\" __global__ void {}_kernel(\n    {}) {{\n{}{}}}\n",
                  preambles.at(dtype), op.name, fmt::join(parameters, ", "), spread.opening, body),
      fmt::format(R"(op = "{0}"
dtype = "{1}"
source = "{0}.cu"
entry = "{0}_kernel"
args = {2}
grid = ["{3}"]
block = ["threads"]

# What the kernel may assume. By default it may assume nothing.
# require = ["{4} % 4 == 0"]
# alignment = 16
# values = "finite"
# accuracy = "fast"

[domain]
{5}threads = [32, 128, 256]
)",
                  op.name, name_of(dtype), names, spread.grid, names.back(), domain)};
}

}  // namespace assay
