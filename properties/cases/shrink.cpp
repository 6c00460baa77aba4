#include "properties/cases/shrink.h"

#include <rapidcheck.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

namespace assay {
namespace {

constexpr int kMostAttempts = 4000;
constexpr int64_t kMostElementsTried = int64_t{1} << 27;
/// Recipes larger than this stay recipes, which keeps the saved case small.
constexpr int64_t kMostLiteralElements = int64_t{1} << 18;
constexpr int64_t kMostEditedElements = 64;

/// 0, then 1, then small integers, then short fractions, then the rest.
int complexity(double value) {
  if (value == 0 && !std::signbit(value)) return 0;
  if (value == 1) return 1;
  if (std::abs(value) > 1e6 || !std::isfinite(value)) return 4;
  if (value == std::round(value)) return 2;
  return value * 8 == std::round(value * 8) ? 3 : 4;
}

std::vector<double> plainer_values(double value, DType dtype) {
  std::vector<double> plainer;
  for (const double option : {0.0, 1.0, std::round(value), std::round(value * 8) / 8}) {
    if (complexity(round_to(dtype, option)) < complexity(value)) plainer.push_back(option);
  }
  return plainer;
}

bool is_plain_zero(const HostTensor& tensor, int64_t index) { return tensor.at(index).bits == 0; }

/// The positions of the values that are not 0, if there are few enough to edit one by one.
std::optional<std::vector<int64_t>> few_values_in(const HostTensor& tensor) {
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < tensor.size() && std::ssize(positions) <= kMostEditedElements; ++i) {
    if (!is_plain_zero(tensor, i)) positions.push_back(i);
  }
  return std::ssize(positions) <= kMostEditedElements ? std::optional(positions) : std::nullopt;
}

/// Lists a case's simpler neighbours, boldest first. Each is an edit, applied only when tried.
class Simplifier {
 public:
  Simplifier(const Subject& subject, const Pins& pins) : subject_(subject), pins_(pins) {}

  rc::Seq<Case> operator()(const Case& test) const {
    Edits edits;
    if (test.runs == kRunsWithEachGarbage) edits.emplace_back([](Case& c) { c.runs = 1; });
    resize(test, edits);
    plainer_layout(test, edits);
    plainer_numbers(test, edits);
    for (const auto& [name, input] : test.inputs) {
      std::visit([&, &key = name](const auto& source) { plainer_input(key, source, edits); },
                 input);
    }
    return rc::seq::map(rc::seq::fromContainer(std::move(edits)), [test](const Edit& edit) {
      Case edited = test;
      edit(edited);
      return edited;
    });
  }

 private:
  using Edit = std::function<void(Case&)>;
  using Edits = std::vector<Edit>;

  void resize(const Case& test, Edits& edits) const {
    const bool has_literals = std::ranges::any_of(test.inputs, [](const auto& input) {
      return std::holds_alternative<Literal>(input.second);
    });
    const SizeRanges domain = *subject_.ranges(test.knobs);
    for (const auto& [name, size] : test.sizes) {
      if (pins_.sizes.contains(name)) continue;
      for (const int64_t length : shorter(size, domain.at(name).min)) {
        edits.push_back(window(name, length, false));
        if (has_literals) edits.push_back(window(name, length, true));
      }
    }
  }

  std::vector<int64_t> shorter(int64_t size, int64_t least) const {
    std::vector<int64_t> lengths;
    // A failure of external code may cost a worker, so there it pays to climb from below.
    for (int64_t length = least; subject_.usage().needs_isolation && length < size / 4;
         length = length < least + 8 ? length + 1 : 4 * length + 1)
      lengths.push_back(length);
    auto nearer = rc::shrink::towards(size, least);
    while (const auto length = nearer.next()) {
      if (lengths.empty() || *length > lengths.back()) lengths.push_back(*length);
    }
    return lengths;
  }

  /// Keeps about `length` positions, at the start or the end. Other sizes may have to follow.
  Edit window(const std::string& size, int64_t length, bool is_at_end) const {
    // An edit may outlive this object.
    return [=, &subject = subject_, &pins = pins_](Case& test) {
      SizeRanges below = up_to(*subject.ranges(test.knobs), test.sizes);
      --below.at(size).max;
      for (auto& [name, range] : below) {
        if (pins.sizes.contains(name)) range.min = range.max;
      }
      Sizes wanted = test.sizes;
      wanted[size] = length;
      for (const auto& [name, kept] :
           subject.nearest_allowed(test.knobs, wanted, below).value_or(wanted)) {
        if (kept != test.sizes.at(name))
          cut(subject.op(), test, name, is_at_end ? test.sizes.at(name) - kept : 0, kept);
      }
    };
  }

  void plainer_layout(const Case& test, Edits& edits) const {
    for (const auto& offset : test.offsets) {
      edits.emplace_back([name = offset.first](Case& c) { c.offsets.erase(name); });
    }
    for (const auto& padding : test.paddings) {
      edits.emplace_back([name = padding.first](Case& c) { c.paddings.erase(name); });
    }
    if (test.most_blocks > 0) edits.emplace_back([](Case& c) { c.most_blocks = 0; });
    if (test.is_in_place) edits.emplace_back([](Case& c) { c.is_in_place = false; });
    if (test.is_sampled && subject_.reference().formula_steps(test.sizes) <= kMostLiteralElements)
      edits.emplace_back([](Case& c) { c.is_sampled = false; });
  }

