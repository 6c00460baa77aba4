// What a program can learn of its one GPU, and set on it.

#include <algorithm>
#include <cstdio>
#include <map>

#include "core/cudart/library/connection.h"

namespace assay::cudart {
namespace {

constexpr int kVersion = 13000;

/// The attributes that the properties repeat, by their numbers in cudaDeviceAttr. The driver's
/// CUdevice_attribute has the same.
enum Attribute : uint8_t {
  threads_per_block = 1,
  block_x = 2,
  block_y = 3,
  block_z = 4,
  grid_x = 5,
  grid_y = 6,
  grid_z = 7,
  shared_per_block = 8,
  constant_bytes = 9,
  warp_size = 10,
  largest_pitch = 11,
  registers_per_block = 12,
  clock_rate = 13,
  texture_alignment = 14,
  overlaps = 15,
  processors = 16,
  maps_host_memory = 19,
  concurrent_kernels = 31,
  memory_clock_rate = 36,
  bus_width = 37,
  cache_bytes = 38,
  threads_per_processor = 39,
  copy_engines = 40,
  unified_addressing = 41,
  pitch_alignment = 51,
  major = 75,
  minor = 76,
  stream_priorities = 78,
  caches_global = 79,
  caches_local = 80,
  shared_per_processor = 81,
  registers_per_processor = 82,
  managed_memory = 83,
  single_to_double = 87,
  concurrent_managed_access = 89,
  preempts = 90,
  uses_host_pointers = 91,
  cooperative_launch = 95,
  shared_per_block_at_most = 97,
  registers_host_memory = 99,
  blocks_per_processor = 106,
  reserved_shared = 111,
  memory_pools = 115,
  cluster_launch = 120,
};

/// Any other is 0, which for textures, surfaces and peers says that there are none.
int value_of(int attribute) {
  using namespace device_limits;
  const sim::Architecture& own = gpu();
  const std::map<int, int64_t> values{{threads_per_block, kThreads},
                                      {block_x, kBlock.x},
                                      {block_y, kBlock.y},
                                      {block_z, kBlock.z},
                                      {grid_x, kGrid.x},
                                      {grid_y, kGrid.y},
                                      {grid_z, kGrid.z},
                                      {shared_per_block, sim::Architecture::kDefaultShared},
                                      {constant_bytes, 65536},
                                      {warp_size, kWarpSize},
                                      {largest_pitch, INT32_MAX},
                                      {registers_per_block, sim::Architecture::kRegisters},
                                      {clock_rate, 1'980'000},
                                      {texture_alignment, 512},
                                      {processors, own.processors},
                                      {memory_clock_rate, 2'619'000},
                                      {bus_width, 5120},
                                      {cache_bytes, own.cache_bytes},
                                      {threads_per_processor, own.threads_per_processor},
                                      {copy_engines, 3},
                                      {pitch_alignment, 32},
                                      {major, own.capability / 10},
                                      {minor, own.capability % 10},
                                      {shared_per_processor, own.shared_per_processor},
                                      {registers_per_processor, sim::Architecture::kRegisters},
                                      {single_to_double, 2},
                                      {shared_per_block_at_most, own.most_shared()},
                                      {blocks_per_processor, own.blocks_per_processor},
                                      {reserved_shared, own.reserved_shared},
                                      {cluster_launch, own.capability >= 90 ? 1 : 0}};
  constexpr std::array kAbilities{overlaps,
                                  maps_host_memory,
                                  concurrent_kernels,
                                  unified_addressing,
                                  stream_priorities,
                                  caches_global,
                                  caches_local,
                                  managed_memory,
                                  preempts,
                                  uses_host_pointers,
                                  concurrent_managed_access,
                                  cooperative_launch,
                                  memory_pools,
                                  registers_host_memory};
  if (const auto found = values.find(attribute); found != values.end())
    return static_cast<int>(found->second);
  return static_cast<int>(std::ranges::count(kAbilities, attribute));
}

/// Writes the fields of cudaDeviceProp one after another. CUDA 13 dropped some of CUDA 12's.
class PropertyWriter {
 public:
  PropertyWriter(void* start, bool is_12) : start_(static_cast<char*>(start)), is_12_(is_12) {}

