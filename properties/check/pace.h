#pragma once

#include <cstdint>

namespace assay {

/// Chooses the batches of one source in a check that runs until its time is up. New knobs cost a
/// compile, so between them it goes back to the latest, until compiling has had only a small share
/// of the time. Where compiling costs little, the batches simply come in order.
class Pace {
 public:
  int64_t next_batch();
  /// The first case of a batch is the one that compiles.
  void record(int64_t batch, double first_case_seconds, double seconds);

 private:
  int64_t started_ = 0;
  int64_t finished_ = 0;
  int64_t latest_ = 0;
  int64_t returns_ = 0;
  double compiling_seconds_ = 0;
  double seconds_ = 0;
};

}  // namespace assay
