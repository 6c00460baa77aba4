// Users keep these ids in their lists of known findings, so a change to the probes or to the text
// that is digested needs a line in the changelog.

#include "properties/fault_ids.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/hash.h"
#include "properties/gate/placement.h"
#include "properties/identity.h"

namespace assay {

struct FaultIds::Survey {
  struct Probe {
    /// The size that it varies, and its value; or no size, and the number of its kind of data.
    std::string axis;
    int64_t length;
    std::optional<FindingKind> failure;
    std::string manner;

    bool operator==(const Probe&) const = default;
  };

  /// None if they would take too long, or do not fail the same way twice.
  std::vector<Probe> probes;
};

namespace {

using Probe = FaultIds::Survey::Probe;

constexpr int64_t kMostProbedElements = int64_t{1} << 14;
/// A failure larger than this is not run again to learn what it needs.
constexpr int64_t kMostRerunElements = int64_t{1} << 21;
constexpr auto kProbedLengths = std::to_array<int64_t>(
    {0, 1, 2, 3, 4, 8, 15, 32, 33, 64, 127, 256, 257, 1024, 1031, 4096, 4099});
constexpr auto kProbedData = std::to_array<std::pair<Pattern, int>>({{Pattern::zeros, 0},
                                                                     {Pattern::constant, 0},
                                                                     {Pattern::last_spike, 8},
                                                                     {Pattern::offset, 12},
                                                                     {Pattern::negative, 8},
                                                                     {Pattern::wide, 20},
                                                                     {Pattern::masked, 0},
                                                                     {Pattern::special, 0},
                                                                     {Pattern::special, 1},
                                                                     {Pattern::special, 2},
                                                                     {Pattern::subnormal, 0},
                                                                     {Pattern::huge, 1}});

/// Each of these costs seconds, for the wait or for a new worker on the GPU.
bool is_costly(const Finding& finding, std::string_view backend) {
  return finding.kind == FindingKind::timeout ||
         (backend == "cuda" &&
          (finding.kind == FindingKind::crash || finding.kind == FindingKind::misaligned));
}

/// With ordinary values, in aligned buffers that have no padding.
Case plain_case(const Subject& subject, const Knobs& knobs, const Sizes& sizes) {
  const Sampling unseeded;
  const Case placed = Placement(subject, unseeded).place_anyway(knobs, sizes, Placement::normal, 0);
  Case test{knobs, sizes, placed.scalars, placed.inputs};
  for (auto& [name, input] : test.inputs) std::get<Recipe>(input).seed = hash64(name);
  test.runs = placed.runs;
  return test;
}

Case with_data(const Subject& subject, Case test, Pattern pattern, int level) {
  for (const BufferSpec& spec : subject.op().buffers) {
    if (spec.role != BufferRole::input || !spec.indexed_axis.empty()) continue;
    test.inputs[spec.name] = subject.usage().adapt(spec, {pattern, level, 1, hash64(spec.name)});
  }
  return test;
}

/// One size is varied at a time, and then the data, under the least knobs and the greatest.
std::vector<std::pair<Probe, Case>> probes_of(const Subject& subject) {
  constexpr int64_t kModestLength = 48;
  const Sampling unseeded;
  const Placement placement(subject, unseeded);
  std::vector<std::pair<Probe, Case>> all;
  for (const Knobs& knobs : placement.settings(2)) {
    const Domain domain = placement.domain(knobs);
    const Sizes modest = placement.modest(knobs, kModestLength);
    std::set<Sizes> seen;
    for (const auto& [axis, range] : domain) {
      for (const int64_t length : kProbedLengths) {
        Sizes wanted = modest;
        wanted[axis] = std::clamp(length, range.min, range.max);
        const std::optional<Sizes> sizes = subject.nearest_allowed(knobs, wanted, domain);
        if (sizes && subject.fits(knobs, *sizes, kMostProbedElements) && seen.insert(*sizes).second)
          all.emplace_back(Probe{axis, sizes->at(axis)}, plain_case(subject, knobs, *sizes));
      }
    }
    if (!subject.takes(knobs, modest) || !subject.fits(knobs, modest, kMostProbedElements))
      continue;
    for (int64_t index = 0; const auto& [pattern, level] : kProbedData)
      all.emplace_back(Probe{"", index++},
                       with_data(subject, plain_case(subject, knobs, modest), pattern, level));
  }
  return all;
}

/// On the last of the back ends.
std::optional<Finding> finding_of(const Subject& subject, const Case& test,
                                  const Backends& backends) {
  std::vector<Outcome> outcomes = run_trial(subject, test, backends);
  return outcomes.size() == backends.size() ? std::move(outcomes.back().finding) : std::nullopt;
}

std::vector<Probe> run_probes(const Subject& subject, const Backends& backends) {
  std::vector<Probe> results;
  for (auto& [probe, test] : probes_of(subject)) {
    if (const std::optional<Finding> finding = finding_of(subject, test, backends)) {
      if (is_costly(*finding, backends.back()->name())) return {};
      probe.failure = finding->kind;
      probe.manner = symptom_of(*finding) + finding->manner;
    }
    results.push_back(probe);
  }
  return results;
}

/// Which of the probes of sizes, or of data, give this kind of finding, and in what manners.
/// Empty if none does.
std::string map_of(const std::vector<Probe>& probes, FindingKind kind, bool is_of_sizes) {
  std::string map;
  std::set<std::string> manners;
  for (const Probe& probe : probes) {
    if (probe.failure != kind || probe.axis.empty() == is_of_sizes) continue;
    map += fmt::format(" {}={}", probe.axis, probe.length);
    manners.insert(probe.manner);
  }
  return map.empty() ? "" : fmt::format("{}: {}", map, fmt::join(manners, "; "));
}

/// Whether some size lies among those at which probes fail, or short of the next that passes.
bool is_near_failing_probes(const std::vector<Probe>& probes, FindingKind kind,
                            const Sizes& sizes) {
  return std::ranges::any_of(sizes, [&](const auto& size) {
    std::map<int64_t, bool> fails;
    for (const Probe& probe : probes) {
      if (probe.axis == size.first) fails[probe.length] |= probe.failure == kind;
    }
    if (fails.empty()) return false;
    const auto is_failing = [](const auto& length) { return length.second; };
    auto above = fails.lower_bound(size.second);
    auto below = fails.upper_bound(size.second);
    if (above == fails.end()) --above;
    if (below != fails.begin()) --below;
    return std::any_of(fails.begin(), std::next(above), is_failing) &&
           std::any_of(below, fails.end(), is_failing);
  });
}

/// The probes that fail as this failure does: for its sizes alone, or for its values. Empty if
/// there are none, as when it needs a layout of its buffers.
std::string extent_of(const Failure& failure, const std::vector<Probe>& probes,
                      const Backends& backends) {
  const Subject& subject = *failure.subject;
  const Case& original = failure.original;
  const FindingKind kind = failure.finding.kind;
  const auto fails = [&](const Case& test) {
    const std::optional<Finding> finding = finding_of(subject, test, backends);
    return finding && finding->kind == kind;
  };
  std::string by_sizes = is_near_failing_probes(probes, kind, original.sizes)
                             ? "sizes" + map_of(probes, kind, true)
                             : "";
  if (original.is_sampled || largest_buffer(subject.op(), original.sizes) > kMostRerunElements)
    return by_sizes;
  const Case plain = plain_case(subject, original.knobs, original.sizes);
  if (subject.takes(plain) && fails(plain)) return by_sizes;
  Case laid_out = original;
  std::tie(laid_out.inputs, laid_out.scalars) = std::tie(plain.inputs, plain.scalars);
  const std::string by_values = map_of(probes, kind, false);
  return by_values.empty() || (laid_out != plain && fails(laid_out)) ? "" : "values" + by_values;
}

}  // namespace

std::string FaultIds::of(const Failure& failure, const Backends& backends) {
  const Subject& subject = *failure.subject;
  std::string extent;
  if (!is_costly(failure.finding, failure.backend)) {
    const Backends some = backends_behind(failure, backends);
    const std::shared_ptr<const Survey> survey =
        surveys_.get({subject.target(), failure.backend}, [&] {
          Survey found{run_probes(subject, some)};
          if (!is_simulator(*some.back()) && run_probes(subject, some) != found.probes) found = {};
          return std::make_shared<const Survey>(std::move(found));
        });
    if (!survey->probes.empty()) extent = extent_of(failure, survey->probes, some);
  }
  if (extent.empty()) {
    extent = codes_.get(subject.target(), [&] {
      const std::string source = source_digest_of(subject);
      return source.empty() ? fingerprint_of(subject) : source;
    });
  }
  return digest(fmt::format("{}\n{} in {}", source_of(subject, failure.original),
                            name_of(failure.finding.kind), extent))
      .substr(0, 8);
}

}  // namespace assay
