// Each op as an Eigen user would write it.

#include <Eigen/Core>
#include <algorithm>
#include <map>
#include <string_view>

#include "bench/peers/module.h"

namespace assay {
namespace {

using Out = Eigen::Map<Eigen::ArrayXf>;
using In = Eigen::Map<const Eigen::ArrayXf>;
using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// One thread's share of a problem.
struct PeerCall {
  float* dst;
  std::array<const void*, 3> inputs;
  float scalar;
  std::array<int64_t, 4> sizes;
  int64_t first;
  int64_t end;
};

const float* floats(const PeerCall& call, size_t input) {
  return static_cast<const float*>(call.inputs.at(input));
}
const int32_t* indices(const PeerCall& call) { return static_cast<const int32_t*>(call.inputs[1]); }

In row_of(const PeerCall& call, size_t input, int64_t row = 0) {
  return {floats(call, input) + row * call.sizes[1], call.sizes[1]};
}
Out dst_row(const PeerCall& call, int64_t row) {
  return {call.dst + row * call.sizes[1], call.sizes[1]};
}
In share_of(const PeerCall& call, size_t input) {
  return {floats(call, input) + call.first, call.end - call.first};
}

void add(Out& y, const In& x, const PeerCall& call) { y = x + share_of(call, 1); }
void axpy(Out& y, const In& x, const PeerCall& call) { y = call.scalar * x + share_of(call, 1); }
void scale(Out& y, const In& x, const PeerCall& call) { y = call.scalar * x; }
void relu(Out& y, const In& x, const PeerCall& /*call*/) { y = x.max(0.0F); }
void silu(Out& y, const In& x, const PeerCall& /*call*/) { y = x / (1.0F + (-x).exp()); }

void swiglu(Out& y, const In& x, const PeerCall& call) {
  y = x / (1.0F + (-x).exp()) * share_of(call, 1);
}

void gelu(Out& y, const In& x, const PeerCall& /*call*/) {
  y = 0.5F * x * (1.0F + (0.7978845608028654F * (x + 0.044715F * x.cube())).tanh());
}

template <auto Formula>
void elementwise(const PeerCall& call) {
  Out y(call.dst + call.first, call.end - call.first);
  Formula(y, share_of(call, 0), call);
}

void softmax(Out& y, const In& x, const PeerCall& /*call*/) {
  y = (x - x.maxCoeff()).exp();
  y *= 1 / y.sum();
}

void log_softmax(Out& y, const In& x, const PeerCall& /*call*/) {
  y = x - x.maxCoeff();
  y -= std::log(y.exp().sum());
}

void rmsnorm(Out& y, const In& x, const PeerCall& call) {
  y = x * (1 / std::sqrt(x.square().mean() + call.scalar)) * row_of(call, 1);
}

auto standardized(const In& x, float eps) {
  const float mean = x.mean();
  return (x - mean) * (1 / std::sqrt((x - mean).square().mean() + eps));
}

void layernorm(Out& y, const In& x, const PeerCall& call) { y = standardized(x, call.scalar); }

void layernorm_affine(Out& y, const In& x, const PeerCall& call) {
  y = standardized(x, call.scalar) * row_of(call, 1) + row_of(call, 2);
}

template <auto Formula>
void each_row(const PeerCall& call) {
  for (int64_t row = call.first; row < call.end; ++row) {
    Out y = dst_row(call, row);
    Formula(y, row_of(call, 0, row), call);
  }
}

float row_sum(const In& x, int64_t /*row*/, const PeerCall& /*call*/) { return x.sum(); }
float row_max(const In& x, int64_t /*row*/, const PeerCall& /*call*/) { return x.maxCoeff(); }
float row_min(const In& x, int64_t /*row*/, const PeerCall& /*call*/) { return x.minCoeff(); }

float cross_entropy(const In& x, int64_t row, const PeerCall& call) {
  const int32_t target = indices(call)[row];
  if (target < 0 || target >= x.size()) return NAN;
  const float peak = x.maxCoeff();
  return std::log((x - peak).exp().sum()) - (x[target] - peak);
}

template <auto Formula>
void each_total(const PeerCall& call) {
  for (int64_t row = call.first; row < call.end; ++row)
    call.dst[row] = Formula(row_of(call, 0, row), row, call);
}

void transpose(const PeerCall& call) {
  const int64_t count = call.end - call.first;
  const Eigen::Map<const Matrix> src(floats(call, 0), call.sizes[0], call.sizes[1]);
  Eigen::Map<Matrix>(call.dst + call.first * src.rows(), count, src.rows()) =
      src.middleCols(call.first, count).transpose();
}

void matmul(const PeerCall& call) {
  const auto [m, n, k, batches] = call.sizes;
  for (int64_t row = call.first; row < call.end;) {
    const int64_t count = std::min(call.end - row, m - row % m);
    Eigen::Map<Matrix>(call.dst + row * n, count, n).noalias() =
        Eigen::Map<const Matrix>(floats(call, 0) + row * k, count, k) *
        Eigen::Map<const Matrix>(floats(call, 1) + row / m * k * n, k, n);
    row += count;
  }
}

void gather(const PeerCall& call) {
  for (int64_t i = call.first; i < call.end; ++i)
    dst_row(call, i) = row_of(call, 0, std::clamp<int64_t>(indices(call)[i], 0, call.sizes[0] - 1));
}

void scatter_add(const PeerCall& call) {
  for (int64_t row = call.first; row < call.end; ++row) dst_row(call, row) = row_of(call, 0, row);
  for (int64_t i = 0; i < call.sizes[2]; ++i) {
    const int32_t row = indices(call)[i];
    if (row >= call.first && row < call.end) dst_row(call, row) += row_of(call, 2, i);
  }
}

}  // namespace
}  // namespace assay

void assay_describe_peer(std::string& description) {
  description = std::to_string(EIGEN_WORLD_VERSION) + "." + std::to_string(EIGEN_MAJOR_VERSION) +
                "." + std::to_string(EIGEN_MINOR_VERSION) + ", with " +
                Eigen::SimdInstructionSetsInUse();
}

void assay_prepare_peer(const assay::PeerProblem& problem, assay::PeerKernel& kernel) {
  using namespace assay;
  static const std::map<std::string_view, void (*)(const PeerCall&)> kernels{
      {"add", elementwise<add>},
      {"axpy", elementwise<axpy>},
      {"scale", elementwise<scale>},
      {"relu", elementwise<relu>},
      {"gelu", elementwise<gelu>},
      {"silu", elementwise<silu>},
      {"swiglu", elementwise<swiglu>},
      {"softmax", each_row<softmax>},
      {"log_softmax", each_row<log_softmax>},
      {"rmsnorm", each_row<rmsnorm>},
      {"layernorm", each_row<layernorm>},
      {"layernorm_affine", each_row<layernorm_affine>},
      {"row_sum", each_total<row_sum>},
      {"row_max", each_total<row_max>},
      {"row_min", each_total<row_min>},
      {"cross_entropy", each_total<cross_entropy>},
      {"transpose", transpose},
      {"matmul", matmul},
      {"gather", gather},
      {"scatter_add", scatter_add}};
  const auto found = kernels.find(problem.op);
  if (found == kernels.end() || problem.dtype != "f32") return;
  kernel.run = [problem, piece = found->second](const PeerBuffers& buffers) {
    problem.in_pieces([&](int64_t first, int64_t end) {
      piece({static_cast<float*>(buffers[0]),
             {buffers[1], buffers[2], buffers[3]},
             problem.scalars[0],
             problem.sizes,
             first,
             end});
    });
  };
}
