#include "properties/cases/placement.h"
#include "properties/cases/special_cases.h"

namespace assay {
namespace {

/// Some axes, and the elements that they are to span.
struct Goal {
  Placement::Axes axes;
  double elements;
};

std::vector<Goal> large_goals(const Subject& subject, const Placement& placement) {
  // Enough to stay past the boundary when a size is rounded to what the kernel requires.
  constexpr double kPast = 1.01;
  std::vector<Goal> goals;
  // A grid has 65,535 rows of blocks, each of which may take several rows, and so has a 16-bit
  // counter.
  for (const SizeSpec& spec : subject.op().sizes) {
    for (const double length : {0x1p16 * kPast, 0x1p22 * kPast})
      goals.push_back({{spec.name}, length});
  }
  // Where f32 stops counting, and then int and unsigned.
  for (const Placement::Axes& axes : placement.buffer_axes()) {
    for (const double elements : {0x1p24, 0x1p31, 0x1p32})
      goals.push_back({axes, elements * kPast});
  }
  return goals;
}

/// Every size as long as the others let it be.
std::optional<Sizes> far_corner(const Subject& subject, const Placement& placement,
                                const Knobs& knobs) {
  SizeRanges domain = placement.ranges(knobs);
  Sizes sizes;
  for (const auto& [name, range] : domain)
    sizes[name] = std::clamp(int64_t{1} << 24, range.min, range.max);
  const auto room = [&](const auto& size) {
    return size.second / std::max<int64_t>(domain.at(size.first).min, 1);
  };
  while (subject.reference().formula_steps(sizes) > 0x1p32 ||
         subject.largest_buffer(sizes) > int64_t{1} << 26) {
    const auto longest = std::ranges::max_element(sizes, {}, room);
    if (longest == sizes.end() || room(*longest) < 2) break;
    longest->second /= 2;
  }
  return subject.nearest_allowed(knobs, sizes, domain);
}

/// Gathers cases, without repeats.
class Collection {
 public:
  Collection(const Subject& subject, const Sampling& sampling, const Placement& placement)
      : subject_(subject), sampling_(sampling), placement_(placement) {}

  /// False if the case is too large to run or to judge.
  bool add(const Knobs& knobs, const std::optional<Sizes>& sizes, Placement::Data data) {
    if (!sizes) return true;
    const int64_t elements = subject_.largest_buffer(*sizes);
    // Then it is what all the generated cases were.
    if (*sizes == sampling_.pins.sizes_for(subject_.op()) && elements <= sampling_.max_elements)
      return true;
    std::optional<Case> test = placement_.place(knobs, *sizes, data, std::ssize(cases));
    if (!test || run_steps(subject_, *test) > kMostSteps) return false;
    keep(std::move(*test), data);
    return true;
  }

  /// Each attempt at a goal has its own kind of data.
  void pursue(const Goal& goal, const Knobs& knobs, size_t attempt) {
    const auto& [axes, elements] = goal;
    const Sizes modest = placement_.modest(knobs, axes.size() > 1 ? 1031 : 33);
    const std::optional<Sizes> full = placement_.grown(knobs, modest, axes, elements);
    if (!full) return;
    // Long sums need exact data. But rows of small integers all have the same maximum.
    const bool has_short_rows = full->at(axes.back()) <= kLongSum;
    const Placement::Data data =
        attempt == (has_short_rows ? 0 : 2) ? Placement::normal : Placement::probe;
    if (add(knobs, full, data)) return;
    if (attempt == 0 && subject_.domain().is_stated()) add_unjudged(knobs, *full);
    // What cannot be judged at full size is also tried at the most that can.
    double wanted = elements / 2;
    while (wanted >= 0x1p16 && !add(knobs, placement_.grown(knobs, modest, axes, wanted), data))
      wanted /= 2;
  }

  std::vector<Case> cases;

 private:
  static constexpr double kMostSteps = 0x1p38;

  /// For a case of which some result cannot be judged. It can still show a stray access, or a wrong
  /// value in another result.
  void add_unjudged(const Knobs& knobs, const Sizes& sizes) {
    if (subject_.largest_buffer(sizes) > kMostElementsOnADevice) return;
    Case test = placement_.place_anyway(knobs, sizes, Placement::normal, std::ssize(cases));
    if (test.is_sampled && run_steps(subject_, test) <= kMostSteps)
      keep(std::move(test), Placement::normal);
  }

  // One setting of the knobs shows an index's overflow. The largest cases take seconds on a CPU, so
  // there one kind of data must do.
  void keep(Case test, Placement::Data data) {
    const bool is_huge = subject_.largest_buffer(test.sizes) > int64_t{1} << 28;
    if (is_huge && subject_.usage().only_on != Processor::gpu) data = Placement::probe;
    if (seen_.emplace(is_huge ? Knobs{} : test.knobs, test.sizes, data).second)
      cases.push_back(std::move(test));
  }

  const Subject& subject_;
  const Sampling& sampling_;
  const Placement& placement_;
  std::set<std::tuple<Knobs, Sizes, Placement::Data>> seen_;
};

}  // namespace

std::vector<Case> large_cases(const Subject& subject, const Sampling& sampling) {
  constexpr size_t kMostSettings = 12;
  constexpr size_t kCasesPerGoal = 3;
  const Placement placement(subject, sampling);
  const std::vector<Knobs> settings = placement.settings(kMostSettings);
  Collection all(subject, sampling, placement);
  size_t turn = 0;
  for (const Goal& goal : large_goals(subject, placement)) {
    for (size_t i = 0; i < kCasesPerGoal && !settings.empty(); ++i) {
      // The first setting has each knob at its greatest.
      const Knobs& knobs = settings[i == 0 ? 0 : ++turn % settings.size()];
      all.pursue(goal, knobs, i);
    }
  }
  for (size_t i = 0; i < std::min(kCasesPerGoal, settings.size()); ++i)
    all.add(settings[i], far_corner(subject, placement, settings[i]), Placement::data_in_turn(i));
  std::ranges::stable_sort(all.cases, {},
                           [&](const Case& test) { return run_steps(subject, test); });
  return std::move(all.cases);
}

}  // namespace assay
