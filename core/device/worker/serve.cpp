// The worker's side.

#include <unistd.h>

#include "core/base/error.h"
#include "core/base/util/parallel.h"
#include "core/device/worker/process.h"

namespace assay {
namespace worker {
namespace {

Reply reply_for(const Error& error) {
  if (dynamic_cast<const BuildError*>(&error)) return Reply::build_error;
  if (dynamic_cast<const LaunchError*>(&error)) return Reply::launch_error;
  if (dynamic_cast<const AlignmentError*>(&error)) return Reply::misaligned;
  if (dynamic_cast<const DeviceLost*>(&error)) return Reply::lost;
  return dynamic_cast<const Unavailable*>(&error) ? Reply::unavailable : Reply::fault;
}

class Server {
 public:
  /// Its first reply has the device's description, format and cache size.
  void serve(std::string_view device, const KernelCompiler* compiler) {
    answering([&] {
      device_ = open_device(device, compiler);
      channel_.send(Reply::done, device_->description(), device_->format(), device_->cache_bytes());
    });
    while (true) answering([&] { handle(channel_.receive<Request>()); });
  }

 private:
  void answering(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      channel_.send(reply_for(error), std::string(error.what()));
    }
  }

  // Each request is read whole before anything can fail, so that the two sides stay in step.
  void handle(Request request) {
    if (request == Request::run) {
      run();
      return;
    }
    const auto id = channel_.receive<uint64_t>();
    switch (request) {
      case Request::load:
        kernels_[id] = device_->load_artifact(channel_.receive<Artifact>());
        channel_.send(Reply::done);
        break;
      case Request::allocate:
        memories_[id] = device_->allocate_bytes(channel_.receive<int64_t>());
        channel_.send(Reply::done, memories_[id]->address());
        break;
      case Request::compare: {
        const auto bytes = channel_.receive<int64_t>();
        const auto copies = channel_.receive<int64_t>();
        channel_.send(Reply::done, memories_.at(id)->find_differing(bytes, copies));
        break;
      }
      case Request::release:
        kernels_.erase(id);
        memories_.erase(id);
        break;
      default: move_bytes(*memories_.at(id), request == Request::write);
    }
  }

  void move_bytes(DeviceMemory& memory, bool is_write) {
    const auto offset = channel_.receive<int64_t>();
    const auto count = channel_.receive<size_t>();
    if (count > staging_.size()) staging_.resize(count);
    const std::span bytes = std::span(staging_).first(count);
    if (is_write) {
      channel_.receive_bytes(bytes);
      memory.write(offset, bytes);
    } else {
      memory.read(offset, bytes);
    }
    channel_.send(Reply::done);
    if (!is_write) channel_.send_bytes(bytes);
  }

  void run() {
    const auto untimed = channel_.receive<std::vector<Command>>();
    const auto timed = channel_.receive<std::vector<Command>>();
    enqueue(untimed);
    channel_.send(Reply::done, device_->time([&] { enqueue(timed); }));
  }

  void enqueue(const std::vector<Command>& commands) {
    for (const auto& [kind, id, launch, words] : commands) {
      const auto word = [&all = words](size_t i) { return static_cast<int64_t>(all.at(i)); };
      if (kind == Command::launch_kernel) kernels_.at(id)->launch(launch, words);
      if (kind == Command::copy_memory) memories_.at(id)->copy(word(0), word(1), word(2));
      if (kind == Command::poison_shared)
        device_->poison_shared_memory(static_cast<std::byte>(word(0)));
    }
  }

  Channel channel_{kSocket};
  std::unique_ptr<Hardware> device_;
  std::map<uint64_t, std::unique_ptr<LoadedKernel>> kernels_;
  std::map<uint64_t, std::unique_ptr<DeviceMemory>> memories_;
  std::vector<std::byte> staging_;
};

}  // namespace
}  // namespace worker

void serve_if_worker(int argc, char** argv, const KernelCompiler* compiler) {
  if (argc < 4 || argv[argc - 3] != worker::kFlag) return;
  worker::become_worker();
  try {
    with_threads(std::atoi(argv[argc - 1]),
                 [&] { worker::Server().serve(argv[argc - 2], compiler); });
  } catch (const worker::Channel::Closed&) {
    _exit(0);
  }
}

}  // namespace assay
