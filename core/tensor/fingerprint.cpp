#include "core/tensor/fingerprint.h"

#include "core/base/util/hash.h"
#include "core/tensor/print.h"

namespace assay::tensor {

std::string fingerprint(const Program& program) {
  return digest(fmt::format("{}\n{}", kProductName, to_string(program)));
}

Stamp stamp(const Program& program) { return {std::string(kProductName), fingerprint(program)}; }

}  // namespace assay::tensor
