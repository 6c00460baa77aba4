#include "core/base/target_prefix.h"
#include "core/catalog/target.h"
#include "core/lower/callees.h"
#include "core/lower/lower.h"
#include "core/tensor/tests/support.h"

namespace assay::lower {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kInputs =
    "size r = 100, c = 300; input x: f32[r, c], y: f32[r, c], w: f32[c], ids: i32[r];";

Plan plan_of(const std::string& statements, const Options& options = {}) {
  const tensor::Program program = tensor::program_of(kInputs + statements);
  return to_plan(program, registry_for(program), options);
}

std::vector<std::string> kernels_of(const std::string& statements, const Options& options = {}) {
  std::vector<std::string> names;
  for (const Step& step : plan_of(statements, options).steps)
    names.push_back(step.program().kernel().name);
  return names;
}

int64_t count_workspaces(const Plan& plan) {
  return std::ranges::count(plan.buffers, BufferRole::scratch, &BufferDesc::role);
}

TEST(Fusion, ElementwiseBroadcastAndLayoutChainsJoinTheirConsumer) {
  const std::string chain =
      "t = transpose(exp(x) * w + y, to=[c, r]); output reshape(-t, to=[n=r * c])";
  EXPECT_THAT(kernels_of(chain), ElementsAre("tensor_neg"));
  EXPECT_EQ(kernels_of(chain, {.fuse = false}).size(), 7);
  EXPECT_THAT(kernels_of("output sqrt(reduce_sum(x * y + w, over=[r]))"),
              ElementsAre("tensor_sqrt"));
  EXPECT_THAT(kernels_of("output sqrt(reduce_max(x * y + w, over=[c]))"),
              ElementsAre("tensor_sqrt"));
}

TEST(Fusion, ANormalizationIsOneKernelWithNoWorkspace) {
  const Plan plan = plan_of(
      "d = x - reduce_sum(x, over=[c]) / c; output w * d / sqrt(reduce_sum(d * d, over=[c]) / c + "
      "1e-5)");
  EXPECT_EQ(plan.steps.size(), 1);
  EXPECT_EQ(count_workspaces(plan), 0);
}

TEST(Fusion, NeverRepeatsWork) {
  EXPECT_THAT(kernels_of("output x * exp(w)"), ElementsAre("tensor_exp", "tensor_mul"));
  EXPECT_THAT(kernels_of("e = exp(x); output -e, abs(e)"),
              ElementsAre("tensor_exp", "tensor_neg", "tensor_abs"));
}

TEST(Fusion, LeavesNoLargeTensorToOneBlock) {
  const Plan plan = plan_of("input z: f32[n=1000000]; output z - reduce_max(z, over=[n])");
  EXPECT_GT(plan.steps.back().launch.grid.count(), 100);
}

TEST(Lowering, PicksCatalogKernelsWhereOneFits) {
  const std::vector<std::pair<std::string, std::string>> uses{
      {"x + y", "add"},
      {"reduce_sum(x, over=[c])", "row_sum"},
      {"reduce_max(reshape(x, to=[a=r, b=3, d=100]), over=[b, d])", "row_max"},
      {"reduce_min(x, over=[c])", "row_min"},
      {"transpose(x, to=[c, r])", "transpose"},
      {"dot_general(x, w, contract=[c])", "matmul"},
      {"gather(x, ids, axis=r)", "gather"},
      {"scatter_add(x, ids, y, axis=r)", "scatter_add"},
      {"sparse_cross_entropy(x, ids, axis=c)", "cross_entropy"}};
  for (const auto& [expression, op] : uses) {
    EXPECT_THAT(kernels_of("output " + expression), ElementsAre(HasSubstr(op + "_family")));
    EXPECT_THAT(kernels_of("output " + expression, {.use_catalog = false}),
                testing::Each(testing::StartsWith("tensor_")));
  }
  EXPECT_THAT(kernels_of("output dot_general(x, reshape(y, to=[s=r, c]), contract=[c])"),
              ElementsAre(HasSubstr("transpose_family"), HasSubstr("matmul_family")));
  EXPECT_THAT(kernels_of("output reduce_sum(x, 1, over=[c])"), ElementsAre("tensor_reduce_sum"));
}

TEST(Lowering, ReusesBuffers) {
  std::string chain = "x";
  for (int i = 0; i < 50; ++i) chain = fmt::format("sin({})", chain);
  const Plan plan = plan_of("output " + chain, {.fuse = false});
  EXPECT_EQ(plan.steps.size(), 50);
  EXPECT_EQ(count_workspaces(plan), 2);
}

TEST(Lowering, AScanIsOneKernelLaunchedOverTwoBuffersAndCopiesNoInvariant) {
  const Plan plan = plan_of("h = scan(x, y) for 1000 {; output tanh(x * y), y; }; output -h");
  EXPECT_EQ(plan.steps.size(), 1001);
  EXPECT_EQ(plan.steps[0].program().fingerprint(), plan.steps[999].program().fingerprint());
  EXPECT_EQ(count_workspaces(plan), 2);
}

TEST(Lowering, FoldsConstantsByRunningThem) {
  const tensor::Program folded =
      optimize(tensor::program_of("input x: i32; i = iota(i32[n=4], axis=n); output x + "
                                  "reduce_sum(i * i / 0 - i, over=[n])"),
               {});
  EXPECT_THAT(mnemonics_of(folded), ElementsAre("constant", "add"));
  EXPECT_EQ(folded.uniform_constant(1), Scalar::from_integer(DType::i32, -10));
}

TEST(Lowering, RefusesTooManyBytesWithoutAllocating) {
  EXPECT_THAT([] { plan_of("input z: f32[n=1000000000]; output -z, abs(z), sin(z), cos(z)"); },
              throws<InputError>("over the limit of 17179869184 bytes"));
}

TEST(CustomCall, AnUnknownOrUnfittingKernelIsNamed) {
  const std::string softmax = "target=\"normalization.softmax_family_stream_32_f32\"";
  const std::vector<std::pair<std::string, std::string>> faults{
      {"x, target=\"nowhere\"", "no kernel has the target \"nowhere\""},
      {"x, version=2, " + softmax, "has no version 2; it has 1"},
      {"x, y, " + softmax, "softmax takes (src), not 2 operands"},
      {"x, result=f32[r], " + softmax, "rows is 100, but dst is f32[r=100]"},
      {"x, target=\"normalization.softmax_family_stream_32_f16\"", "takes dst as f16, not f32"},
      {"x, target=\"normalization.softmax2x4_4x2_f32\"", "is made for rows=2 cols=4"},
      {"x, target=\"normalization.softmax_family_registers_32_f32\"", "compiled for 0 to 32"},
      {"x, w, target=\"normalization.layernorm_family_stream_32_f32\"", "eps must be a constant"},
      {"x, -1, target=\"normalization.layernorm_family_stream_32_f32\"", "eps must be at least 0"}};
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { plan_of("_ = custom_call(" + fault.first + "); output x"); },
                throws<InputError>(fault.second));
  }
}

TEST(CustomCall, RunsWhatTheRegistryHoldsUnderThatVersion) {
  Registry registry;
  for (int version = 1; const char* target : {"activation.relu8x4_f32", "activation.gelu8x4_f32"}) {
    Artifact artifact = Artifact::of(make_entry(parse_target(target).value()));
    artifact.target = "mine";
    artifact.version = version++;
    registry.add(artifact);
  }
  const Plan plan =
      to_plan(tensor::program_of(
                  "input x: f32[a=2, b=4]; output custom_call(x, target=\"mine\", version=2)"),
              registry, {});
  EXPECT_THAT(plan.steps.at(0).program().kernel().name, HasSubstr("gelu"));
}

}  // namespace
}  // namespace assay::lower
