#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reports/records/shard.h"

namespace assay {

/// Decides which cases come next. A shard's batches of a source are fixed, and go in order; only
/// how the time is shared between sources is not. For one thread at a time.
class Scheduler {
 public:
  struct Source {
    /// The same in every shard.
    std::string name;
    /// Its share of the time, before its record is taken into account.
    double size = 1;
    /// The cases that earlier runs have decided with its present kernels. Unset if its kernels
    /// are never the same twice.
    std::optional<int64_t> experience;
  };

  struct Batch {
    size_t source;
    int64_t first;
    int64_t end;
  };

  /// `cases` is for each source, over all shards.
  Scheduler(const std::vector<Source>& sources, Shard shard, int64_t cases);

  /// Nothing once every source is done.
  std::optional<Batch> next();
  void finish(const Batch& batch, double seconds);
  /// Gives it no more batches.
  void retire(size_t source) { accounts_.at(source).next_case = cases_; }

 private:
  struct Account {
    double weight;
    int64_t next_case;
    double seconds = 0;
    int64_t started = 0;
    int64_t finished = 0;

    double standing() const;
  };

  std::vector<Account> accounts_;
  int64_t stride_;
  int64_t cases_;
};

}  // namespace assay
