#include <cuda_bf16.h>

#include <cstdint>

template <int kThreads>
__global__ void __launch_bounds__(kThreads)
    swiglu(__nv_bfloat16* dst, const __nv_bfloat16* gate, const __nv_bfloat16* up, int cols,
           int64_t dst_stride, int64_t gate_stride, int64_t up_stride) {
  const int64_t row = blockIdx.x;
#pragma unroll
  for (int item = 0; item < ITEMS; ++item) {
    const int c = (blockIdx.y * ITEMS + item) * kThreads + threadIdx.x;
    if (c >= cols) return;
    const float g = gate[row * gate_stride + c];
    dst[row * dst_stride + c] = g / (1 + expf(-g)) * float(up[row * up_stride + c]);
  }
}
