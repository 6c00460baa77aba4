#include <algorithm>
#include <regex>

#include "assay/catalog.h"
#include "core/base/error.h"
#include "core/catalog/catalog.h"
#include "properties/subjects/catalog/maths_subject.h"
#include "properties/subjects/program/program_op.h"
#include "properties/subjects/program/random_programs.h"

namespace assay {
namespace {

/// Targets and device symbols are made from it.
void require_plain_name(const char* what, const std::string& name) {
  if (!std::regex_match(name, std::regex("[a-z][a-z0-9_]*")))
    throw InputError("the {} {:?} must be a word of a-z, 0-9 and _", what, name);
}

Variant variant_for(const CatalogKernel& kernel) {
  require_plain_name("variant", kernel.variant);
  if (!kernel.body) throw InputError("the variant {} has no body", kernel.variant);
  const auto is_storage = [](DType dtype) { return dtype == DType::f32 || is_half(dtype); };
  if (kernel.dtypes.empty() || !std::ranges::all_of(kernel.dtypes, is_storage))
    throw InputError("the dtypes of {} must be some of f32, f16 and bf16", kernel.variant);
  if (kernel.knobs.empty()) throw InputError("the variant {} has no knobs", kernel.variant);
  for (const auto& [name, choices] : kernel.knobs) {
    if (choices.empty()) throw InputError("the knob {} has no choices", name);
    for (const int64_t choice : choices) Schedule().with({{name, choice}}).check();
  }
  // Nothing is known of how it takes a variance, so it has the radius that allows either way.
  Variant variant{.name = kernel.variant,
                  .knobs = kernel.knobs,
                  .listed = {kernel.on_gpu, kernel.on_cpu},
                  .dtypes = kernel.dtypes,
                  .merges_parts = true,
                  .is_added = true};
  for (Schedule& schedule : variant.listed) {
    schedule.variant = kernel.variant;
    schedule.check();
    if (find_named(kernel.knobs, "capacity") && schedule.capacity == 0)
      throw InputError("{} has the knob capacity, so both its schedules need one", kernel.variant);
  }
  return variant;
}

/// For a kernel of which no more is known than its op's formula.
auto plain_work(const OpSignature& op) {
  return [&op](const Schedule&, const Sizes& sizes) { return formula_steps(op, sizes); };
}

/// `own` for the schedules of one variant, and `others` for the rest.
template <class Result>
auto by_variant(const std::string& variant,
                const std::function<Result(const Schedule&, const Sizes&)>& others,
                const auto& own) {
  return [=](const Schedule& schedule, const Sizes& sizes) -> Result {
    return schedule.variant == variant ? own(schedule, sizes) : others(schedule, sizes);
  };
}

}  // namespace

void add_kernel(std::string_view op, const CatalogKernel& kernel) {
  const OpSignature& signature = op_named(op);
  Family family = family_of(op);
  const Variant variant = variant_for(kernel);
  if (find_named(family.variants, variant.name))
    throw InputError("{} already has a variant named {}", op, variant.name);
  family.variants.push_back(variant);
  // The op's first variant says which dtypes it has at all.
  std::erase_if(family.variants.back().dtypes, [&](DType dtype) {
    return std::ranges::count(family.variants.front().dtypes, dtype) == 0;
  });
  if (family.variants.back().dtypes.empty())
    throw InputError("{} comes in none of the dtypes of {}", op, variant.name);

  family.body = [kernel, others = family.body](Builder& k, const Operands& operands) {
    (k.schedule().variant == kernel.variant ? kernel.body : others)(k, operands);
  };
  using Depth = decltype(family.sum_depth);
  const Depth any_order = [&signature](const Schedule&, const Sizes& sizes) {
    return largest_buffer(signature, sizes);
  };
  if (family.sum_depth || kernel.sum_depth)
    family.sum_depth = by_variant(variant.name, family.sum_depth ? family.sum_depth : any_order,
                                  kernel.sum_depth ? kernel.sum_depth : any_order);
  if (family.work) family.work = by_variant(variant.name, family.work, plain_work(signature));
  put_family(std::move(family));
}

void add_op(std::string_view definition, const CatalogKernel& kernel) {
  const Variant variant = variant_for(kernel);
  const ProgramOp op{std::string(definition)};
  const std::string& name = op.signature().name;
  require_plain_name("op", name);
  if (name == kRandomPrograms || std::ranges::count(maths_functions(), name) > 0)
    throw InputError("the name {} is taken: call the op my_{}", name, name);
  op.add();
  put_family({.op = name,
              .category = "custom",
              .operation = "custom",
              .variants = {variant},
              .body = kernel.body,
              .tune =
                  [listed = variant.listed](Processor processor, DType, const Sizes&) {
                    return processor == Processor::gpu ? listed.front() : listed.back();
                  },
              .sum_depth = kernel.sum_depth,
              .work = plain_work(op_named(name)),
              .typical_sizes = op.typical_sizes()});
}

}  // namespace assay
