#pragma once

// What the rules of the matrix instructions have in common.

#include "core/sim/ptx/reader.h"

namespace assay::ptx {

using sim::Element;
using sim::MatrixProduct;

/// The left factor is m × k, and the right k × n.
struct MatrixShape {
  int m;
  int n;
  int k;

  /// Takes `.m16n8k16` or the like.
  static MatrixShape take(Reader& r);
  bool operator==(const MatrixShape&) const = default;
};

/// The first that is left.
std::optional<Element> take_element(Reader& r);
Element require_element(Reader& r);
/// That of a register which holds such elements.
Type register_type_of(Element element);

/// Takes the modifiers that say how integers and f64 are summed. Throws Unsupported unless tensor
/// cores have these elements together.
MatrixProduct take_product(Reader& r, MatrixShape shape, Element left, Element right, Element sums);

/// Takes `.sync.aligned`, and emits what brings the lanes together. Like the instructions that
/// need it, that orders no memory.
void gather_warp(Reader& r);

/// Two f32 from each register of two f16, and the other way round.
std::vector<Ref> widen_sums(Reader& r, std::span<const Ref> pairs);
void narrow_sums(Reader& r, std::span<const Ref> singles, std::span<const Ref> pairs);
std::vector<Ref> make_temporaries(Reader& r, size_t count);

}  // namespace assay::ptx
