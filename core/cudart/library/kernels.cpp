// The attributes of kernels, and how many of their blocks fit.

#include <utility>

#include "core/cudart/library/launch_configuration.h"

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
  int needs_cluster;
  std::array<int, 3> required_cluster;
  int cluster_policy;
  int allows_large_clusters;
};

// Of cudaFuncAttribute and CUfunction_attribute.
constexpr int kMostDynamicShared = 8;
constexpr int kClusterWidth = 11;
constexpr int kAllowsLargeClusters = 14;

Status get_attributes(const char* caller, FunctionAttributes* attributes, const void* function) {
  // Where no machine code tells, a kernel is taken to need few enough for any block.
  constexpr int kUsualRegisters = 32;
  const KernelInfo* kernel = find_kernel(caller, function);
  if (kernel == nullptr) return remembered(Status::invalid_handle);
  const KernelInfo::Resources& own = kernel->resources;
  const auto [x, y, z] = own.required_cluster.value_or(Dim3{0, 0, 0});
  return give(attributes,
              FunctionAttributes{static_cast<size_t>(own.static_shared),
                                 0,
                                 static_cast<size_t>(own.local_bytes),
                                 own.most_threads,
                                 own.registers > 0 ? own.registers : kUsualRegisters,
                                 own.ptx_capability,
                                 gpu().capability,
                                 0,
                                 static_cast<int>(own.most_dynamic_shared),
                                 -1,
                                 own.needs_cluster ? 1 : 0,
                                 {static_cast<int>(x), static_cast<int>(y), static_cast<int>(z)},
                                 0,
                                 own.allows_large_clusters ? 1 : 0});
}

Status set_attribute(const char* caller, const void* function, int attribute, int value) {
  const auto lock = lock_state();
  KernelInfo* kernel = find_kernel(caller, function);
  if (kernel == nullptr) return remembered(Status::invalid_handle);
  KernelInfo::Resources& own = kernel->resources;
  if (attribute == kAllowsLargeClusters) own.allows_large_clusters = value != 0;
  if (attribute >= kClusterWidth && attribute < kAllowsLargeClusters && value > 0) {
    Dim3& cluster = own.required_cluster.emplace(own.required_cluster.value_or(Dim3{}));
    *std::array{&cluster.x, &cluster.y, &cluster.z}.at(attribute - kClusterWidth) = value;
  }
  if (attribute != kMostDynamicShared) return Status::success;
  const Status status = ask(caller, AllowSharedMemory{kernel->handle, value});
  if (status == Status::success) own.most_dynamic_shared = value;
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

Status count_resident_clusters(const char* caller, int* clusters, const void* function,
                               const LaunchConfiguration& configuration) {
  const auto [launch, attributes] = configuration.shape_for(find_kernel(caller, function));
  int blocks = 0;
  const Status status = count_resident(caller, &blocks, function,
                                       static_cast<int>(launch.block.count()), launch.shared_bytes);
  if (status != Status::success) return status;
  const int64_t size = attributes.cluster.value_or(Dim3{0}).count();
  if (size < 1 || size > gpu().most_cluster_blocks(attributes.allows_large_clusters))
    return remembered(Status::invalid_cluster_size);
  return give(clusters, gpu().processors / size * blocks);
}

Status find_largest_cluster(const char* caller, int* blocks, const void* function) {
  const KernelInfo* kernel = find_kernel(caller, function);
  if (kernel == nullptr) return remembered(Status::invalid_handle);
  const KernelInfo::Resources& own = kernel->resources;
  return give(blocks, own.required_cluster ? own.required_cluster->count()
                                           : gpu().most_cluster_blocks(own.allows_large_clusters));
}

}  // namespace

ASSAY_EXPORT Status cudaFuncGetAttributes(FunctionAttributes* attributes, const void* function) {
  return get_attributes(__func__, attributes, function);
}

ASSAY_EXPORT Status cuFuncGetAttribute(int* value, unsigned attribute, const void* function) {
  FunctionAttributes own{};
  if (const Status status = get_attributes(__func__, &own, function); status != Status::success)
    return status;
  const std::array<int64_t, 15> values{own.most_threads,
                                       static_cast<int64_t>(own.static_shared),
                                       0,
                                       static_cast<int64_t>(own.local_bytes),
                                       own.registers,
                                       own.ptx_version,
                                       own.binary_version,
                                       own.cache_mode,
                                       own.most_dynamic_shared,
                                       own.preferred_carveout,
                                       own.needs_cluster,
                                       own.required_cluster[0],
                                       own.required_cluster[1],
                                       own.required_cluster[2],
                                       own.allows_large_clusters};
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

ASSAY_EXPORT Status cudaOccupancyMaxActiveClusters(int* clusters, const void* function,
                                                   const LaunchConfiguration* configuration) {
  if (configuration == nullptr) return remembered(Status::invalid_value);
  return count_resident_clusters(__func__, clusters, function, *configuration);
}
ASSAY_EXPORT Status cuOccupancyMaxActiveClusters(int* clusters, const void* function,
                                                 const DriverConfiguration* configuration) {
  if (configuration == nullptr) return Status::invalid_value;
  return count_resident_clusters(__func__, clusters, function, configuration->widened());
}
ASSAY_EXPORT Status cudaOccupancyMaxPotentialClusterSize(int* blocks, const void* function) {
  return find_largest_cluster(__func__, blocks, function);
}
ASSAY_EXPORT Status cuOccupancyMaxPotentialClusterSize(int* blocks, const void* function) {
  return find_largest_cluster(__func__, blocks, function);
}

}  // namespace assay::cudart
