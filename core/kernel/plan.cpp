#include "core/kernel/plan.h"

#include "core/base/error.h"

namespace assay {
namespace {

BufferSlot bind_buffer(const ir::Parameter& parameter, const std::vector<BufferDesc>& buffers) {
  const BufferDesc* buffer = find_named(buffers, parameter.name);
  if (!buffer || buffer->dtype != parameter.dtype) {
    throw LaunchError("the kernel needs a buffer of {} named '{}'", name_of(parameter.dtype),
                      parameter.name);
  }
  return {static_cast<size_t>(buffer - buffers.data())};
}

Scalar bind_scalar(const ir::Parameter& parameter, const Sizes& sizes, const Scalars& scalars) {
  if (const auto size = sizes.find(parameter.name); size != sizes.end()) {
    return Scalar::from_integer(parameter.dtype, size->second);
  }
  if (const auto scalar = scalars.find(parameter.name); scalar != scalars.end()) {
    return Scalar::from_double(parameter.dtype, scalar->second);
  }
  throw LaunchError("the kernel needs a value for '{}'", parameter.name);
}

}  // namespace

const std::string& fingerprint_of(const KernelCode& code) {
  const auto* program = std::get_if<Program>(&code);
  return program ? program->fingerprint() : std::get<ExternalCode>(code)->fingerprint;
}

const std::vector<ir::Parameter>& parameters_of(const KernelCode& code) {
  const auto* program = std::get_if<Program>(&code);
  return program ? program->kernel().parameters : std::get<ExternalCode>(code)->parameters;
}

std::vector<uint64_t> Step::words(const std::function<uint64_t(size_t)>& address_of) const {
  std::vector<uint64_t> all;
  all.reserve(arguments.size());
  for (const auto& argument : arguments) {
    const auto* slot = std::get_if<BufferSlot>(&argument);
    all.push_back(slot ? address_of(slot->index) + slot->offset : std::get<Scalar>(argument).bits);
  }
  return all;
}

const Program& Step::program() const {
  if (const auto* external = std::get_if<ExternalCode>(&code))
    throw Unavailable("{} is not written in the kernel IR", (*external)->target);
  return std::get<Program>(code);
}

Plan Plan::for_op(const OpSignature& op, DType dtype, const Sizes& sizes) {
  Plan plan;
  for (const BufferSpec& spec : op.buffers) {
    plan.buffers.push_back({spec.name, spec.dtype(dtype), spec.shape(sizes), spec.role});
  }
  return plan;
}

void Plan::add_step(const Program& program, const Sizes& sizes, const Scalars& scalars) {
  const LaunchRule& rule = program.kernel().launch;
  Step step{program, rule.resolve(sizes), {}};
  if (step.launch.is_empty()) return;
  check_launch(step.launch);
  for (const ir::Parameter& parameter : program.kernel().op_parameters()) {
    if (parameter.is_buffer) {
      step.arguments.emplace_back(bind_buffer(parameter, buffers));
    } else {
      step.arguments.emplace_back(bind_scalar(parameter, sizes, scalars));
    }
  }
  if (rule.passes == 1) {
    steps.push_back(std::move(step));
    return;
  }
  step.arguments.emplace_back(BufferSlot{buffers.size()});
  buffers.push_back(
      {kPartialsParameter, DType::f32, {rule.partial_count(sizes)}, BufferRole::scratch});
  for (int64_t pass = 0; pass < rule.passes; ++pass)
    steps.emplace_back(step).arguments.emplace_back(Scalar::from_integer(DType::i32, pass));
}

}  // namespace assay
