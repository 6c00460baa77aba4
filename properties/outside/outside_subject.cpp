#include "properties/outside/outside_subject.h"

#include <algorithm>

namespace assay {
namespace {

Dim3 evaluate_extents(const std::vector<Expression>& extents, const Bindings& bindings) {
  const auto at = [&](size_t i) { return i < extents.size() ? extents[i].evaluate(bindings) : 1; };
  return {at(0), at(1), at(2)};
}

/// From the working folder if it lies in there, so that a history knows it however it was typed.
std::string target_for(const std::filesystem::path& file) {
  std::error_code ignored;
  const std::filesystem::path inner =
      absolute(file, ignored)
          .lexically_normal()
          .lexically_relative(std::filesystem::current_path(ignored));
  return inner.empty() || *inner.begin() == ".." ? file.lexically_normal() : inner;
}

}  // namespace

OutsideSubject::OutsideSubject(Manifest manifest)
    : Subject(target_for(manifest.file), manifest.specification->signature(), manifest.dtype,
              manifest.constraints.knobs, manifest.usage),
      manifest_(std::move(manifest)) {}

// Nobody states a kernel's tiles, so every number that could be one is taken for one.
std::vector<int64_t> OutsideSubject::strides_under(const Knobs& knobs) const {
  constexpr int64_t kLongest = int64_t{1} << 16;
  constexpr size_t kMostLiterals = 12;
  const auto is_plausible = [](int64_t stride) { return stride > 1 && stride <= kLongest; };
  std::set<int64_t> stated{kWarpSize};
  for (const auto& knob : knobs) stated.insert(knob.second);
  const auto take = [&](const std::vector<Expression>& expressions) {
    for (const Expression& expression : expressions) stated.merge(expression.landmarks(knobs));
  };
  take(manifest_.grid);
  take(manifest_.block);
  take(manifest_.constraints.required);
  for (const auto& define : manifest_.source.defines) take(define.second.holes());
  std::erase_if(stated, std::not_fn(is_plausible));

  std::vector<int64_t> strides;
  for (const int64_t stride : stated) strides.insert(strides.end(), {stride, stride, 4 * stride});
  std::set<int64_t> literals = manifest_.source.literals();
  std::erase_if(literals, std::not_fn(is_plausible));
  std::copy_n(literals.rbegin(), std::min(literals.size(), kMostLiterals),
              std::back_inserter(strides));
  return strides;
}

std::optional<Domain> OutsideSubject::domain(const Knobs& knobs) const {
  for (const auto& [name, value] : knobs) {
    const Knob* knob = find_named(this->knobs(), name);
    if (!knob || std::ranges::count(knob->choices, value) == 0) return std::nullopt;
  }
  return domains_.get(knobs, [&]() -> std::optional<Domain> {
    const bool has_all = knobs.size() == this->knobs().size();
    if (has_all && knobs != manifest_.witness.knobs && !manifest_.constraints.witness(knobs))
      return std::nullopt;
    Domain ranges = manifest_.constraints.sizes;
    for (auto& range : ranges) range.second.strides = strides_under(knobs);
    return ranges;
  });
}

bool OutsideSubject::allows(const Knobs& knobs, const Sizes& sizes) const {
  const Constraints& constraints = manifest_.constraints;
  return constraints.count_broken(constraints.bind(knobs, sizes)) == 0 &&
         specification().allows(sizes);
}

std::optional<Sizes> OutsideSubject::nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                                     const Domain& within) const {
  std::optional<Sizes> found = manifest_.constraints.nearest(knobs, sizes, within);
  return found && specification().allows(*found) ? found : std::nullopt;
}

bool OutsideSubject::allows_layout(const Case& test) const {
  const auto is_strided = [&](const auto& padding) {
    return usage().strided.contains(padding.first);
  };
  if (!std::ranges::all_of(test.paddings, is_strided) || (test.is_in_place && !usage().in_place))
    return false;
  const std::vector<PlanBuffer> all = laid_out(test);
  for (const PlanBuffer& buffer : all) {
    if (!buffer.overwrites) continue;
    if (buffer.shape != all[*buffer.overwrites].shape ||
        (buffer.padding > 0 && !usage().strided.contains(buffer.name)))
      return false;
  }
  return manifest_.constraints.count_broken(bind(test, all)) == 0;
}

