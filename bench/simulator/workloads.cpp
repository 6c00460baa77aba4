// This file is compiled without vectorisation, so that its loops stand for scalar C.

#include "bench/simulator/workloads.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace assay {
namespace {

/// Uniform between -limit and limit.
HostTensor random_tensor(DType dtype, int64_t size, double limit = 1) {
  static std::mt19937_64 random(static_cast<uint64_t>(size));
  HostTensor tensor(dtype, {size});
  for (int64_t i = 0; i < size; ++i)
    tensor.set(i, std::uniform_real_distribution(-limit, limit)(random));
  return tensor;
}

/// Mere bytes, which a kernel may take for any type.
HostTensor random_bytes(int64_t size) {
  static std::mt19937_64 random(static_cast<uint64_t>(size));
  HostTensor tensor(DType::i1, {size});
  for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(random());
  return tensor;
}

template <class Item>
std::span<Item> items_of(HostTensor& tensor) {
  return {reinterpret_cast<Item*>(tensor.bytes().data()), tensor.bytes().size() / sizeof(Item)};
}

void softmax_in_place(std::span<float> row) {
  const float most = std::ranges::max(row);
  float sum = 0;
  for (float& value : row) sum += value = std::exp(value - most);
  for (float& value : row) value /= sum;
}

Workload matmul(int scale) {
  constexpr int64_t kSide = 256;
  const int64_t rows = kSide * scale;
  return {
      .grid = {kSide / 16, rows / 16},
      .block = {16, 16},
      .buffers = {HostTensor(DType::f32, {rows * kSide}), random_tensor(DType::f32, rows * kSide),
                  random_tensor(DType::f32, kSide * kSide)},
      .sizes = {kSide, kSide},
      .compute =
          [=](std::vector<HostTensor>& buffers) {
            const std::span dst = items_of<float>(buffers[0]);
            const std::span lhs = items_of<float>(buffers[1]);
            const std::span rhs = items_of<float>(buffers[2]);
            for (int64_t i = 0; i < rows * kSide; ++i) {
              float sum = 0;
              for (int64_t k = 0; k < kSide; ++k)
                sum += lhs[i / kSide * kSide + k] * rhs[k * kSide + i % kSide];
              dst[i] = sum;
            }
          },
      .tolerance = 1e-4};
}

Workload softmax(int scale) {
  constexpr int64_t kCols = 2000;
  const int64_t rows = int64_t{512} * scale;
  return {.grid = {rows, 1},
          .block = {256, 1},
          .buffers = {HostTensor(DType::f32, {rows * kCols}),
                      random_tensor(DType::f32, rows * kCols, 4)},
          .sizes = {kCols},
          .compute =
              [=](std::vector<HostTensor>& buffers) {
                const std::span dst = items_of<float>(buffers[0]);
                std::ranges::copy(items_of<float>(buffers[1]), dst.begin());
                for (int64_t row = 0; row < rows; ++row)
                  softmax_in_place(dst.subspan(row * kCols, kCols));
              },
          .tolerance = 1e-7};
}

Workload int8(int scale) {
  const int size = scale << 21;
  return {.grid = {size / 256, 1},
          .block = {256, 1},
          .buffers = {random_bytes(size), random_bytes(size)},
          .updates = true,
          .sizes = {size},
          .compute = [](std::vector<HostTensor>& buffers) {
            const std::span dst = items_of<int8_t>(buffers[0]);
            const std::span src = items_of<int8_t>(buffers[1]);
            for (size_t i = 0; i < dst.size(); ++i)
              dst[i] = static_cast<int8_t>(std::clamp((3 * dst[i] >> 2) + src[i], -128, 127));
          }};
}

Workload histogram(int scale) {
  const int count = scale << 21;
  return {.grid = {int64_t{256} * scale, 1},
          .block = {256, 1},
          .buffers = {random_tensor(DType::i32, 256, 100), random_tensor(DType::f32, count, 1.1)},
          .updates = true,
          .sizes = {count},
          .compute = [](std::vector<HostTensor>& buffers) {
            const std::span dst = items_of<int32_t>(buffers[0]);
            for (const float value : items_of<float>(buffers[1])) {
              const auto bin = static_cast<int>((value + 1) * 128);
              if (bin >= 0 && bin < 256) ++dst[bin];
            }
          }};
}

Workload scan(int scale) {
  constexpr int64_t kLength = 512;
  const int64_t blocks = int64_t{1024} * scale;
  return {.grid = {blocks, 1},
          .block = {kLength / 2, 1},
          .buffers = {HostTensor(DType::i32, {blocks * kLength}),
                      random_tensor(DType::i32, blocks * kLength, 1000)},
          .compute = [=](std::vector<HostTensor>& buffers) {
            const int32_t* src = items_of<int32_t>(buffers[1]).data();
            int32_t* dst = items_of<int32_t>(buffers[0]).data();
            for (int64_t first = 0; first < blocks * kLength; first += kLength)
              std::exclusive_scan(src + first, src + first + kLength, dst + first, 0);
          }};
}

Workload attention(int scale) {
  constexpr int64_t kDepth = 64;
  constexpr int64_t kKeys = 512;
  const int64_t queries = int64_t{512} * scale;
  return {.grid = {queries / 64, 1},
          .block = {128, 1},
          .buffers = {HostTensor(DType::f32, {queries * kDepth}),
                      random_tensor(DType::f16, queries * kDepth, 2),
                      random_tensor(DType::f16, kKeys * kDepth, 2),
                      random_tensor(DType::f16, kKeys * kDepth)},
          .sizes = {kKeys},
          .compute =
              [=](std::vector<HostTensor>& buffers) {
                const std::span dst = items_of<float>(buffers[0]);
                const std::vector<double> q = buffers[1].values();
                const std::vector<double> k = buffers[2].values();
                const std::vector<double> v = buffers[3].values();
                std::vector<float> weights(kKeys);
                for (int64_t row = 0; row < queries * kDepth; row += kDepth) {
                  for (int64_t key = 0; key < kKeys; ++key) {
                    weights[key] = static_cast<float>(
                        std::inner_product(&q[row], &q[row] + kDepth, &k[key * kDepth], 0.0) / 8);
                  }
                  softmax_in_place(weights);
                  for (int64_t d = 0; d < kDepth; ++d) {
                    double sum = 0;
                    for (int64_t key = 0; key < kKeys; ++key)
                      sum += weights[key] * v[key * kDepth + d];
                    dst[row + d] = static_cast<float>(sum);
                  }
                }
              },
          .tolerance = 1e-3};
}

}  // namespace

