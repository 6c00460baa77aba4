#pragma once

// What is done to a function once its instructions are ops, in this order.

#include "core/sim/ptx/code.h"

namespace assay::ptx {

/// Triton adds up partial sums of fp8 before it has even committed them, and leaves it to ptxas to
/// put in the waits. This marks such products as serialized.
void serialize_uncommitted_sums(Routine& routine);

/// Gives whether it found anything to fuse.
bool fuse_products(Routine& routine);

/// Replaces labels by the indices of ops, and sets what an Op says of control flow.
void link_control_flow(Routine& routine);

/// Settles which reads are of flags and which of data, as docs/simulator.md describes.
void classify_reads(Code& code);

/// Sets what each test of an mbarrier says of giving up.
void mark_tests_that_may_give_up(const Code& code, Routine& routine);

/// Sets the `touches` of each product.
void find_unfenced_touches(Routine& routine);

/// Sets what each Store says of rounding.
void mark_rounded_stores(Routine& routine);

/// Lets short-lived values take turns with a few registers. After this, a register no longer stands
/// for one value.
void share_registers(Routine& routine);

/// Sets the routine's `arithmetic`.
void list_arithmetic(Routine& routine);

// These serve the passes.

/// The indices of the ops that can come next, in rising order.
std::vector<int> successors_of(const Routine& routine, int index);
/// The ops that can be reached from `start`, in reverse postorder.
std::vector<int> reached_from(const Routine& routine, int start);
/// All that a guard chooses between, where that is mere arithmetic with no loop.
struct Choice {
  /// The op at which its paths meet again.
  int end;
  std::vector<Ref> results;
};
/// For a guarded op. It gives nothing if the guard decides anything else, such as an access.
std::optional<Choice> choice_at(const Routine& routine, int index);
/// Whether some path leads from one op to the other.
bool leads_to(const Routine& routine, int from, int to);

/// By register or by op, whether it is among `pending` or `links` lead to it from there. Constants
/// are left out.
std::vector<bool> reachable(const std::vector<std::vector<int>>& links, std::vector<int> pending);

}  // namespace assay::ptx
