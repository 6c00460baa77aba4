#pragma once

#include "core/runtime/device.h"
#include "core/runtime/fenced_layout.h"

namespace assay {

/// Another library's kernel for the same call.
struct Peer {
  std::string name;
  /// Runs it on buffers laid out from this address.
  std::function<void(const FencedLayout&, uint64_t)> run;
};

/// Nothing if no peer does this op and dtype on this device. The call must outlive the peer.
/// Throws Unavailable if there would be one, but it was not built.
std::optional<Peer> find_peer(const Device& device, const OpCall& call);

/// Throws Unavailable, saying why, unless the peers can be loaded.
void require_peers();

}  // namespace assay
