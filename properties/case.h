#pragma once

#include <memory>
#include <variant>

#include "core/kernel/schedule.h"
#include "properties/recipe.h"

namespace assay {

/// Values that were given, or that shrinking has edited. Shared, as they may be large.
using Literal = std::shared_ptr<const HostTensor>;
using Input = std::variant<Recipe, Literal>;

inline Literal make_literal(HostTensor tensor) {
  return std::make_shared<const HostTensor>(std::move(tensor));
}

/// One test of a subject, as plain data.
struct Case {
  Knobs knobs;
  Sizes sizes;
  Scalars scalars;
  /// For each buffer that starts with contents.
  Named<Input> inputs;
  /// Elements by which a buffer is moved off alignment. A missing one is 0.
  Named<int64_t> offsets;

  bool operator==(const Case&) const = default;
};

/// What the user has fixed: neither generated nor, but for the inputs, shrunk.
struct Pins {
  Knobs knobs;
  Sizes sizes;
  Scalars scalars;
  /// Already of the buffer's dtype and rank. Their shapes fix sizes too.
  Named<Literal> inputs;

  /// The op's sizes that these fix. Throws InputError if two disagree.
  Sizes sizes_for(const OpSignature& op) const;
};

/// Cooks the case's recipes.
OpCall make_call(const OpSignature& op, DType dtype, const Case& test);

/// The elements in the op's largest buffer. Saturates.
int64_t largest_buffer(const OpSignature& op, const Sizes& sizes);

/// A line for the numbers, then one for each input.
std::vector<std::string> describe(const OpSignature& op, const Case& test);

}  // namespace assay
