#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/base/host_tensor.h"

namespace assay {

/// Reads NumPy's format, versions 1 to 3, in either byte order and either memory order.
/// Throws InputError naming the cause.
HostTensor decode_npy(std::string_view contents);
HostTensor read_npy(const std::filesystem::path& path);

/// NumPy has no bf16, so such a tensor is written as f32, which holds it exactly.
std::string encode_npy(const HostTensor& tensor);

}  // namespace assay
