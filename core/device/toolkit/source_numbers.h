#pragma once

// The numbers in a kernel's code. It may change course where a size passes any of them.

#include <cstdint>
#include <set>
#include <string_view>

namespace assay {

/// The whole numbers in C++ text that has no comments. A shift or a product of two counts as well.
std::set<int64_t> numbers_in_source(std::string_view text);

/// The integers that PTX compares something with, or takes a minimum, a maximum or a remainder by.
std::set<int64_t> numbers_compared_in_ptx(std::string_view ptx);

}  // namespace assay