  template <class Field>
  PropertyWriter& put(Field value) {
    size_ = (size_ + sizeof value - 1) / sizeof value * sizeof value;
    std::copy_n(reinterpret_cast<const char*>(&value), sizeof value, start_ + size_);
    size_ += sizeof value;
    return *this;
  }
  PropertyWriter& ints(std::initializer_list<int> attributes) {
    for (const int attribute : attributes) put(value_of(attribute));
    return *this;
  }
  PropertyWriter& ints_in_12(std::initializer_list<int> attributes) {
    return is_12_ ? ints(attributes) : *this;
  }
  PropertyWriter& sizes(std::initializer_list<int> attributes) {
    for (const int attribute : attributes) put<size_t>(value_of(attribute));
    return *this;
  }
  PropertyWriter& zeros(size_t ints) {
    for (size_t i = 0; i < ints; ++i) put(0);
    return *this;
  }

 private:
  char* start_;
  bool is_12_;
  size_t size_ = 0;
};

void write_name(char* name, int bytes) {
  std::snprintf(name, bytes, "Simulated %s", gpu().card.data());
}

Status require_device(int device) {
  return device == 0 ? Status::success : remembered(Status::invalid_device);
}

Status write_properties(void* properties, int device, bool is_12) {
  // The name and the identifiers take 284 bytes, and the limits of textures and surfaces 39 ints.
  constexpr int kNameBytes = 256;
  constexpr int kNone = 0;
  if (device != 0) return require_device(device);
  if (properties == nullptr) return remembered(Status::invalid_value);
  PropertyWriter writer(properties, is_12);
  writer.zeros(71).put<size_t>(gpu().memory_bytes).sizes({shared_per_block});
  writer.ints({registers_per_block, warp_size}).sizes({largest_pitch});
  writer.ints({threads_per_block, block_x, block_y, block_z, grid_x, grid_y, grid_z});
  writer.ints_in_12({clock_rate}).sizes({constant_bytes}).ints({major, minor});
  writer.sizes({texture_alignment, pitch_alignment}).ints_in_12({overlaps}).ints({processors});
  writer.ints_in_12({kNone}).ints({kNone, maps_host_memory}).ints_in_12({kNone, kNone});
  writer.zeros(39).sizes({texture_alignment}).ints({concurrent_kernels}).zeros(5);
  writer.ints({copy_engines, unified_addressing}).ints_in_12({memory_clock_rate});
  writer.ints({bus_width, cache_bytes, kNone, threads_per_processor, stream_priorities,
               caches_global, caches_local});
  writer.sizes({shared_per_processor}).ints({registers_per_processor, managed_memory}).zeros(3);
  writer.ints_in_12({single_to_double});
  writer.ints({kNone, concurrent_managed_access, preempts, uses_host_pointers, cooperative_launch});
  writer.ints_in_12({kNone}).sizes({shared_per_block_at_most});
  writer.ints({kNone, kNone, blocks_per_processor, kNone}).sizes({reserved_shared});
  writer.ints({registers_host_memory, kNone, kNone, kNone, memory_pools}).zeros(6);
  writer.ints({cluster_launch}).zeros(64);
  write_name(static_cast<char*>(properties), kNameBytes);
  return Status::success;
}

/// By cudaLimit.
std::array<size_t, 7> limits{1024, size_t{1} << 23, size_t{1} << 23, 2, 2048, 64, 0};
unsigned device_flags = 0;
/// There is one context, which is always current.
int the_context = 0;

}  // namespace

ASSAY_EXPORT Status cudaGetDeviceCount(int* count) { return give(count, 1); }
ASSAY_EXPORT Status cudaGetDevice(int* device) { return give(device, 0); }
ASSAY_EXPORT Status cudaChooseDevice(int* device) { return give(device, 0); }
ASSAY_EXPORT Status cudaSetDevice(int device) { return require_device(device); }
ASSAY_EXPORT Status cudaInitDevice(int device) { return require_device(device); }
ASSAY_EXPORT Status cudaDeviceCanAccessPeer(int* can) { return give(can, 0); }
ASSAY_EXPORT Status cudaDriverGetVersion(int* version) { return give(version, kVersion); }
ASSAY_EXPORT Status cudaRuntimeGetVersion(int* version) { return give(version, kVersion); }

ASSAY_EXPORT Status cudaGetDeviceProperties(void* properties, int device) {
  return write_properties(properties, device, false);
}
ASSAY_EXPORT Status cudaGetDeviceProperties_v2(void* properties, int device) {
  return write_properties(properties, device, true);
}
ASSAY_EXPORT Status cudaDeviceGetAttribute(int* value, int attribute, int device) {
  return device == 0 ? give(value, value_of(attribute)) : require_device(device);
}

ASSAY_EXPORT Status cudaDeviceGetLimit(size_t* value, unsigned limit) {
  return limit < limits.size() ? give(value, limits.at(limit)) : remembered(Status::invalid_value);
}
ASSAY_EXPORT Status cudaDeviceSetLimit(unsigned limit, size_t value) {
  return give(limit < limits.size() ? &limits.at(limit) : nullptr, value);
}
ASSAY_EXPORT Status cudaGetDeviceFlags(unsigned* flags) { return give(flags, device_flags); }
ASSAY_EXPORT Status cudaSetDeviceFlags(unsigned flags) { return give(&device_flags, flags); }

ASSAY_EXPORT Status cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = -5;
  return Status::success;
}

