// Values are placed from the outputs back. One is inlined when all its consumers are in one kernel
// and read it in the same pattern, an element once, so that fusing never repeats work. Layout
// operations cost nothing, and are inlined wherever they are read.

#include "core/lower/fusion.h"

#include "core/lower/catalog_match.h"

namespace assay::lower {
namespace {

using tensor::Operation;

// These keep a kernel within the limit on parameters, and the whole of lowering linear.
constexpr size_t kMostInlined = 28;
constexpr int kMostCooperative = 4;
constexpr int kLongestLayoutChain = 8;

/// Rows are worth sharing a kernel with their statistics if there are enough to keep a device busy,
/// or if there is little to do in any case.
bool has_parallel_rows(const RowSplit& split) { return split.rows >= 64 || split.cols <= 32768; }

/// How a value is read by the kernel of `root`.
struct Use {
  /// In the kernel's own order: an element for each of its elements, or for each of its rows.
  static constexpr int64_t kAligned = -1;

  ValueId root = 0;
  /// Any other pattern is named by the operand that brought it about.
  int64_t pattern = kAligned;
  /// The rows that the kernel must have, for a value that is broadcast along them.
  std::optional<RowSplit> needs;
  bool is_in_loop = false;
  /// Whether its elements are read several times, or in several patterns or kernels.
  bool is_repeated = false;

  void merge(const Use& other) {
    is_repeated = is_repeated || other.is_repeated || root != other.root ||
                  pattern != other.pattern || (needs && other.needs && needs != other.needs);
    is_in_loop = is_in_loop || other.is_in_loop;
    if (!needs) needs = other.needs;
  }
};

class Planner {
 public:
  Planner(const tensor::Program& program, const Options& options, std::vector<Node>& nodes)
      : program_(program), options_(options), nodes_(nodes), states_(program.value_count()) {}

  void plan() {
    cut_layout_chains();
    for (const ValueId output : program_.outputs()) states_[output].is_needed_in_memory = true;
    for (ValueId value = program_.value_count(); value-- > 0;) {
      if (states_[value].use || states_[value].is_needed_in_memory) place(value);
    }
    for (ValueId value = 0; value < program_.value_count(); ++value) {
      const std::optional<Use>& use = states_[value].use;
      if (nodes_[value].placement != Placement::inlined || is_free(value)) continue;
      Node& root = nodes_[use->root];
      if (use->pattern == Use::kAligned && root.split && elements(value) == root.split->rows)
        root.per_row.push_back(value);
    }
  }

 private:
  struct State {
    std::optional<Use> use;
    bool is_needed_in_memory = false;
    bool ends_chain = false;
    /// Within the kernel of a stored value.
    size_t inlined = 0;
    int cooperative = 0;
  };

  const Operation& operation(ValueId value) const { return program_.operation_of(value); }
  int64_t elements(ValueId value) const { return program_.type_of(value).elements(); }
  bool is_free(ValueId value) const {
    const Operation& op = operation(value);
    return op.is_layout() || op.is<tensor::Iota, tensor::Constant>() ||
           (is_unrounded(op) && program_.uniform_constant(op.operands[0]));
  }

  void cut_layout_chains() {
    std::vector<int> lengths(program_.value_count());
    for (ValueId value = 0; value < program_.value_count(); ++value) {
      if (!operation(value).is_layout()) continue;
      lengths[value] = (lengths[operation(value).operands[0]] + 1) % kLongestLayoutChain;
      states_[value].ends_chain = lengths[value] == 0;
    }
  }

  void place(ValueId value) {
    const Operation& op = operation(value);
    Placement& placement = nodes_[value].placement;
    if (op.is<tensor::Parameter, tensor::Projection>() ||
        (op.is<tensor::Constant>() && !program_.uniform_constant(value))) {
      placement = Placement::given;
      need_operands_in_memory(value);
    } else if (elements(value) == 0 && !op.is<tensor::Scan>()) {
      placement = Placement::stored;
    } else if (op.is<tensor::Scan, tensor::CustomCall>() ||
               (op.is<tensor::DotGeneral>() && options_.use_catalog &&
                match_catalog(program_, value))) {
      placement = Placement::stored;
      need_operands_in_memory(value);
    } else if (options_.fuse && states_[value].is_needed_in_memory && !states_[value].ends_chain &&
               keeps_order(program_, value)) {
      placement = Placement::inlined;
      need_operands_in_memory(value);
    } else if (try_to_inline(value)) {
      placement = Placement::inlined;
      read_operands(value, *states_[value].use);
    } else {
      placement = Placement::stored;
      if (folds_rows(program_, value)) join_rows(value, value);
      read_operands(value, {.root = value});
    }
  }

