#include "properties/cases/generate.h"

#include <algorithm>

#include "core/base/util/integer.h"
#include "properties/cases/random.h"

namespace assay {
namespace {

/// A subject that does this much work for each element is not worth running on the sizes asked for.
constexpr double kPinnedOverhead = 256;

/// The subject's domain under these knobs, narrowed to the pins.
std::optional<SizeRanges> pinned_domain(const Subject& subject, const Knobs& knobs,
                                        const Sampling& sampling) {
  const Sizes pinned = sampling.pins.sizes_for(subject.op());
  std::optional<SizeRanges> domain = subject.ranges(knobs, pinned);
  if (!domain) return std::nullopt;
  Sizes smallest;
  for (auto& [name, range] : *domain) {
    range.max = std::max(range.min, std::min(range.max, sampling.max_elements));
    smallest[name] = std::clamp<int64_t>(1, range.min, range.max);
  }
  if (!pinned.empty() &&
      !subject.domain().nearest_allowed(knobs, smallest, *subject.ranges(knobs, pinned)))
    return std::nullopt;
  const int64_t elements = std::max(sampling.max_elements, subject.largest_buffer(smallest));
  const bool is_one_kernel_of_fixed_sizes = pinned.empty() && subject.knobs().empty();
  // Only a schedule can be wasteful. The reference's own work has to be done in any case.
  if (!is_one_kernel_of_fixed_sizes && subject.domain().work(knobs, smallest).value_or(0) >
                                           kPinnedOverhead * static_cast<double>(elements)) {
    return std::nullopt;
  }
  return domain;
}

std::optional<std::pair<Knobs, SizeRanges>> draw_knobs(const Subject& subject,
                                                       const Sampling& sampling, Random random) {
  const int attempts = subject.knobs().empty() ? 1 : 200;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Knobs knobs = sampling.pins.knobs;
    for (const Knob& knob : subject.knobs())
      knobs.emplace(knob.name, knob.choices[random.below(knob.choices.size())]);
    if (auto domain = pinned_domain(subject, knobs, sampling))
      return std::pair{std::move(knobs), std::move(*domain)};
  }
  return std::nullopt;
}

/// Draws every size freely, then redraws one at a time under a lower cap until the case fits.
/// Either axis may be the one that gives way, so both very wide and very tall shapes occur. Any
/// `sizes` that are given take the place of the first draws.
Sizes draw_sizes(const Subject& subject, const Knobs& knobs, SizeRanges domain,
                 int64_t max_elements, Random& random, Sizes sizes = {}) {
  for (const auto& [name, range] : domain) sizes.emplace(name, random.draw(gen::size(range)));
  for (const SizeSpec& spec : subject.op().sizes) {
    if (spec.default_value && domain.at(spec.name).contains(*spec.default_value) &&
        random.chance(30))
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
    const std::string& name = reducible[random.below(reducible.size())];
    SizeRange& range = domain.at(name);
    range.max = std::max(range.min, sizes[name] / 2);
    range.min = std::clamp<int64_t>(2, range.min, range.max);
    sizes[name] = random.draw(gen::size(range));
  }
  return sizes;
}

/// Where rows have two lengths, a kernel's fast path needs both to be whole vectors, which chance
/// alone would seldom give.
void align_rows_at_times(const OpSignature& op, const SizeRanges& domain, Sizes& sizes,
                         Random& random) {
  constexpr int64_t kLanes = 8;
  std::set<std::string> lengths;
  for (const BufferSpec& spec : op.buffers) {
    if (spec.axes.size() > 1 && sizes.contains(spec.axes.back())) lengths.insert(spec.axes.back());
  }
  if (lengths.size() < 2 || !random.chance(30)) return;
  for (const std::string& name : lengths) {
    const int64_t whole = std::max(sizes.at(name) / kLanes, int64_t{1}) * kLanes;
    if (domain.at(name).contains(whole)) sizes[name] = whole;
  }
}

void favour_multiples_at_times(int64_t multiple, const SizeRanges& domain, Sizes& sizes,
                               Random& random) {
  if (multiple == 1 || !random.chance(25)) return;
  for (auto& [name, size] : sizes) {
    // A size that seldom reaches the multiple is a count of heads or the like, and stays small.
    const SizeRange& range = domain.at(name);
    if (range.max >= 4 * multiple && range.contains(round_up(size, multiple)))
      size = round_up(size, multiple);
  }
}

/// What a case's sizes are drawn within.
struct SizeClass {
  SizeRanges ranges;
  int64_t max_elements;
  /// The one size that is large, if there is one.
  Sizes large;
};

/// A length that is as likely to have any one number of binary digits as another, and that often
/// lies at or beside a multiple of a stride.
int64_t draw_large_size(const SizeRange& range, Random& random) {
  // Most such lengths would lie below the range.
  if (range.spacing && range.min > 64) return random.draw(gen::size(range));
  const int64_t bits = random.between(5, std::max(5, ceil_log2(range.max) - 1));
  int64_t size = random.between(int64_t{1} << bits, int64_t{2} << bits);
  if (random.chance(50)) size = round_up(size, random.among(range.strides)) + random.between(-1, 1);
  return std::clamp(size, range.min, range.max);
}

/// Most faults show in a tiny case, which costs next to nothing. Most others need one size to be
/// large, and the batches give each size its turn. The remaining cases may have all sizes large.
SizeClass draw_size_class(SizeRanges ranges, int64_t max_elements, int64_t index, Random& random) {
  constexpr int64_t kTinyElements = 1024;
  constexpr int64_t kSmall = 5;
  // A check starts with tiny cases, so that a plain fault is found at once and needs no shrinking.
  constexpr int64_t kFirstTiny = 4;
  const size_t kind = index < kFirstTiny ? 0 : random.weighted({52, 24, 24});
  if (kind == 0) return {std::move(ranges), std::min(max_elements, kTinyElements)};

  std::vector<std::string> free;
  for (const auto& [name, range] : ranges) {
    if (range.max > std::max(range.min, kSmall)) free.push_back(name);
  }
  if (kind == 2 || free.empty()) return {std::move(ranges), max_elements};
  const std::string& large = free[index % std::ssize(free)];
  for (const std::string& name : free) {
    if (name != large) ranges.at(name).max = std::max(ranges.at(name).min, kSmall);
  }
  const int64_t length = draw_large_size(ranges.at(large), random);
  return {std::move(ranges), max_elements, {{large, length}}};
}

/// Falls back on sizes that are too large, and then on the typical ones, which are all that some
/// programs take.
std::optional<Sizes> draw_allowed_sizes(const Subject& subject, const Knobs& knobs,
                                        const SizeRanges& domain, const Sampling& sampling,
                                        int64_t index, Random& random) {
  constexpr int kAttempts = 20;
  // A subject may take no small case, so each attempt allows more, and the later ones are free.
  constexpr int kAttemptsInClass = 4;
  const SizeClass wanted = draw_size_class(domain, sampling.max_elements, index, random);
  const SizeRanges uncapped = *subject.ranges(knobs, sampling.pins.sizes_for(subject.op()));
  std::optional<Sizes> smallest;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const bool is_in_class = attempt < kAttemptsInClass;
    const int64_t most = is_in_class
                             ? std::min(wanted.max_elements << (2 * attempt), sampling.max_elements)
                             : sampling.max_elements;
    Sizes sizes = is_in_class
                      ? draw_sizes(subject, knobs, wanted.ranges, most, random, wanted.large)
                      : draw_sizes(subject, knobs, domain, most, random);
    Sizes aligned = sizes;
    align_rows_at_times(subject.op(), domain, aligned, random);
    favour_multiples_at_times(subject.usage().favoured_multiple, domain, aligned, random);
    if (aligned != sizes && subject.fits(knobs, aligned, sampling.max_elements)) sizes = aligned;
    const std::optional<Sizes> allowed = subject.nearest_allowed(knobs, sizes, uncapped);
    if (allowed == sizes || (allowed && subject.fits(knobs, *allowed, most))) return allowed;
    if (allowed && (!smallest || subject.work(knobs, *allowed) < subject.work(knobs, *smallest)))
      smallest = allowed;
  }
  if (smallest) return smallest;
  Sizes sizes = sampling.pins.sizes_for(subject.op());
  sizes.merge(subject.reference().typical_sizes());
  return subject.takes(knobs, sizes) ? std::optional(sizes) : std::nullopt;
}

