#include "properties/specification.h"

#include "core/catalog/catalog.h"
#include "core/lower/callees.h"
#include "oracle/program.h"
#include "properties/programs/program_subject.h"
#include "properties/programs/survey.h"

namespace assay {
namespace {

/// The oracle takes about as long over one element of another op as over this many multiply-adds.
constexpr double kProductsPerElement = 16;

class OpSpecification final : public Specification {
 public:
  OpSpecification(const OpSignature& op, DType dtype) : op_(op), dtype_(dtype) {}

  const OpSignature& signature() const override { return op_; }
  Sizes typical_sizes() const override { return family_of(op_.name).typical_sizes; }
  std::vector<PlanBuffer> buffers(const Sizes& sizes) const override {
    return Plan::for_op(op_, dtype_, sizes).buffers;
  }
  double work(const Sizes& sizes) const override {
    return std::max(static_cast<double>(largest_buffer(op_, sizes)),
                    formula_steps(op_, sizes) / kProductsPerElement);
  }

  std::vector<HostTensor> true_results(const OpCall& call,
                                       const Contract& contract) const override {
    return {true_result(call, contract)};
  }
  std::vector<Outcome> judge(const OpCall& call, const Contract& contract,
                             std::span<const std::vector<HostTensor>> candidates) const override {
    return judge_first_results(call, contract, candidates);
  }

 private:
  const OpSignature& op_;
  DType dtype_;
};

class ProgramSpecification final : public Specification {
 public:
  ProgramSpecification(std::string text, DType dtype, Sizes ambient)
      : text_(std::move(text)),
        dtype_(dtype),
        ambient_(std::move(ambient)),
        op_(signature_of(parse_and_check_calls(text_, ambient_, ambient_))) {
    std::erase_if(op_.buffers, [&](const BufferSpec& spec) {
      if (!spec.axes.empty() || spec.fixed_dtype != DType::f32) return false;
      const ScalarSpec* usual = find_named(op_named("layernorm").scalars, spec.name);
      op_.scalars.push_back(usual ? *usual : ScalarSpec{spec.name, ScalarRole::factor});
      return true;
    });
    for (BufferSpec& spec : op_.buffers) {
      if (spec.fixed_dtype == DType::f32) spec.fixed_dtype.reset();
    }
    for (SizeSpec& spec : op_.sizes) {
      if (ambient_.contains(spec.name)) spec.default_value.reset();
    }
  }

  const OpSignature& signature() const override { return op_; }
  Sizes typical_sizes() const override {
    constexpr int64_t kLong = 4096;
    Sizes sizes;
    for (const SizeSpec& spec : op_.sizes)
      sizes[spec.name] = spec.default_value.value_or(op_.sizes.size() == 1 ? kLong * kLong : kLong);
    return sizes;
  }
  bool allows(const Sizes& sizes) const override {
    try {
      at(sizes);
      return true;
    } catch (const InputError&) {
      return false;
    }
  }
  std::vector<PlanBuffer> buffers(const Sizes& sizes) const override {
    std::vector<PlanBuffer> all = Plan::for_op(op_, dtype_, sizes).buffers;
    const auto resolved = at(sizes);
    for (size_t i = 0; const tensor::ValueId output : resolved->program.outputs()) {
      const tensor::Type& type = resolved->program.type_of(output);
      all.push_back({tensor::output_name(i++), stored_as(type.dtype(), dtype_), type.shape(),
                     BufferRole::output});
    }
    return all;
  }
  double work(const Sizes& sizes) const override {
    constexpr double kOperationsPerElement = 2;
    return allows(sizes) ? estimate_steps(at(sizes)->program) / kOperationsPerElement : HUGE_VAL;
  }

  std::vector<HostTensor> true_results(const OpCall& call,
                                       const Contract& contract) const override {
    const auto resolved = at(call.sizes);
    const std::vector<HostTensor> inputs = parameters_of(resolved->program, call);
    const std::vector<PlanBuffer> all = buffers(call.sizes);
    std::vector<HostTensor> results;
    for (const BoundsTensor& bounds : evaluate(*resolved, inputs, contract)) {
      const PlanBuffer& buffer = all[op_.buffers.size() + results.size()];
      results.push_back(bounds.true_values(buffer.dtype, buffer.shape));
    }
    return results;
  }
  std::vector<Outcome> judge(const OpCall& call, const Contract& contract,
                             std::span<const std::vector<HostTensor>> candidates) const override {
    const auto resolved = at(call.sizes);
    const std::vector<HostTensor> inputs = parameters_of(resolved->program, call);
    return assay::judge(resolved->program, evaluate(*resolved, inputs, contract), candidates,
                        dtype_);
  }

 private:
  using Resolved = ProgramSubject::Resolved;

  std::shared_ptr<const Resolved> at(const Sizes& sizes) const {
    return resolved_.get(sizes, [&] {
      const tensor::Program program = parse_and_check_calls(text_, sizes, ambient_).program;
      return std::make_shared<const Resolved>(Resolved{program, lower::registry_for(program)});
    });
  }

  static std::vector<HostTensor> parameters_of(const tensor::Program& program, const OpCall& call) {
    std::vector<HostTensor> inputs;
    for (size_t i = 0; i < program.parameters().size(); ++i) {
      const std::string& name = program.parameter_name(i);
      inputs.push_back(call.scalars.contains(name)
                           ? HostTensor(DType::f32, {}, {call.scalars.at(name)})
                           : call.buffer(name));
    }
    return inputs;
  }

  Results evaluate(const Resolved& resolved, const std::vector<HostTensor>& inputs,
                   const Contract& contract) const {
    return evaluate_program(
        resolved.program, inputs,
        {.signatures = lower::signatures_in(resolved.registry), .contract = contract}, dtype_);
  }

  std::string text_;
  DType dtype_;
  Sizes ambient_;
  OpSignature op_;
  mutable Memo<Sizes, std::shared_ptr<const Resolved>> resolved_{32};
};

}  // namespace

std::shared_ptr<const Specification> Specification::of_op(const OpSignature& op, DType dtype) {
  return std::make_shared<OpSpecification>(op, dtype);
}

std::shared_ptr<const Specification> Specification::of_program(std::string text, DType dtype,
                                                               const Sizes& ambient) {
  return std::make_shared<ProgramSpecification>(std::move(text), dtype, ambient);
}

}  // namespace assay
