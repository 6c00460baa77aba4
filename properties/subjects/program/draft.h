#pragma once

#include "core/kernel/artifact.h"
#include "core/tensor/emitter.h"
#include "oracle/formula.h"
#include "properties/cases/random.h"
#include "properties/subjects/program/specimen.h"

namespace assay {

/// What a program and the bodies in it are all drawn from.
class Palette {
 public:
  /// No dtypes means all.
  Palette(Random& source, std::vector<DType> dtypes, int64_t max_elements);

  /// Mostly the program's own. Nothing if the op takes none of those allowed.
  std::optional<DType> dtype_for(std::string_view op);
  DType any_dtype() { return random.among(dtypes_); }
  static std::vector<DType> storage_dtypes() {
    std::vector<DType> all = all_dtypes();
    std::erase_if(all, std::not_fn(is_storage_only));
    return all;
  }
  /// Up to `count` axes of other names than `taken`, with no more elements than `room`.
  tensor::Axes axes(size_t count, const tensor::Axes& taken, int64_t room);
  size_t rank() { return random.weighted({8, 20, 32, 22, 11, 7}); }
  /// An axis with a name of its own.
  tensor::Axis coin(int64_t extent) { return {fmt::format("r{}", coined_++), extent}; }

  static constexpr size_t kMostAxes = 5;

  Random& random;
  int64_t most_elements;
  /// The ops that custom calls may have.
  std::vector<std::string> callees;
  Registry registry;

 private:
  std::vector<DType> dtypes_;
  DType main_dtype_;
  tensor::Axes axes_;
  int coined_ = 0;
};

/// A random program or body so far, with the oracle's bounds for each value, which steer it. What a
/// rejected proposal emitted stays, as dead code.
class Draft : private tensor::Layer {
 public:
  using ValueId = tensor::ValueId;
  using Type = tensor::Type;

  explicit Draft(Palette& colours);
  /// For the body of a scan over these values of `outer`, as on its first trip.
  Draft(const Draft& outer, const tensor::ValueIds& inits);

  const tensor::Program& recorded() const override { return recorder_.recorded(); }
  tensor::Program finish(tensor::ValueIds outputs) override;
  const Type& type_of(ValueId value) const { return recorded().type_of(value); }
  int depth() const { return depth_; }

  /// A value that `op` takes and that has at least `fewest_axes`: mostly a recent one, or a new
  /// leaf.
  std::optional<ValueId> operand_for(std::string_view op, size_t fewest_axes = 0);
  /// A value of just this type: a known one, one broadcast to it, or a new leaf.
  ValueId like(const Type& type);
  /// Mostly positions along an axis of this extent.
  ValueId indices(const tensor::Axes& axes, int64_t extent);
  /// A parameter, a constant or an iota.
  ValueId leaf(const Type& type);

  /// Offers the value to later operations, unless it is mostly vacuous, NaN or out of range.
  bool adopt(ValueId value);
  /// The adopted values that no later one was made from, oldest first.
  const tensor::ValueIds& loose_ends() const { return loose_ends_; }
  const tensor::ValueIds& adopted() const { return adopted_; }
  Specimen snapshot(const tensor::ValueIds& outputs) const;

  Palette& palette;
  Random& random;
  const tensor::Emitter emit{*this};

 private:
  ValueId bind(tensor::Operation operation, Type type) override;
  ValueId data(const Type& type, Recipe recipe, int64_t extent = 1);
  ValueId recent(const tensor::ValueIds& candidates);
  double wild_share(ValueId value) const;

  tensor::Recorder recorder_;
  int depth_ = 0;
  /// For the next parameter.
  std::optional<BoundsTensor> pending_;
  std::vector<Results> values_;
  Named<Literal> inputs_;
  tensor::ValueIds adopted_;
  tensor::ValueIds loose_ends_;
};

}  // namespace assay
