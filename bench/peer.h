#pragma once

#include "core/device/fenced_layout.h"
#include "core/device/hardware.h"

namespace assay {

struct PeerLibrary {
  const char* name;
  Processor processor;
};

inline constexpr std::array<PeerLibrary, 5> kPeerLibraries{{{"eigen", Processor::cpu},
                                                            {"onednn", Processor::cpu},
                                                            {"openblas", Processor::cpu},
                                                            {"cub", Processor::gpu},
                                                            {"cublas", Processor::gpu}}};

/// Another library's kernel for the same call.
struct Peer {
  std::string name;
  /// Runs it on buffers laid out from this address. Throws Unavailable.
  std::function<void(const FencedLayout&, uint64_t)> run;
};

// These throw Unavailable, saying why, if the peer was not built or cannot be loaded.

/// Its version.
std::string describe_peer(const PeerLibrary& library);

/// Nothing if the library lacks this op or dtype.
std::optional<Peer> find_peer(const PeerLibrary& library, const OpCall& call);

}  // namespace assay
