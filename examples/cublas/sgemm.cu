// nvcc -shared -Xcompiler -fPIC sgemm.cu -o sgemm.so -lcublas

#include <cublas_v2.h>

#include <cstdio>
#include <cstdlib>

static void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  std::fprintf(stderr, "cuBLAS: %s\n", cublasGetStatusString(status));
  std::abort();
}

// cuBLAS is column-major, so it is asked for the transpose: dst' = rhs' lhs'.
static void multiply(cublasMath_t mode, float* dst, const float* lhs, const float* rhs, int m,
                     int n, int k, int dst_stride, int lhs_stride, int rhs_stride,
                     cudaStream_t stream) {
  static cublasHandle_t handle = nullptr;
  if (!handle) check(cublasCreate(&handle));
  check(cublasSetStream(handle, stream));
  check(cublasSetMathMode(handle, mode));
  const float one = 1, zero = 0;
  check(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, rhs, rhs_stride, lhs,
                    lhs_stride, &zero, dst, dst_stride));
}

extern "C" void sgemm(float* dst, const float* lhs, const float* rhs, int m, int n, int k,
                      int dst_stride, int lhs_stride, int rhs_stride, cudaStream_t stream) {
  multiply(CUBLAS_DEFAULT_MATH, dst, lhs, rhs, m, n, k, dst_stride, lhs_stride, rhs_stride, stream);
}

extern "C" void sgemm_tf32(float* dst, const float* lhs, const float* rhs, int m, int n, int k,
                           int dst_stride, int lhs_stride, int rhs_stride, cudaStream_t stream) {
  multiply(CUBLAS_TF32_TENSOR_OP_MATH, dst, lhs, rhs, m, n, k, dst_stride, lhs_stride, rhs_stride,
           stream);
}
