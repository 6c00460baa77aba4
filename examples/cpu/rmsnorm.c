// cc -O2 -shared -fPIC rmsnorm.c -o rmsnorm.so -lm

#include <math.h>
#include <stdint.h>

enum { kLanes = 8 };

void rmsnorm(float* dst, const float* src, const float* scale, float eps, int64_t rows,
             int64_t cols, int64_t dst_stride, int64_t src_stride) {
  for (int64_t row = 0; row < rows; ++row, dst += dst_stride, src += src_stride) {
    float partial[kLanes] = {0};
    for (int64_t c = 0; c < cols; ++c) partial[c % kLanes] += src[c] * src[c];
    float squares = 0;
    for (int lane = 0; lane < kLanes; ++lane) squares += partial[lane];

    const float factor = 1 / sqrtf(squares / (float)cols + eps);
    for (int64_t c = 0; c < cols; ++c) dst[c] = src[c] * factor * scale[c];
  }
}
