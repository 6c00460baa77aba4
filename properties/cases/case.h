#pragma once

#include <memory>
#include <variant>

#include "core/kernel/schedule.h"
#include "properties/cases/recipe.h"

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
  /// Unused elements after each row of a buffer. A missing one is 0.
  Named<int64_t> paddings;
  /// Whether the two buffers that the subject allows to be one are.
  bool is_in_place = false;
  /// If not 0, the most blocks along each dimension where the kernel strides over its grid. So a
  /// small case takes the second trips that otherwise only more than 65,535 tiles would.
  int64_t most_blocks = 0;
  /// How often hardware runs it.
  int64_t runs = 1;
  /// Whether it is too large for the host, and so is made and judged as Sample describes.
  bool is_sampled = false;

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

/// The shape in which a buffer's contents are made: its own, or in a sampled case that of its tile.
Shape stored_shape(const BufferSpec& spec, const Case& test);

/// Makes the case's inputs from their recipes. For a sampled case, that gives only their tiles.
OpCall make_call(const OpSignature& op, DType dtype, const Case& test);

/// The elements in the op's largest buffer. Saturates.
int64_t largest_buffer(const OpSignature& op, const Sizes& sizes);

/// The elements that the op's formula steps over: for a matrix product, m * n * k.
double formula_steps(const OpSignature& op, const Sizes& sizes);

/// Cuts one size to `length`, and given values to the positions from `first`.
void cut(const OpSignature& op, Case& test, const std::string& size, int64_t first, int64_t length);

/// A line for the numbers, then one for each input.
std::vector<std::string> describe(const OpSignature& op, const Case& test);

}  // namespace assay
