#pragma once

// Many forms of an instruction from a few patterns, and the bits to run them on.

#include <string>
#include <vector>

#include "core/base/util/text.h"

namespace assay {

using Forms = std::vector<std::string>;

/// Each <x|y> is either, and # is each of the widths.
inline void expand(const std::string& pattern, const std::vector<int>& widths, Forms& all) {
  const size_t open = pattern.find('<');
  if (open == std::string::npos) {
    for (const int width : widths) {
      std::string& form = all.emplace_back(pattern);
      for (size_t at = form.find('#'); at != std::string::npos; at = form.find('#'))
        form.replace(at, 1, std::to_string(width));
    }
    return;
  }
  const size_t close = pattern.find('>', open);
  for (const std::string_view choice :
       split(std::string_view(pattern).substr(open + 1, close - open - 1), '|'))
    expand(pattern.substr(0, open) + std::string(choice) + pattern.substr(close + 1), widths, all);
}

inline Forms of(const std::vector<int>& widths, std::initializer_list<std::string> patterns) {
  Forms all;
  for (const std::string& pattern : patterns) expand(pattern, widths, all);
  return all;
}

inline Forms operator+(Forms some, const Forms& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

/// SplitMix64.
inline uint64_t scrambled(uint64_t counter) {
  uint64_t x = (counter + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace assay
