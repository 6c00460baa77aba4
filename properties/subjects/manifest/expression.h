#pragma once

#include <set>

#include "core/base/op.h"
#include "properties/subjects/manifest/setting.h"

namespace assay {

/// The values that a manifest's expressions can name: sizes, knobs and row strides.
using Bindings = Named<int64_t>;

/// 64-bit integer arithmetic as in C, with ceil_div, min and max.
class Expression {
 public:
  /// Throws InputError, naming the line, if it is ill formed or uses a name that is not `known`.
  Expression(std::string text, Origin origin, const std::vector<std::string>& known);

  const std::string& text() const { return text_; }
  const Origin& origin() const { return origin_; }
  bool uses(std::string_view name) const;

  /// Nothing if it overflows, divides by zero or needs a name that is not bound.
  std::optional<int64_t> try_evaluate(const Bindings& bindings) const {
    return evaluate_parts(bindings).back();
  }
  /// Throws LaunchError instead.
  int64_t evaluate(const Bindings& bindings) const;
  /// The values of all its parts that have one.
  std::set<int64_t> landmarks(const Bindings& bindings) const;

 private:
  class Parser;

  /// Operands come before their operator. A leaf has a name or a number.
  struct Node {
    std::string op;
    size_t left = 0;
    size_t right = 0;
    std::string name;
    int64_t number = 0;
  };

  std::vector<std::optional<int64_t>> evaluate_parts(const Bindings& bindings) const;

  std::string text_;
  Origin origin_;
  std::vector<Node> nodes_;
};

}  // namespace assay
