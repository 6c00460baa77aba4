// The attributes of kernels, and how many of their blocks fit.

#include <utility>

#include "core/cudart/library/modules.h"

namespace assay::cudart {
namespace {

/// The start of cudaFuncAttributes, which is the same in CUDA 12 and 13.
struct FunctionAttributes {
  size_t static_shared;
  size_t constant_bytes;
  size_t local_bytes;
  int most_threads;
  int registers;
  int ptx_version;
  int binary_version;
  int cache_mode;
  int most_dynamic_shared;
  int preferred_carveout;
  std::array<int, 6> clusters;
};

// Of cudaFuncAttribute and CUfunction_attribute.
constexpr int kMostDynamicShared = 8;
constexpr int kFirstOfClusters = 10;
constexpr int kLastOfClusters = 13;

Status get_attributes(const char* caller, FunctionAttributes* attributes, const void* function) {
  // Where no machine code tells, a kernel is taken to need few enough for any block.
  constexpr int kUsualRegisters = 32;
  const KernelInfo* kernel = find_kernel(caller, function);
  if (kernel == nullptr) return remembered(Status::invalid_handle);
  const KernelInfo::Resources& own = kernel->resources;
  return give(attributes, FunctionAttributes{static_cast<size_t>(own.static_shared), 0,
                                             static_cast<size_t>(own.local_bytes), own.most_threads,
                                             own.registers > 0 ? own.registers : kUsualRegisters,
                                             own.ptx_capability, gpu().capability, 0,
                                             static_cast<int>(own.most_dynamic_shared), -1});
}

Status set_attribute(const char* caller, const void* function, int attribute, int value) {
  const auto lock = lock_state();
  KernelInfo* kernel = find_kernel(caller, function);
  if (kernel == nullptr) return remembered(Status::invalid_handle);
  if (attribute >= kFirstOfClusters && attribute <= kLastOfClusters && value > 1) lack("clusters");
  if (attribute != kMostDynamicShared) return Status::success;
  const Status status = ask(caller, AllowSharedMemory{kernel->handle, value});
  if (status == Status::success) kernel->resources.most_dynamic_shared = value;
  return status;
}

Status count_resident(const char* caller, int* blocks, const void* function, int threads,
                      size_t shared_bytes) {
  const KernelInfo* kernel = find_kernel(caller, function);
  if (kernel == nullptr) return remembered(Status::invalid_handle);
  if (threads <= 0) return remembered(Status::invalid_value);
  const KernelInfo::Resources& own = kernel->resources;
  if (threads > own.most_threads || std::cmp_greater(shared_bytes, own.most_dynamic_shared))
    return give(blocks, 0);
  return give(blocks,
              gpu().resident_blocks(threads, own.static_shared + static_cast<int64_t>(shared_bytes),
                                    own.registers));
}

}  // namespace

ASSAY_EXPORT Status cudaFuncGetAttributes(FunctionAttributes* attributes, const void* function) {
  return get_attributes(__func__, attributes, function);
}

ASSAY_EXPORT Status cuFuncGetAttribute(int* value, unsigned attribute, const void* function) {
  FunctionAttributes own{};
  if (const Status status = get_attributes(__func__, &own, function); status != Status::success)
    return status;
  const std::array<int64_t, 10> values{own.most_threads,
                                       static_cast<int64_t>(own.static_shared),
                                       0,
                                       static_cast<int64_t>(own.local_bytes),
                                       own.registers,
                                       own.ptx_version,
                                       own.binary_version,
                                       own.cache_mode,
                                       own.most_dynamic_shared,
                                       own.preferred_carveout};
  return give(value, attribute < values.size() ? values.at(attribute) : 0);
}

ASSAY_EXPORT Status cudaFuncSetAttribute(const void* function, int attribute, int value) {
  return set_attribute(__func__, function, attribute, value);
}
ASSAY_EXPORT Status cuFuncSetAttribute(const void* function, int attribute, int value) {
  return set_attribute(__func__, function, attribute, value);
}

// These are preferences, which change no result.
ASSAY_EXPORT Status cudaFuncSetCacheConfig() { return Status::success; }
ASSAY_EXPORT Status cudaFuncSetSharedMemConfig() { return Status::success; }
ASSAY_EXPORT Status cuFuncSetCacheConfig() { return Status::success; }

ASSAY_EXPORT Status cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                                  int threads,
                                                                  size_t shared_bytes) {
  return count_resident(__func__, blocks, function, threads, shared_bytes);
}
ASSAY_EXPORT Status cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                           const void* function,
                                                                           int threads,
                                                                           size_t shared_bytes) {
  return count_resident(__func__, blocks, function, threads, shared_bytes);
}
ASSAY_EXPORT Status cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                                int threads, size_t shared_bytes) {
  return count_resident(__func__, blocks, function, threads, shared_bytes);
}

}  // namespace assay::cudart
