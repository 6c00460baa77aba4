// Each op as an Eigen user would write it.

#include <Eigen/Core>
#include <map>
#include <string_view>

#include "bench/eigen_peer_abi.h"

namespace assay {
namespace {

using Out = Eigen::Map<Eigen::ArrayXf>;
using In = Eigen::Map<const Eigen::ArrayXf>;

In input(const PeerCall& call, size_t index) { return {call.inputs.at(index), call.cols}; }

void add(Out& y, const In& x, const PeerCall& call) { y = x + input(call, 1); }
void axpy(Out& y, const In& x, const PeerCall& call) { y = call.scalar * x + input(call, 1); }
void scale(Out& y, const In& x, const PeerCall& call) { y = call.scalar * x; }
void relu(Out& y, const In& x, const PeerCall& /*call*/) { y = x.max(0.0F); }
void silu(Out& y, const In& x, const PeerCall& /*call*/) { y = x / (1.0F + (-x).exp()); }

void gelu(Out& y, const In& x, const PeerCall& /*call*/) {
  y = 0.5F * x * (1.0F + (0.7978845608028654F * (x + 0.044715F * x.cube())).tanh());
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
  y = x * (1 / std::sqrt(x.square().mean() + call.scalar)) * input(call, 1);
}

auto standardized(const In& x, float eps) {
  const float mean = x.mean();
  return (x - mean) * (1 / std::sqrt((x - mean).square().mean() + eps));
}

void layernorm(Out& y, const In& x, const PeerCall& call) { y = standardized(x, call.scalar); }

void layernorm_affine(Out& y, const In& x, const PeerCall& call) {
  y = standardized(x, call.scalar) * input(call, 1) + input(call, 2);
}

template <auto Formula>
void each_row(const PeerCall& call) {
  for (int64_t row = 0; row < call.rows; ++row) {
    Out y(call.dst + row * call.cols, call.cols);
    Formula(y, In(call.inputs[0] + row * call.cols, call.cols), call);
  }
}

}  // namespace
}  // namespace assay

extern "C" [[gnu::visibility("default")]] assay::PeerKernel assay_find_eigen_kernel(
    const char* op) {
  using namespace assay;
  static const std::map<std::string_view, PeerKernel> kernels{
      {"add", each_row<add>},
      {"axpy", each_row<axpy>},
      {"scale", each_row<scale>},
      {"relu", each_row<relu>},
      {"gelu", each_row<gelu>},
      {"silu", each_row<silu>},
      {"softmax", each_row<softmax>},
      {"log_softmax", each_row<log_softmax>},
      {"rmsnorm", each_row<rmsnorm>},
      {"layernorm", each_row<layernorm>},
      {"layernorm_affine", each_row<layernorm_affine>}};
  const auto found = kernels.find(op);
  return found == kernels.end() ? nullptr : found->second;
}
