#include "assay/conforms.h"

#include <bit>
#include <cfenv>

#include "core/base/error.h"
#include "core/base/util/parallel.h"
#include "core/base/util/text.h"
#include "core/device/cpu/function_device.h"
#include "core/device/hardware.h"
#include "properties/check/runner.h"
#include "properties/subjects/callable/function_subject.h"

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

void call_with_words(const AnyFunction& function, Arguments words) {
  std::vector<FunctionArgument> arguments;
  for (const uint64_t word : words)
    arguments.push_back(
        {std::bit_cast<void*>(word), std::bit_cast<int64_t>(word), std::bit_cast<double>(word)});
  function.call(arguments);
}

/// An option that differs from its default bounds the work.
CheckOptions check_options(const ConformsOptions& options) {
  // The function's buffers are in this process, so the ends of its ranges go no further.
  constexpr int64_t kMostElementsAtEnds = int64_t{1} << 22;
  const ConformsOptions usual;
  CheckOptions settings{.sampling = {.seed = options.seed, .max_elements = options.max_elements},
                        .cases = options.cases,
                        .most_elements = options.max_elements == usual.max_elements
                                             ? kMostElementsAtEnds
                                             : options.max_elements};
  if (options.cases == usual.cases) settings.default_steps = 2e9;
  return settings;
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
  const Subjects subjects{function_subject(specification, function.parameters, options)};
  const std::unique_ptr<Hardware> device = open_function_device([&](Arguments words) {
    const FloatMode callers(standard.before());
    call_with_words(function, words);
  });
  CheckResult result;
  // The function need not be safe to call from several threads.
  on_this_thread([&] { result = check(subjects, {device.get()}, check_options(options)).front(); });

  if (result.failure) return {false, true, explain_failure(*result.failure, options.seed)};
  const Tally& tally = result.tallies.front();
  if (result.verdict != Verdict::pass) {
    return {false, false,
            result.doubts.empty()
                ? fmt::format("could not decide any of {}", count_of(tally.total(), "case"))
                : "could not decide: " + result.doubts.front()};
  }
  std::string message = fmt::format("{} passed, and {} were undecided",
                                    count_of(tally.passed, "case"), tally.undecided);
  if (const Reach& reach = result.reach.front(); !reach.ran.empty())
    message += "\n  it ran with " + format_spans(reach.ran);
  for (const std::string& gap : result.gaps) message += "\n  not checked: " + gap;
  return {true, false, message};
}

}  // namespace assay::detail
