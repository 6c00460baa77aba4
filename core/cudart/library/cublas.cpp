// Many programs make a cuBLAS handle at their start, and use it only on some paths. So handles can
// be made and set up, though nothing can be computed with them. Each function gives 0 for success.

#include "core/cudart/library/connection.h"

namespace assay::cudart {
namespace {

struct BlasHandle {
  Handle stream = 0;
  int math_mode = 0;
  int pointer_mode = 0;
};

constexpr int kNotInitialized = 1;

template <class Value>
int set(BlasHandle* handle, Value BlasHandle::* field, Value value) {
  if (handle == nullptr) return kNotInitialized;
  handle->*field = value;
  return 0;
}

template <class Value>
int get(const BlasHandle* handle, Value BlasHandle::* field, Value* value) {
  if (handle == nullptr) return kNotInitialized;
  *value = handle->*field;
  return 0;
}

}  // namespace

ASSAY_EXPORT int cublasCreate_v2(BlasHandle** handle) {
  *handle = new BlasHandle;
  return 0;
}
ASSAY_EXPORT int cublasDestroy_v2(BlasHandle* handle) {
  delete handle;
  return 0;
}
ASSAY_EXPORT int cublasLtCreate(BlasHandle** handle) { return cublasCreate_v2(handle); }
ASSAY_EXPORT int cublasLtDestroy(BlasHandle* handle) { return cublasDestroy_v2(handle); }

ASSAY_EXPORT int cublasSetStream_v2(BlasHandle* handle, Handle stream) {
  return set(handle, &BlasHandle::stream, stream);
}
ASSAY_EXPORT int cublasGetStream_v2(const BlasHandle* handle, Handle* stream) {
  return get(handle, &BlasHandle::stream, stream);
}
ASSAY_EXPORT int cublasSetMathMode(BlasHandle* handle, int mode) {
  return set(handle, &BlasHandle::math_mode, mode);
}
ASSAY_EXPORT int cublasGetMathMode(const BlasHandle* handle, int* mode) {
  return get(handle, &BlasHandle::math_mode, mode);
}
ASSAY_EXPORT int cublasSetPointerMode_v2(BlasHandle* handle, int mode) {
  return set(handle, &BlasHandle::pointer_mode, mode);
}
ASSAY_EXPORT int cublasGetPointerMode_v2(const BlasHandle* handle, int* mode) {
  return get(handle, &BlasHandle::pointer_mode, mode);
}
ASSAY_EXPORT int cublasSetWorkspace_v2() { return 0; }

}  // namespace assay::cudart
