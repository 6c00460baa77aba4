// The kernels by which the simulator's speed is measured. Each is written as its users write it.

#include <cuda_fp16.h>

// Blocks of 16 x 16 threads.
extern "C" __global__ void matmul(float* dst, const float* lhs, const float* rhs, int n, int k) {
  constexpr int kTile = 16;
  __shared__ float a[kTile][kTile], b[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * kTile + y, col = blockIdx.x * kTile + x;
  float sum = 0;
  for (int first = 0; first < k; first += kTile) {
    a[y][x] = lhs[row * k + first + x];
    b[y][x] = rhs[(first + y) * n + col];
    __syncthreads();
    for (int i = 0; i < kTile; ++i) sum += a[y][i] * b[i][x];
    __syncthreads();
  }
  dst[row * n + col] = sum;
}

template <class Combine>
__device__ float reduce_block(float value, float* partial, Combine combine) {
  for (int step = 16; step > 0; step /= 2)
    value = combine(value, __shfl_xor_sync(~0U, value, step));
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  value = partial[0];
  for (int warp = 1; warp < blockDim.x / 32; ++warp) value = combine(value, partial[warp]);
  __syncthreads();
  return value;
}

// A block for each row.
extern "C" __global__ void softmax(float* dst, const float* src, int cols) {
  __shared__ float partial[32];
  src += static_cast<size_t>(blockIdx.x) * cols;
  dst += static_cast<size_t>(blockIdx.x) * cols;
  float most = -3e38F;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) most = fmaxf(most, src[i]);
  most = reduce_block(most, partial, [](float a, float b) { return fmaxf(a, b); });
  float sum = 0;
  for (int i = threadIdx.x; i < cols; i += blockDim.x) sum += dst[i] = expf(src[i] - most);
  sum = reduce_block(sum, partial, [](float a, float b) { return a + b; });
  for (int i = threadIdx.x; i < cols; i += blockDim.x) dst[i] /= sum;
}

// A saturating update in place, with a thread for each byte.
extern "C" __global__ void int8(signed char* dst, const signed char* src, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) dst[i] = max(-128, min(127, (3 * dst[i] >> 2) + src[i]));
}

// Blocks of 256 threads count in shared memory, and then add their counts to the result.
extern "C" __global__ void histogram(int* dst, const float* data, int count) {
  __shared__ int bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const int bin = static_cast<int>((data[i] + 1) * 128);
    if (bin >= 0 && bin < 256) atomicAdd(&bins[bin], 1);
  }
  __syncthreads();
  atomicAdd(&dst[threadIdx.x], bins[threadIdx.x]);
}

// Blelloch's exclusive scan of each 512 elements, by 256 threads. Half as many are at work on each
// level of its tree, and they are spread over the warps.
extern "C" __global__ void scan(int* dst, const int* src) {
  __shared__ int tree[512];
  const int t = threadIdx.x, first = blockIdx.x * 512;
  tree[t] = src[first + t];
  tree[t + 256] = src[first + t + 256];
  for (int step = 1; step < 512; step *= 2) {
    __syncthreads();
    if ((t + 1) % step == 0) tree[2 * t + 1] += tree[2 * t + 1 - step];
  }
  if (t == 255) tree[511] = 0;
  for (int step = 256; step > 0; step /= 2) {
    __syncthreads();
    if ((t + 1) % step == 0) {
      const int left = tree[2 * t + 1 - step];
      tree[2 * t + 1 - step] = tree[2 * t + 1];
      tree[2 * t + 1] += left;
    }
  }
  __syncthreads();
  dst[first + t] = tree[t];
  dst[first + t + 256] = tree[t + 256];
}

constexpr int kDepth = 64;
using Tile = half[64][kDepth + 8];

__device__ unsigned shared_address(const void* place) { return __cvta_generic_to_shared(place); }

__device__ void start_copy(Tile& tile, const half* rows) {
  for (int i = threadIdx.x; i < 64 * kDepth / 8; i += blockDim.x) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :
                 : "r"(shared_address(&tile[i / 8][i % 8 * 8])), "l"(rows + i * 8));
  }
}

__device__ void await_copies() {
  asm volatile("cp.async.wait_all;" : : : "memory");
  __syncthreads();
}

__device__ void load_matrices(unsigned (&r)[4], const half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(shared_address(row)));
}

__device__ void load_transposed(unsigned (&r)[4], const half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(shared_address(row)));
}

__device__ void multiply(float (&d)[4], const unsigned (&a)[4], const unsigned* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

__device__ unsigned pack(float low, float high) {
  const half2 pair = __floats2half2_rn(low, high);
  return *reinterpret_cast<const unsigned*>(&pair);
}

// Flash attention. A block of four warps takes 64 queries, and goes through the keys 64 at a time.
extern "C" __global__ void attention(float* dst, const half* q, const half* k, const half* v,
                                     int keys) {
  __shared__ __align__(16) Tile q_tile, k_tile, v_tile;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  start_copy(q_tile, q + blockIdx.x * 64 * kDepth);
  await_copies();
  unsigned queries[4][4];
#pragma unroll
  for (int d = 0; d < 4; ++d)
    load_matrices(queries[d], &q_tile[warp * 16 + lane % 16][d * 16 + lane / 16 * 8]);

  float out[8][4] = {}, most[2] = {-3e38F, -3e38F}, sum[2] = {};
  for (int first = 0; first < keys; first += 64) {
    start_copy(k_tile, k + first * kDepth);
    start_copy(v_tile, v + first * kDepth);
    await_copies();
    float scores[8][4] = {};
    unsigned b[4];
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const int n = i / 2, d = i % 2 * 2;
      load_matrices(b, &k_tile[n * 8 + lane % 8][d * 16 + lane / 8 * 8]);
      multiply(scores[n], queries[d], b);
      multiply(scores[n], queries[d + 1], b + 2);
    }
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float next = most[row];
#pragma unroll
      for (int i = 0; i < 16; ++i) next = fmaxf(next, scores[i / 2][row * 2 + i % 2]);
      next = fmaxf(next, __shfl_xor_sync(~0U, next, 1));
      next = fmaxf(next, __shfl_xor_sync(~0U, next, 2));
      const float rescale = __expf((most[row] - next) / 8);
      most[row] = next;
      sum[row] *= rescale;
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        float& score = scores[i / 2][row * 2 + i % 2];
        sum[row] += score = __expf((score - next) / 8);
        out[i / 2][row * 2 + i % 2] *= rescale;
      }
    }
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const float *left = scores[2 * j], *right = scores[2 * j + 1];
      const unsigned weights[4] = {pack(left[0], left[1]), pack(left[2], left[3]),
                                   pack(right[0], right[1]), pack(right[2], right[3])};
#pragma unroll
      for (int d = 0; d < 4; ++d) {
        load_transposed(b, &v_tile[j * 16 + lane % 16][d * 16 + lane / 16 * 8]);
        multiply(out[2 * d], weights, b);
        multiply(out[2 * d + 1], weights, b + 2);
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    sum[row] += __shfl_xor_sync(~0U, sum[row], 1);
    sum[row] += __shfl_xor_sync(~0U, sum[row], 2);
    float* own = dst + (blockIdx.x * 64 + warp * 16 + row * 8 + lane / 4) * kDepth + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 16; ++i) own[i / 2 * 8 + i % 2] = out[i / 2][row * 2 + i % 2] / sum[row];
  }
}
