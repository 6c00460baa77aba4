// Random data seldom shows that one element of a long row is skipped, if only the largest counts or
// if a half's rounding outweighs one term. So these cases move spikes along the row.

#include <bit>

#include "core/base/util/integer.h"
#include "core/tensor/composite.h"
#include "properties/cases/placement.h"
#include "properties/cases/special_cases.h"

namespace assay {
namespace {

using tensor::Operation;

/// The axes along which a program ranks elements, and those along which it sums them.
struct Reductions {
  tensor::Axes ranked;
  /// Ranked too, but with every element kept.
  tensor::Axes reordered;
  tensor::Axes summed;
};

/// How many of the axes are those of a size. In a program that names no axis after a size, only the
/// extent tells.
int64_t count_along(const tensor::Axes& axes, const std::string& size, const Sizes& sizes,
                    bool has_names) {
  return has_names ? std::ranges::count(axes, size, &tensor::Axis::name)
                   : std::ranges::count(axes, sizes.at(size), &tensor::Axis::extent);
}

/// Whether the value, and all that is made from it, keeps its operand's axes of this extent.
bool keeps_extent(const tensor::Program& program, tensor::ValueId first, int64_t extent) {
  std::set<tensor::ValueId> made;
  for (tensor::ValueId value = first; value < program.value_count(); ++value) {
    const auto is_made = [&](tensor::ValueId operand) { return made.contains(operand); };
    if (value != first && std::ranges::none_of(program.operation_of(value).operands, is_made))
      continue;
    const auto count_in = [&](tensor::ValueId own) {
      return std::ranges::count(program.type_of(own).axes(), extent, &tensor::Axis::extent);
    };
    if (count_in(value) < count_in(program.operation_of(first).operands[0])) return false;
    made.insert(value);
  }
  return true;
}

Reductions reductions_of(const tensor::Program& program) {
  const auto source = [&](const Operation& operation, size_t operand) {
    const Operation* found = &program.operation_of(operation.operands[operand]);
    while (found->is_view()) found = &program.operation_of(found->operands[0]);
    return found;
  };
  // A softmax is the same with any shift, so its maximum ranks nothing.
  std::set<const Operation*> shifts;
  Reductions found;
  for (tensor::ValueId value = program.value_count(); value-- > 0;) {
    const Operation& operation = program.operation_of(value);
    if (operation.is<tensor::Unary>(tensor::Unary::exp) &&
        source(operation, 0)->is<tensor::Binary>(tensor::Binary::sub))
      shifts.insert(source(*source(operation, 0), 1));
    const auto add = [&](tensor::Axes& axes, const tensor::Names& names) {
      std::ranges::copy(program.operand_type(value, 0).axes_named(names), std::back_inserter(axes));
    };
    if (const auto* sort = operation.as<tensor::Sort>()) {
      const int64_t extent = program.operand_type(value, 0).axes_named({sort->axis})[0].extent;
      add(keeps_extent(program, value, extent) ? found.reordered : found.ranked, {sort->axis});
    }
    if (const auto* dot = operation.as<tensor::DotGeneral>()) add(found.summed, dot->contract.left);
    if (const auto* reduce = operation.as<tensor::Reduce>();
        reduce != nullptr && !shifts.contains(&operation))
      add(reduce->op == tensor::Reduce::sum ? found.summed : found.ranked, reduce->axes);
  }
  return found;
}

/// The multiples of `lines`. A sweep may be cut short, so those come first that lie beside the edge
/// of a large tile.
std::vector<int64_t> starts_below(int64_t end, int64_t lines) {
  std::vector<int64_t> starts;
  for (int64_t start = 0; start < end; start += lines) starts.push_back(start);
  std::ranges::stable_sort(starts, std::greater(), [&](int64_t start) {
    const auto turn = static_cast<uint64_t>(start / lines);
    return start + lines >= end ? 64 : std::countr_zero(turn + turn % 2);
  });
  return starts;
}

class SweepCases {
 public:
  SweepCases(const Subject& subject, const Sampling& sampling, Knobs knobs)
      : subject_(subject),
        placement_(subject, sampling),
        knobs_(std::move(knobs)),
        floats_(placement_.free_floats()) {}

