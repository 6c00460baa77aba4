#include "assay/conforms.h"

#include <bit>
#include <cfenv>

#include "app/embedding/function_subject.h"
#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/runtime/device_backend.h"
#include "core/runtime/function_device.h"
#include "properties/check.h"

namespace assay::detail {
namespace {

/// Sets the thread's floating-point mode for as long as it lasts.
class FloatMode {
 public:
  explicit FloatMode(const std::fenv_t* mode) {
    std::fegetenv(&before_);
    std::fesetenv(mode);
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() { std::fesetenv(&before_); }

  const std::fenv_t* before() const { return &before_; }

 private:
  std::fenv_t before_{};
};

std::shared_ptr<const Specification> specification_for(std::string_view text, DType dtype) {
  const bool is_program = text.find('\n') != std::string_view::npos;
  return is_program ? Specification::of_program(std::string(text), dtype, {})
                    : Specification::of_op(op_named(text), dtype);
}

void call_with_words(const AnyFunction& function, Arguments words) {
  std::vector<FunctionArgument> arguments;
  for (const uint64_t word : words)
    arguments.push_back(
        {std::bit_cast<void*>(word), std::bit_cast<int64_t>(word), std::bit_cast<double>(word)});
  function.call(arguments);
}

std::string explain_failure(const Failure& failure, uint64_t seed) {
  const OpSignature& op = failure.subject->op();
  std::string text = fmt::format("{} in {}\n  {}\n", name_of(failure.finding.kind), op.name,
                                 failure.finding.message);
  for (const std::string& line : describe(op, failure.shrunk)) text += fmt::format("  {}\n", line);
  return text + fmt::format("  shrunk from case {} of seed {}, at {}\n", failure.case_index, seed,
                            format_sizes(op.sizes, failure.original.sizes));
}

}  // namespace

Conformance check_function(std::string_view specification, const AnyFunction& function,
                           const ConformsOptions& options) {
  // The caller may flush subnormals, as -ffast-math has it do. Its function then does, and not the
  // oracle.
  const FloatMode standard(FE_DFL_ENV);
  if (options.cases < 1 || options.max_elements < 1)
    throw InputError("cases and max_elements must be at least 1");
  choice_among("dtype", options.dtype, {"f32", "f16", "bf16"});
  const DType dtype = *parse_dtype(options.dtype);
  const Subjects subjects{std::make_shared<FunctionSubject>(specification_for(specification, dtype),
                                                            dtype, function.parameters, options)};
  DeviceBackend backend(open_function_device([&](Arguments words) {
    const FloatMode callers(standard.before());
    call_with_words(function, words);
  }));

  CheckResult result;
  // The function need not be safe to call from several threads.
  on_this_thread([&] {
    result = check(subjects, {&backend},
                   {.sampling = {.seed = options.seed, .max_elements = options.max_elements},
                    .cases = options.cases})
                 .front();
  });
  if (result.failure) return {false, true, explain_failure(*result.failure, options.seed)};
  if (!result.obstacle.empty()) return {false, false, "could not decide: " + result.obstacle};
  const Tally& tally = result.tallies.front();
  if (!tally.has_passed())
    return {false, false,
            fmt::format("could not decide any of {}", count_of(tally.total(), "case"))};
  return {true, false,
          fmt::format("{} passed, and {} were undecided", count_of(tally.passed, "case"),
                      tally.undecided)};
}

}  // namespace assay::detail
