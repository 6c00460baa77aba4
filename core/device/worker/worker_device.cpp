// The parent's side: a device that passes everything on.

#include <algorithm>

#include "core/device/worker/link.h"
#include "core/device/worker/worker.h"

namespace assay {
namespace worker {
namespace {

/// Something that a worker holds. It is made again in each new worker that needs it.
class Held {
 public:
  explicit Held(Link& line) : link(line) {}
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { link.release(id_); }

  uint64_t id(const std::function<void(uint64_t)>& make) const {
    if (generation_ != link.generation()) {
      make(id_ = link.new_id());
      generation_ = link.generation();
    }
    return id_;
  }

  Link& link;

 private:
  mutable uint64_t id_ = 0;
  mutable uint64_t generation_ = 0;
};

class RemoteMemory final : public DeviceMemory {
 public:
  RemoteMemory(Link& link, int64_t bytes) : held_(link), size_(bytes) { id(); }

  uint64_t address() const override {
    id();
    return address_;
  }
  int64_t size() const override { return size_; }

  void write(int64_t offset, std::span<const std::byte> bytes) override {
    in_pieces(offset, bytes, [&, own = id()](int64_t at, std::span<const std::byte> piece) {
      held_.link.exchange([&](Channel& channel) {
        channel.send(Request::write, own, at, piece.size());
        channel.send_bytes(piece);
      });
    });
  }
  void read(int64_t offset, std::span<std::byte> bytes) const override {
    in_pieces(offset, bytes, [&, own = id()](int64_t at, std::span<std::byte> piece) {
      held_.link.exchange(
          [&](Channel& channel) { channel.send(Request::read, own, at, piece.size()); },
          [&](Channel& channel) { channel.receive_bytes(piece); });
    });
  }
  void copy(int64_t to, int64_t from, int64_t bytes) override {
    held_.link.enqueue(
        {Command::copy_memory,
         id(),
         {},
         {static_cast<uint64_t>(to), static_cast<uint64_t>(from), static_cast<uint64_t>(bytes)}});
  }

  std::vector<int64_t> find_differing(int64_t bytes, int64_t copies) const override {
    std::vector<int64_t> differing;
    held_.link.exchange(
        [&, own = id()](Channel& channel) { channel.send(Request::compare, own, bytes, copies); },
        [&](Channel& channel) { differing = channel.receive<std::vector<int64_t>>(); });
    return differing;
  }

 private:
  /// Keeps the worker's staging buffer small.
  template <class Bytes, class Move>
  static void in_pieces(int64_t offset, Bytes bytes, const Move& move) {
    constexpr size_t kPiece = size_t{4} << 20;
    for (size_t done = 0; done < bytes.size(); done += kPiece) {
      move(offset + static_cast<int64_t>(done),
           bytes.subspan(done, std::min(kPiece, bytes.size() - done)));
    }
  }

  uint64_t id() const {
    return held_.id([&](uint64_t fresh) {
      held_.link.exchange([&](Channel& channel) { channel.send(Request::allocate, fresh, size_); },
                          [&](Channel& channel) { address_ = channel.receive<uint64_t>(); });
    });
  }

  Held held_;
  int64_t size_;
  mutable uint64_t address_ = 0;
};

/// Loaded at its first launch, which is under a reservation.
class RemoteKernel final : public LoadedKernel {
 public:
  RemoteKernel(Link& link, const Artifact& artifact)
      : LoadedKernel(artifact), held_(link), artifact_(artifact) {}

 private:
  void run(const Launch& launch, Arguments arguments) const override {
    // On its first call a library such as cuBLAS loads hundreds of megabytes.
    constexpr Seconds kLibraryStart{8};
    const uint64_t id = held_.id([&](uint64_t fresh) {
      held_.link.exchange_at_once(
          [&](Channel& channel) { channel.send(Request::load, fresh, artifact_); });
      if (artifact_.format == ArtifactFormat::cuda_library) held_.link.extend_limit(kLibraryStart);
    });
    held_.link.enqueue({Command::launch_kernel, id, launch, {arguments.begin(), arguments.end()}});
  }

  Held held_;
  Artifact artifact_;
};

class RemoteDevice final : public Hardware {
 public:
  RemoteDevice(std::string_view name, const WorkerCommand& command, const KernelCompiler* compiler,
               WorkerOutput output)
      : Hardware(compiler),
        link_(std::string(name), command, output),
        greeting_(link_.greeting()) {}
  RemoteDevice(const RemoteDevice&) = delete;
  RemoteDevice& operator=(const RemoteDevice&) = delete;
  ~RemoteDevice() override { release_all(); }

  std::string_view name() const override { return link_.device(); }
  std::string description() const override { return greeting_.description; }
  ArtifactFormat format() const override { return greeting_.format; }
  int64_t cache_bytes() const override { return greeting_.cache_bytes; }

  std::unique_ptr<LoadedKernel> load_artifact(const Artifact& artifact) override {
    check_format(artifact);
    return std::make_unique<RemoteKernel>(link_, artifact);
  }
  std::unique_ptr<DeviceMemory> allocate_bytes(int64_t bytes) override {
    return std::make_unique<RemoteMemory>(link_, bytes);
  }
  double time(const std::function<void()>& enqueue) override { return link_.time(enqueue); }
  void poison_shared_memory(std::byte value) override {
    link_.enqueue({Command::poison_shared, 0, {}, {std::to_integer<uint64_t>(value)}});
  }

  std::unique_lock<std::mutex> reserve(double time_limit) override {
    std::unique_lock lock(mutex_);
    link_.begin_run(Seconds(time_limit));
    return lock;
  }

 private:
  Link link_;
  Link::Greeting greeting_;
  std::mutex mutex_;
};

}  // namespace
}  // namespace worker

std::unique_ptr<Hardware> open_in_worker(std::string_view name, const WorkerCommand& command,
                                         const KernelCompiler* compiler, WorkerOutput output) {
  return std::make_unique<worker::RemoteDevice>(name, command, compiler, output);
}

}  // namespace assay
