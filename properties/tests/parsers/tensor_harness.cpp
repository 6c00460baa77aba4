#include "core/tensor/parse.h"
#include "core/tensor/print.h"
#include "properties/tests/parsers/harness.h"

namespace assay::fuzzing {
namespace {

void read_program(std::string_view input) {
  // As a manifest gives them.
  const tensor::ParseOptions options{.ambient = {{"rows", 3}, {"cols", 5}}};
  std::optional<tensor::Program> program;
  try {
    program = tensor::parse_program(input, options).program;
    require(tensor::parse_program(to_string(*program)).program == *program,
            "its text reads back as another program");
  } catch (const tensor::ParseError& error) {
    require(!program, error.what());
    throw;
  } catch (const Error&) {
    require(false, "a refusal gives no line and column");
  }
}

}  // namespace

Harness tensor_harness() {
  std::vector<std::string> seeds = files_in("core/tensor/tests/frozen", ".tensor");
  std::ranges::move(files_in("examples", ".tensor"), std::back_inserter(seeds));
  for (const std::string& written : std::vector(seeds))
    seeds.push_back(to_string(tensor::parse_program(written).program));
  return {read_program, seeds};
}

}  // namespace assay::fuzzing
