#include "core/device/cpu/host_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>

#include "core/base/error.h"
#include "core/base/util/parallel.h"

namespace assay {
namespace {

/// What can be touched without waking the kernel's out-of-memory killer.
int64_t available_bytes() {
  int64_t available = std::numeric_limits<int64_t>::max();
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (word == "MemAvailable:" && meminfo >> available) available *= 1024;
  }
  for (const char* file :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (int64_t limit = 0; std::ifstream(file) >> limit) available = std::min(available, limit);
  }
  return available;
}

class HostMemory final : public DeviceMemory {
 public:
  explicit HostMemory(int64_t bytes) : size_(std::max<int64_t>(bytes, 1)) {
    void* pages = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw Unavailable("cannot allocate {} bytes of host memory", bytes);
    // Only a hint. Huge pages keep TLB misses, and their noise, out of timings.
    madvise(pages, size_, MADV_HUGEPAGE);
    data_ = static_cast<std::byte*>(pages);
  }
  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;
  ~HostMemory() override { munmap(data_, size_); }

  uint64_t address() const override { return reinterpret_cast<uintptr_t>(data_); }
  int64_t size() const override { return size_; }
  void write(int64_t offset, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, data_ + offset);
  }
  void read(int64_t offset, std::span<std::byte> bytes) const override {
    std::copy_n(data_ + offset, bytes.size(), bytes.begin());
  }
  // One piece a thread, since memcpy takes its fastest path only for large pieces.
  void copy(int64_t to, int64_t from, int64_t bytes) override {
    const int64_t threads = thread_count();
    parallel_ranges(threads, 1, [&](int64_t first, int64_t last) {
      const int64_t begin = bytes * first / threads;
      std::memcpy(data_ + to + begin, data_ + from + begin, bytes * last / threads - begin);
    });
  }

 private:
  int64_t size_;
  std::byte* data_ = nullptr;
};

}  // namespace

std::unique_ptr<DeviceMemory> allocate_on_host(int64_t bytes) {
  // mmap promises more than there is.
  if (bytes > int64_t{1} << 28 && bytes > available_bytes() / 2)
    throw Unavailable("{} bytes are over half of the host's free memory", bytes);
  return std::make_unique<HostMemory>(bytes);
}

}  // namespace assay