Workload wgmma_workload() {
  constexpr int64_t kSide = 1024;
  const auto compute = [](std::vector<HostTensor>& buffers) {
    std::vector<float> factors;
    for (int64_t i = 0; i < 2 * kSide * kSide; ++i)
      factors.push_back(
          static_cast<float>(buffers[1 + i / (kSide * kSide)].value(i % (kSide * kSide))));
    for (int64_t i = 0; float& sum : items_of<float>(buffers[0])) {
      const float* row = &factors[i / kSide * kSide];
      sum = std::inner_product(row, row + kSide, &factors[(kSide + i++ % kSide) * kSide], 0.0F);
    }
  };
  return {.grid = {kSide / 128, kSide / 128},
          .block = {288, 1},
          .buffers = {HostTensor(DType::f32, {kSide * kSide}),
                      random_tensor(DType::bf16, kSide * kSide),
                      random_tensor(DType::bf16, kSide * kSide)},
          .sizes = {kSide},
          .compute = compute,
          .tolerance = 1e-3,
          .file = "hopper.cu"};
}

const std::map<std::string, Workload (*)(int scale)>& workloads() {
  static const std::map<std::string, Workload (*)(int)> all{
      {"matmul", matmul},       {"softmax", softmax}, {"int8", int8},
      {"histogram", histogram}, {"scan", scan},       {"attention", attention}};
  return all;
}

}  // namespace assay
