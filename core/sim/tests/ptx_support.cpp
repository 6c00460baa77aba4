#include "core/sim/tests/ptx_support.h"

#include "core/base/util/hash.h"
#include "core/device/toolkit/nvrtc.h"

namespace assay {

ExternalCode external_code(const std::string& ptx, std::vector<ir::Parameter> parameters) {
  return std::make_shared<const Artifact>(Artifact{.target = "k.ptx",
                                                   .format = ArtifactFormat::cuda_module,
                                                   .entry_name = "k",
                                                   .parameters = std::move(parameters),
                                                   .payload = ptx,
                                                   .fingerprint = digest(ptx),
                                                   .ptx = ptx});
}

Plan plan_for_ptx(const std::string& ptx, std::vector<BufferDesc> buffers, const Launch& launch) {
  std::vector<ir::Parameter> parameters;
  Step step{ExternalCode(), launch};
  for (const BufferDesc& buffer : buffers) {
    step.arguments.emplace_back(BufferSlot{parameters.size()});
    parameters.push_back({buffer.name, buffer.dtype, true});
  }
  step.code = external_code(ptx, std::move(parameters));
  return {std::move(buffers), {std::move(step)}};
}

std::string ptx_kernel(const std::string& body, const std::string& declarations) {
  return fmt::format(
      ".version 8.7 .target sm_90a .address_size 64 {} "
      ".visible .entry k(.param .u64 dst, .param .u64 src) {{ .reg .b64 %dst, %src; "
      "ld.param.u64 %dst, [dst]; ld.param.u64 %src, [src]; {}\nret; }}\n",
      declarations, body);
}

std::string ptx_of_cuda(const std::string& source, std::vector<std::string> options) {
  return compile_cuda({"k.cu", source, "k", "k.toml", 1, std::move(options)}).ptx;
}

Device* gpu_or_skip() {
  try {
    return &test_device("cuda");
  } catch (const Unavailable& error) {
    [&] { GTEST_SKIP() << error.what(); }();
    return nullptr;
  }
}

std::string summary_of(const Execution& execution) {
  if (!execution.finding)
    return execution.shortfall.empty() ? "clean" : "undecided: " + execution.shortfall;
  return fmt::format("{}: {}", name_of(execution.finding->kind), execution.finding->message);
}

}  // namespace assay
