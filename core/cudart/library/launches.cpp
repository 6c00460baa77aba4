// Launches in each of their forms.

#include <cstring>

#include "core/cudart/library/default_stream.h"
#include "core/cudart/library/launch_configuration.h"

namespace assay::cudart {
namespace {

Status launch(const char* caller, const void* function, const LaunchConfiguration& configuration,
              const void* const* arguments) {
  std::vector<CodeAddress> callers = take_callers_of_launch();
  const KernelInfo* kernel = find_kernel(caller, function);
  LaunchKernel request{0, configuration.shape_for(kernel), stream_of(configuration.stream)};
  if (kernel != nullptr) {
    if (arguments == nullptr && !kernel->parameter_bytes.empty())
      lack("a launch whose arguments are packed in one buffer");
    request.kernel = kernel->handle;
    for (const int64_t bytes : kernel->parameter_bytes) {
      const size_t first = request.words.size();
      request.words.resize(first + (bytes + 7) / 8);
      std::memcpy(request.words.data() + first, *arguments++, bytes);
    }
  }
  return ask(caller, std::move(request), nullptr, std::move(callers));
}

}  // namespace

ASSAY_EXPORT Status WITH_STREAM(cudaLaunchKernel)(const void* function, Dim grid, Dim block,
                                                  const void* const* arguments, size_t shared_bytes,
                                                  Handle stream) {
  return launch(__func__, function, {grid, block, shared_bytes, stream}, arguments);
}

ASSAY_EXPORT Status WITH_STREAM(__cudaLaunchKernel)(const void* kernel, Dim grid, Dim block,
                                                    const void* const* arguments,
                                                    size_t shared_bytes, Handle stream) {
  return WITH_STREAM(cudaLaunchKernel)(kernel, grid, block, arguments, shared_bytes, stream);
}

ASSAY_EXPORT Status WITH_STREAM(cudaLaunchCooperativeKernel)(const void* function, Dim grid,
                                                             Dim block,
                                                             const void* const* arguments,
                                                             size_t shared_bytes, Handle stream) {
  const LaunchAttribute cooperative{LaunchAttribute::cooperative, {1}};
  return launch(__func__, function, {grid, block, shared_bytes, stream, &cooperative, 1},
                arguments);
}

ASSAY_EXPORT Status WITH_STREAM(cudaLaunchKernelExC)(const LaunchConfiguration* configuration,
                                                     const void* function,
                                                     const void* const* arguments) {
  if (configuration == nullptr) return remembered(Status::invalid_value);
  return launch(__func__, function, *configuration, arguments);
}

ASSAY_EXPORT Status WITH_STREAM(cuLaunchKernel)(const void* function, unsigned grid_x,
                                                unsigned grid_y, unsigned grid_z, unsigned block_x,
                                                unsigned block_y, unsigned block_z,
                                                unsigned shared_bytes, Handle stream,
                                                const void* const* arguments) {
  return launch(__func__, function,
                {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream},
                arguments);
}

ASSAY_EXPORT Status WITH_STREAM(cuLaunchKernelEx)(const DriverConfiguration* configuration,
                                                  const void* function,
                                                  const void* const* arguments) {
  if (configuration == nullptr) return Status::invalid_value;
  return launch(__func__, function, configuration->widened(), arguments);
}

ASSAY_EXPORT Status WITH_STREAM(cudaGraphLaunch)(Handle graph, Handle stream) {
  return ask(__func__, LaunchGraph{graph, stream_of(stream)});
}

}  // namespace assay::cudart
