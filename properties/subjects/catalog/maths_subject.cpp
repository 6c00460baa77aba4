#include "properties/subjects/catalog/maths_subject.h"

#include <fmt/format.h>

#include "core/base/target_prefix.h"
#include "core/catalog/catalog.h"
#include "core/kernel/print.h"

namespace assay {
namespace {

/// That of the catalog's activations, so that the function is compiled as it is there.
Schedule maths_schedule(Processor processor) {
  return family_of("relu").tune(processor, DType::f32, {{"n", 1}});
}

std::string maths_target(std::string_view function, Processor processor) {
  return fmt::format("{}maths.{}_{}_f32", kTargetPrefix, function,
                     to_string(maths_schedule(processor)));
}

OpSignature maths_signature(std::string_view function) {
  OpSignature op = op_named("relu");
  op.name = function;
  op.define(fmt::format("{}(src)", function));
  return op;
}

class MathsSubject final : public Subject {
 public:
  MathsSubject(ir::Unary function, Processor processor)
      : Subject({.target = maths_target(ir::mnemonic(function), processor),
                 .family = ir::mnemonic(function)},
                Reference::of_op(maths_signature(ir::mnemonic(function)), {}),
                std::make_shared<BoxDomain>(Domain::implied,
                                            SizeRanges{{"n", {0, INT32_MAX, {kWarpSize}}}})),
        program_(LogicalProgram{
            device_symbol(target()), [&](Builder& k) {
              const Operands a(k, op(), DType::f32, {});
              k.for_each(a.axis("n"), [&](const Index& i) {
                a.floats("dst").store(i, Float(unary(function.op, a.floats("src").load(i))));
              });
            }}.apply(maths_schedule(processor))) {}

  void run(const Case& test, Device& device, DeviceTensors tensors) const override {
    Plan plan = Plan::for_op(op(), dtype(), test.sizes);
    plan.add_step(program_, test.sizes);
    run_plan(plan, device, tensors);
  }

  KernelContract contract(const Case& /*test*/) const override {
    KernelContract promised{Contract::strict()};
    promised.rewrites = Rewrites::none;
    return promised;
  }

 private:
  Program program_;
};

}  // namespace

std::vector<std::string> maths_functions() {
  return {ir::Unary::kNames.names.begin(), ir::Unary::kNames.names.end()};
}

std::shared_ptr<const Subject> maths_subject(std::string_view function, Processor processor) {
  const std::vector<std::string> names = maths_functions();
  const auto found = std::ranges::find(names, function);
  if (found == names.end()) return nullptr;
  return std::make_shared<MathsSubject>(
      ir::Unary{static_cast<ir::Unary::Op>(found - names.begin())}, processor);
}

std::shared_ptr<const Subject> find_maths_subject(std::string_view target) {
  for (const std::string& function : maths_functions()) {
    for (const Processor processor : {Processor::cpu, Processor::gpu}) {
      if (short_target(maths_target(function, processor)) == short_target(target))
        return maths_subject(function, processor);
    }
  }
  return nullptr;
}

}  // namespace assay
