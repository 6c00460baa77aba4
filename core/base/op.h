#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/buffer.h"

namespace assay {

template <class Value>
using Named = std::map<std::string, Value, std::less<>>;
using Sizes = Named<int64_t>;
using Scalars = Named<float>;

/// The extent of one of a BufferSpec's axes.
int64_t extent_of(const std::string& axis, const Sizes& sizes);

/// The values that an input is given.
enum class ValueRange : uint8_t {
  edges,   ///< Those at which an op's kernels go wrong.
  gentle,  ///< Mostly those that survive a long chain of operations.
  both,
  fractions,  ///< Both, within [0, 1).
};

/// The values of an integer input: from `first`, and short of `end`. Like an axis, each is the name
/// of a size or the digits of a number.
struct InputRange {
  std::string first;
  std::string end;

  IntegerRange at(const Sizes& sizes) const {
    return {extent_of(first, sizes), extent_of(end, sizes) - 1};
  }
  bool operator==(const InputRange&) const = default;
};

/// The bins that an input's values are counted into.
struct Binning {
  /// The name of a scalar, or a constant.
  using Number = std::variant<std::string, float>;

  /// The axis of the counts.
  std::string axis;
  Number origin;
  Number width;
};

/// An input at some sizes.
struct InputForm {
  Shape shape;
  /// For integers.
  std::optional<IntegerRange> range;
};

struct BufferSpec {
  std::string name;
  BufferRole role;
  /// Outermost first: names of sizes, or the digits of extents that never change.
  std::vector<std::string> axes;
  /// Set when the buffer does not follow the kernel's dtype.
  std::optional<DType> fixed_dtype;
  /// The axis along which its values pick positions, if they do.
  std::string indexed_axis;
  ValueRange values = ValueRange::edges;
  std::optional<InputRange> range;
  std::optional<Binning> binning;
  /// Set for an input whose shape and range may be any function of the sizes. Its `axes` then only
  /// name the size that each mostly grows with, and its `range` is a typical one.
  std::function<InputForm(const Sizes&)> form;

  DType dtype(DType kernel_dtype) const { return fixed_dtype.value_or(kernel_dtype); }
  Shape shape(const Sizes& sizes) const;
};

/// What a scalar means, which decides its valid values and how it is generated.
enum class ScalarRole : uint8_t { factor, epsilon, bin_origin, bin_width };

struct ScalarSpec {
  std::string name;
  ScalarRole role;
  std::optional<float> default_value;

  /// One that is nothing special, for a case that is not about its scalars.
  float typical_value() const {
    return default_value.value_or(role == ScalarRole::bin_origin ? -1 : 0.3F);
  }
  /// Throws InputError.
  void check(float value) const;
};

struct SizeSpec {
  std::string name;
  int64_t min = 0;
  DType dtype = DType::i64;
  /// Set if it may be left out.
  std::optional<int64_t> default_value;
  /// Whether it only repeats the problem, so that a kernel need not take it at all.
  bool is_batch = false;

  int64_t max() const {
    return dtype == DType::i32 ? std::numeric_limits<int32_t>::max()
                               : std::numeric_limits<int64_t>::max();
  }
  /// Throws InputError.
  void check(int64_t value) const;
};

/// The one record of an operation's interface. Kernels, generators, the oracle, the timer and the
/// command line are all driven by it.
struct OpSignature {
  std::string name;
  /// The result comes first. A tensor program's signature has only its inputs.
  std::vector<BufferSpec> buffers;
  std::vector<SizeSpec> sizes;
  std::vector<ScalarSpec> scalars;
  /// The result's axes along which a slice of it follows from the same slice of the inputs.
  std::vector<std::string> separable;

  /// The text of the tensor program that says what it computes. That program's inputs are the op's
  /// inputs and scalars by name, and it may use the op's sizes without declaring them.
  std::string definition;
  /// Whether an embedding program has added it.
  bool is_added = false;
  /// Whether an array may have more axes than its buffer. Its leading axes then merge.
  bool merges_leading_axes = true;

  /// Sets the definition to a program that has this expression as its output.
  void define(std::string_view formula);

  /// For an op. Its main input is the one whose values matter most.
  const BufferSpec& result() const { return buffers.front(); }
  const BufferSpec& main_input() const { return buffers.at(1); }
  /// Whether the result has nothing in it when this size is 0, as opposed to sums of nothing.
  bool empties_result(const std::string& size) const;
  /// Whether any input's values are counted into bins.
  bool is_binning() const;

  /// Throws InputError unless these are exactly the op's sizes, each valid.
  void check(const Sizes& values) const;
  void check(const Scalars& values) const;
};

const std::deque<OpSignature>& all_ops();
std::vector<std::string> op_names();
/// Not while another thread uses an op. Throws InputError if its name is taken.
void add_signature(OpSignature op);
const OpSignature* find_op(std::string_view name);
/// Throws InputError for an unknown name.
const OpSignature& op_named(std::string_view name);

/// An operation with everything that it reads.
struct OpCall {
  const OpSignature* op = nullptr;
  DType dtype = DType::f32;
  Sizes sizes;
  Scalars scalars;
  /// In the signature's order. A plain output's place is empty.
  std::vector<HostTensor> buffers;
  /// Whether its floats were drawn independently and at random, so that a kernel's rounding errors
  /// on them are as good as random too.
  bool has_random_values = false;

  const HostTensor& buffer(std::string_view name) const;
  Shape result_shape() const { return op->result().shape(sizes); }
  DType result_dtype() const { return op->result().dtype(dtype); }
};

/// The element of `items` with this name, or null.
template <class Items>
auto find_named(Items& items, std::string_view name) -> decltype(&*items.begin()) {
  for (auto& item : items) {
    if (item.name == name) return &item;
  }
  return nullptr;
}

/// "rows=2 cols=4", in the order of `specs`.
std::string format_sizes(const std::vector<SizeSpec>& specs, const Sizes& sizes);

}  // namespace assay
