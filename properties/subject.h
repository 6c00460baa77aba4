#pragma once

#include <filesystem>
#include <set>

#include "core/base/coverage.h"
#include "core/kernel/plan.h"
#include "oracle/oracle.h"
#include "properties/case.h"
#include "properties/usage.h"

namespace assay {

struct SizeRange {
  int64_t min;
  int64_t max;
  /// Lengths at whose multiples the kernel changes course: a vector, a block, a tile.
  std::vector<int64_t> strides;

  bool contains(int64_t size) const { return size >= min && size <= max; }
};

/// The sizes that a subject takes under one setting of its knobs.
using Domain = Named<SizeRange>;

/// With each range ending at its size.
Domain up_to(Domain domain, const Sizes& sizes);

/// For indices that must be in range, as none is of an empty table.
void rule_out_empty_tables(const OpSignature& op, Domain& domain);

/// Anything that can run a case. Checking, shrinking, replay and timing know only this.
/// Its members may be called from several threads.
class Subject {
 public:
  Subject(std::string target, OpSignature op, DType dtype, std::vector<Knob> knobs = {},
          Usage usage = {})
      : target_(std::move(target)),
        op_(std::move(op)),
        dtype_(dtype),
        knobs_(std::move(knobs)),
        usage_(std::move(usage)) {}
  virtual ~Subject() = default;

  const std::string& target() const { return target_; }
  /// Seeds its cases. It is the target, less any folder: moving a manifest changes none of them.
  std::string name() const {
    return manifest_file() ? manifest_file()->filename().string() : target_;
  }
  const OpSignature& op() const { return op_; }
  DType dtype() const { return dtype_; }
  /// What the generators vary besides the data. A subject with none is one kernel.
  const std::vector<Knob>& knobs() const { return knobs_; }
  const Usage& usage() const { return usage_; }
  bool is_outside() const { return usage_.outside_on.has_value(); }

  /// Nothing if the subject cannot take these knobs.
  virtual std::optional<Domain> domain(const Knobs& knobs) const = 0;
  /// Whether sizes that are each in the domain also go together.
  virtual bool allows(const Knobs& /*knobs*/, const Sizes& /*sizes*/) const { return true; }
  /// These sizes if they do, or else some nearby and `within` these ranges, if it can find any.
  virtual std::optional<Sizes> nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                               const Domain& /*within*/) const {
    return allows(knobs, sizes) ? std::optional(sizes) : std::nullopt;
  }
  /// Whether it takes the case's paddings, and its use in place.
  virtual bool allows_layout(const Case& test) const {
    return test.paddings.empty() && !test.is_in_place;
  }
  /// Whether Case::most_blocks means anything to it.
  virtual bool strides_over_grid(const Knobs& /*knobs*/) const { return false; }
  /// Where it is timed, and at which sizes.
  virtual bool suits(Processor /*processor*/) const { return true; }
  virtual Sizes typical_sizes() const;
  /// Those that its caller passes.
  virtual std::vector<PlanBuffer> buffers(const Sizes& sizes) const {
    return Plan::for_op(op_, dtype_, sizes).buffers;
  }
  /// Its buffers begin with the op's. Throws BuildError or LaunchError.
  virtual Plan plan(const Case& test) const = 0;
  virtual Contract contract(const Case& /*test*/) const { return {}; }
  /// Where what the subject declares about itself is untrue. Throws BuildError.
  virtual std::optional<std::string> find_inconsistency(const Case& /*test*/) const { return {}; }
  /// Roughly the elements that a run steps over, idle lanes included. Keeps generated cases quick.
  virtual double work(const Knobs& /*knobs*/, const Sizes& sizes) const {
    return static_cast<double>(largest_buffer(op(), sizes));
  }

  /// That of one tile.
  virtual double least_work(const Knobs& /*knobs*/) const { return 0; }

  /// The oracle's. A run has one result for each output, and the judge gives each run an outcome.
  virtual std::vector<HostTensor> true_results(const OpCall& call) const;
  virtual std::vector<Outcome> judge(const Case& test, const OpCall& call,
                                     std::span<const std::vector<HostTensor>> candidates) const;

  /// For a tensor program: what a case of it runs, and its text.
  virtual std::set<Cell> cells(const Case& /*test*/) const { return {}; }
  virtual std::optional<std::string> program_text() const { return std::nullopt; }
  /// For outside code: the file that describes it.
  virtual std::optional<std::filesystem::path> manifest_file() const { return std::nullopt; }

  /// The domain with these sizes fixed. Nothing if the subject cannot take them, or the knobs.
  std::optional<Domain> domain_at(const Knobs& knobs, const Sizes& sizes) const;
  bool takes(const Knobs& knobs, const Sizes& sizes) const {
    return domain_at(knobs, sizes) && (sizes.size() < op().sizes.size() || allows(knobs, sizes));
  }
  bool takes(const Case& test) const;
  /// Which promise about values, if any, the case's inputs break.
  std::optional<std::string> find_broken_promise(const Case& test) const;
  /// Whether no buffer is over `max_elements`, and idle lanes at most double that work, or
  /// else one tile is over that and the work is that of a few.
  bool fits(const Knobs& knobs, const Sizes& sizes, int64_t max_elements) const;

 private:
  std::string target_;
  OpSignature op_;
  DType dtype_;
  std::vector<Knob> knobs_;
  Usage usage_;
};

using Subjects = std::vector<std::shared_ptr<const Subject>>;

/// A case with the subject that it is for.
struct Trial {
  std::shared_ptr<const Subject> subject;
  Case test;
};

/// For runs of an op, which has one result.
std::vector<Outcome> judge_first_results(const OpCall& call, const Contract& contract,
                                         std::span<const std::vector<HostTensor>> candidates);

/// The most seconds that a run is given, unless its subject asks for more.
inline constexpr double kLongestRun = 10;

/// The subject's plan, with the case's offsets and runs, and a time limit.
Plan plan_case(const Subject& subject, const Case& test);

}  // namespace assay
