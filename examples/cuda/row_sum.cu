// Wrong on purpose: docs/validating.md finds the fault and mends it.
__global__ void row_sum(float* dst, const float* src, int rows, int cols) {
  const int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  if (row >= rows) return;
  const float* x = src + (long long)row * cols;
  float sum = 0;
  for (int c = 4 * lane; c + 4 <= cols; c += 128) sum += (x[c] + x[c + 1]) + (x[c + 2] + x[c + 3]);
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(0xffffffff, sum, d);
  if (lane == 0) dst[row] = sum;
}