// These are preferences, which change no result.
ASSAY_EXPORT Status cudaDeviceSetCacheConfig() { return Status::success; }
ASSAY_EXPORT Status cudaDeviceSetSharedMemConfig() { return Status::success; }
ASSAY_EXPORT Status cudaCtxResetPersistingL2Cache() { return Status::success; }
ASSAY_EXPORT Status cudaProfilerStart() { return Status::success; }
ASSAY_EXPORT Status cudaProfilerStop() { return Status::success; }

ASSAY_EXPORT Status cuInit() { return Status::success; }
ASSAY_EXPORT Status cuDriverGetVersion(int* version) { return give(version, kVersion); }
ASSAY_EXPORT Status cuDeviceGetCount(int* count) { return give(count, 1); }
ASSAY_EXPORT Status cuDeviceGet(int* device, int ordinal) {
  return ordinal == 0 ? give(device, 0) : Status::invalid_device;
}
ASSAY_EXPORT Status cuDeviceGetAttribute(int* value, int attribute, int device) {
  return cudaDeviceGetAttribute(value, attribute, device);
}
ASSAY_EXPORT Status cuDeviceGetName(char* name, int bytes) {
  write_name(name, bytes);
  return Status::success;
}
ASSAY_EXPORT Status cuDeviceTotalMem_v2(size_t* bytes) { return give(bytes, gpu().memory_bytes); }
ASSAY_EXPORT Status cuDevicePrimaryCtxRetain(void** own) { return give(own, &the_context); }
ASSAY_EXPORT Status cuDevicePrimaryCtxRelease_v2() { return Status::success; }
ASSAY_EXPORT Status cuCtxCreate_v2(void** own) { return give(own, &the_context); }
ASSAY_EXPORT Status cuCtxCreate_v4(void** own) { return give(own, &the_context); }
ASSAY_EXPORT Status cuCtxDestroy_v2() { return Status::success; }
ASSAY_EXPORT Status cuCtxGetCurrent(void** own) { return give(own, &the_context); }
ASSAY_EXPORT Status cuCtxSetCurrent() { return Status::success; }
ASSAY_EXPORT Status cuCtxGetDevice(int* device) { return give(device, 0); }

}  // namespace assay::cudart
