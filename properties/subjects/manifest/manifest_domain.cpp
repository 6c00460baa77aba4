#include "properties/subjects/manifest/manifest_domain.h"

#include <algorithm>

#include "core/device/toolkit/source_numbers.h"

namespace assay {

Bindings ManifestDomain::bind(const Case& test, std::span<const BufferDesc> buffers) const {
  Bindings bindings = manifest_.constraints.bind(test.knobs, test.sizes);
  for (const BufferDesc& buffer : buffers) bindings[stride_name(buffer.name)] = buffer.row_stride();
  return bindings;
}

ManifestDomain::Build ManifestDomain::build(const Bindings& bindings) const {
  Build built = builds_.get(manifest_.source.build_key(bindings), [&]() -> Build {
    try {
      auto [artifact, kernel, program] = manifest_.source.build(bindings, *manifest_.usage.only_on);
      for (size_t i = 0; const Argument& argument : manifest_.arguments) {
        const bool is_known = kernel && i < kernel->signature.size();
        artifact.parameters.push_back(
            argument.passed_as(is_known ? &kernel->signature[i++] : nullptr));
      }
      // Two manifests may call one function in two ways.
      artifact.fingerprint += manifest_.target;
      return {std::make_shared<const Artifact>(std::move(artifact)), std::move(kernel),
              std::move(program)};
    } catch (const BuildError& error) {
      return {.error = error.what()};
    }
  });
  if (!built.code) throw BuildError("{}", built.error);
  return built;
}

std::set<int64_t> ManifestDomain::stated_numbers(const Knobs& knobs) const {
  std::set<int64_t> all{kWarpSize};
  for (const auto& knob : knobs) all.insert(knob.second);
  const auto take = [&](const std::vector<Expression>& expressions) {
    for (const Expression& expression : expressions) all.merge(expression.landmarks(knobs));
  };
  take(manifest_.grid);
  take(manifest_.block);
  take(manifest_.constraints.required);
  take(manifest_.source.entry.holes());
  for (const auto& define : manifest_.source.defines) take(define.second.holes());
  return all;
}

// Nobody states a kernel's tiles, so every number that could be one is taken for one.
std::vector<int64_t> ManifestDomain::strides_under(const Knobs& knobs) const {
  constexpr int64_t kLongest = int64_t{1} << 16;
  constexpr size_t kMostLiterals = 12;
  const auto is_implausible = [](int64_t stride) { return stride <= 1 || stride > kLongest; };
  std::set<int64_t> given = stated_numbers(knobs);
  std::erase_if(given, is_implausible);
  std::vector<int64_t> strides;
  for (const int64_t stride : given) strides.insert(strides.end(), {stride, stride, 4 * stride});

  std::set<int64_t> literals = manifest_.source.numbers;
  std::erase_if(literals, is_implausible);
  std::copy_n(literals.rbegin(), std::min(literals.size(), kMostLiterals),
              std::back_inserter(strides));
  return strides;
}

std::set<int64_t> ManifestDomain::numbers(const Knobs& knobs) const {
  std::set<int64_t> all = stated_numbers(knobs);
  all.insert(manifest_.source.numbers.begin(), manifest_.source.numbers.end());
  const auto take = [&](const std::optional<Expression>& expression) {
    if (expression) all.merge(expression->landmarks(knobs));
  };
  take(manifest_.shared_bytes);
  for (const Argument& argument : manifest_.arguments) take(argument.expression);
  for (const auto& [name, range] : manifest_.constraints.sizes) {
    if (range.min == range.max) all.insert(range.min);
  }
  for (const auto& [name, listed] : manifest_.constraints.choices)
    all.insert(listed.begin(), listed.end());
  for (const auto& [name, range] : manifest_.usage.scalars) {
    if (range.min == range.max && std::abs(range.min) < 0x1p62F)
      all.insert(static_cast<int64_t>(range.min));
  }
  // The compiler has worked out what the source builds from macros and templates.
  try {
    const Sizes sizes = manifest_.constraints.witness(knobs).value_or(manifest_.witness.sizes);
    all.merge(numbers_compared_in_ptx(build(manifest_.constraints.bind(knobs, sizes)).code->ptx));
    return all;
  } catch (const Error&) {
    // The cases will report that it does not build.
    return all;
  }
}

std::optional<SizeRanges> ManifestDomain::ranges(const Knobs& knobs) const {
  for (const auto& [name, value] : knobs) {
    const Knob* knob = find_named(this->knobs(), name);
    if (!knob || std::ranges::count(knob->choices, value) == 0) return std::nullopt;
  }
  return ranges_.get(knobs, [&]() -> std::optional<SizeRanges> {
    const bool has_all = knobs.size() == this->knobs().size();
    if (has_all && knobs != manifest_.witness.knobs && !manifest_.constraints.witness(knobs))
      return std::nullopt;
    SizeRanges all = manifest_.constraints.sizes;
    for (auto& range : all) range.second.strides = strides_under(knobs);
    return all;
  });
}

bool ManifestDomain::allows(const Knobs& knobs, const Sizes& sizes) const {
  return manifest_.constraints.count_broken(manifest_.constraints.bind(knobs, sizes)) == 0;
}

std::optional<Sizes> ManifestDomain::nearest_allowed(const Knobs& knobs, const Sizes& sizes,
                                                     const SizeRanges& within) const {
  return manifest_.constraints.nearest(knobs, sizes, within);
}

void ManifestDomain::lay_out(const Case& test, std::vector<BufferDesc>& buffers) const {
  manifest_.buffers.lay_out(manifest_.constraints.bind(test.knobs, test.sizes), buffers);
}

bool ManifestDomain::allows_layout(const Case& test, std::span<const BufferDesc> buffers) const {
  return manifest_.constraints.count_broken(bind(test, buffers)) == 0;
}

}  // namespace assay
