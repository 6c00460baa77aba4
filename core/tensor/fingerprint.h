#pragma once

#include "core/tensor/program.h"

namespace assay::tensor {

inline constexpr std::string_view kProductName = "assay.tensor_program";

/// A digest of the product's name and of everything in the program. The same in every process.
std::string fingerprint(const Program& program);

struct Stamp {
  std::string product;
  std::string fingerprint;

  bool operator==(const Stamp&) const = default;
};

Stamp stamp(const Program& program);

}  // namespace assay::tensor