float draw_scalar(const Usage& usage, const ScalarSpec& spec, Random& random) {
  float value = random.draw(gen::scalar(spec.role));
  if (spec.role == ScalarRole::epsilon) {
    if (usage.has_positive_epsilon && value == 0) value = *spec.default_value;
  } else if (usage.values != ValueSet::any) {
    value = static_cast<float>(as_finite(value, DType::f32));
  }
  const auto range = usage.scalars.find(spec.name);
  if (range == usage.scalars.end() || range->second.contains(value)) return value;
  const auto& [min, max, choices] = range->second;
  if (!choices.empty()) return random.among(choices);
  const double share = static_cast<double>(random.between(-100, 1100)) / 1000;
  return usage.nearest(spec.name, static_cast<float>(min + share * (double{max} - min)));
}

void draw_paddings(const Subject& subject, const std::vector<BufferDesc>& buffers, Case& test,
                   Random& random) {
  const Usage& usage = subject.usage();
  // A later attempt makes all alike, which is what some kernels require.
  for (int attempt = 0; attempt < 8; ++attempt) {
    test.paddings.clear();
    const auto common = random.among<int64_t>({4, 8, 16, 64});
    for (const BufferDesc& buffer : buffers) {
      if (!usage.strided.contains(buffer.name) || (attempt < 4 && random.chance(30))) continue;
      test.paddings[buffer.name] =
          usage.aligned_elements(buffer.dtype) * (attempt < 4 ? random.between(1, 9) : common);
    }
    if (test.is_in_place) {
      test.offsets.erase(usage.in_place->output);
      test.paddings.erase(usage.in_place->output);
      // One buffer has one stride, so both of its names must take it.
      if (!usage.strided.contains(usage.in_place->output))
        test.paddings.erase(usage.in_place->input);
    }
    if (subject.allows_layout(test)) return;
  }
  test.paddings.clear();
}

