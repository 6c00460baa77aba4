#include "core/catalog/pointwise.h"

namespace assay {
namespace {

Schedule tune_pointwise(Processor processor, DType dtype, const Sizes& sizes) {
  if (processor == Processor::cpu) {
    return {.vector = 2 * kCpuLanes,
            .items = 512,
            .streaming = outgrows_cache(dtype, sizes.at("n")) ? 1 : 0};
  }
  return {.threads = {256}, .vector = gpu_lanes(dtype)};
}

}  // namespace

Family pointwise_family(std::string op, std::string operation, KernelBody body,
                        KernelBody authored) {
  return {.op = std::move(op),
          .category = "elementwise",
          .operation = std::move(operation),
          .variants =
              {{"tiled",
                {block_widths(), vector_widths(), {"items", {1, 2, 3, 4, 8}}, streaming_or_not()}}},
          .body = std::move(body),
          .authored_body = std::move(authored),
          .tune = tune_pointwise,
          .typical_sizes = {{"n", int64_t{1} << 26}}};
}

}  // namespace assay
