#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace assay {

/// XXH3, the same on every machine.
uint64_t hash64(std::string_view text);

/// 128 bits of XXH3 as 32 hexadecimal digits.
std::string digest(std::span<const std::byte> bytes);
inline std::string digest(std::string_view text) { return digest(std::as_bytes(std::span(text))); }

}  // namespace assay
