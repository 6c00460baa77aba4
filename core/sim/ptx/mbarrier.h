#pragma once

#include <bitset>

#include "core/sim/async_copies.h"

namespace assay::ptx {

/// An mbarrier in its first phase, and the bulk copies that it counts. They land only once every
/// thread of the block waits, so no thread can see them early by the luck of the order.
struct Mbarrier {
  struct Word {
    sim::AsyncCopies::End to;
    sim::AsyncCopies::End from;
    uint32_t bits = 0;
    sim::Undefined undefined;
    int thread = 0;
    sim::Site site = 0;
  };

  int64_t arrivals_left = 0;
  /// Those expected, less those that copies bring.
  int64_t bytes_left = 0;
  std::vector<Word> words;
  sim::BlockOrder::View view;
  std::bitset<device_limits::kThreads> waiting;
  /// The tests that have failed only because some thread was not yet waiting.
  int64_t delays = 0;

  bool is_complete() const { return arrivals_left == 0 && bytes_left == 0; }
};

}  // namespace assay::ptx
