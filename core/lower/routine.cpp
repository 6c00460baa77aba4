#include "core/lower/routine.h"

#include "core/catalog/selection.h"
#include "core/lower/callees.h"
#include "core/lower/catalog_match.h"
#include "core/lower/kernels.h"

namespace assay::lower {
namespace {

/// A call's scalars are passed by value, so nothing reads the buffers that were planned for them.
void drop_unread_stages(Routine& routine) {
  std::vector<bool> is_read(routine.program->value_count());
  for (const ValueId result : routine.results) is_read[result] = true;
  for (const Stage& stage : routine.stages) {
    for (const ValueId read : stage.reads) is_read[read] = true;
  }
  std::erase_if(routine.stages,
                [&](const Stage& stage) { return !stage.body && !is_read[stage.value]; });
}

class Compiler {
 public:
  Compiler(const tensor::Program& program, const Registry& registry, const Options& options)
      : program_(program), registry_(registry), options_(options), fusion_(program, options) {}

  Routine compile() {
    Routine routine{&program_};
    std::map<ValueId, size_t> scans;
    for (ValueId value = 0; value < program_.value_count(); ++value) {
      const tensor::Operation& operation = program_.operation_of(value);
      if (fusion_[value].placement == Placement::stored) {
        if (operation.is<tensor::Scan>()) scans[value] = routine.stages.size();
        routine.stages.push_back(stage_for(value));
      } else if (fusion_[value].placement == Placement::given) {
        if (operation.is<tensor::Constant>()) routine.constants.push_back(value);
        if (operation.is<tensor::Projection>())
          routine.stages[scans.at(operation.operands[0])].projections.push_back(value);
      }
    }
    routine.results = homes_of(program_.outputs());
    drop_unread_stages(routine);
    return routine;
  }

 private:
  ValueIds homes_of(ValueIds values) const {
    for (ValueId& value : values) value = fusion_.home_of(value).value();
    return values;
  }

  Stage stage_for(ValueId value) {
    const tensor::Operation& operation = program_.operation_of(value);
    Stage stage{value};
    if (const auto* scan = operation.as<tensor::Scan>()) {
      stage.reads = homes_of(operation.operands);
      stage.body =
          std::make_shared<const Routine>(lower::compile(*scan->body, registry_, options_));
      return stage;
    }
    if (program_.type_of(value).elements() > 0) stage.steps = steps_for(stage);
    for (const Step& step : stage.steps) {
      for (const auto& argument : step.arguments) {
        const auto* slot = std::get_if<BufferSlot>(&argument);
        if (slot && slot->index != value && slot->index != Stage::kScratch)
          stage.reads.push_back(static_cast<ValueId>(slot->index));
      }
    }
    return stage;
  }

  /// Also sets the scratch that they need.
  std::vector<Step> steps_for(Stage& stage) {
    const ValueId value = stage.value;
    const tensor::Operation& operation = program_.operation_of(value);
    if (operation.is<tensor::CustomCall>()) {
      const ResolvedCall call = resolve_call(registry_, program_, operation);
      return call_steps(stage, call.kernel, call.binding);
    }
    const auto is_in_memory = [&](ValueId input) { return fusion_.home_of(input).has_value(); };
    const auto binding = options_.use_catalog ? match_catalog(program_, value) : std::nullopt;
    if (binding && std::ranges::all_of(binding->inputs, is_in_memory))
      return call_steps(stage, catalog_kernel(*binding), *binding);
    if (operation.is<tensor::ScatterAdd>()) {
      stage.scratch = program_.type_of(value).elements();
      return scatter_steps(value);
    }
    return {compute_step(fusion_, value, value, operand_for(value), options_)};
  }

  Operand operand_for(ValueId value) const { return {value, program_.type_of(value).dtype()}; }

  const Program& catalog_kernel(const tensor::CallBinding& binding) {
    const std::tuple key{binding.op->name, binding.dtype, binding.sizes};
    auto known = catalog_kernels_.find(key);
    if (known == catalog_kernels_.end()) {
      const Request request{.dtype = binding.dtype,
                            .kind = kind_of(binding.op->name),
                            .sizes = binding.sizes,
                            .allows_tensor_cores = false};
      known =
          catalog_kernels_.emplace(key, make_entry(specialize(request, options_.processor)).program)
              .first;
    }
    return known->second;
  }

  std::vector<Step> call_steps(Stage& stage, const Program& kernel,
                               const tensor::CallBinding& binding) const {
    const ValueId value = stage.value;
    Plan call = Plan::for_op(*binding.op, binding.dtype, binding.sizes);
    call.add_step(kernel, binding.sizes, binding.scalars);
    std::vector<size_t> slots{value};
    for (const ValueId input : homes_of(binding.inputs)) slots.push_back(input);
    if (call.buffers.back().role == BufferRole::scratch) {
      slots.push_back(Stage::kScratch);
      stage.scratch = element_count(call.buffers.back().shape);
    }
    for (Step& step : call.steps) {
      for (auto& argument : step.arguments) {
        if (auto* slot = std::get_if<BufferSlot>(&argument)) slot->index = slots[slot->index];
      }
    }
    if (binding.op->result().role == BufferRole::accumulator) {
      call.steps.insert(call.steps.begin(),
                        copy_step(operand_for(value), std::nullopt,
                                  program_.type_of(value).elements(), options_));
    }
    return call.steps;
  }

  // Halves are summed in f32, and rounded once.
  std::vector<Step> scatter_steps(ValueId value) const {
    const tensor::Type& type = program_.type_of(value);
    const Operand sums =
        is_half(type.dtype()) ? Operand{Stage::kScratch, DType::f32} : operand_for(value);
    std::vector<Step> steps{
        compute_step(fusion_, value, program_.operation_of(value).operands[0], sums, options_)};
    if (program_.operand_type(value, 2).elements() > 0)
      steps.push_back(scatter_step(fusion_, value, sums, options_));
    if (is_half(type.dtype()))
      steps.push_back(copy_step(operand_for(value), sums, type.elements(), options_));
    return steps;
  }

  const tensor::Program& program_;
  const Registry& registry_;
  const Options& options_;
  Fusion fusion_;
  std::map<std::tuple<std::string, DType, Sizes>, Program> catalog_kernels_;
};

}  // namespace

Routine compile(const tensor::Program& program, const Registry& registry, const Options& options) {
  return Compiler(program, registry, options).compile();
}

}  // namespace assay::lower
