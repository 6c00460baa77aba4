#pragma once

#include <cstdint>

namespace assay {

/// One of several parts of a campaign, counting from 0.
struct Shard {
  int64_t index = 0;
  int64_t count = 1;
};

}  // namespace assay