std::vector<PlanBuffer> OutsideSubject::laid_out(const Case& test) const {
  std::vector<PlanBuffer> all = buffers(test.sizes);
  for (const auto& [name, padding] : test.paddings) find_named(all, name)->padding = padding;
  if (test.is_in_place) {
    PlanBuffer& output = *find_named(all, usage().in_place->output);
    const PlanBuffer* input = find_named(all, usage().in_place->input);
    output.overwrites = input - all.data();
    output.padding = input->padding;
  }
  return all;
}

Bindings OutsideSubject::bind(const Case& test, const std::vector<PlanBuffer>& buffers) const {
  Bindings bindings = manifest_.constraints.bind(test.knobs, test.sizes);
  for (const PlanBuffer& buffer : buffers)
    bindings[stride_name(buffer.name)] = buffer.row_length() + buffer.padding;
  return bindings;
}

OutsideSubject::Code OutsideSubject::code_for(const Bindings& bindings) const {
  Code code = builds_.get(manifest_.source.build_key(bindings), [&]() -> Code {
    try {
      auto [artifact, kernel] = manifest_.source.build(bindings, *usage().outside_on);
      for (size_t i = 0; const Argument& argument : manifest_.arguments) {
        const bool is_known = kernel && i < kernel->signature.size();
        artifact.parameters.push_back(
            argument.passed_as(is_known ? &kernel->signature[i++] : nullptr));
      }
      // Two manifests may call one function in two ways.
      artifact.fingerprint += target();
      return {std::make_shared<const Artifact>(std::move(artifact)), std::move(kernel)};
    } catch (const BuildError& error) {
      return {.error = error.what()};
    }
  });
  if (!code.artifact) throw BuildError("{}", code.error);
  return code;
}

std::optional<std::string> OutsideSubject::declaration(const Case& test) const {
  const Code code = code_for(bind(test, laid_out(test)));
  return code.kernel ? std::optional(declaration_of(*code.kernel)) : std::nullopt;
}

std::optional<std::string> OutsideSubject::find_inconsistency(const Case& test) const {
  const std::vector<PlanBuffer> all = laid_out(test);
  const Bindings bindings = bind(test, all);
  const Code code = code_for(bindings);
  return code.kernel ? find_mismatch(manifest_.arguments, *code.kernel, all, bindings)
                     : std::nullopt;
}

Plan OutsideSubject::plan(const Case& test) const {
  Plan plan{laid_out(test)};
  const Bindings bindings = bind(test, plan.buffers);
  const auto has_results = [](const PlanBuffer& buffer) {
    return is_result(buffer.role) && buffer.bytes() > 0;
  };
  if (std::ranges::none_of(plan.buffers, has_results)) return plan;

  const Launch launch{evaluate_extents(manifest_.grid, bindings),
                      evaluate_extents(manifest_.block, bindings),
                      manifest_.shared_bytes ? manifest_.shared_bytes->evaluate(bindings) : 0};
  if (launch.is_empty() &&
      std::ranges::any_of(test.sizes, [](const auto& size) { return size.second == 0; }))
    return plan;
  if (launch.shared_bytes < 0) throw LaunchError("shared_bytes is {}", launch.shared_bytes);
  check_launch(launch);

  const OutsideCode code = code_for(bindings).artifact;
  Step step{code, launch};
  for (size_t i = 0; const Argument& argument : manifest_.arguments)
    step.arguments.push_back(
        argument.value(code->parameters[i++].dtype, plan, bindings, test.scalars));
  plan.steps.push_back(std::move(step));
  return plan;
}

Contract OutsideSubject::contract(const Case& test) const {
  Contract promised = manifest_.contract;
  if (!manifest_.sum_depth) return promised;
  const std::optional<int64_t> depth =
      manifest_.sum_depth->try_evaluate(bind(test, laid_out(test)));
  if (depth.value_or(-1) < 0) {
    throw InputError("{}", manifest_.sum_depth->origin().says(
                               fmt::format("sum_depth is negative or has no value at {}",
                                           format_sizes(op().sizes, test.sizes))));
  }
  promised.sum_depth = depth;
  return promised;
}

}  // namespace assay
