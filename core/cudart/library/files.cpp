// A system call fails on a protected page, and raises no signal. So the stand-in comes before the C
// library for the calls that pass a program's memory to a file, or fill it from one.

#include <dlfcn.h>
#include <sys/uio.h>

#include <cstdio>

#include "core/cudart/library/connection.h"
#include "core/cudart/library/host_memory.h"
#include "core/cudart/library/loads.h"
#include "core/cudart/library/threads.h"

namespace assay::cudart {
namespace {

std::array<iovec, 1> part_at(const void* memory, size_t bytes) {
  return {{{const_cast<void*>(memory), bytes}}};
}

void record_parts(std::span<const iovec> parts, bool is_write, const void* instruction) {
  for (const iovec& part : parts) {
    record({word_of(part.iov_base), part.iov_len,
            is_write ? RecordedAccess::write : RecordedAccess::read, instruction});
  }
}

void check_parts(std::span<const iovec> parts) {
  for (const iovec& part : parts) check_block(part.iov_base, part.iov_len);
}

}  // namespace

// The C library's headers declare these too, so each has its true name in a label.
// NOLINTBEGIN(bugprone-macro-parentheses): the two lists have parentheses of their own.
#define ASSAY_REPLACE(Result, name, parameters, arguments, parts, is_write)                        \
  ASSAY_EXPORT Result replace_##name parameters asm(#name);                                        \
  Result replace_##name parameters {                                                               \
    static const auto next = reinterpret_cast<decltype(&replace_##name)>(dlsym(RTLD_NEXT, #name)); \
    record_parts(parts, is_write, __builtin_return_address(0));                                    \
    const SystemAccess access(parts, is_write);                                                    \
    const Result result = next arguments;                                                          \
    if (!(is_write) && result > 0) check_parts(parts);                                             \
    return result;                                                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

ASSAY_REPLACE(ssize_t, read, (int file, void* to, size_t bytes), (file, to, bytes),
              part_at(to, bytes), true)
ASSAY_REPLACE(ssize_t, pread, (int file, void* to, size_t bytes, off_t offset),
              (file, to, bytes, offset), part_at(to, bytes), true)
ASSAY_REPLACE(size_t, fread, (void* to, size_t size, size_t count, FILE* file),
              (to, size, count, file), part_at(to, size* count), true)
ASSAY_REPLACE(ssize_t, write, (int file, const void* from, size_t bytes), (file, from, bytes),
              part_at(from, bytes), false)
ASSAY_REPLACE(ssize_t, pwrite, (int file, const void* from, size_t bytes, off_t offset),
              (file, from, bytes, offset), part_at(from, bytes), false)
ASSAY_REPLACE(size_t, fwrite, (const void* from, size_t size, size_t count, FILE* file),
              (from, size, count, file), part_at(from, size* count), false)
ASSAY_REPLACE(ssize_t, writev, (int file, const iovec* parts, int count), (file, parts, count),
              std::span(parts, std::max(count, 0)), false)

}  // namespace assay::cudart
