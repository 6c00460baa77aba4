// Sums 256 numbers in one block. A barrier is missing, though a GPU mostly prints the right sum.

#include <cstdio>

__global__ void block_sum(float* sum, const float* x) {
  __shared__ float partial[256];
  const int t = threadIdx.x;
  partial[t] = x[t];
  __syncthreads();
  for (int half = 128; half >= 32; half /= 2) {
    if (t < half) partial[t] += partial[t + half];
    if (half > 32) __syncthreads();
  }
  if (t == 0) {
    float total = 0;
    for (int i = 0; i < 32; ++i) total += partial[i];
    *sum = total;
  }
}

int main() {
  float *x, *sum;
  cudaMallocManaged(&x, 256 * sizeof(float));
  cudaMallocManaged(&sum, sizeof(float));
  for (int i = 0; i < 256; ++i) x[i] = 1;
  block_sum<<<1, 256>>>(sum, x);
  cudaDeviceSynchronize();
  printf("sum = %g\n", *sum);
}
