#include "python/engine/traced_reference.h"

#include "properties/subjects/program/program_reference.h"

namespace assay::python {
namespace {

/// Gives each draw the form that the reference's outlines have for it.
OpSignature with_forms(OpSignature draws,
                       const std::function<std::shared_ptr<const Outline>(const Sizes&)>& outline) {
  for (size_t i = 0; BufferSpec & draw : draws.buffers)
    draw.form = [outline, index = i++](const Sizes& sizes) { return outline(sizes)->forms[index]; };
  return draws;
}

}  // namespace

std::shared_ptr<const Reference> reference_of(const Trace& trace) {
  try {
    const tensor::ParsedProgram program =
        tensor::parse_program(trace.program, {.limits = kReferenceLimits});
    return std::make_shared<ProgramReference>("", program, std::nullopt, Sizes(), trace.results);
  } catch (const InputError& error) {
    throw Unavailable("the oracle cannot take the reference's trace: {}", error.what());
  }
}

TracedReference::TracedReference(OpSignature draws, DType dtype, Harness& harness,
                                 std::shared_ptr<const ListedDomain> domain, const Sizes& typical,
                                 const Sizes& others)
    : Reference(with_forms(std::move(draws), [this](auto& sizes) { return outline_at(sizes); }),
                dtype),
      harness_(harness),
      domain_(std::move(domain)),
      typical_(typical),
      costs_(typical, others, [this](const Sizes& sizes) { return program(sizes); }) {}

// The user's functions are never called with sizes that they were not promised.
std::shared_ptr<const Outline> TracedReference::outline_at(const Sizes& sizes) const {
  return outlines_.get(sizes, [&] {
    return std::make_shared<const Outline>(harness_.outline(domain_->nearest(sizes)));
  });
}

std::shared_ptr<const Reference> TracedReference::parsed(const Trace& trace) const {
  return programs_.get(trace.program, [&] { return reference_of(trace); });
}

std::shared_ptr<const Reference> TracedReference::traced_at(const Sizes& sizes) const {
  const std::shared_ptr<const Outline> outline = outline_at(sizes);
  return outline->trace ? parsed(*outline->trace) : nullptr;
}

std::vector<BufferDesc> TracedReference::buffers(const Sizes& sizes) const {
  std::vector<BufferDesc> all;
  for (const BufferSpec& draw : signature().buffers)
    all.push_back({draw.name, draw.dtype(dtype()), draw.shape(sizes), BufferRole::input});
  const std::shared_ptr<const Reference> traced = traced_at(sizes);
  if (!traced) {
    all.push_back({"the result", dtype(), {1}, BufferRole::output});
    return all;
  }
  for (BufferDesc& buffer : traced->buffers({})) {
    if (buffer.role == BufferRole::input) buffer.role = BufferRole::scratch;
    all.push_back(std::move(buffer));
  }
  return all;
}

int64_t TracedReference::largest_in_signature(const Sizes& sizes) const {
  return std::llround(std::min(costs_.largest_buffer(sizes), 0x1p62));
}

double TracedReference::formula_steps(const Sizes& sizes) const {
  return std::max(costs_.largest_buffer(sizes), work(sizes) / 2);
}

double TracedReference::work(const Sizes& sizes) const {
  // A trace has more steps than the same formula written by hand, and a kernel fuses them.
  constexpr double kOperationsPerElement = 4;
  return costs_.steps(sizes) / kOperationsPerElement;
}

double TracedReference::oracle_steps(const Sizes& sizes) const {
  const std::shared_ptr<const Reference> traced = traced_at(sizes);
  if (!traced) return HUGE_VAL;
  constexpr double kStepsPerOperation = 64;
  const std::shared_ptr<const tensor::Program> own = traced->program({});
  return steps_of(*own) + kStepsPerOperation * own->value_count();
}

std::pair<std::shared_ptr<const Reference>, OpCall> TracedReference::posed(
    const OpCall& call) const {
  const Posed& own = harness_.pose(call);
  std::shared_ptr<const Reference> traced = parsed(own.trace);
  OpCall inner{.op = &traced->signature(),
               .dtype = traced->dtype(),
               .buffers = own.arguments,
               .has_random_values = call.has_random_values && own.keeps_randomness};
  return {std::move(traced), std::move(inner)};
}

std::vector<HostTensor> TracedReference::true_results(const OpCall& call,
                                                      const Contract& contract) const {
  const auto [traced, inner] = posed(call);
  return traced->true_results(inner, contract);
}

std::vector<Outcome> TracedReference::judge(const OpCall& call, const KernelContract& contract,
                                            Candidates candidates) const {
  const auto [traced, inner] = posed(call);
  return traced->judge(inner, contract, candidates);
}

std::optional<ReferencePart> TracedReference::part(const Sizes& sizes,
                                                   const BufferWindow& window) const {
  if (outline_at(sizes)->depends_on_values) return std::nullopt;
  const size_t draws = signature().buffers.size();
  std::optional<ReferencePart> part =
      traced_at(sizes)->part({}, {window.buffer - draws, window.window});
  for (BufferWindow& source : part->sources) source.buffer += draws;
  return part;
}

std::shared_ptr<const tensor::Program> TracedReference::program(const Sizes& sizes) const {
  const std::shared_ptr<const Reference> traced = traced_at(sizes);
  if (!traced) {
    throw Unavailable("the reference reads values, and {} is too large for that",
                      format_sizes(signature().sizes, sizes));
  }
  return traced->program({});
}

bool TracedReference::has_fp8() const {
  const std::shared_ptr<const Outline> outline = outline_at(typical_);
  return (outline->trace && outline->trace->takes_fp8) || Reference::has_fp8();
}

std::set<int64_t> TracedReference::numbers() const {
  // A number that changes with the sizes is no constant of the reference's.
  std::set<int64_t> all = traced_at(typical_)->numbers();
  for (const auto& size : typical_) all.erase(size.second);
  Sizes larger = typical_;
  for (auto& size : larger) size.second += size.second / 2 + 1;
  if (const std::shared_ptr<const Reference> other = traced_at(larger)) {
    const std::set<int64_t> later = other->numbers();
    std::erase_if(all, [&](int64_t number) { return !later.contains(number); });
  }
  return all;
}

}  // namespace assay::python
