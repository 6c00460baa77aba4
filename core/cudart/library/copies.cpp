// Copies and fills, and the allocations that take a stream.

#include "core/cudart/library/default_stream.h"
#include "core/cudart/library/heap.h"
#include "core/cudart/library/modules.h"
#include "core/cudart/library/pitched.h"

namespace assay::cudart {
namespace {

using Direction = Copy::Direction;

/// cudaMemcpy3DParms.
struct Copy3D {
  struct Side {
    const void* array;
    Extent start;
    PitchedPointer memory;

    Rows plane(size_t z) const {
      const size_t row = (start.depth + z) * memory.height + start.height;
      return {memory.address + row * memory.pitch + start.width, memory.pitch};
    }
  };

  Side from;
  Side to;
  Extent extent;
  Direction direction;
};

/// With no stream, the call is one of those that may wait.
using Stream = std::optional<Handle>;

Status copy_rows(const char* function, Rows to, Rows from, size_t width, size_t height,
                 Direction direction, Stream stream = {}) {
  return ask(function, Copy{bounded(to), bounded(from), width, height, direction,
                            stream_of(stream.value_or(0)), stream.has_value()});
}

Status copy_bytes(const char* function, uint64_t to, uint64_t from, size_t bytes,
                  Direction direction, Stream stream = {}) {
  return copy_rows(function, {to}, {from}, bytes, 1, direction, stream);
}

Status copy_planes(const char* function, const Copy3D* copy, Stream stream = {}) {
  if (copy == nullptr) return remembered(Status::invalid_value);
  Status status = Status::success;
  for (size_t z = 0; z < copy->extent.depth && status == Status::success; ++z) {
    status = copy_rows(function, copy->to.plane(z), copy->from.plane(z), copy->extent.width,
                       copy->extent.height, copy->direction, stream);
  }
  return status;
}

Status copy_symbol(const char* function, const void* symbol, size_t offset, uint64_t other,
                   size_t bytes, Direction direction, bool is_to_symbol, Stream stream = {}) {
  Region region;
  if (const Status status = find_variable(function, symbol, region); status != Status::success)
    return status;
  const uint64_t own = region.address + offset;
  return is_to_symbol ? copy_bytes(function, own, other, bytes, direction, stream)
                      : copy_bytes(function, other, own, bytes, direction, stream);
}

Status fill_rows(const char* function, Rows to, size_t width, size_t height, uint32_t value,
                 Stream stream = {}, int value_bytes = 1) {
  return ask(function, Fill{to, width, height, value, value_bytes, stream_of(stream.value_or(0)),
                            stream.has_value()});
}

Status fill_planes(const char* function, PitchedPointer to, int value, Extent extent,
                   Stream stream = {}) {
  Status status = Status::success;
  for (size_t z = 0; z < extent.depth && status == Status::success; ++z) {
    status = fill_rows(function, {to.address + z * to.height * to.pitch, to.pitch}, extent.width,
                       extent.height, value, stream);
  }
  return status;
}

Status allocate_on(const char* function, uint64_t* address, size_t bytes, Handle stream) {
  if (address == nullptr) return remembered(Status::invalid_value);
  return ask(function, Allocate{MemoryKind::pooled, bytes, 0, stream_of(stream)}, address);
}

}  // namespace

ASSAY_EXPORT Status ON_DEFAULT(cudaMemcpy)(uint64_t to, uint64_t from, size_t bytes,
                                           Direction direction) {
  return copy_bytes(__func__, to, from, bytes, direction);
}
ASSAY_EXPORT Status WITH_STREAM(cudaMemcpyAsync)(uint64_t to, uint64_t from, size_t bytes,
                                                 Direction direction, Handle stream) {
  return copy_bytes(__func__, to, from, bytes, direction, stream);
}

ASSAY_EXPORT Status ON_DEFAULT(cudaMemcpy2D)(uint64_t to, size_t to_pitch, uint64_t from,
                                             size_t from_pitch, size_t width, size_t height,
                                             Direction direction) {
  return copy_rows(__func__, {to, to_pitch}, {from, from_pitch}, width, height, direction);
}
ASSAY_EXPORT Status WITH_STREAM(cudaMemcpy2DAsync)(uint64_t to, size_t to_pitch, uint64_t from,
                                                   size_t from_pitch, size_t width, size_t height,
                                                   Direction direction, Handle stream) {
  return copy_rows(__func__, {to, to_pitch}, {from, from_pitch}, width, height, direction, stream);
}

ASSAY_EXPORT Status ON_DEFAULT(cudaMemcpy3D)(const Copy3D* copy) {
  return copy_planes(__func__, copy);
}
ASSAY_EXPORT Status WITH_STREAM(cudaMemcpy3DAsync)(const Copy3D* copy, Handle stream) {
  return copy_planes(__func__, copy, stream);
}

ASSAY_EXPORT Status ON_DEFAULT(cudaMemcpyToSymbol)(const void* symbol, uint64_t from, size_t bytes,
                                                   size_t offset, Direction direction) {
  return copy_symbol(__func__, symbol, offset, from, bytes, direction, true);
}
ASSAY_EXPORT Status WITH_STREAM(cudaMemcpyToSymbolAsync)(const void* symbol, uint64_t from,
                                                         size_t bytes, size_t offset,
                                                         Direction direction, Handle stream) {
  return copy_symbol(__func__, symbol, offset, from, bytes, direction, true, stream);
}
ASSAY_EXPORT Status ON_DEFAULT(cudaMemcpyFromSymbol)(uint64_t to, const void* symbol, size_t bytes,
                                                     size_t offset, Direction direction) {
  return copy_symbol(__func__, symbol, offset, to, bytes, direction, false);
}
ASSAY_EXPORT Status WITH_STREAM(cudaMemcpyFromSymbolAsync)(uint64_t to, const void* symbol,
                                                           size_t bytes, size_t offset,
                                                           Direction direction, Handle stream) {
  return copy_symbol(__func__, symbol, offset, to, bytes, direction, false, stream);
}

ASSAY_EXPORT Status ON_DEFAULT(cudaMemset)(uint64_t to, int value, size_t bytes) {
  return fill_rows(__func__, {to}, bytes, 1, value);
}
ASSAY_EXPORT Status WITH_STREAM(cudaMemsetAsync)(uint64_t to, int value, size_t bytes,
                                                 Handle stream) {
  return fill_rows(__func__, {to}, bytes, 1, value, stream);
}
ASSAY_EXPORT Status ON_DEFAULT(cudaMemset2D)(uint64_t to, size_t pitch, int value, size_t width,
                                             size_t height) {
  return fill_rows(__func__, {to, pitch}, width, height, value);
}
ASSAY_EXPORT Status WITH_STREAM(cudaMemset2DAsync)(uint64_t to, size_t pitch, int value,
                                                   size_t width, size_t height, Handle stream) {
  return fill_rows(__func__, {to, pitch}, width, height, value, stream);
}
ASSAY_EXPORT Status ON_DEFAULT(cudaMemset3D)(PitchedPointer to, int value, Extent extent) {
  return fill_planes(__func__, to, value, extent);
}
ASSAY_EXPORT Status WITH_STREAM(cudaMemset3DAsync)(PitchedPointer to, int value, Extent extent,
                                                   Handle stream) {
  return fill_planes(__func__, to, value, extent, stream);
}

ASSAY_EXPORT Status WITH_STREAM(cudaMallocAsync)(uint64_t* address, size_t bytes, Handle stream) {
  return allocate_on(__func__, address, bytes, stream);
}
ASSAY_EXPORT Status WITH_STREAM(cudaMallocFromPoolAsync)(uint64_t* address, size_t bytes,
                                                         void* /*pool*/, Handle stream) {
  return allocate_on(__func__, address, bytes, stream);
}
ASSAY_EXPORT Status WITH_STREAM(cudaFreeAsync)(uint64_t address, Handle stream) {
  return ask(__func__, Free{MemoryKind::pooled, address, stream_of(stream)});
}

// Where managed memory lies changes no result.
ASSAY_EXPORT Status WITH_STREAM(cudaMemPrefetchAsync)() { return Status::success; }
ASSAY_EXPORT Status WITH_STREAM(cudaMemPrefetchAsync_v2)() { return Status::success; }
ASSAY_EXPORT Status WITH_STREAM(cudaStreamAttachMemAsync)() { return Status::success; }

ASSAY_EXPORT Status ON_DEFAULT(cuMemcpyHtoD_v2)(uint64_t to, uint64_t from, size_t bytes) {
  return copy_bytes(__func__, to, from, bytes, Copy::to_device);
}
ASSAY_EXPORT Status ON_DEFAULT(cuMemcpyDtoH_v2)(uint64_t to, uint64_t from, size_t bytes) {
  return copy_bytes(__func__, to, from, bytes, Copy::to_host);
}
ASSAY_EXPORT Status ON_DEFAULT(cuMemcpyDtoD_v2)(uint64_t to, uint64_t from, size_t bytes) {
  return copy_bytes(__func__, to, from, bytes, Copy::device_to_device);
}
ASSAY_EXPORT Status WITH_STREAM(cuMemcpyHtoDAsync_v2)(uint64_t to, uint64_t from, size_t bytes,
                                                      Handle stream) {
  return copy_bytes(__func__, to, from, bytes, Copy::to_device, stream);
}
ASSAY_EXPORT Status WITH_STREAM(cuMemcpyDtoHAsync_v2)(uint64_t to, uint64_t from, size_t bytes,
                                                      Handle stream) {
  return copy_bytes(__func__, to, from, bytes, Copy::to_host, stream);
}
ASSAY_EXPORT Status ON_DEFAULT(cuMemsetD8_v2)(uint64_t to, unsigned char value, size_t count) {
  return fill_rows(__func__, {to}, count, 1, value);
}
ASSAY_EXPORT Status ON_DEFAULT(cuMemsetD32_v2)(uint64_t to, uint32_t value, size_t count) {
  return fill_rows(__func__, {to}, count * sizeof value, 1, value, {}, sizeof value);
}
ASSAY_EXPORT Status WITH_STREAM(cuMemsetD32Async)(uint64_t to, uint32_t value, size_t count,
                                                  Handle stream) {
  return fill_rows(__func__, {to}, count * sizeof value, 1, value, stream, sizeof value);
}

}  // namespace assay::cudart
