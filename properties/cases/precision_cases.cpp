// Cases in which a formula that is slightly wrong gives a result that is plainly so.

#include "properties/cases/placement.h"
#include "properties/cases/special_cases.h"

namespace assay {
namespace {

/// Offsets at which the square of a row's mean nearly hides its variance in this dtype.
std::vector<int> offset_levels(DType dtype) {
  if (dtype == DType::f32) return {9, 11};
  if (dtype == DType::f16) return {4};
  return dtype == DType::bf16 ? std::vector{2, 3} : std::vector<int>();
}

class PrecisionCases {
 public:
  PrecisionCases(const Subject& subject, const Sampling& sampling, Knobs knobs)
      : subject_(subject),
        placement_(subject, sampling),
        knobs_(std::move(knobs)),
        floats_(placement_.free_floats()),
        has_fp8_(subject.reference().has_fp8()) {}

  std::vector<Case> make() && {
    // A fault shows best in a short sum, but some kernels take another path for a long one.
    constexpr std::array<int64_t, 3> kLengths{64, kLongAxis, 65536};
    for (const auto& [name, range] : placement_.ranges(knobs_)) {
      std::set<int64_t> lengths;
      for (const int64_t length : kLengths)
        lengths.insert(std::clamp(length, range.min, range.max));
      for (const int64_t length : lengths) {
        if (length < 4 || floats_.empty()) continue;
        if (const std::optional<Sizes> sizes = sizes_with(name, length, 3))
          add_spikes(name, *sizes);
        if (const std::optional<Sizes> sizes = sizes_with(name, length, 128)) add_noise(*sizes);
      }
      if (has_fp8_) add_lone_terms(name, kLengths.back());
      if (is_half(subject_.dtype()))
        add_short_rows(name, std::clamp<int64_t>(4, range.min, range.max));
    }
    std::ranges::stable_sort(cases_, {},
                             [&](const Case& test) { return run_steps(subject_, test); });
    return std::move(cases_);
  }

 private:
  std::optional<Sizes> sizes_with(const std::string& name, int64_t length, int64_t others) const {
    Sizes wanted{{name, length}};
    for (const SizeSpec& size : subject_.op().sizes) wanted.emplace(size.name, others);
    return placement_.quick(knobs_, name, wanted);
  }

  /// One input has the recipe, and the other floats have `rest`.
  void add(const Sizes& sizes, const BufferSpec* chosen, Recipe own, Recipe rest) {
    Case test = placement_.place_anyway(knobs_, sizes, Placement::normal, std::ssize(cases_));
    test.is_sampled = false;
    for (const BufferSpec* spec : floats_) {
      Recipe recipe = spec == chosen ? own : rest;
      recipe.seed = std::get<Recipe>(test.inputs.at(spec->name)).seed;
      test.inputs[spec->name] = subject_.usage().adapt(*spec, recipe);
    }
    cases_.push_back(std::move(test));
  }

  /// A large last term shows if it is dropped. After a large first term, a sum that is kept in a
  /// half loses all the others. One that is rounded after each block of terms needs a larger one.
  void add_spikes(const std::string& name, const Sizes& sizes) {
    const Recipe quiet{Pattern::positive, -3};
    std::vector levels{3, 5, 7, 9, 12};
    if (sizes.at(name) >= 1024) levels.insert(levels.end(), {14, 16});
    for (const BufferSpec* spec : floats_) {
      const auto place =
          std::ranges::find(spec->axes.rbegin(), spec->axes.rend(), name) - spec->axes.rbegin();
      if (place >= std::min<int64_t>(std::ssize(spec->axes), 2)) continue;
      for (const int level : levels)
        add(sizes, spec, {place == 0 ? Pattern::first_column : Pattern::first_row, level}, quiet);
      add(sizes, spec, {place == 0 ? Pattern::last_column : Pattern::last_row, 12}, quiet);
    }
  }

