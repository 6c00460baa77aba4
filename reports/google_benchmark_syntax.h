#pragma once

#include <string>
#include <string_view>

namespace assay {

/// Google Benchmark writes what JSON forbids: NaN and infinities, which become null, and in strings
/// any bytes at all, which are escaped or replaced. It may also repeat a key, of which the first
/// is kept. Lines keep their numbers.
std::string as_strict_json(std::string_view text);

}  // namespace assay
