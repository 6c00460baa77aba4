#include "properties/subjects/manifest/expression.h"
#include "properties/tests/parsers/harness.h"

namespace assay::fuzzing {
namespace {

void read_expression(std::string_view input) {
  const std::vector<std::string> names{"rows", "cols", "threads"};
  const Expression expression(std::string(input), {"k.toml"}, names);
  std::optional<Expression> negated;
  try {
    negated.emplace(fmt::format("0 - ({})", input), Origin(), names);
  } catch (const InputError& error) {
    require(std::string_view(error.what()).find(" over ") != std::string_view::npos,
            "in brackets it is refused, and not for a limit");
    return;
  }
  for (const Bindings& bindings : {Bindings{{"rows", 7}, {"cols", 4096}, {"threads", 32}},
                                   Bindings{{"rows", INT64_MAX}, {"cols", 0}}}) {
    const std::optional<int64_t> value = expression.try_evaluate(bindings);
    require(!value || expression.landmarks(bindings).contains(*value), "its value is no landmark");
    const bool has_opposite = value && *value != INT64_MIN;
    require(
        negated->try_evaluate(bindings) == (has_opposite ? std::optional(-*value) : std::nullopt),
        "in brackets it has another value");
  }
}

}  // namespace

Harness expression_harness() {
  return {read_expression,
          {"ceil_div(rows, threads / 32)", "cols % 4 == 0 && rows >= 2 || !(threads != 64)",
           "min(rows * cols, 65535, max(1, -cols + 9)) <= 3", "(rows < 1) + (cols > 2)",
           "(-9223372036854775807 - 1) / -1"}};
}

}  // namespace assay::fuzzing
