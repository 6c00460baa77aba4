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

/// Eigen's code is serial, so it gets the same threads as assay's kernels, in a few large pieces.
void run_in_pieces(PeerKernel kernel, const OpCall& call, const FencedLayout& layout,
                   uint64_t base) {
  PeerCall whole{std::bit_cast<float*>(base + layout.start_of(0))};
  for (size_t slot = 1; slot < call.buffers.size(); ++slot)
    whole.inputs.at(slot - 1) = std::bit_cast<const void*>(base + layout.start_of(slot));
  if (!call.scalars.empty()) whole.scalar = call.scalars.begin()->second;
  for (size_t i = 0; const SizeSpec& size : call.op->sizes)
    whole.sizes.at(i++) = call.sizes.at(size.name);

  const Shape shape = call.result_shape();
  const int64_t rows = fold_shape(shape, std::min<size_t>(shape.size(), 2)).front();
  // Pieces of a vector then start on cache lines.
  const int64_t piece_rows = round_up(ceil_div(rows, int64_t{4} * thread_count()), 16);
  parallel_ranges(ceil_div(rows, piece_rows), 1, [&](int64_t first, int64_t end) {
    PeerCall piece = whole;
    piece.first = first * piece_rows;
    piece.end = std::min(end * piece_rows, rows);
    kernel(piece);
  });
}

}  // namespace

std::optional<Peer> find_peer(const Device& device, const OpCall& call) {
  if (device.processor() != Processor::cpu || call.dtype != DType::f32 || call.op->is_program())
    return std::nullopt;
  const PeerKernel kernel = eigen_module()(call.op->name.c_str());
  if (!kernel) return std::nullopt;
  return Peer{"eigen", [kernel, &call](const FencedLayout& layout, uint64_t base) {
                run_in_pieces(kernel, call, layout, base);
              }};
}

void require_peers() { eigen_module(); }

}  // namespace assay
