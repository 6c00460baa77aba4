// The calls that make and free memory, apart from those that take a stream.

#include "core/cudart/library/connection.h"
#include "core/cudart/library/host_memory.h"
#include "core/cudart/library/pitched.h"

namespace assay::cudart {
namespace {

/// The start of cudaPointerAttributes, which is the same in CUDA 12 and 13.
struct PointerAttributes {
  int type;
  int device;
  uint64_t on_device;
  uint64_t on_host;
};

Status allocate(const char* function, uint64_t* address, MemoryKind kind, uint64_t bytes) {
  if (address == nullptr) return remembered(Status::invalid_value);
  const bool is_mapped = is_on_host(kind) && bytes > 0;
  const uint64_t on_host = is_mapped ? word_of(map_host_memory(bytes)) : 0;
  if (is_mapped && on_host == 0) return remembered(Status::out_of_memory);
  return ask(function, Allocate{kind, bytes, on_host}, address);
}

Status allocate_rows(const char* function, uint64_t* address, size_t* pitch, size_t width,
                     size_t rows) {
  constexpr size_t kPitchUnit = 512;
  const size_t own = (width + kPitchUnit - 1) / kPitchUnit * kPitchUnit;
  const Status status = give(pitch, own);
  return status == Status::success ? allocate(function, address, MemoryKind::device, own * rows)
                                   : status;
}

Status free_memory(const char* function, MemoryKind kind, uint64_t address) {
  Region region;
  const Status status = ask(function, Free{kind, address}, &region);
  if (is_on_host(region.kind)) release_host_memory(region);
  return status;
}

Status count_free(const char* function, uint64_t* free, size_t* total) {
  if (total != nullptr) *total = gpu().memory_bytes;
  return ask(function, CountFreeMemory{}, free);
}

/// The one pool that there is. Its settings change no result.
int pool = 0;

}  // namespace

ASSAY_EXPORT Status cudaMalloc(uint64_t* address, size_t bytes) {
  return allocate(__func__, address, MemoryKind::device, bytes);
}
ASSAY_EXPORT Status cudaMallocManaged(uint64_t* address, size_t bytes) {
  return allocate(__func__, address, MemoryKind::managed, bytes);
}
ASSAY_EXPORT Status cudaMallocHost(uint64_t* address, size_t bytes) {
  return allocate(__func__, address, MemoryKind::pinned, bytes);
}
ASSAY_EXPORT Status cudaHostAlloc(uint64_t* address, size_t bytes) {
  return allocate(__func__, address, MemoryKind::pinned, bytes);
}
ASSAY_EXPORT Status cudaMallocPitch(uint64_t* address, size_t* pitch, size_t width, size_t height) {
  return allocate_rows(__func__, address, pitch, width, height);
}
ASSAY_EXPORT Status cudaMalloc3D(PitchedPointer* pointer, Extent extent) {
  if (pointer == nullptr) return remembered(Status::invalid_value);
  *pointer = {0, 0, extent.width, extent.height};
  return allocate_rows(__func__, &pointer->address, &pointer->pitch, extent.width,
                       extent.height * extent.depth);
}

ASSAY_EXPORT Status cudaHostRegister(uint64_t address, size_t bytes) {
  if (address == 0 || bytes == 0) return remembered(Status::invalid_value);
  const Status status = ask(__func__, Allocate{MemoryKind::registered, bytes, address});
  if (status == Status::success) adopt_host_memory(address, bytes);
  return status;
}

ASSAY_EXPORT Status cudaFree(uint64_t address) {
  return free_memory(__func__, MemoryKind::device, address);
}
ASSAY_EXPORT Status cudaFreeHost(uint64_t address) {
  return free_memory(__func__, MemoryKind::pinned, address);
}
ASSAY_EXPORT Status cudaHostUnregister(uint64_t address) {
  return free_memory(__func__, MemoryKind::registered, address);
}

ASSAY_EXPORT Status cudaPointerGetAttributes(PointerAttributes* attributes, uint64_t address) {
  // By MemoryKind, as cudaMemoryType has it.
  constexpr std::array kTypes{0, 1, 1, 3, 2, 2};
  constexpr int kNoDevice = -2;
  Region region;
  const Status status = ask(__func__, DescribePointer{address}, &region);
  if (status != Status::success) return status;
  const bool is_known = region.kind != MemoryKind::pageable;
  return give(attributes, PointerAttributes{kTypes.at(static_cast<size_t>(region.kind)),
                                            is_known ? 0 : kNoDevice, is_known ? address : 0,
                                            is_on_host(region.kind) ? address : 0});
}

ASSAY_EXPORT Status cudaHostGetDevicePointer(uint64_t* on_device, uint64_t address) {
  Region region;
  const Status status = ask(__func__, DescribePointer{address}, &region);
  if (status != Status::success) return status;
  return region.bytes > 0 && is_on_host(region.kind) ? give(on_device, address)
                                                     : remembered(Status::invalid_value);
}

ASSAY_EXPORT Status cudaMemGetInfo(uint64_t* free, size_t* total) {
  return count_free(__func__, free, total);
}
ASSAY_EXPORT Status cudaDeviceReset() {
  const Status status = ask(__func__, ResetDevice{});
  last_error() = Status::success;
  return status;
}

ASSAY_EXPORT Status cudaDeviceGetDefaultMemPool(void** own) { return give(own, &pool); }
ASSAY_EXPORT Status cudaDeviceGetMemPool(void** own) { return give(own, &pool); }
ASSAY_EXPORT Status cudaMemPoolCreate(void** own) { return give(own, &pool); }
ASSAY_EXPORT Status cudaMemPoolDestroy() { return Status::success; }
ASSAY_EXPORT Status cudaMemPoolSetAttribute() { return Status::success; }
ASSAY_EXPORT Status cudaMemPoolTrimTo() { return Status::success; }
ASSAY_EXPORT Status cudaMemAdvise() { return Status::success; }
ASSAY_EXPORT Status cudaMemAdvise_v2() { return Status::success; }

ASSAY_EXPORT Status cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  return bytes == 0 ? Status::invalid_value
                    : allocate(__func__, address, MemoryKind::device, bytes);
}
ASSAY_EXPORT Status cuMemFree_v2(uint64_t address) {
  return free_memory(__func__, MemoryKind::device, address);
}
ASSAY_EXPORT Status cuMemGetInfo_v2(uint64_t* free, size_t* total) {
  return count_free(__func__, free, total);
}

}  // namespace assay::cudart
