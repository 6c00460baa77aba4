// Each fault is put into the lowering, which random programs must then catch and shrink.

#include "core/device/tests/every_device.h"
#include "core/tensor/tests/support.h"
#include "properties/check/runner.h"
#include "properties/subjects/program/random_programs.h"

namespace assay {
namespace {

using namespace tensor;
using Lowering = ProgramSubject::Lowering;

/// Gives a wrong value for the operation, or nothing to leave it alone.
using Mistake =
    std::function<std::optional<ValueId>(const Emitter&, const Operation&, const Type&)>;

class MistakenLayer final : public RewritingLayer {
 public:
  MistakenLayer(tensor::Layer& next, Mistake mistake)
      : RewritingLayer(next), mistake_(std::move(mistake)) {}

  ValueId bind(Operation operation, Type type) override {
    const std::optional<ValueId> wrong = mistake_(below, operation, type);
    return wrong ? *wrong : RewritingLayer::bind(std::move(operation), std::move(type));
  }

 private:
  Mistake mistake_;
};

/// As a further layer at the top of the lowering's stack.
template <class Kind, class Function>
Lowering mistaking(Function function) {
  const Mistake mistake = [=](const Emitter& e, const Operation& operation, const Type& type) {
    const auto* op = operation.as<Kind>();
    return op ? function(e, *op, operation.operands, type) : std::optional<ValueId>();
  };
  return
      [=](const tensor::Program& program, const Registry& registry, const lower::Options& options) {
        const auto layer = [&](tensor::Layer& next) {
          return std::make_unique<MistakenLayer>(next, mistake);
        };
        return lower::to_plan(rewrite(program, {layer}), registry, options);
      };
}

Lowering editing_plans(const std::function<void(Plan&)>& edit) {
  return
      [=](const tensor::Program& program, const Registry& registry, const lower::Options& options) {
        Plan plan = lower::to_plan(program, registry, options);
        edit(plan);
        return plan;
      };
}

void edit_region(ir::Region& region, const std::function<void(ir::Region&)>& edit) {
  edit(region);
  for (ir::Instruction& instruction : region.instructions) {
    for (ir::Region& nested : instruction.regions) edit_region(nested, edit);
  }
}

Lowering editing_kernels(const std::function<void(ir::Region&)>& edit) {
  return editing_plans([=](Plan& plan) {
    for (Step& step : plan.steps) {
      ir::Kernel kernel = step.program().kernel();
      edit_region(kernel.body, edit);
      step.code = assay::Program(kernel);
    }
  });
}

/// The operations left after shrinking, with those in bodies but without parameters.
std::vector<std::string_view> shrunk_failure(const Lowering& lowering,
                                             FindingKind kind = FindingKind::mismatch) {
  const CaseSources sources{std::make_shared<RandomPrograms>(std::vector<DType>{}, lowering)};
  const CheckResult result = check(sources, {&test_device("sim")}, {.cases = 500}).front();
  if (!result.failure) throw Error("500 programs did not find the fault");
  const std::string text = *result.failure->subject->info().program_text;
  fmt::print("found by program {}:\n{}", result.failure->case_index + 1, text);
  EXPECT_EQ(name_of(result.failure->finding.kind), name_of(kind));
  std::vector<std::string_view> operations = mnemonics_of(parse_program(text).program);
  EXPECT_LE(operations.size(), 4);
  return operations;
}

using testing::Contains;
using testing::ElementsAre;
using Wrong = std::optional<ValueId>;

TEST(PlantedFault, ASwappedPermutation) {
  const auto swapped = [](const Emitter& e, Transpose op, const ValueIds& in,
                          const Type& type) -> Wrong {
    if (op.order.size() < 3) return std::nullopt;
    std::swap(op.order[0], op.order[1]);
    return e.reshape(e.transpose(in[0], op.order), type.axes());
  };
  EXPECT_THAT(shrunk_failure(mistaking<Transpose>(swapped)), ElementsAre("transpose"));
}

TEST(PlantedFault, AnInitAppliedTwice) {
  const auto twice = [](const Emitter& e, const Reduce& op, const ValueIds& in,
                        const Type&) -> Wrong {
    return e.reduce(op.op, e.reduce(op.op, in[0], in[1], op.axes), in[1], {});
  };
  EXPECT_THAT(shrunk_failure(mistaking<Reduce>(twice)), ElementsAre("reduce_sum"));
}

TEST(PlantedFault, ACarryOverwrittenBeforeTheOthersHaveReadIt) {
  const auto early = [](const Emitter& e, const Scan& op, const ValueIds& in,
                        const Type&) -> Wrong {
    Recorder recorder(op.body->name());
    const Emitter body(recorder);
    ValueIds carries;
    for (const ValueId carry : op.body->parameters())
      carries.push_back(body.emit(op.body->operation_of(carry)));
    carries[0] = emit_inline(body, *op.body, carries)[0];
    ValueIds next = emit_inline(body, *op.body, carries);
    next[0] = carries[0];
    return e.scan(recorder.finish(next), in, op.length);
  };
  EXPECT_THAT(shrunk_failure(mistaking<Scan>(early)), Contains("scan"));
}

TEST(PlantedFault, AScatterThatClampsInsteadOfDropping) {
  const auto clamping = [](const Emitter& e, const ScatterAdd& op, const ValueIds& in,
                           const Type&) -> Wrong {
    const ValueId clamped = e.binary(Binary::max, in[1], e.zeros(e.type_of(in[1])));
    return e.scatter_add(in[0], clamped, in[2], op.axis);
  };
  EXPECT_THAT(shrunk_failure(mistaking<ScatterAdd>(clamping)), ElementsAre("scatter_add"));
}

TEST(PlantedFault, AFloatTimesZeroSimplifiedToZero) {
  const auto zeroed = [](const Emitter& e, const Binary& op, const ValueIds& in,
                         const Type& type) -> Wrong {
    if (op.op != Binary::mul || !e.recorded().is_zero_constant(in[1])) return std::nullopt;
    return e.zeros(type);
  };
  EXPECT_THAT(shrunk_failure(mistaking<Binary>(zeroed)), ElementsAre("constant", "mul"));
}

TEST(PlantedFault, AnExponentialThatIsOffByOnePartInAHundredThousand) {
  const auto skewed = [](const Emitter& e, const Unary& op, const ValueIds& in,
                         const Type& type) -> Wrong {
    if (op.op != Unary::exp || type.dtype() != DType::f32) return std::nullopt;
    const ValueId exact = e.unary(op.op, in[0]);
    return e.binary(Binary::mul, exact, e.full_float(type, 1 + 1e-5));
  };
  EXPECT_THAT(shrunk_failure(mistaking<Unary>(skewed)), ElementsAre("exp"));
}

TEST(PlantedFault, ABufferReusedWhileItIsLive) {
  const auto merge_alike = [](Plan& plan) {
    std::map<std::pair<DType, Shape>, size_t> first;
    for (Step& step : plan.steps) {
      for (auto& argument : step.arguments) {
        auto* slot = std::get_if<BufferSlot>(&argument);
        const BufferDesc* buffer = slot ? &plan.buffers[slot->index] : nullptr;
        if (buffer && buffer->role == BufferRole::scratch)
          slot->index =
              first.try_emplace({buffer->dtype, buffer->shape}, slot->index).first->second;
      }
    }
  };
  shrunk_failure(editing_plans(merge_alike));
}

TEST(PlantedFault, AStrictComparisonInPlaceOfAWeakOne) {
  const auto strict = [](ir::Region& region) {
    for (ir::Instruction& instruction : region.instructions) {
      auto* compare = std::get_if<ir::Compare>(&instruction.operation);
      if (compare && compare->op == ir::Compare::ge) compare->op = ir::Compare::gt;
    }
  };
  shrunk_failure(editing_kernels(strict));
}

TEST(PlantedFault, AMissingBarrier) {
  const auto drop = [](ir::Region& region) {
    std::erase_if(region.instructions,
                  [](const auto& each) { return each.template is<ir::Barrier>(); });
  };
  shrunk_failure(editing_kernels(drop), FindingKind::race);
}

}  // namespace
}  // namespace assay
