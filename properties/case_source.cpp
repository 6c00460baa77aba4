#include "properties/case_source.h"

#include <algorithm>

#include "properties/dice.h"
#include "properties/shrink.h"

namespace assay {
namespace {

/// A subject that does this much work for each element is not worth running on the sizes asked for.
constexpr double kPinnedOverhead = 256;

/// The subject's domain under these knobs, narrowed to the pins.
std::optional<Domain> pinned_domain(const Subject& subject, const Knobs& knobs,
                                    const Sampling& sampling) {
  const Sizes pinned = sampling.pins.sizes_for(subject.op());
  std::optional<Domain> domain = subject.domain_at(knobs, pinned);
  if (!domain) return std::nullopt;
  Sizes smallest;
  for (auto& [name, range] : *domain) {
    range.max = std::max(range.min, std::min(range.max, sampling.max_elements));
    smallest[name] = std::clamp<int64_t>(1, range.min, range.max);
  }
  const int64_t elements = std::max(sampling.max_elements, largest_buffer(subject.op(), smallest));
  const bool is_one_kernel_of_fixed_sizes = pinned.empty() && subject.knobs().empty();
  // Only some schedules of an op are wasteful. A program's work is its own.
  if (!is_one_kernel_of_fixed_sizes && !subject.op().is_program() &&
      subject.work(knobs, smallest) > kPinnedOverhead * static_cast<double>(elements)) {
    return std::nullopt;
  }
  return domain;
}

std::optional<std::pair<Knobs, Domain>> draw_knobs(const Subject& subject, const Sampling& sampling,
                                                   Dice dice) {
  const int attempts = subject.knobs().empty() ? 1 : 200;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Knobs knobs = sampling.pins.knobs;
    for (const Knob& knob : subject.knobs())
      knobs.emplace(knob.name, knob.choices[dice.below(knob.choices.size())]);
    if (auto domain = pinned_domain(subject, knobs, sampling))
      return std::pair{std::move(knobs), std::move(*domain)};
  }
  return std::nullopt;
}

/// Draws every size freely, then redraws one at a time under a lower cap until the case fits.
/// Either axis may be the one that gives way, so both very wide and very tall shapes occur.
Sizes draw_sizes(const Subject& subject, const Knobs& knobs, Domain domain, int64_t max_elements,
                 Dice& dice) {
  Sizes sizes;
  for (const auto& [name, range] : domain) sizes[name] = dice.draw(gen::size(range));
  for (const SizeSpec& spec : subject.op().sizes) {
    if (spec.default_value && domain.at(spec.name).contains(*spec.default_value) && dice.chance(30))
      sizes[spec.name] = *spec.default_value;
  }
  while (!subject.fits(knobs, sizes, max_elements)) {
    // An axis gives way to 1 only if no other can give way at all.
    std::vector<std::string> reducible;
    for (const int64_t floor : {4, 1}) {
      for (const auto& [name, range] : domain) {
        if (sizes[name] > std::max(range.min, floor)) reducible.push_back(name);
      }
      if (!reducible.empty()) break;
    }
    if (reducible.empty()) break;
    const std::string& name = reducible[dice.below(reducible.size())];
    SizeRange& range = domain.at(name);
    range.max = std::max(range.min, sizes[name] / 2);
    range.min = std::clamp<int64_t>(2, range.min, range.max);
    sizes[name] = dice.draw(gen::size(range));
  }
  return sizes;
}

/// Falls back on the typical sizes, which are all that some programs take.
std::optional<Sizes> draw_allowed_sizes(const Subject& subject, const Knobs& knobs,
                                        const Domain& domain, const Sampling& sampling,
                                        Dice& dice) {
  constexpr int kAttempts = 20;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    Sizes sizes = draw_sizes(subject, knobs, domain, sampling.max_elements, dice);
    if (subject.allows(sizes)) return sizes;
  }
  Sizes sizes = sampling.pins.sizes_for(subject.op());
  sizes.merge(subject.typical_sizes());
  return subject.allows(sizes) ? std::optional(sizes) : std::nullopt;
}

class SubjectCases final : public CaseSource {
 public:
  explicit SubjectCases(std::shared_ptr<const Subject> subject) : subject_(std::move(subject)) {}

  std::string target() const override { return subject_->target(); }

  std::vector<Trial> draw(const Sampling& sampling, int64_t index) const override {
    std::optional<Case> test = generate_case(*subject_, sampling, index);
    if (!test) return {};
    return {{subject_, std::move(*test)}};
  }

  Trial shrink(const Trial& failing, const Pins& pins, const Fails& still_fails) const override {
    const auto fails = [&](const Case& test) { return still_fails({subject_, test}); };
    return {subject_, assay::shrink(*subject_, failing.test, pins, fails)};
  }

 private:
  std::shared_ptr<const Subject> subject_;
};

}  // namespace

CaseSources sources_of(const Subjects& subjects) {
  CaseSources sources;
  for (const auto& subject : subjects) sources.push_back(std::make_shared<SubjectCases>(subject));
  return sources;
}

std::optional<Case> generate_case(const Subject& subject, const Sampling& sampling, int64_t index) {
  auto choice = draw_knobs(subject, sampling,
                           {subject.target(), sampling.seed, Dice::knobs, index / kCasesPerBatch});
  if (!choice) return std::nullopt;
  const OpSignature& op = subject.op();
  const Pins& pins = sampling.pins;
  Dice dice(subject.target(), sampling.seed, Dice::data, index);

  Case test{.knobs = std::move(choice->first)};
  std::optional<Sizes> sizes =
      draw_allowed_sizes(subject, test.knobs, choice->second, sampling, dice);
  if (!sizes) return std::nullopt;
  test.sizes = std::move(*sizes);
  for (const ScalarSpec& spec : op.scalars) {
    const float drawn = dice.draw(gen::scalar(spec.role));
    test.scalars[spec.name] = pins.scalars.contains(spec.name) ? pins.scalars.at(spec.name) : drawn;
  }
  // Aligned buffers take a kernel's fast path, so most cases keep them all so.
  const bool is_shifted = dice.below(3) == 0;
  const auto is_matrix = [](const BufferSpec& spec) {
    return spec.role == BufferRole::input && spec.axes.size() > 1 && spec.indexed_axis.empty();
  };
  const bool is_probe = std::ranges::count_if(op.buffers, is_matrix) > 1 && dice.chance(25);
  for (const BufferSpec& spec : op.buffers) {
    if (is_shifted && dice.below(2) == 0) test.offsets[spec.name] = dice.draw(gen::offset());
    if (!has_contents(spec.role)) continue;
    Recipe recipe = dice.draw(is_probe && is_matrix(spec) ? gen::probe() : gen::recipe(op, spec));
    recipe.seed = dice.bits();
    test.inputs[spec.name] =
        pins.inputs.contains(spec.name) ? Input(pins.inputs.at(spec.name)) : recipe;
  }
  return test;
}

}  // namespace assay
