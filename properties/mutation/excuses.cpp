#include "properties/mutation/excuses.h"

#include <algorithm>

#include "core/kernel/print.h"
#include "properties/mutation/dataflow.h"

namespace assay {
namespace {

using Use = Dataflow::Use;

bool has_mask(const ir::Instruction& access) {
  return !access.is<ir::Atomic>() && access.operands.size() > (access.is<ir::Load>() ? 1U : 2U);
}

/// Whether each write in it has a mask, or a guard of its own.
bool writes_only_on_condition(const ir::Region& region) {
  return std::ranges::all_of(region.instructions, [](const ir::Instruction& instruction) {
    if (instruction.is<ir::Fold>()) return writes_only_on_condition(instruction.regions.front());
    return !is_access(instruction) || instruction.is<ir::Load>() || has_mask(instruction);
  });
}

/// Each test matches one way in which the builder's code does more than it must. They look at the
/// direction of a change too, since the opposite one is mostly a fault.
class Examiner {
 public:
  Examiner(const ir::Kernel& kernel, const Mutation& mutation)
      : kernel_(kernel),
        flow_(kernel),
        mutation_(mutation),
        own_(*flow_.instructions().at(mutation.place)) {}

  bool narrows_fast_path() const {
    const bool is_stricter = replaces("le", "lt") || moves("le", -1) || moves("add", 1) ||
                             moves("sub", 1) ||
                             (moves("eq", -1) && is_made_by(own_.operands.front(), "and")) ||
                             (replaces("and", "or") && is_integer(dtype()));
    return is_stricter && reaches_only([&](const Use& use) { return chooses_path(use); });
  }

  /// On the fast path a row's length is a multiple of the vector's.
  bool moves_within_vector() const {
    if (!has_whole_rows()) return false;
    if (own_.is<ir::Fold>()) return mutation_.operand == 1 && is_loop_of_vectors(own_);
    const auto is_next_start = [&](const Use& use) {
      return !use.operand && is_loop_of_vectors(*use.user);
    };
    return (moves("add", 1) && reaches_only(is_next_start)) ||
           ((moves("add", -1) || moves("sub", -1)) &&
            reaches_only([&](const Use& use) { return chooses_path(use); }));
  }

  bool runs_idle_work() const {
    if (own_.is<ir::Guard>()) return mutation_.kind == MutationKind::guard && only_saves_time(own_);
    if (own_.is<ir::Fold>()) {
      const auto is_bounded_anew = [](const ir::Instruction& inner) {
        return !is_access(inner) || has_mask(inner);
      };
      return mutation_.operand == 1 && mutation_.step > 0 &&
             std::ranges::all_of(own_.regions.front().instructions, is_bounded_anew);
    }
    const bool is_looser =
        replaces("lt", "le") || replaces("gt", "ge") || moves("gt", -1) || moves("ne", -1);
    return is_looser && reaches_only([&](const Use& use) {
             return use.user->is<ir::Guard>() && only_saves_time(*use.user);
           });
  }

  bool keeps_range_empty() const {
    return own_.is<ir::Select>() && mutation_.operand == 2 && mutation_.step < 0 &&
           flow_.constant(own_.operands[2]) == Scalar{DType::i64, 0};
  }

  bool raises_slack_cap() const {
    return moves("min", 1) && reaches_only([&](const Use& use) {
             return use.user->is<ir::Compare>() &&
                    is_made_by(use.user->operands.front(), "lane_index");
           });
  }

  bool picks_another_writer() const {
    if (!moves("eq", 1)) return false;
    ir::ValueId id = own_.operands.front();
    if (is_made_by(id, "and")) id = flow_.maker_of(id)->operands.front();
    const ir::Instruction* maker = flow_.maker_of(id);
    return maker != nullptr && maker->is<ir::LaunchId>() &&
           reaches_only([](const Use& use) { return use.user->is<ir::Guard>(); });
  }

  bool unmasks_neutral_lanes() const {
    if (own_.is<ir::Select>()) return mutation_.kind == MutationKind::guard && is_needless(own_);
    const auto is_needless_condition = [&](const Use& use) {
      return use.operand == 0 && use.user->is<ir::Select>() && is_needless(*use.user);
    };
    const bool is_looser =
        replaces("lt", "le") || replaces("sub", "add") || moves("lt", 1) || moves("sub", -1);
    return is_looser && reaches_only(is_needless_condition);
  }

  bool unmasks_shared_padding() const {
    const auto* load = std::get_if<ir::Load>(&own_.operation);
    const auto* store = std::get_if<ir::Store>(&own_.operation);
    if (mutation_.kind != MutationKind::guard || (!load && !store)) return false;
    return (load ? load->buffer : store->buffer).space == ir::Space::shared;
  }