  /// So long a sum of fp8 may be almost anything, unless most of its terms are 0. These cases give
  /// a term to each 32 places, which is the least that a tensor core takes, and to the last.
  void add_lone_terms(const std::string& name, int64_t length) {
    constexpr int kTerms = 16;
    constexpr int64_t kPlaces = 32;
    const std::optional<Sizes> longest =
        placement_.grown(knobs_, placement_.modest(knobs_, 1), {name}, static_cast<double>(length));
    if (!longest || longest->at(name) <= kLongSum) return;
    const Sizes& sizes = *longest;
    const auto factor = std::ranges::find_if(
        floats_, [&](const BufferSpec* spec) { return std::ranges::count(spec->axes, name) > 0; });
    if (factor == floats_.end() || !is_judgeable_whole(subject_, sizes) ||
        !placement_.is_summed(name, sizes))
      return;
    const int64_t spacing = ceil_div(sizes.at(name), int64_t{kTerms});
    for (int64_t back = 0; back < spacing; back += kPlaces) {
      add(sizes, *factor, {Pattern::moving_spikes, -kTerms}, {Pattern::positive, -3});
      std::get<Recipe>(cases_.back().inputs.at((*factor)->name)).seed =
          (sizes.at(name) - 1 - back) % spacing;
    }
  }

  /// Random data, with enough results for the test against rounding noise. On rows with an offset,
  /// an algorithm that cancels loses many more digits than a stable one.
  void add_noise(const Sizes& sizes) {
    if (!with_noise_.insert(sizes).second) return;
    const BufferSpec* first = floats_.front();
    add(sizes, first, {Pattern::scaled_rows}, {});
    // On these, even a sum of fp8 shows one term that is dropped.
    if (has_fp8_) {
      for (const Placement::Data data : {Placement::signs, Placement::few_signs})
        cases_.push_back(placement_.place_anyway(knobs_, sizes, data, std::ssize(cases_)));
      // A few large terms with all their digits show a sum that keeps fewer than tensor cores do.
      add(sizes, first, {Pattern::sparse, 5}, {});
    }
    if (first->dtype(subject_.dtype()) != DType::f32) {
      // An exponential magnifies a half's rounding less where its arguments are small.
      add(sizes, first, {Pattern::scaled_rows, -1}, {Pattern::normal, -1});
      // Cancellation in f32 loses less than a half's rounding, but it can make a variance negative.
      add(sizes, first, {Pattern::constant, 5}, {});
    }
    for (const int level : offset_levels(first->dtype(subject_.dtype())))
      add(sizes, first, {Pattern::offset, level}, {});
  }

  /// Where each row gives one result, a half's roundings even out only over many rows. A loss is
  /// largest beside them if its inputs are far apart.
  void add_short_rows(const std::string& name, int64_t length) {
    const std::optional<Sizes> sizes = sizes_with(name, length, kLongAxis);
    if (!sizes) return;
    const std::vector<BufferDesc> buffers = subject_.reference().buffers(*sizes);
    for (const BufferSpec* spec : floats_) {
      const auto is_reduced = [&](const BufferDesc& buffer) {
        return buffer.role != BufferRole::input &&
               element_count(buffer.shape) * length <= element_count(spec->shape(*sizes));
      };
      if (!spec->axes.empty() && spec->axes.back() == name &&
          std::ranges::any_of(buffers, is_reduced))
        add(*sizes, spec, {Pattern::scaled_rows, 2}, {});
    }
  }

  const Subject& subject_;
  Placement placement_;
  Knobs knobs_;
  std::vector<const BufferSpec*> floats_;
  bool has_fp8_;
  std::set<Sizes> with_noise_;
  std::vector<Case> cases_;
};

}  // namespace

std::vector<Case> precision_cases(const Subject& subject, const Sampling& sampling) {
  const std::vector<Knobs> settings = Placement(subject, sampling).settings(2);
  // The least knobs give the longest chains of additions.
  return settings.empty() ? std::vector<Case>()
                          : PrecisionCases(subject, sampling, std::ranges::min(settings)).make();
}

}  // namespace assay
