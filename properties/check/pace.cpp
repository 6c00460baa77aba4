#include "properties/check/pace.h"

#include "properties/cases/case_source.h"

namespace assay {

int64_t Pace::next_batch() {
  constexpr double kMostCompiling = 0.25;
  if (finished_ == 0) return started_++;
  // Those that other threads are compiling count too.
  const double pending = compiling_seconds_ / static_cast<double>(finished_) *
                         static_cast<double>(started_ - finished_);
  if (compiling_seconds_ + pending <= kMostCompiling * (seconds_ + pending) &&
      started_ < kBatchesInCycle)
    return started_++;
  return latest_ + ++returns_ * kBatchesInCycle;
}

void Pace::record(int64_t batch, double first_case_seconds, double seconds) {
  seconds_ += seconds;
  if (batch >= kBatchesInCycle) return;
  compiling_seconds_ += first_case_seconds;
  latest_ = batch;
  ++finished_;
}

}  // namespace assay
