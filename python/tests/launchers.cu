// Launchers on a vector, right and wrong.

#include <stdexcept>

__global__ void twice(float* out, const float* in, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = 2 * in[i];
}

__global__ void twice_with_faults(float* out, const float* in, int n) {
  __shared__ float tile[32];
  const int i = blockIdx.x * 32 + threadIdx.x;
  tile[threadIdx.x] = in[i];
  if (i < n) out[i] = tile[threadIdx.x] + tile[threadIdx.x ^ 1];
}

int blocks_for(int n) { return (n + 31) / 32; }

extern "C" void right(float* out, const float* in, int n) {
  twice<<<blocks_for(n), 32>>>(out, in, n);
}

extern "C" void short_grid(float* out, const float* in, int n) {
  twice<<<min(blocks_for(n), 2), 32>>>(out, in, n);
}

extern "C" void unjoined(float* out, const float* in, int n) {
  cudaStream_t side;
  cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaDeviceSynchronize();
  twice<<<blocks_for(n), 32, 0, side>>>(out, in, n);
  cudaStreamDestroy(side);
}

extern "C" void two_faults(float* out, const float* in, int n) {
  twice_with_faults<<<blocks_for(n), 32>>>(out, in, n);
}

extern "C" void throws(float*, const float*, int) { throw std::runtime_error("no such size"); }

__global__ void largest_but_one(float* out, const float* in, int n) {
  float most = in[0];
  for (int i = 1; i < n; ++i) most = n > 1000 && i == 437 ? most : fmaxf(most, in[i]);
  *out = most;
}

extern "C" void skips_one(float* out, const float* in, int n) {
  largest_but_one<<<1, 1>>>(out, in, n);
}

// Every block reads what all the others write, with no barrier of the grid between.
__global__ void twice_by_all(float* out, const float* in, float* parts, int n) {
  if (threadIdx.x == 0) parts[blockIdx.x] = 2;
  float factor = 0;
  for (int i = threadIdx.x; i < gridDim.x; i += blockDim.x) factor = fmaxf(factor, parts[i]);
  for (int i = threadIdx.x; i < n && blockIdx.x == 0; i += blockDim.x) out[i] = in[i] * factor;
}

extern "C" void races_everywhere(float* out, const float* in, int n) {
  constexpr int kBlocks = 1500;
  float* parts;
  cudaMalloc(&parts, kBlocks * sizeof(float));
  twice_by_all<<<kBlocks, 32>>>(out, in, parts, n);
  cudaFree(parts);
}
