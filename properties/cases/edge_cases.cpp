#include <algorithm>

#include <map>
#include "properties/cases/placement.h"
#include "properties/cases/special_cases.h"

namespace assay {
namespace {

/// A range that nobody has stated has a real end only if a kernel's own bound makes one.
constexpr int64_t kMostImpliedElements = int64_t{1} << 24;

/// A launcher changes course where some bytes of shared memory no longer hold a row.
void add_counts_of_elements(std::set<int64_t>& numbers) {
  constexpr int64_t kKib = 1024;
  for (const int64_t bytes : std::set(numbers)) {
    if (bytes % kKib == 0 && bytes >= 16 * kKib && bytes < 256 * kKib)
      numbers.insert({bytes / 2, bytes / 4, bytes / 8});
  }
}

class EdgeFinder {
 public:
  EdgeFinder(const Subject& subject, const Sampling& sampling)
      : subject_(subject),
        placement_(subject, sampling),
        settings_(placement_.settings(subject.domain().is_stated() ? 16 : 2)) {}

  Edges find() && {
    for (const SizeSpec& size : subject_.op().sizes) add_ends(size.name);
    const auto ends = std::ssize(edges_.all);
    const std::set<int64_t> in_reference = subject_.reference().numbers();
    for (const Knobs& knobs : settings_) {
      std::set<int64_t>& own = numbers_[knobs] = subject_.domain().numbers(knobs);
      own.insert(in_reference.begin(), in_reference.end());
      if (subject_.usage().has_own_launches) add_counts_of_elements(own);
    }
    for (const SizeSpec& size : subject_.op().sizes) add_numbers(size.name);
    std::stable_sort(edges_.all.begin() + ends, edges_.all.end(),
                     [&](const Edge& a, const Edge& b) {
                       return subject_.work(a.knobs, a.sizes) < subject_.work(b.knobs, b.sizes);
                     });
    return std::move(edges_);
  }

 private:
  enum Direction : uint8_t { down, up };

  /// Sizes that the subject takes, with this one at `wanted`, or else as near as it can be on the
  /// side that `direction` names.
  std::optional<Edge> approach(const Knobs& knobs, const std::string& name, int64_t wanted,
                               Direction direction) const {
    const SizeRanges ranges = placement_.ranges(knobs);
    const SizeRange& own = ranges.at(name);
    if (direction == up ? wanted > own.max : wanted < own.min) return std::nullopt;
    wanted = std::clamp(wanted, own.min, own.max);
    Sizes sizes;
    // Two or three of the others leave nothing degenerate, unless they make a buffer too large.
    const int64_t few = wanted < int64_t{1} << 28 ? 3 : 1;
    for (const auto& [other, range] : ranges)
      sizes[other] = other == name ? wanted : std::clamp(few, range.min, range.max);

    SizeRanges exactly = ranges;
    exactly.at(name).min = exactly.at(name).max = wanted;
    SizeRanges one_side = ranges;
    (direction == up ? one_side.at(name).min : one_side.at(name).max) = wanted;
    // Another size may have to be 0 to let this one be `wanted`, and then nothing would run.
    for (SizeRanges* within : {&exactly, &one_side}) {
      for (auto& [other, range] : *within) {
        if (other != name) range.min = std::clamp<int64_t>(1, range.min, range.max);
      }
      if (std::optional<Sizes> found = subject_.nearest_allowed(knobs, sizes, *within))
        return Edge{name, false, knobs, std::move(*found)};
    }
    return std::nullopt;
  }

  bool fits_in_memory(const Edge& edge) const {
    const int64_t most =
        subject_.domain().is_stated() ? kMostElementsOnADevice : kMostImpliedElements;
    return edge.value() <= most && subject_.largest_buffer(edge.sizes) <= most;
  }

  /// Gives whether it is new.
  bool add(Edge edge) {
    if (!fits_in_memory(edge) || !seen_.emplace(edge.size, edge.value()).second) return false;
    edges_.all.push_back(std::move(edge));
    return true;
  }

  /// Knobs may bound a size, so each end is sought under many settings of them.
  void add_ends(const std::string& name) {
    for (const Direction direction : {up, down}) {
      std::optional<Edge> furthest;
      for (const Knobs& knobs : settings_) {
        std::optional<Edge> edge =
            approach(knobs, name, direction == up ? 0 : INT64_MAX / 4, direction);
        if (edge && (!furthest || (direction == up ? edge->value() < furthest->value()
                                                   : edge->value() > furthest->value())))
          furthest = std::move(edge);
      }
      if (!furthest) continue;
      furthest->is_end = true;
      if (direction == down) furthest->other_knobs = others_that_take(*furthest);
      add(std::move(*furthest));
    }
  }

  std::vector<Knobs> others_that_take(const Edge& edge) const {
    // Each of the largest cases takes seconds on a CPU.
    if (subject_.usage().only_on != Processor::gpu &&
        subject_.largest_buffer(edge.sizes) > kMostImpliedElements)
      return {};
    std::vector<Knobs> others = settings_;
    std::erase_if(others, [&](const Knobs& knobs) {
      return knobs == edge.knobs || !subject_.takes(knobs, edge.sizes);
    });
    // The least values give the most blocks.
    std::ranges::sort(others);
    return others;
  }

