#include <set>

#include "core/base/tests/support.h"
#include "core/catalog/selection.h"
#include "core/catalog/target.h"

namespace assay {
namespace {

using testing::ElementsAre;
using testing::Field;

Entry entry(std::string_view target) { return make_entry(parse_target(target).value()); }

Sizes matrix(int64_t rows, int64_t cols) { return {{"rows", rows}, {"cols", cols}}; }

std::string selected(const Request& request) {
  const std::optional<Selection> selection = select(request);
  if (!selection) return "nothing";
  EXPECT_EQ(selection->kind, request.kind);
  return std::string(short_target(selection->descriptor.target));
}

TEST(Catalog, FixedEntriesHaveTheirTargetsAndLaunches) {
  Named<std::string> launches;
  for (const Instance& instance : fixed_instances()) {
    const Descriptor descriptor = make_entry(instance).descriptor;
    launches[descriptor.target] = to_string(*descriptor.specialization.launch);
  }
  const Named<std::string> expected{
      {"assay.kernel.elementwise.add8x4_f32", "grid 2, block 4"},
      {"assay.kernel.elementwise.axpy8x4_f32", "grid 2, block 4"},
      {"assay.kernel.activation.gelu8x4_f32", "grid 2, block 4"},
      {"assay.kernel.activation.relu8x4_f32", "grid 2, block 4"},
      {"assay.kernel.activation.silu8x4_f32", "grid 2, block 4"},
      {"assay.kernel.authored.elementwise.scale8x8_f32", "grid 1, block 8"},
      {"assay.kernel.normalization.softmax2x4_4x2_f32", "grid 1, block 4x2"},
      {"assay.kernel.normalization.log_softmax2x4_4x2_f32", "grid 1, block 4x2"},
      {"assay.kernel.normalization.rmsnorm2x4_4x2_f32", "grid 1, block 4x2"},
      {"assay.kernel.normalization.layernorm2x4_4x2_f32", "grid 1, block 4x2"},
      {"assay.kernel.normalization.layernorm_affine2x4_4x2_f32", "grid 1, block 4x2"},
      {"assay.kernel.normalization.softmax2x4_2x2_f32", "grid 2, block 2x2"}};
  EXPECT_EQ(launches, expected);
}

TEST(Catalog, EveryEntryIsConsistentUniqueAndFoundByItsTarget) {
  std::set<std::string> targets;
  for (const Instance& instance : listed_instances()) {
    const Entry built = make_entry(instance);
    EXPECT_EQ(find_inconsistency(built), std::nullopt) << built.descriptor.target;
    EXPECT_TRUE(targets.insert(built.descriptor.target).second) << built.descriptor.target;
    EXPECT_EQ(parse_target(built.descriptor.target), instance) << built.descriptor.target;
  }
  for (const char* wrong : {"", "add8x4_f32", "elementwise.add8x04_f32", "elementwise.relu8x4_f32",
                            "elementwise.add_family_stream_4_f32", "elementwise.add8x4_f33"}) {
    EXPECT_FALSE(parse_target(wrong)) << wrong;
  }
}

TEST(Catalog, DescribesItsEntries) {
  const Descriptor gelu = entry("activation.gelu8x4_f32").descriptor;
  EXPECT_EQ(gelu.category, "elementwise");
  EXPECT_EQ(gelu.specialization.operation, "activation");
  EXPECT_EQ(gelu.version, 1);

  const Entry rmsnorm = entry("normalization.rmsnorm2x4_4x2_f32");
  const std::vector<NamedAxis> axes{{"rows", 2}, {"cols", 4}};
  EXPECT_THAT(rmsnorm.descriptor.specialization.inputs,
              ElementsAre(BufferShape{"src", DType::f32, axes},
                          BufferShape{"scale", DType::f32, {axes[1]}}));
  EXPECT_THAT(rmsnorm.descriptor.specialization.outputs,
              ElementsAre(BufferShape{"dst", DType::f32, axes}));
  EXPECT_EQ(rmsnorm.program.kernel().name, "assay_kernel_normalization_rmsnorm2x4_4x2_f32");

  const Entry scale = entry("authored.elementwise.scale8x8_f32");
  EXPECT_EQ(scale.descriptor.layer, Layer::authored);
  EXPECT_FALSE(scale.program.kernel().snapshot);
}

TEST(Catalog, ConstructorMakesIndependentEntries) {
  const Entry wide =
      make_entry({&family_of("add"), DType::f32, Schedule::thread_blocks(8), Sizes{{"n", 16}}});
  EXPECT_EQ(wide.descriptor.target, "assay.kernel.elementwise.add16x8_f32");
  EXPECT_EQ(wide.descriptor.specialization.launch, (Launch{{2}, {8}}));
  EXPECT_EQ(entry("elementwise.add8x4_f32").descriptor.specialization.launch, (Launch{{2}, {4}}));

  EXPECT_THAT([] { entry("normalization.softmax2x9_registers_4i2_f32"); },
              throws<BuildError>("at most 8"));
  EXPECT_THAT([] { entry("binning.histogram_family_direct_4_f16"); },
              throws<InputError>("no f16 form"));
  EXPECT_THAT([] { make_entry(fixed_instances().front(), {.parameters = 2}); },
              throws<BuildError>("parameters"));
}

TEST(Catalog, HistogramTakesItsSizesAtLaunchUpToItsCapacity) {
  const Entry built = make_entry({&family_of("histogram"),
                                  DType::f32,
                                  {.threads = {8}, .variant = "shared_bins"},
                                  Sizes{{"bins", 8}, {"count", 1}}});
  const ir::Kernel& kernel = built.program.kernel();
  using P = ir::Parameter;
  EXPECT_THAT(
      kernel.parameters,
      ElementsAre(P{"dst", DType::i32, true}, P{"data", DType::f32, true}, P{"bins", DType::i32},
                  P{"count", DType::i32}, P{"lo", DType::f32}, P{"width", DType::f32}));
  EXPECT_THAT(kernel.launch.resolve({{"bins", 8}, {"count", 20}}), Field(&Launch::grid, Dim3{3}));
  EXPECT_THAT([&] { kernel.launch.resolve({{"bins", 9}, {"count", 20}}); },
              throws<LaunchError>("bins is 9"));
}

TEST(Catalog, FindsMetadataThatIsUntrue) {
  const auto problem_after = [](const std::function<void(Descriptor&)>& edit) {
    Entry edited = entry("elementwise.add8x4_f32");
    edit(edited.descriptor);
    return find_inconsistency(edited).value_or("");
  };
  using testing::HasSubstr;
  EXPECT_THAT(problem_after([](Descriptor& d) { d.specialization.launch->grid.x = 3; }),
              HasSubstr("declares grid 3"));
  EXPECT_THAT(problem_after([](Descriptor& d) { d.specialization.schedule->vector = 2; }),
              HasSubstr("4v2"));
  EXPECT_THAT(problem_after([](Descriptor& d) { d.specialization.inputs.pop_back(); }),
              HasSubstr("3 buffers"));
  EXPECT_THAT(problem_after([](Descriptor& d) { d.layer = Layer::authored; }),
              HasSubstr("not authored"));
}

TEST(Selection, FindsOnlyExactMatches) {
  const DType f32 = DType::f32;
  EXPECT_EQ(selected({f32, {"softmax"}, matrix(2, 4)}), "normalization.softmax2x4_4x2_f32");
  EXPECT_EQ(selected({f32, {"softmax"}, matrix(2, 4), Schedule::thread_blocks(2, 2)}),
            "normalization.softmax2x4_2x2_f32");
  EXPECT_EQ(selected({f32, {"log_softmax"}, matrix(2, 4)}), "normalization.log_softmax2x4_4x2_f32");
  EXPECT_EQ(selected({f32, {"rmsnorm", Affine::scale}, matrix(2, 4)}),
            "normalization.rmsnorm2x4_4x2_f32");
  EXPECT_EQ(selected({f32, {"layernorm"}, matrix(2, 4)}), "normalization.layernorm2x4_4x2_f32");
  EXPECT_EQ(selected({f32, {"layernorm", Affine::scale_bias}, matrix(2, 4)}),
            "normalization.layernorm_affine2x4_4x2_f32");
  EXPECT_EQ(selected({f32, {"gelu"}, {{"n", 8}}}), "activation.gelu8x4_f32");

  EXPECT_EQ(selected({f32, {"softmax"}, matrix(3, 4)}), "nothing");
  EXPECT_EQ(selected({f32, {"log_softmax"}, matrix(2, 5)}), "nothing");
  EXPECT_EQ(selected({f32, {"layernorm"}, matrix(2, 5)}), "nothing");
  EXPECT_EQ(selected({DType::i32, {"rmsnorm", Affine::scale}, matrix(2, 4)}), "nothing");
  EXPECT_EQ(selected({f32, {"layernorm", Affine::scale}, matrix(2, 4)}), "nothing");
  EXPECT_EQ(selected({f32, {"softmax"}, matrix(2, 4), Schedule::thread_blocks(8, 2)}), "nothing");
}

TEST(Selection, SpecializeServesAnyValidSize) {
  EXPECT_EQ(target_of(specialize({DType::f32, {"softmax"}, matrix(2, 4)}, Processor::gpu)),
            "assay.kernel.normalization.softmax2x4_4x2_f32");
  for (const Processor processor : {Processor::cpu, Processor::gpu}) {
    for (const int64_t size : {0, 1, 17, 4096, 16385, 32769, 50257, 54016, 1 << 24}) {
      for (const Request& request :
           {Request{DType::bf16, {"softmax"}, matrix(70000, size)},
            Request{DType::f32, {"histogram"}, {{"bins", size + 1}, {"count", 9}}}}) {
        const Entry built = make_entry(specialize(request, processor));
        EXPECT_FALSE(built.descriptor.specialization.launch);
        const Launch launch = built.program.kernel().launch.resolve(request.sizes);
        EXPECT_NO_THROW(launch.is_empty() ? void() : check_launch(launch))
            << built.descriptor.target;
      }
    }
  }
  EXPECT_THAT(
      [] { specialize({DType::f32, {"layernorm", Affine::scale}, matrix(2, 5)}, Processor::gpu); },
      throws<InputError>("no layernorm{scale}"));
  EXPECT_THAT([] { specialize({DType::i32, {"softmax"}, matrix(2, 5)}, Processor::gpu); },
              throws<InputError>("no i32 form"));
}

}  // namespace
}  // namespace assay
