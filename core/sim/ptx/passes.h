#pragma once

// What is done to a function once its instructions are ops, in this order.

#include "core/sim/ptx/code.h"

namespace assay::ptx {

/// Gives whether it found anything to fuse.
bool fuse_products(Routine& routine);

/// Replaces labels by the indices of ops, and sets what an Op says of control flow.
void link_control_flow(Routine& routine);

/// Settles which reads are of flags and which of data, as docs/simulator.md describes.
void classify_reads(Code& code);

/// By register, whether it is among `pending` or `links` lead to it from there. Constants are left
/// out.
std::vector<bool> reachable_registers(const std::vector<std::vector<Ref>>& links,
                                      std::vector<Ref> pending);

/// Sets what each Store says of rounding.
void mark_rounded_stores(Routine& routine);

/// Lets short-lived values take turns with a few registers. After this, a register no longer stands
/// for one value.
void share_registers(Routine& routine);

/// Sets the routine's `arithmetic`.
void list_arithmetic(Routine& routine);

/// Whether some path leads from one op to the other.
bool leads_to(const Routine& routine, int from, int to);

}  // namespace assay::ptx
