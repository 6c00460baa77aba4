#include "bench/peer.h"

#include <dlfcn.h>

#include <filesystem>

#include "bench/eigen_peer_abi.h"
#include "core/base/error.h"
#include "core/base/integer.h"
#include "core/base/parallel.h"

namespace assay {
namespace {

using KernelFinder = decltype(&assay_find_eigen_kernel);

KernelFinder eigen_module() {
  static const KernelFinder finder = [] {
    // Without /proc this leaves the bare name, for the loader to search for.
    std::error_code ignored;
    const auto path = std::filesystem::read_symlink("/proc/self/exe", ignored)
                          .replace_filename("assay_eigen_peer.so");
    void* module = dlopen(path.c_str(), RTLD_NOW);
    void* symbol = module ? dlsym(module, "assay_find_eigen_kernel") : nullptr;
    if (!symbol) throw Unavailable("cannot load the Eigen peer: {}", dlerror());
    return reinterpret_cast<KernelFinder>(symbol);
  }();
  return finder;
}

/// Eigen's array code is serial, so it gets the same threads as assay's kernels, in like pieces.
void run_in_pieces(PeerKernel kernel, const OpCall& call, const FencedLayout& layout,
                   uint64_t base) {
  constexpr int64_t kPiece = 16384;
  const Shape shape = call.result_shape();
  const int64_t width = shape.size() == 1 ? kPiece : shape.back();
  const int64_t count = element_count(shape);
  parallel_ranges(ceil_div(count, width), 1, [&](int64_t first, int64_t end) {
    const auto buffer = [&](size_t slot) {
      const bool is_cut = call.op->buffers[slot].axes == call.op->result().axes;
      return std::bit_cast<float*>(base + layout.start_of(slot)) + (is_cut ? first * width : 0);
    };
    PeerCall piece{
        buffer(0), {}, call.scalars.empty() ? 0 : call.scalars.begin()->second, end - first, width};
    if (shape.size() == 1)
      std::tie(piece.rows, piece.cols) = std::pair(1, std::min(end * width, count) - first * width);
    for (size_t slot = 1; slot < call.buffers.size(); ++slot)
      piece.inputs.at(slot - 1) = buffer(slot);
    kernel(piece);
  });
}

}  // namespace

std::optional<Peer> find_peer(const Device& device, const OpCall& call) {
  if (device.processor() != Processor::cpu || call.dtype != DType::f32) return std::nullopt;
  const PeerKernel kernel = eigen_module()(call.op->name.c_str());
  if (!kernel) return std::nullopt;
  return Peer{"eigen", [kernel, &call](const FencedLayout& layout, uint64_t base) {
                run_in_pieces(kernel, call, layout, base);
              }};
}

void require_peers() { eigen_module(); }

}  // namespace assay