  std::vector<Case> make() && {
    for (const auto& [name, range] : placement_.ranges(knobs_)) {
      for (const BufferSpec* spec : floats_)
        add_sweep(*spec, name, std::clamp(kLongAxis, range.min, range.max));
    }
    std::vector<Case> cases;
    for (auto& [turn, test] : cases_) cases.push_back(std::move(test));
    return cases;
  }

 private:
  struct Sweep {
    /// The spikes that one line along the axis has.
    int spikes;
    /// For the other inputs.
    Pattern rest;
  };

  std::optional<Sweep> sweep_for(const std::string& axis, const Sizes& sizes) const {
    const Reductions reductions =
        reductions_of(expand_composites(*subject_.reference().program(sizes)));
    const bool has_names = !floats_.front()->form;
    if (count_along(reductions.ranked, axis, sizes, has_names) > 0)
      return Sweep{1, Pattern::positive};
    const auto is_narrow = [&](const BufferSpec& spec) {
      return is_half(spec.dtype(subject_.dtype()));
    };
    const int64_t sums = count_along(reductions.summed, axis, sizes, has_names);
    if (sums == 0 || std::ranges::none_of(subject_.op().buffers, is_narrow)) {
      if (count_along(reductions.reordered, axis, sizes, has_names) == 0) return std::nullopt;
      // In a whole sort, one spike hides no other.
      return Sweep{16, Pattern::positive};
    }
    // The loss of one of four spikes is well beyond the roundings of a sum or two. A gradient has
    // more, and it subtracts means, which would cancel most of each positive value.
    return sums <= 2 ? Sweep{4, Pattern::positive} : Sweep{1, Pattern::either_sign};
  }

  /// Gives each input values that are neither large nor near 0.
  void fill(Case& test, Pattern pattern) const {
    for (const BufferSpec* spec : floats_) {
      const uint64_t seed = std::get<Recipe>(test.inputs.at(spec->name)).seed;
      test.inputs[spec->name] = subject_.usage().adapt(*spec, {pattern, -3, 1, seed});
    }
  }

  bool has_finite_results(const Case& test) const {
    const OpCall call = make_call(subject_.op(), subject_.dtype(), test);
    return std::ranges::all_of(
        subject_.reference().true_results(call, {}), [](const HostTensor& x) {
          return std::ranges::all_of(x.values(), [](double value) { return std::isfinite(value); });
        });
  }

  void add_sweep(const BufferSpec& swept, const std::string& axis, int64_t length) {
    if (std::ranges::count(swept.axes, axis) == 0) return;
    // Only this input's own axes give it more lines.
    Sizes wanted{{axis, length}};
    for (const std::string& other : swept.axes)
      wanted.emplace(other, std::min<int64_t>(length - 1, 64));
    const std::optional<Sizes> sizes = placement_.quick(knobs_, axis, wanted);
    // If another axis is longer, random data has more lines than there are places to try.
    if (!sizes || sizes->at(axis) <= 4 || std::ranges::max(swept.shape(*sizes)) > sizes->at(axis))
      return;
    const std::optional<Sweep> sweep = sweep_for(axis, *sizes);
    if (!sweep) return;
    const auto [spikes, rest] = *sweep;

    Case test = placement_.place_anyway(knobs_, *sizes, Placement::normal, 0);
    test.is_sampled = false;
    fill(test, rest);
    if (rest != Pattern::positive && !has_finite_results(test)) fill(test, Pattern::positive);
    const int64_t lines = element_count(swept.shape(*sizes)) / sizes->at(axis);
    const int64_t end = std::min(ceil_div(sizes->at(axis), int64_t{spikes}), lines * kLongAxis);
    for (size_t turn = 0; const int64_t start : starts_below(end, lines)) {
      test.inputs[swept.name] = subject_.usage().adapt(
          swept, {Pattern::moving_spikes, spikes, 1, static_cast<uint64_t>(start)});
      cases_.emplace(turn++, test);
    }
  }

  const Subject& subject_;
  Placement placement_;
  Knobs knobs_;
  std::vector<const BufferSpec*> floats_;
  /// By their places in their own sweeps, so that the sweeps take turns.
  std::multimap<size_t, Case> cases_;
};

}  // namespace

std::vector<Case> sweep_cases(const Subject& subject, const Sampling& sampling) {
  const std::vector<Knobs> settings = Placement(subject, sampling).settings(2);
  return settings.empty() ? std::vector<Case>()
                          : SweepCases(subject, sampling, std::ranges::min(settings)).make();
}

}  // namespace assay
