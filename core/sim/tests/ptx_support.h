#pragma once

#include "core/device/tests/every_device.h"

namespace assay {

/// The kernel `k` of a module.
ExternalCode external_code(const std::string& ptx, std::vector<ir::Parameter> parameters);

/// One launch of the kernel `k`, whose parameters are these buffers.
Plan plan_for_ptx(const std::string& ptx, std::vector<BufferDesc> buffers, const Launch& launch);

/// `body` as the kernel `k` of a module whose line 1 it starts on. The first two parameters are in
/// %dst and %src.
std::string ptx_kernel(const std::string& body, const std::string& declarations = "");

/// The PTX of k.cu, whose kernel `k` has C linkage. Throws Unavailable without NVRTC.
std::string ptx_of_cuda(const std::string& source, std::vector<std::string> options = {});

/// Null, having marked the test as skipped, if there is none.
Device* gpu_or_skip();

/// "race: thread 0 ...", or "clean".
std::string summary_of(const Execution& execution);

}  // namespace assay
