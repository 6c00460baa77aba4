#pragma once

#include <string_view>
#include <tuple>

namespace assay::tensor {

/// One keyword of an operation's call, and the member that holds its value. The parser and the
/// printer work from these, so they need not know each operation.
template <class Kind, class Field>
struct Keyword {
  std::string_view name;
  Field Kind::* member;
  bool is_required;
};

template <class Kind, class Field>
constexpr Keyword<Kind, Field> required(std::string_view name, Field Kind::* member) {
  return {name, member, true};
}

template <class Kind, class Field>
constexpr Keyword<Kind, Field> optional(std::string_view name, Field Kind::* member) {
  return {name, member, false};
}

/// Calls visit(name, field, is_required) for each keyword that the operation takes.
template <class Kind, class Visit>
void for_each_keyword(Kind& op, const Visit& visit) {
  const auto visit_one = [&](const auto& keyword) {
    if constexpr (requires { op.definition; }) {
      if (op.definition->takes(keyword.name))
        visit(keyword.name, op.*keyword.member, op.definition->needs(keyword.name));
    } else {
      visit(keyword.name, op.*keyword.member, keyword.is_required);
    }
  };
  if constexpr (requires { Kind::keywords(); })
    std::apply([&](const auto&... each) { (visit_one(each), ...); }, Kind::keywords());
}

}  // namespace assay::tensor