 private:
  DType dtype() const { return kernel_.type_of(own_.results.front()).dtype; }
  bool replaces(std::string_view from, std::string_view to) const {
    return mutation_.replacement && ir::mnemonic(own_.operation) == from &&
           ir::mnemonic(*mutation_.replacement) == to;
  }
  /// Whether it changes the second operand of such an instruction by `step`.
  bool moves(std::string_view mnemonic, int step) const {
    return ir::mnemonic(own_.operation) == mnemonic && mutation_.operand == 1 &&
           mutation_.step == step;
  }
  bool reaches_only(const std::function<bool(const Use&)>& ends_it) const {
    return flow_.only_reaches(own_.results.front(), ends_it);
  }
  bool is_made_by(ir::ValueId value, std::string_view mnemonic) const {
    return flow_.maker_of(value) != nullptr &&
           ir::mnemonic(flow_.maker_of(value)->operation) == mnemonic;
  }

  /// A branch between two ways to one result, or the end of a loop whose rest another takes.
  static bool chooses_path(const Use& use) {
    if (use.user->is<ir::Fold>()) return use.operand == 1 && is_loop_of_vectors(*use.user);
    return use.user->is<ir::Guard>() && use.operand == 0 &&
           !use.user->regions.back().instructions.empty();
  }

  static bool is_loop_of_vectors(const ir::Instruction& fold) {
    return fold.is<ir::Fold>() &&
           std::ranges::any_of(fold.regions.front().instructions, [](const ir::Instruction& inner) {
             const auto* load = std::get_if<ir::Load>(&inner.operation);
             return load != nullptr && load->aligned;
           });
  }

  /// Whether alignment is tested of a length, and not only of addresses.
  bool has_whole_rows() const {
    return std::ranges::any_of(flow_.instructions(), [&](const ir::Instruction* instruction) {
      return ir::mnemonic(instruction->operation) == "and" &&
             kernel_.type_of(instruction->results.front()).dtype == DType::i64;
    });
  }

  bool only_saves_time(const ir::Instruction& guard) const {
    if (!guard.results.empty() || !guard.regions.back().instructions.empty()) return false;
    const ir::Instruction* condition = flow_.maker_of(guard.operands.front());
    const ir::Region& body = guard.regions.front();
    const bool skips_adding_zero = is_made_by(guard.operands.front(), "ne") &&
                                   !body.instructions.empty() &&
                                   body.instructions.back().is<ir::Atomic>() &&
                                   body.instructions.back().operands[1] == condition->operands[0];
    return skips_adding_zero || writes_only_on_condition(body);
  }

  /// A mask for a sum over what was loaded as 0, or for a maximum over copies of its other terms.
  bool is_needless(const ir::Instruction& select) const {
    const std::optional<Scalar> identity = flow_.constant(select.operands[2]);
    if (!identity || !is_float(identity->dtype)) return false;
    return is_loaded(select.operands[1],
                     identity->to_double() == 0 ? ir::Space::global : ir::Space::shared);
  }

  /// Or is a product of such values.
  bool is_loaded(ir::ValueId value, ir::Space space) const {
    const ir::Instruction* maker = flow_.maker_of(value);
    if (!maker) return false;
    if (const auto* load = std::get_if<ir::Load>(&maker->operation))
      return load->buffer.space == space;
    if (maker->is<ir::Guard>()) {
      const auto position = std::ranges::find(maker->results, value) - maker->results.begin();
      return is_loaded(maker->regions.front().yields[position], space);
    }
    return (maker->is<ir::Cast>() || is_made_by(value, "mul")) &&
           is_loaded(maker->operands.front(), space);
  }

  const ir::Kernel& kernel_;
  Dataflow flow_;
  const Mutation& mutation_;
  const ir::Instruction& own_;
};

}  // namespace

std::optional<Excuse> find_excuse(const ir::Kernel& kernel, const Mutation& mutation) {
  const Examiner examiner(kernel, mutation);
  if (examiner.narrows_fast_path())
    return Excuse{"the general path takes what the fast path now leaves", true};
  if (examiner.moves_within_vector())
    return Excuse{"a bound moves by less than a vector, in rows of whole vectors", true};
  if (examiner.runs_idle_work())
    return Excuse{"the work that is no longer skipped is masked off, or adds 0"};
  if (examiner.keeps_range_empty()) return Excuse{"a length of -1 is as empty as one of 0"};
  if (examiner.raises_slack_cap())
    return Excuse{"a count of lanes is capped above the vector's width"};
  if (examiner.picks_another_writer()) return Excuse{"another thread stores the same value"};
  if (examiner.unmasks_neutral_lanes())
    return Excuse{"the lanes that are no longer masked add 0, or repeat a term of a maximum"};
  if (examiner.unmasks_shared_padding())
    return Excuse{"the lanes that are no longer masked touch only padding in shared memory"};
  return std::nullopt;
}

}  // namespace assay
