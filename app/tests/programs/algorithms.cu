// Sorts, scans and reduces with thrust and CUB, and checks each result on the host. With the
// argument "planted" it also runs a kernel that has three faults, and with "functor" a functor that
// has one.

#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>
#include <thrust/unique.h>

#include <algorithm>
#include <cstdio>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <numeric>
#include <string>
#include <vector>

__global__ void planted(int* out, const int* in, const int* unwritten, int n) {
  __shared__ int tile[64];
  const int t = threadIdx.x;
  tile[t] = in[t];
  out[t] = tile[63 - t];         // The race.
  out[64 + t] = in[n - 63 + t];  // The overrun.
  out[128 + t] = unwritten[t];   // The read of unwritten memory.
}

struct ByLastDigit {
  __host__ __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; }
};

struct SumOfDigits {
  __device__ int operator()(int value) const {
    int sum;
    for (; value > 0; value /= 10) sum += value % 10;  // The variable with no value.
    return sum;
  }
};

bool check(const char* what, const thrust::device_vector<int>& got,
           const std::vector<int>& expected) {
  std::vector<int> own(got.size());
  thrust::copy(got.begin(), got.end(), own.begin());
  printf("%s: %s\n", what, own == expected ? "right" : "WRONG");
  return own == expected;
}

/// Asks for the size of the workspace, and then runs the algorithm.
template <class Algorithm>
void with_workspace(Algorithm algorithm) {
  void* workspace = nullptr;
  size_t bytes = 0;
  algorithm(workspace, bytes);
  cudaMalloc(&workspace, bytes);
  algorithm(workspace, bytes);
  cudaFree(workspace);
}

int main(int argc, char** argv) {
  const int n = 20011;
  std::vector<int> values(n), sums(n), doubled(n);
  for (int i = 0; i < n; ++i) values[i] = i * 7919 % 10007;
  std::vector<int> sorted = values, by_digit = values;
  std::sort(sorted.begin(), sorted.end());
  std::stable_sort(by_digit.begin(), by_digit.end(), ByLastDigit());
  std::partial_sum(values.begin(), values.end(), sums.begin());
  std::transform(values.begin(), values.end(), values.begin(), doubled.begin(), std::plus<int>());

  const thrust::device_vector<int> source(values);
  thrust::device_vector<int> result = source, total(1);
  const int* in = source.data().get();
  int* out = result.data().get();
  bool is_right = true;

  thrust::sort(result.begin(), result.end());
  is_right &= check("thrust's sort", result, sorted);
  result = source;
  thrust::stable_sort(result.begin(), result.end(), ByLastDigit());
  is_right &= check("thrust's merge sort", result, by_digit);
  thrust::inclusive_scan(source.begin(), source.end(), result.begin());
  is_right &= check("thrust's scan", result, sums);
  total[0] = thrust::reduce(source.begin(), source.end());
  is_right &= check("thrust's reduction", total, {sums.back()});
  thrust::transform(source.begin(), source.end(), source.begin(), result.begin(),
                    cuda::std::plus<int>());
  is_right &= check("thrust's transform", result, doubled);

  with_workspace(
      [&](void* room, size_t& bytes) { cub::DeviceRadixSort::SortKeys(room, bytes, in, out, n); });
  is_right &= check("CUB's sort", result, sorted);
  with_workspace(
      [&](void* room, size_t& bytes) { cub::DeviceScan::InclusiveSum(room, bytes, in, out, n); });
  is_right &= check("CUB's scan", result, sums);
  with_workspace([&](void* room, size_t& bytes) {
    cub::DeviceReduce::Max(room, bytes, in, total.data().get(), n);
  });
  is_right &= check("CUB's reduction", total, {sorted.back()});

  const thrust::device_vector<int> ends(std::vector<int>{0, n});
  thrust::device_vector<int> moved(n);
  with_workspace([&](void* room, size_t& bytes) {
    cub::DeviceSegmentedRadixSort::SortPairsDescending(room, bytes, in, out, in, moved.data().get(),
                                                       n, 1, ends.begin(), ends.begin() + 1);
  });
  std::reverse(sorted.begin(), sorted.end());
  is_right &= check("CUB's segmented sort", moved, sorted);
  moved.erase(thrust::unique(moved.begin(), moved.end()), moved.end());
  sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
  is_right &= check("thrust's unique", moved, sorted);

  // Its result comes to the host as a tuple with padding.
  is_right &= *thrust::max_element(source.begin(), source.end()) == sorted.front();

  const std::string fault = argc > 1 ? argv[1] : "";
  if (fault == "functor")
    thrust::transform_reduce(source.begin(), source.end(), SumOfDigits(), 0,
                             cuda::std::plus<int>());
  if (fault == "planted") {
    int* unwritten = nullptr;
    cudaMalloc(&unwritten, 64 * sizeof(int));
    planted<<<1, 64>>>(out, in, unwritten, n);
  }
  return is_right && cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
