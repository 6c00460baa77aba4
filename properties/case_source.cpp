#include "properties/case_source.h"

#include <rapidcheck/Random.h>

#include <algorithm>

#include "core/base/hash.h"
#include "properties/generators.h"

namespace assay {
namespace {

/// A subject that does this much work for each element is not worth running on the sizes asked for.
constexpr double kPinnedOverhead = 256;

/// Draws in the order of the calls. Nesting draws in one expression would leave it to the compiler.
class Dice {
 public:
  enum Stream : uint8_t { knobs, data };

  Dice(const Subject& subject, uint64_t seed, Stream stream, int64_t index)
      : random_(rc::Random::Key{seed, hash64(subject.target()), stream,
                                static_cast<uint64_t>(index)}) {}

  template <class T>
  T draw(const rc::Gen<T>& generator) {
    return generator(random_.split(), rc::kNominalSize).value();
  }
  int64_t below(size_t bound) { return draw(gen::between(0, static_cast<int64_t>(bound) - 1)); }
  uint64_t bits() { return random_.split().next(); }

 private:
  rc::Random random_;
};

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
  if (!is_one_kernel_of_fixed_sizes &&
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

}  // namespace

std::optional<Case> generate_case(const Subject& subject, const Sampling& sampling, int64_t index) {
  auto choice =
      draw_knobs(subject, sampling, {subject, sampling.seed, Dice::knobs, index / kCasesPerBatch});
  if (!choice) return std::nullopt;
  const OpSignature& op = subject.op();
  const Pins& pins = sampling.pins;
  Dice dice(subject, sampling.seed, Dice::data, index);

  Case test{.knobs = std::move(choice->first)};
  test.sizes =
      draw_sizes(subject, test.knobs, std::move(choice->second), sampling.max_elements, dice);
  for (const ScalarSpec& spec : op.scalars) {
    const float drawn = dice.draw(gen::scalar(spec.role));
    test.scalars[spec.name] = pins.scalars.contains(spec.name) ? pins.scalars.at(spec.name) : drawn;
  }
  // Aligned buffers take a kernel's fast path, so most cases keep them all so.
  const bool is_shifted = dice.below(3) == 0;
  for (const BufferSpec& spec : op.buffers) {
    if (is_shifted && dice.below(2) == 0) test.offsets[spec.name] = dice.draw(gen::offset());
    if (!has_contents(spec.role)) continue;
    Recipe recipe = dice.draw(gen::recipe(op, spec));
    recipe.seed = dice.bits();
    test.inputs[spec.name] =
        pins.inputs.contains(spec.name) ? Input(pins.inputs.at(spec.name)) : recipe;
  }
  return test;
}

}  // namespace assay