  void add_numbers(const std::string& name) {
    constexpr int kMostPerSize = 192;
    int added = 0;
    for (const Knobs& knobs : settings_) {
      const SizeRange range = placement_.ranges(knobs).at(name);
      for (const int64_t number : numbers_.at(knobs)) {
        if (!range.contains(number) || number > kMostElementsOnADevice ||
            !tried_.emplace(name, number).second)
          continue;
        if (added >= kMostPerSize) {
          edges_.left_out += 3;
          continue;
        }
        for (const auto& [wanted, direction] :
             {std::pair(number - 1, down), {number, down}, {number + 1, up}}) {
          if (std::optional<Edge> edge = approach(knobs, name, wanted, direction))
            added += add(std::move(*edge)) ? 1 : 0;
        }
      }
    }
  }

  const Subject& subject_;
  Placement placement_;
  std::vector<Knobs> settings_;
  /// The numbers in the source, the manifest and the reference, under each of those settings.
  std::map<Knobs, std::set<int64_t>> numbers_;
  std::set<std::pair<std::string, int64_t>> seen_;
  std::set<std::pair<std::string, int64_t>> tried_;
  Edges edges_;
};

}  // namespace

Edges edges_of(const Subject& subject, const Sampling& sampling) {
  return EdgeFinder(subject, sampling).find();
}

Case case_at(const Subject& subject, const Sampling& sampling, const Edge& edge) {
  Case test = Placement(subject, sampling)
                  .place_anyway(edge.knobs, edge.sizes, Placement::normal, edge.value());
  // Ends are few, so a program's are judged whole at the sizes at which an op's are.
  if (edge.is_end && subject.largest_buffer(edge.sizes) <= int64_t{1} << 22 &&
      is_judgeable_whole(subject, edge.sizes))
    test.is_sampled = false;
  return test;
}

std::vector<Case> probes_at(const Subject& subject, const Sampling& sampling, const Edge& edge) {
  const Placement placement(subject, sampling);
  std::vector<Case> cases;
  const auto add = [&](const Sizes& sizes, Placement::Data data) {
    Case test = placement.place_anyway(edge.knobs, sizes, data, edge.value());
    // A sample repeats a tile, which has no last column of its own.
    if (!test.is_sampled) cases.push_back(std::move(test));
  };
  for (const Knobs& knobs : edge.other_knobs)
    cases.push_back(placement.place_anyway(knobs, edge.sizes, Placement::normal, edge.value()));
  if (edge.value() >= kLongSum || subject.op().is_binning()) add(edge.sizes, Placement::probe);
  if (edge.value() >= kLongSum && subject.reference().has_fp8()) {
    for (const Placement::Data data : {Placement::signs, Placement::few_signs})
      cases.push_back(placement.place_anyway(edge.knobs, edge.sizes, data, edge.value()));
  }

  // With a table of one row, all the indices collide, and so fill any list that collects them.
  Sizes crowded = edge.sizes;
  bool ends_rows = false;
  for (const BufferSpec& spec : subject.op().buffers) {
    if (spec.indexed_axis != edge.size && crowded.contains(spec.indexed_axis))
      crowded[spec.indexed_axis] = 1;
    ends_rows = ends_rows || (spec.axes.size() > 1 && spec.axes.back() == edge.size);
  }
  const SizeRanges pinned = placement.ranges(edge.knobs);
  const auto is_allowed = [&](const auto& size) {
    return pinned.at(size.first).contains(size.second);
  };
  if (crowded != edge.sizes && std::ranges::all_of(crowded, is_allowed) &&
      subject.allows(edge.knobs, crowded))
    add(crowded, Placement::normal);
  if (ends_rows) add(edge.sizes, Placement::last_spike);
  return cases;
}

std::optional<Case> plainer_case(const Subject& subject, const Sampling& sampling,
                                 const Case& vacuous, int attempt) {
  // A row this long has a variance, and a softmax that is not 1.
  constexpr int64_t kLongEnough = 4;
  const Placement placement(subject, sampling);
  std::vector attempts{Placement::normal, Placement::positive, Placement::small};
  if (subject.reference().has_fp8()) attempts.insert(attempts.begin() + 1, Placement::few_signs);
  if (attempt >= std::ssize(attempts) || !sampling.pins.inputs.empty()) return std::nullopt;
  Case test = vacuous;
  if (attempt > 0) {
    const SizeRanges ranges = placement.ranges(test.knobs);
    Sizes sizes = test.sizes;
    for (auto& [name, size] : sizes)
      size = std::min(std::max(size, kLongEnough), ranges.at(name).max);
    const std::optional<Sizes> allowed = subject.nearest_allowed(test.knobs, sizes, ranges);
    if (allowed && subject.fits(test.knobs, *allowed, sampling.max_elements)) test.sizes = *allowed;
  }
  placement.set_data(test, attempts.at(attempt));
  return subject.takes(test) ? std::optional(std::move(test)) : std::nullopt;
}

}  // namespace assay
