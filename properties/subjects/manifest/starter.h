#pragma once

#include "core/base/op.h"

namespace assay {

/// A plain, right kernel with its manifest, to be saved as OP.cu and OP.toml.
struct Starter {
  std::string source;
  std::string manifest;
};

std::vector<std::string> ops_with_starters();

/// Throws InputError for an op that has none, or a dtype that is not f32, f16 or bf16.
Starter starter_for(const OpSignature& op, DType dtype);

}  // namespace assay