  void need_operands_in_memory(ValueId value) {
    for (const ValueId operand : operation(value).operands)
      states_[operand].is_needed_in_memory = true;
  }

  bool try_to_inline(ValueId value) {
    const State& state = states_[value];
    if (state.is_needed_in_memory || state.ends_chain) return false;
    if (is_free(value)) return options_.fuse || operation(value).is<tensor::Constant>();
    const Use& use = *state.use;
    State& group = states_[use.root];
    std::optional<RowSplit>& split = nodes_[use.root].split;
    if (!options_.fuse || use.is_repeated || group.inlined == kMostInlined ||
        operation(value).is<tensor::ScatterAdd>()) {
      return false;
    }
    if (use.needs && (split ? split != use.needs : !has_parallel_rows(*use.needs))) return false;

    if (folds_rows(program_, value)) {
      const RowSplit own = rows_of(value);
      if (use.pattern != Use::kAligned || group.cooperative == kMostCooperative ||
          use.needs.value_or(own) != own || split.value_or(own) != own) {
        return false;
      }
      join_rows(value, use.root);
    } else if (use.is_in_loop && needs_loop(operation(value))) {
      return false;
    }
    if (use.needs) split = use.needs;
    ++group.inlined;
    return true;
  }

  RowSplit rows_of(ValueId value) const {
    return {elements(value), product_of(folded_axes(program_, value))};
  }

  void join_rows(ValueId value, ValueId root) {
    nodes_[value].is_cooperative = true;
    nodes_[root].split = rows_of(value);
    ++states_[root].cooperative;
  }

  /// The use of an operand whose elements are each repeated in place, `use` being that of the
  /// copies.
  static Use repeated_in_place(Use use, int64_t originals, int64_t copies) {
    if (originals == copies || originals == 0) return use;
    if (use.needs) copies = use.needs->rows * use.needs->cols;
    use.needs = {originals, copies / originals};
    use.is_repeated = use.is_repeated || use.pattern != Use::kAligned;
    return use;
  }

  Use use_of_operand(ValueId value, size_t index, const Use& use) const {
    const Operation& op = operation(value);
    const int64_t own = elements(op.operands[index]);
    if (op.is_elementwise() || (op.is_layout() && only_repeats(program_, value)) ||
        (op.is<tensor::SparseCrossEntropy>() && index == 1)) {
      return repeated_in_place(use, own, elements(value));
    }
    if (nodes_[value].is_cooperative && index == 0) return {.root = use.root, .is_in_loop = true};

    int64_t reads = elements(value);
    if (op.is<tensor::Reduce, tensor::SparseCrossEntropy>() && index == 0) reads = own;
    if (op.is<tensor::ScatterAdd>() && index > 0) reads = elements(op.operands[2]);
    if (const auto* dot = op.as<tensor::DotGeneral>())
      reads *= product_of(program_.operand_type(value, 0).axes_named(dot->contract.left));
    return {.root = use.root,
            .pattern = static_cast<int64_t>(value * tensor::kMaxCarries + index),
            .is_in_loop = use.is_in_loop || needs_loop(op),
            .is_repeated = use.is_repeated || use.needs.has_value() || reads > own};
  }

  void read_operands(ValueId value, Use use) {
    // A value that is computed once for each row is, to its operands, simply aligned.
    if (!is_free(value)) use.needs.reset();
    for (size_t index = 0; const ValueId operand : operation(value).operands) {
      const Use reading = use_of_operand(value, index++, use);
      std::optional<Use>& known = states_[operand].use;
      if (!known) known = reading;
      known->merge(reading);
    }
  }

  const tensor::Program& program_;
  const Options& options_;
  std::vector<Node>& nodes_;
  std::vector<State> states_;
};

}  // namespace

Fusion::Fusion(const tensor::Program& program, const Options& options)
    : program_(program), nodes_(program.value_count()) {
  Planner(program, options, nodes_).plan();
}

std::optional<ValueId> Fusion::home_of(ValueId value) const {
  while (nodes_[value].placement == Placement::inlined) {
    if (!keeps_order(program_, value)) return std::nullopt;
    value = program_.operation_of(value).operands[0];
  }
  return value;
}

}  // namespace assay::lower
