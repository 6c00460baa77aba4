#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace assay {

/// The spellings of an enum's values, in the order of their declaration.
template <class Enum, size_t Count>
struct EnumNames {
  std::array<std::string_view, Count> names;

  constexpr std::string_view operator[](Enum value) const {
    return names.at(static_cast<size_t>(value));
  }

  constexpr std::optional<Enum> parse(std::string_view text) const {
    for (size_t i = 0; i < Count; ++i) {
      if (names[i] == text) return static_cast<Enum>(i);
    }
    return std::nullopt;
  }
};

template <class Enum, class... Names>
constexpr auto enum_names(Names... names) {
  return EnumNames<Enum, sizeof...(Names)>{{names...}};
}

}  // namespace assay