/// Draws the use in place and the padding of rows, where the subject allows them.
void draw_layout(const Subject& subject, Case& test, bool is_shifted, Random& random) {
  const Usage& usage = subject.usage();
  test.is_in_place = usage.in_place && random.chance(40);
  // The two may have one shape only at some sizes.
  test.is_in_place = test.is_in_place && subject.allows_layout(test);
  const std::vector<BufferDesc> buffers = subject.reference().buffers(test.sizes);
  // A program's outputs are not in its signature.
  for (const BufferDesc& buffer : std::span(buffers).subspan(subject.op().buffers.size())) {
    if (is_shifted && random.chance(50))
      test.offsets[buffer.name] = random.draw(gen::offset()) * usage.aligned_elements(buffer.dtype);
  }
  if (!usage.strided.empty() || test.is_in_place) draw_paddings(subject, buffers, test, random);
}

Case draw_data(const Subject& subject, Case test, const Pins& pins, Random& random) {
  const OpSignature& op = subject.op();
  const Usage& usage = subject.usage();
  for (const ScalarSpec& spec : op.scalars) {
    const float drawn = draw_scalar(usage, spec, random);
    test.scalars[spec.name] = pins.scalars.contains(spec.name) ? pins.scalars.at(spec.name) : drawn;
  }
  // Aligned buffers take a kernel's fast path, so most cases keep them all so.
  const bool is_shifted = random.below(3) == 0 && usage.may_be_shifted;
  // A buffer whose own alignment is not tested shows only while all the others are aligned.
  const BufferSpec* alone = is_shifted && !op.buffers.empty() && random.chance(50)
                                ? &op.buffers[random.below(op.buffers.size())]
                                : nullptr;
  const auto is_matrix = [](const BufferSpec& spec) {
    return spec.role == BufferRole::input && spec.axes.size() > 1 && spec.indexed_axis.empty();
  };
  const bool is_probe = std::ranges::count_if(op.buffers, is_matrix) > 1 && random.chance(25);
  for (const BufferSpec& spec : op.buffers) {
    if (alone ? alone == &spec : is_shifted && random.below(2) == 0)
      test.offsets[spec.name] =
          random.draw(gen::offset()) * usage.aligned_elements(spec.dtype(subject.dtype()));
    if (!has_contents(spec.role)) continue;
    Recipe recipe = random.draw(is_probe && is_matrix(spec) ? gen::probe() : gen::recipe(op, spec));
    recipe.seed = random.bits();
    test.inputs[spec.name] = pins.inputs.contains(spec.name) ? Input(pins.inputs.at(spec.name))
                                                             : usage.adapt(spec, recipe);
  }
  if (subject.domain().strides_over_grid(test.knobs) && random.chance(25))
    test.most_blocks = random.between(1, 3);
  test.runs = usage.runs;
  draw_layout(subject, test, is_shifted, random);
  return test;
}

}  // namespace

std::optional<Case> generate_case(const Subject& subject, const Sampling& sampling, int64_t index) {
  auto choice = draw_knobs(
      subject, sampling,
      {subject.name(), sampling.seed, Random::knobs, index / kCasesPerBatch % kBatchesInCycle});
  if (!choice) return std::nullopt;
  auto& [knobs, domain] = *choice;
  Random random(subject.name(), sampling.seed, Random::data, index);
  const int64_t sharing = subject.usage().cases_per_shape;
  std::optional<Random> shared;
  if (sharing > 1) shared.emplace(subject.name(), sampling.seed, Random::data, ~(index / sharing));
  std::optional<Sizes> sizes = draw_allowed_sizes(subject, knobs, domain, sampling, index / sharing,
                                                  shared ? *shared : random);
  if (!sizes) return std::nullopt;
  return draw_data(subject, {std::move(knobs), std::move(*sizes)}, sampling.pins, random);
}

Case generate_case_at(const Subject& subject, const Sampling& sampling, const Knobs& knobs,
                      const Sizes& sizes, int64_t index) {
  Random random(subject.name(), sampling.seed, Random::placed, index);
  return draw_data(subject, {knobs, sizes}, sampling.pins, random);
}

}  // namespace assay
