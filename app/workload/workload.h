#pragma once

#include "app/workload/given.h"
#include "core/catalog/family.h"
#include "core/catalog/tuning_table.h"
#include "properties/cases/case_source.h"

namespace assay {

/// The subjects that a command is to work on, and what the user has fixed for them.
struct Workload {
  Options options;
  Subjects subjects;
  Given given;
  /// Whether the one word given was the name of an op.
  bool is_op = false;
  bool has_random_programs = false;
  /// Where an op is named with all its sizes: the targets that `specialize` gives, and for what.
  std::set<std::pair<std::string, Processor>> picks;
  /// Those of them that the tuning table chose.
  std::set<std::string> tuned_picks;
  /// Unset until tuning() has read it.
  mutable std::optional<TuningTable> table;

  /// Throws InputError, or Unavailable if nothing is left.
  static Workload from(const Options& options, const Subjects& known, bool may_lack_table = false);
  /// The same, but no words mean random programs too, unless the user has fixed something.
  static Workload for_campaign(Options options, const Subjects& known);

  /// This machine's part of the user's table. Throws InputError.
  const TuningTable& tuning() const;

  /// Leaves each op that has picks only those for these processors, and what is named besides.
  void keep_picks(const std::set<Processor>& processors);

  /// One for each subject, and then one for the random programs.
  CaseSources sources() const;

  /// Throws InputError, for a command that they mean nothing to.
  void refuse_random_programs() const;

  /// The one subject meant: the target or program that was named, or else the op's specialization
  /// for the sizes and knobs given. Sizes that were not given are the typical ones.
  std::shared_ptr<const Subject> single(Processor processor) const;
};

}  // namespace assay
