// Users keep these ids in their lists of known findings, so a change to the probes or to the text
// that is digested needs a line in the changelog.

#include "properties/check/fault_ids.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "core/base/util/hash.h"
#include "properties/cases/placement.h"
#include "properties/check/identity.h"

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

/// On the last of the back ends.
std::optional<Finding> finding_of(const Subject& subject, const Case& test,
                                  const Devices& devices) {
  std::vector<Outcome> outcomes = run_trial(subject, test, devices);
  return outcomes.size() == devices.size() ? std::move(outcomes.back().finding) : std::nullopt;
}

/// Varies one size at a time, and then the data, under the least knobs and the greatest.
class Prober {
 public:
  Prober(const Subject& subject, const Devices& devices) : subject_(subject), devices_(devices) {}

  /// None if one of them fails in a costly way.
  std::vector<Probe> run() && {
    constexpr int64_t kModestLength = 48;
    const Sampling unseeded;
    const Placement placement(subject_, unseeded);
    for (const Knobs& knobs : placement.settings(2)) {
      knobs_ = knobs;
      domain_ = placement.ranges(knobs);
      modest_ = placement.modest(knobs, kModestLength);
      for (const auto& [axis, range] : domain_) vary_size(axis);
      vary_data();
    }
    return has_given_up_ ? std::vector<Probe>() : std::move(probes_);
  }

 private:
  /// For each length that has run along an axis.
  using Failures = std::map<int64_t, std::optional<FindingKind>>;

  /// Between two lengths that fare differently it bisects, so that a fault's edges are exact.
  void vary_size(const std::string& axis) {
    Failures failures;
    for (const int64_t length : kProbedLengths) try_length(axis, length, failures);
    for (auto low = failures.begin(); failures.size() > 1 && std::next(low) != failures.end();) {
      const auto high = std::next(low);
      if (low->second != high->second)
        try_length(axis, std::midpoint(low->first, high->first), failures);
      if (std::next(low) == high) ++low;
    }
  }

  void try_length(const std::string& axis, int64_t length, Failures& failures) {
    Sizes wanted = modest_;
    wanted[axis] = std::clamp(length, domain_.at(axis).min, domain_.at(axis).max);
    const std::optional<Sizes> sizes = subject_.nearest_allowed(knobs_, wanted, domain_);
    if (!sizes || failures.contains(sizes->at(axis)) ||
        !subject_.fits(knobs_, *sizes, kMostProbedElements))
      return;
    failures[sizes->at(axis)] = add({axis, sizes->at(axis)}, plain_case(subject_, knobs_, *sizes));
  }

  void vary_data() {
    if (!subject_.takes(knobs_, modest_) || !subject_.fits(knobs_, modest_, kMostProbedElements))
      return;
    const Case plain = plain_case(subject_, knobs_, modest_);
    for (int64_t index = 0; const auto& [pattern, level] : kProbedData)
      add({"", index++}, with_data(subject_, plain, pattern, level));
  }

  std::optional<FindingKind> add(Probe probe, const Case& test) {
    if (has_given_up_) return std::nullopt;
    if (const std::optional<Finding> finding = finding_of(subject_, test, devices_)) {
      has_given_up_ = is_costly(*finding, devices_.back()->name());
      probe.failure = finding->kind;
      probe.manner = symptom_of(*finding) + finding->manner;
    }
    return probes_.emplace_back(std::move(probe)).failure;
  }

  const Subject& subject_;
  const Devices& devices_;
  Knobs knobs_;
  SizeRanges domain_;
  Sizes modest_;
  std::vector<Probe> probes_;
  bool has_given_up_ = false;
};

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

/// Whether the nearest probes on each side of a length fail, of those that leave its remainder.
bool lies_among_failures(const std::map<int64_t, bool>& fails, int64_t length, int64_t modulus) {
  std::optional<bool> below;
  for (const auto& [other, has_failed] : fails) {
    if (other % modulus != length % modulus) continue;
    if (other >= length) return has_failed && (other == length || below.value_or(true));
    below = has_failed;
  }
  return below.value_or(false);
}

/// Whether the probes of some size account for a failure. A fault may follow a size's remainder.
bool is_near_failing_probes(const std::vector<Probe>& probes, FindingKind kind,
                            const Sizes& sizes) {
  for (const auto& [axis, length] : sizes) {
    std::map<int64_t, bool> fails;
    for (const Probe& probe : probes) {
      if (probe.axis == axis) fails[probe.length] |= probe.failure == kind;
    }
    for (const int64_t modulus : {1, 2, 4, 8}) {
      if (lies_among_failures(fails, length, modulus)) return true;
    }
  }
  return false;
}

/// The probes that fail as this failure does: for its sizes alone, or for its values. Empty if
/// there are none, as when it needs a layout of its buffers.
std::string extent_of(const Failure& failure, const std::vector<Probe>& probes,
                      const Devices& devices) {
  const Subject& subject = *failure.subject;
  const Case& original = failure.original;
  const FindingKind kind = failure.finding.kind;
  const auto fails = [&](const Case& test) {
    const std::optional<Finding> finding = finding_of(subject, test, devices);
    return finding && finding->kind == kind;
  };
  std::string by_sizes = is_near_failing_probes(probes, kind, original.sizes)
                             ? "sizes" + map_of(probes, kind, true)
                             : "";
  if (original.is_sampled || subject.largest_buffer(original.sizes) > kMostRerunElements)
    return by_sizes;
  const Case plain = plain_case(subject, original.knobs, original.sizes);
  if (subject.takes(plain) && fails(plain)) return by_sizes;
  Case laid_out = original;
  std::tie(laid_out.inputs, laid_out.scalars) = std::tie(plain.inputs, plain.scalars);
  const std::string by_values = map_of(probes, kind, false);
  return by_values.empty() || (laid_out != plain && fails(laid_out)) ? "" : "values" + by_values;
}

}  // namespace

std::string FaultIds::of(const Failure& failure) {
  const Subject& subject = *failure.subject;
  std::string extent;
  if (!is_costly(failure.finding, failure.backend)) {
    const Devices& some = failure.devices;
    const std::shared_ptr<const Survey> survey =
        surveys_.get({subject.target(), failure.backend}, [&] {
          Survey found{Prober(subject, some).run()};
          if (!some.back()->is_simulated() && Prober(subject, some).run() != found.probes)
            found = {};
          return std::make_shared<const Survey>(std::move(found));
        });
    if (!survey->probes.empty()) extent = extent_of(failure, survey->probes, some);
  }
  if (extent.empty()) {
    extent = codes_.get(subject.target(), [&] {
      const std::string source = subject.info().source_digest;
      return source.empty() ? fingerprint_of(subject) : source;
    });
  }
  return digest(fmt::format("{}\n{} in {}", source_of(subject, failure.original),
                            name_of(failure.finding.kind), extent))
      .substr(0, 8);
}

}  // namespace assay
