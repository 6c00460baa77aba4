// Launchers that double a vector, and go wrong only after another call, or at a few sizes.

__constant__ int length;

__global__ void twice(float* out, const float* in) {
  __shared__ float factor[4];
  if (threadIdx.x < 4) factor[threadIdx.x] = 2;
  __syncthreads();
  for (int i = threadIdx.x; i < length; i += 256) out[i] = factor[i % 4] * in[i];
}

extern "C" void only_grows(float* out, const float* in, int n) {
  static int longest = 0;
  if (n > longest) cudaMemcpyToSymbol(length, &(longest = n), sizeof n);
  twice<<<1, 256>>>(out, in);
}

void launch(float* out, const float* in, int n) {
  cudaMemcpyToSymbol(length, &n, sizeof n);
  twice<<<1, 256, n * sizeof(float)>>>(out, in);
}

void allow(int n) {
  cudaFuncSetAttribute(twice, cudaFuncAttributeMaxDynamicSharedMemorySize, n * sizeof(float));
}

extern "C" void allows_once(float* out, const float* in, int n) {
  static bool has_allowed = false;
  if (n > 10000 && !has_allowed) allow(n);
  has_allowed = has_allowed || n > 10000;
  launch(out, in, n);
}

extern "C" void forgets_static_shared(float* out, const float* in, int n) {
  if (n * sizeof(float) > 48 * 1024) allow(n);
  launch(out, in, n);
}