  void plainer_numbers(const Case& test, Edits& edits) const {
    for (const Knob& knob : subject_.knobs()) {
      if (pins_.knobs.contains(knob.name)) continue;
      for (const int64_t choice : std::set(knob.choices.begin(), knob.choices.end())) {
        if (choice >= test.knobs.at(knob.name)) break;
        edits.emplace_back([&knob, choice](Case& c) { c.knobs[knob.name] = choice; });
      }
    }
    for (const ScalarSpec& spec : subject_.op().scalars) {
      const float value = test.scalars.at(spec.name);
      if (pins_.scalars.contains(spec.name) || value == spec.default_value) continue;
      for (const double option : spec.default_value ? std::vector<double>{*spec.default_value}
                                                    : plainer_values(value, DType::f32)) {
        if (option == 0 && spec.role == ScalarRole::bin_width) continue;
        edits.emplace_back(
            [&spec, option](Case& c) { c.scalars[spec.name] = static_cast<float>(option); });
      }
    }
  }

  static void plainer_input(const std::string& name, const Recipe& recipe, Edits& edits) {
    const auto offer = [&](Recipe plainer) {
      edits.emplace_back([=](Case& c) { c.inputs[name] = plainer; });
    };
    for (const Pattern pattern : {Pattern::small_integers, Pattern::normal}) {
      if (pattern < recipe.pattern)
        offer({pattern, pattern == Pattern::normal ? 0 : 2, 1, recipe.seed, recipe.values});
    }
    if (recipe.period > 1) offer({recipe.pattern, recipe.level, 1, recipe.seed, recipe.values});
  }

  static void plainer_input(const std::string& name, const Literal& literal, Edits& edits) {
    for (const int64_t i : few_values_in(*literal).value_or(std::vector<int64_t>{})) {
      for (const double option : plainer_values(literal->value(i), literal->dtype())) {
        edits.emplace_back([=](Case& c) {
          HostTensor edited = *literal;
          edited.set(i, option);
          c.inputs[name] = make_literal(std::move(edited));
        });
      }
    }
  }

  const Subject& subject_;
  const Pins& pins_;
};

Case with_literals(const Subject& subject, Case test) {
  const OpCall call = make_call(subject.op(), subject.dtype(), test);
  for (auto& [name, input] : test.inputs) input = make_literal(call.buffer(name));
  return test;
}

class Shrinker {
 public:
  Shrinker(const Subject& subject, const Case& failing, const Pins& pins,
           const std::function<bool(const Case&)>& still_fails)
      : subject_(subject),
        pins_(pins),
        still_fails_(still_fails),
        // The user's own data may break a promise from the start.
        keeps_promises_(!subject.find_broken_promise(failing)) {}

  Case descend(const Case& start) {
    const auto neighbours = [this](const Case& test) {
      // Making a neighbour copies its inputs, so none is made once the effort is spent.
      return rc::seq::takeWhile(Simplifier(subject_, pins_)(test),
                                [this](const Case& /*neighbour*/) { return !is_spent(); });
    };
    return rc::shrinkable::findLocalMin(rc::shrinkable::shrinkRecur(start, neighbours),
                                        [this](const Case& test) { return fails(test); })
        .first;
  }

  /// Sets to 0 the stretches of a long input that the failure does not need, the longest first.
  /// Gives whether that leaves few enough values to edit.
  bool clear_needless_values(Case& test, const std::string& name) {
    constexpr int kMostStretches = 128;
    const auto input = [&]() -> const HostTensor& {
      return *std::get<Literal>(test.inputs.at(name));
    };
    if (few_values_in(input())) return false;
    std::deque<std::pair<int64_t, int64_t>> stretches{{0, input().size()}};
    for (int tried = 0; tried < kMostStretches && !stretches.empty() && !is_spent(); ++tried) {
      const auto [first, end] = stretches.front();
      stretches.pop_front();
      HostTensor cleared = input();
      for (int64_t i = first; i < end; ++i) cleared.set(i, 0);
      Case plainer = test;
      plainer.inputs[name] = make_literal(std::move(cleared));
      if (fails(plainer)) {
        test = std::move(plainer);
      } else if (const int64_t middle = (first + end) / 2; middle > first) {
        stretches.insert(stretches.end(), {{first, middle}, {middle, end}});
      }
    }
    return few_values_in(input()).has_value();
  }

 private:
  bool is_spent() const { return attempts_ >= kMostAttempts || elements_ >= kMostElementsTried; }

  bool fails(const Case& test) {
    if (!subject_.takes(test) || (keeps_promises_ && subject_.find_broken_promise(test)))
      return false;
    ++attempts_;
    elements_ += test.is_sampled ? kMostLiteralElements : subject_.largest_buffer(test.sizes);
    return still_fails_(test);
  }

  const Subject& subject_;
  const Pins& pins_;
  const std::function<bool(const Case&)>& still_fails_;
  bool keeps_promises_;
  int attempts_ = 0;
  int64_t elements_ = 0;
};

}  // namespace

Case shrink(const Subject& subject, const Case& failing, const Pins& pins,
            const std::function<bool(const Case&)>& still_fails) {
  Shrinker shrinker(subject, failing, pins, still_fails);
  // A recipe's values move when its shape changes, so only literals can be cut down to the
  // culprits.
  Case smaller = shrinker.descend(failing);
  const int64_t size = subject.largest_buffer(smaller.sizes);
  if (size > kMostLiteralElements || smaller.is_sampled) return smaller;
  Case smallest = shrinker.descend(with_literals(subject, smaller));
  bool has_cleared = false;
  for (const auto& input : smaller.inputs)
    has_cleared = shrinker.clear_needless_values(smallest, input.first) || has_cleared;
  if (has_cleared) return shrinker.descend(smallest);
  return smallest.sizes != smaller.sizes || size <= kMostEditedElements ? smallest : smaller;
}

}  // namespace assay
