#include "bench/peer.h"

#include <dlfcn.h>

#include <bit>
#include <cstdlib>
#include <mutex>

#include "bench/peers/module.h"
#include "core/base/error.h"
#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"
#include "core/catalog/catalog.h"

namespace assay {
namespace {

/// On a processor newer than itself it would fall back on SSE3.
void name_processor_for_openblas() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2"))
    setenv("OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell", 0);
#endif
}

template <class Function>
Function* peer_function(const PeerLibrary& library, const char* name) {
  static std::once_flag is_named;
  std::call_once(is_named, name_processor_for_openblas);
  // The program's run path leads to them, in the build folder or installed.
  void* module = dlopen(fmt::format("assay_peer_{}.so", library.name).c_str(), RTLD_NOW);
  void* symbol = module ? dlsym(module, name) : nullptr;
  if (!symbol) throw Unavailable("cannot load the peer {}: {}", library.name, dlerror());
  return reinterpret_cast<Function*>(symbol);
}

void call_peer(const PeerLibrary& library, const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    throw Unavailable("the peer {} failed: {}", library.name, error.what());
  }
}

PeerProblem problem_of(const OpCall& call) {
  PeerProblem problem{.op = call.op->name, .dtype = name_of(call.dtype), .threads = thread_count()};
  for (size_t i = 0; const SizeSpec& size : call.op->sizes)
    problem.sizes.at(i++) = call.sizes.at(size.name);
  for (size_t i = 0; const ScalarSpec& scalar : call.op->scalars)
    problem.scalars.at(i++) = call.scalars.at(scalar.name);

  const Shape shape = call.result_shape();
  const int64_t rows = fold_shape(shape, std::min<size_t>(shape.size(), 2)).front();
  // Shares of a vector start on cache lines. Where each element is a row's result, that could idle
  // all threads but one.
  const int64_t piece_rows = call.op->main_input().axes.size() == 1 ? 16 : 1;
  problem.in_pieces = [=](const PeerProblem::Body& body) {
    parallel_shares(ceil_div(rows, piece_rows), [&](int64_t first, int64_t end) {
      body(first * piece_rows, std::min(end * piece_rows, rows));
    });
  };
  return problem;
}

}  // namespace

std::string describe_peer(const PeerLibrary& library) {
  auto* describe = peer_function<decltype(assay_describe_peer)>(library, "assay_describe_peer");
  std::string description;
  call_peer(library, [&] { describe(description); });
  return description;
}

std::optional<Peer> find_peer(const PeerLibrary& library, const OpCall& call) {
  if (family_of(call.op->name).variants.front().is_added) return std::nullopt;
  auto* prepare = peer_function<decltype(assay_prepare_peer)>(library, "assay_prepare_peer");
  PeerKernel kernel;
  call_peer(library, [&] { prepare(problem_of(call), kernel); });
  if (!kernel.run) return std::nullopt;
  return Peer{library.name, [library, kernel, count = call.buffers.size()](
                                const FencedLayout& layout, uint64_t base) {
                PeerBuffers buffers{};
                for (size_t slot = 0; slot < count; ++slot)
                  buffers.at(slot) = std::bit_cast<void*>(base + layout.start_of(slot));
                call_peer(library, [&] { kernel.run(buffers); });
              }};
}

}  // namespace assay
