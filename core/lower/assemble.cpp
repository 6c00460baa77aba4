#include "core/lower/kernels.h"
#include "core/lower/routine.h"

namespace assay::lower {
namespace {

/// A place in the plan's buffers. When the last copy goes, a workspace is free for reuse.
using Slot = std::shared_ptr<const size_t>;
using Slots = std::vector<Slot>;

class Assembler {
 public:
  explicit Assembler(const Options& options) : options_(options) {}

  Plan assemble(const Routine& routine) && {
    const tensor::Program& program = *routine.program;
    Slots inputs;
    for (size_t i = 0; i < program.parameters().size(); ++i) {
      inputs.push_back(add(program.parameter_name(i), program.type_of(program.parameters()[i]),
                           BufferRole::input));
    }
    Slots outputs;
    std::map<ValueId, Slot> destinations;
    for (size_t i = 0; i < program.outputs().size(); ++i) {
      outputs.push_back(
          add(tensor::output_name(i), program.type_of(program.outputs()[i]), BufferRole::output));
      destinations.emplace(routine.results[i], outputs.back());
    }
    // What no kernel wrote in place is copied: a parameter, a carry, an output given twice.
    for (size_t i = 0; const Slot& result : run(routine, inputs, destinations)) {
      const tensor::Type& type = program.type_of(program.outputs()[i]);
      if (const size_t output = *outputs[i++]; *result != output && type.elements() > 0) {
        plan_.steps.push_back(copy_step({output, type.dtype()}, Operand{*result, type.dtype()},
                                        type.elements(), options_));
      }
    }
    return std::move(plan_);
  }

 private:
  Slot add(std::string name, const tensor::Type& type, BufferRole role) {
    bytes_ += type.bytes();
    if (bytes_ > kMaxPlanBytes) {
      throw tensor::TypeError(tensor::TypeError::over_limit,
                              "its buffers take over the limit of {} bytes", kMaxPlanBytes);
    }
    plan_.buffers.push_back({std::move(name), type.dtype(), type.shape(), role});
    return std::make_shared<size_t>(plan_.buffers.size() - 1);
  }

  // Only a buffer of the very same length is reused, so that the simulator's bounds stay exact.
  Slot borrow(DType dtype, int64_t elements) {
    std::vector<size_t>& spare = spare_[{dtype, elements}];
    if (spare.empty()) {
      spare.push_back(*add(fmt::format("workspace{}", plan_.buffers.size()),
                           tensor::Type(dtype, {{"n", elements}}), BufferRole::scratch));
    }
    const auto owner = std::make_shared<Loan>(spare);
    return {owner, &owner->index};
  }

  Slot constant(const tensor::Program& program, ValueId value) {
    Slot& slot = constants_[&program.operation_of(value)];
    if (!slot) {
      slot = add(fmt::format("constant{}", plan_.buffers.size()), program.type_of(value),
                 BufferRole::input);
      plan_.buffers.back().constant =
          std::make_shared<const HostTensor>(*program.constant_payload(value));
    }
    return slot;
  }

  /// Appends one run's steps. Values with a destination are written there. Gives the results.
  Slots run(const Routine& routine, Slots inputs,
            const std::map<ValueId, Slot>& destinations = {}) {
    const tensor::Program& program = *routine.program;
    std::vector<int> reads_left(program.value_count());
    for (const Stage& stage : routine.stages) {
      for (const ValueId read : stage.reads) ++reads_left[read];
    }
    for (const ValueId result : routine.results) ++reads_left[result];

    Slots slots(program.value_count());
    for (size_t i = 0; i < inputs.size(); ++i)
      slots[program.parameters()[i]] = std::move(inputs[i]);
    for (const ValueId value : routine.constants) slots[value] = constant(program, value);
    for (const Stage& stage : routine.stages) {
      const tensor::Type& type = program.type_of(stage.value);
      if (stage.body) {
        run_scan(program, stage, slots);
      } else {
        const auto destination = destinations.find(stage.value);
        slots[stage.value] = destination != destinations.end()
                                 ? destination->second
                                 : borrow(type.dtype(), type.elements());
        append(stage, slots);
      }
      for (const ValueId read : stage.reads) {
        if (--reads_left[read] == 0) slots[read].reset();
      }
    }
    return select(slots, routine.results);
  }

  // Each trip writes its carries to other buffers than it reads, and one that it leaves alone is
  // simply passed on.
  void run_scan(const tensor::Program& program, const Stage& stage, Slots& slots) {
    Slots carries = select(slots, stage.reads);
    const int64_t length = program.operation_of(stage.value).as<tensor::Scan>()->length;
    for (int64_t trip = 0; trip < length; ++trip) carries = run(*stage.body, std::move(carries));
    slots[stage.value] = carries.front();
    for (const ValueId value : stage.projections)
      slots[value] = carries[program.operation_of(value).as<tensor::Projection>()->carry];
  }

  void append(const Stage& stage, const Slots& slots) {
    Slot scratch;
    for (Step step : stage.steps) {
      for (auto& argument : step.arguments) {
        auto* slot = std::get_if<BufferSlot>(&argument);
        if (!slot) continue;
        if (slot->index == Stage::kScratch && !scratch) scratch = borrow(DType::f32, stage.scratch);
        slot->index = slot->index == Stage::kScratch ? *scratch : *slots[slot->index];
      }
      plan_.steps.push_back(std::move(step));
    }
  }

  static Slots select(const Slots& slots, const ValueIds& values) {
    Slots chosen;
    for (const ValueId value : values) chosen.push_back(slots[value]);
    return chosen;
  }

  /// Takes a spare buffer for as long as it lives.
  struct Loan {
    explicit Loan(std::vector<size_t>& pool) : spare(pool), index(pool.back()) { pool.pop_back(); }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() { spare.push_back(index); }

    std::vector<size_t>& spare;
    size_t index;
  };

  const Options& options_;
  Plan plan_;
  int64_t bytes_ = 0;
  std::map<std::pair<DType, int64_t>, std::vector<size_t>> spare_;
  std::map<const tensor::Operation*, Slot> constants_;
};

}  // namespace

Plan assemble(const Routine& routine, const Options& options) {
  return Assembler(options).assemble(routine);
}

}  // namespace assay::lower
