#include "core/catalog/catalog.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/util/integer.h"
#include "core/catalog/target.h"

namespace assay {
namespace {

/// Checks the request, and fills in what it may leave out.
void complete(Instance& instance) {
  const Family& family = *instance.family;
  const Variant& variant = instance.variant();
  if (std::ranges::count(variant.dtypes, instance.dtype) == 0) {
    throw InputError("{} {} has no {} form", variant.name, family.op, name_of(instance.dtype));
  }
  if (instance.layer == Layer::authored && !(family.authored_body && instance.sizes)) {
    throw InputError("there is no authored {} of these sizes", family.op);
  }
  if (instance.sizes) family.signature().check(*instance.sizes);

  Schedule& schedule = instance.schedule;
  schedule.variant = variant.name;
  if (find_named(variant.knobs, "capacity") && schedule.capacity == 0) {
    if (!instance.sizes || variant.capacity_axis.empty())
      throw InputError("{} {} needs a capacity", variant.name, family.op);
    schedule.capacity = std::max<int64_t>(1, instance.sizes->at(variant.capacity_axis));
  }
  schedule.check();
}

Program build_program(const Instance& instance, const std::string& symbol,
                      const ir::Limits& limits) {
  const Family& family = *instance.family;
  const OpSignature& op = family.signature();
  const Sizes fixed = family.always_takes_sizes ? Sizes{} : instance.sizes.value_or(Sizes{});
  const auto with_operands = [&](const KernelBody& body) {
    return [&](Builder& k) { body(k, Operands(k, op, instance.dtype, fixed)); };
  };
  if (instance.layer == Layer::logical) {
    return LogicalProgram{symbol, with_operands(family.body)}.apply(instance.schedule, limits);
  }
  const int64_t threads = instance.schedule.threads.x;
  const Dim3 grid{ceil_div(element_count(op.result().shape(fixed)), threads)};
  return AuthoredProgram{symbol, grid, {threads}, with_operands(family.authored_body)}.build(
      limits);
}

Specialization describe(const Instance& instance, const Program& program) {
  Specialization result{instance.dtype, instance.family->operation};
  for (const BufferSpec& spec : instance.family->signature().buffers) {
    BufferShape shape{spec.name, spec.dtype(instance.dtype), {}};
    for (const std::string& axis : spec.axes) {
      shape.axes.push_back(
          {axis, instance.sizes ? std::optional(instance.sizes->at(axis)) : std::nullopt});
    }
    (is_result(spec.role) ? result.outputs : result.inputs).push_back(std::move(shape));
  }
  if (instance.sizes) result.launch = program.kernel().launch.resolve(*instance.sizes);
  if (instance.layer == Layer::logical) result.schedule = instance.schedule;
  return result;
}

Instance fixed(std::string_view op, Sizes sizes, Schedule schedule, Layer layer = Layer::logical) {
  Instance instance{&family_of(op), DType::f32, std::move(schedule), std::move(sizes), layer};
  complete(instance);
  return instance;
}

void list_family(const Family& family, std::vector<Instance>& instances) {
  const auto list = [&](DType dtype, const Schedule& schedule) {
    Instance instance{&family, dtype, schedule};
    complete(instance);
    if (std::ranges::count(instances, instance) == 0) instances.push_back(std::move(instance));
  };
  for (const DType dtype : family.variants.front().dtypes) {
    // These come first, so that the order is the same whichever of them suits this processor.
    for (const Variant& variant : family.variants) {
      if (std::ranges::count(variant.dtypes, dtype) == 0) continue;
      for (const Schedule& schedule : variant.listed) list(dtype, schedule);
    }
    for (const Processor processor : {Processor::gpu, Processor::cpu})
      list(dtype, family.tune(processor, dtype, family.typical_sizes));
  }
}

}  // namespace

const Variant& Instance::variant() const {
  if (schedule.variant.empty()) return family->variants.front();
  if (const Variant* found = find_named(family->variants, schedule.variant)) return *found;
  std::vector<std::string> names;
  for (const Variant& known : family->variants) names.push_back(known.name);
  throw InputError("{} has no variant '{}'; it has {}", family->op, schedule.variant,
                   fmt::join(names, ", "));
}

Entry make_entry(Instance instance, const ir::Limits& limits) {
  complete(instance);
  const std::string target = target_of(instance);
  Program program = build_program(instance, device_symbol(target), limits);
  Descriptor descriptor{.target = target,
                        .layer = instance.layer,
                        .category = instance.family->category,
                        .op = instance.family->op,
                        .specialization = describe(instance, program)};
  return {std::move(descriptor), std::move(program)};
}

const std::vector<Instance>& fixed_instances() {
  static const std::vector<Instance> instances = [] {
    const Sizes vector{{"n", 8}};
    const Sizes matrix{{"rows", 2}, {"cols", 4}};
    std::vector<Instance> all;
    for (const char* op : {"add", "axpy", "gelu", "relu", "silu"}) {
      all.push_back(fixed(op, vector, Schedule::thread_blocks(4)));
    }
    all.push_back(fixed("scale", vector, Schedule::thread_blocks(8), Layer::authored));
    for (const char* op : {"softmax", "log_softmax", "rmsnorm", "layernorm", "layernorm_affine"}) {
      all.push_back(fixed(op, matrix, Schedule::thread_blocks(4, 2)));
    }
    all.push_back(fixed("softmax", matrix, Schedule::thread_blocks(2, 2)));
    return all;
  }();
  return instances;
}

std::vector<Instance> listed_instances() {
  std::vector<Instance> all = fixed_instances();
  for (const Family& family : all_families()) list_family(family, all);
  return all;
}

}  // namespace assay
