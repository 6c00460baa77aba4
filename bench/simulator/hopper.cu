// A warp-specialised product on Hopper. One warp feeds a ring of stages by tensor copies, and two
// warpgroups take 64 rows each of a 128 x 128 tile.

#include <cuda_bf16.h>

constexpr int kTile = 128, kDepth = 32, kStages = 2, kPanelBytes = kTile * kDepth * 2;

__device__ __align__(128) unsigned maps[64][2][32];

__device__ unsigned near(const void* p) { return __cvta_generic_to_shared(p); }

__device__ void await(unsigned long long* barrier, int parity) {
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }"
      :
      : "r"(near(barrier)), "r"(parity)
      : "memory");
}

// The benchmark has no driver to make its tensor maps.
__device__ void make_map(unsigned* map, const __nv_bfloat16* matrix, int side) {
  asm volatile(
      "tensormap.replace.tile.global_address.b1024.b64 [%0], %1;"
      "tensormap.replace.tile.rank.b1024.b32 [%0], 1;"
      "tensormap.replace.tile.global_dim.b1024.b32 [%0], 0, %2;"
      "tensormap.replace.tile.global_dim.b1024.b32 [%0], 1, %2;"
      "tensormap.replace.tile.global_stride.b1024.b64 [%0], 0, %3;"
      "tensormap.replace.tile.box_dim.b1024.b32 [%0], 0, %4;"
      "tensormap.replace.tile.box_dim.b1024.b32 [%0], 1, %5;"
      "tensormap.replace.tile.element_stride.b1024.b32 [%0], 0, 1;"
      "tensormap.replace.tile.element_stride.b1024.b32 [%0], 1, 1;"
      "tensormap.replace.tile.elemtype.b1024.b32 [%0], 10;"
      "tensormap.replace.tile.swizzle_mode.b1024.b32 [%0], 2;"
      "fence.proxy.tensormap::generic.release.gpu;"
      "fence.proxy.tensormap::generic.acquire.gpu [%0], 128;"
      :
      : "l"(map), "l"(matrix), "r"(side), "l"(2LL * side), "n"(kDepth), "n"(kTile)
      : "memory");
}

__device__ void fetch(void* to, unsigned* map, int k, int row, unsigned long long* barrier) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];"
      :
      : "r"(near(to)), "l"(map), "r"(k), "r"(row), "r"(near(barrier))
      : "memory");
}

// Rows of 64 bytes, under the swizzle of that size.
__device__ unsigned long long descriptor(const char* panel) {
  return (near(panel) & 0x3ffff) >> 4 | 32ULL << 32 | 2ULL << 62;
}

#define FOUR(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define ALL(d) FOUR(d, 0), FOUR(d, 4), FOUR(d, 8), FOUR(d, 12)

__device__ __forceinline__ void multiply(float (&d)[16], const char* left, const char* right) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n32k16.f32.bf16.bf16 {%0, %1, %2, %3, %4, %5, %6, %7, %8,"
      " %9, %10, %11, %12, %13, %14, %15}, %16, %17, 1, 1, 1, 0, 0;"
      : ALL(d)
      : "l"(descriptor(left)), "l"(descriptor(right))
      : "memory");
}

// dst is lhs times the transpose of rhs. All are square.
extern "C" __global__ void wgmma(float* dst, const __nv_bfloat16* lhs, const __nv_bfloat16* rhs,
                                 int side) {
  __shared__ alignas(512) char stages[kStages][2][kPanelBytes];
  __shared__ unsigned long long full[kStages], empty[kStages];
  const int t = threadIdx.x, top = blockIdx.y * kTile, left = blockIdx.x * kTile;
  if (t < kStages) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; mbarrier.init.shared.b64 [%1], 2;"
                 :
                 : "r"(near(full + t)), "r"(near(empty + t))
                 : "memory");
  }
  __syncthreads();

  if (t >= 256) {
    if (t > 256) return;
    auto& own = maps[blockIdx.y * gridDim.x + blockIdx.x];
    make_map(own[0], lhs, side);
    make_map(own[1], rhs, side);
    for (int i = 0; i < side / kDepth; ++i) {
      const int s = i % kStages;
      await(empty + s, ~(i / kStages) & 1);
      asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                   :
                   : "r"(near(full + s)), "n"(2 * kPanelBytes)
                   : "memory");
      fetch(stages[s][0], own[0], i * kDepth, top, full + s);
      fetch(stages[s][1], own[1], i * kDepth, left, full + s);
    }
    return;
  }

  float sums[4][16] = {};
  for (int i = 0; i < side / kDepth; ++i) {
    const int s = i % kStages;
    await(full + s, i / kStages & 1);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int j = 0; j < 8; ++j) {
      multiply(sums[j % 4], stages[s][0] + t / 128 * kPanelBytes / 2 + j / 4 * 32,
               stages[s][1] + j % 4 * kPanelBytes / 4 + j / 4 * 32);
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : ALL(sums[0]), ALL(sums[1]), ALL(sums[2]), ALL(sums[3])
                 :
                 : "memory");
    if (t % 128 == 0)
      asm volatile("mbarrier.arrive.shared.b64 _, [%0];" : : "r"(near(empty + s)) : "memory");
  }
#pragma unroll
  for (int i = 0; i < 64; ++i) {
    const int row = top + t / 32 * 16 + t % 32 / 4 + (i & 2) * 4;
    dst[row * side + left + i / 4 * 8 + t % 4 * 2 + i % 2] = sums[i / 16][i % 16];
  }
}
