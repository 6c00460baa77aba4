#include <set>

#include "core/base/tests/support.h"
#include "core/base/util/hash.h"
#include "core/base/util/parallel.h"
#include "properties/cases/case_source.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {
namespace {

using testing::Contains;
using testing::IsSupersetOf;

std::vector<Case> cases_of(std::string_view target, int64_t count, const Sampling& sampling = {}) {
  const auto subject = find_catalog_subject(target);
  std::vector<Case> cases;
  for (int64_t i = 0; i < count; ++i) cases.push_back(generate_case(*subject, sampling, i).value());
  return cases;
}

template <class Property>
auto seen(const std::vector<Case>& cases, Property property) {
  std::set<std::invoke_result_t<Property, const Case&>> values;
  for (const Case& test : cases) values.insert(property(test));
  return values;
}

TEST(Generators, ReachTheAwkwardShapesAndEveryKindOfValue) {
  const std::vector<Case> cases = cases_of("normalization.softmax_family_stream_2v4_f32", 3000);
  const auto cols = seen(cases, [](const Case& c) { return c.sizes.at("cols"); });
  const auto rows = seen(cases, [](const Case& c) { return c.sizes.at("rows"); });
  EXPECT_THAT(cols, IsSupersetOf({0, 1, 7, 8, 9, 31, 32, 33, 1021, 4097}));
  EXPECT_THAT(rows, IsSupersetOf({0, 1, 2, 257}));
  EXPECT_GT(*cols.rbegin(), 65536);
  EXPECT_GT(*rows.rbegin(), 16384);
  EXPECT_LE(
      *seen(cases, [](const Case& c) { return c.sizes.at("rows") * c.sizes.at("cols"); }).rbegin(),
      Sampling().max_elements);
  EXPECT_THAT(
      seen(cases,
           [](const Case& c) { return c.offsets.contains("src") ? c.offsets.at("src") : 0; }),
      IsSupersetOf({0, 1, 3}));
  EXPECT_EQ(seen(cases, [](const Case& c) { return std::get<Recipe>(c.inputs.at("src")).pattern; })
                .size(),
            static_cast<size_t>(Pattern::in_bins) - static_cast<size_t>(Pattern::small_integers));
}

TEST(Generators, VarySchedulesAndBins) {
  const std::vector<Case> cases =
      cases_of("binning.histogram_family_shared_bins_any_f32", 100 * kCasesPerBatch);
  EXPECT_THAT(seen(cases, [](const Case& c) { return c.knobs.at("threads_x"); }),
              IsSupersetOf({1, 33, 100, 1024}));
  EXPECT_THAT(seen(cases, [](const Case& c) { return c.knobs.at("vector"); }),
              IsSupersetOf({1, 16}));
  EXPECT_THAT(
      seen(cases, [](const Case& c) { return c.sizes.at("bins") - c.knobs.at("capacity"); }),
      testing::AllOf(Contains(0), testing::Each(testing::Le(0))));
  EXPECT_THAT(
      seen(cases, [](const Case& c) { return c.sizes.at("bins") > c.knobs.at("threads_x"); }),
      Contains(true));
  EXPECT_THAT(seen(cases, [](const Case& c) { return c.scalars.at("width"); }),
              IsSupersetOf({0.1F, 0.3F}));
  EXPECT_THAT(
      seen(cases, [](const Case& c) { return std::get<Recipe>(c.inputs.at("data")).pattern; }),
      IsSupersetOf({Pattern::bin_edges, Pattern::one_bin}));
}

TEST(Generators, HonourPins) {
  const Sampling sampling{
      .pins = {.knobs = {{"threads_y", 5}}, .sizes = {{"cols", 300}}, .scalars = {{"eps", 0.25F}}}};
  for (const Case& test :
       cases_of("normalization.layernorm_family_registers_any_f16", 100, sampling)) {
    EXPECT_EQ(test.knobs.at("threads_y"), 5);
    EXPECT_EQ(test.sizes.at("cols"), 300);
    EXPECT_EQ(test.scalars.at("eps"), 0.25F);
  }
  EXPECT_FALSE(
      generate_case(*find_catalog_subject("normalization.layernorm2x4_4x2_f32"), sampling, 0));
}

TEST(Generators, GiveTheSameCasesOnEveryMachine) {
  const char* target = "normalization.rmsnorm_family_stream_any_bf16";
  std::string text;
  for (const Case& test : cases_of(target, 50, {.seed = 7})) {
    for (const std::string& line : describe(op_named("rmsnorm"), test)) text += line;
  }
  EXPECT_EQ(digest(text), "315711d53d7eb86f5ad010fdeeeb5a4d");
  EXPECT_NE(cases_of(target, 1, {.seed = 7}), cases_of(target, 1, {.seed = 8}));
}

// Saved cases hold recipes. If this changes, keep the old values under the old kRecipeVersion.
TEST(Recipes, GiveTheSameValuesOnEveryMachine) {
  std::string digests;
  std::string spikes;
  for (int code = static_cast<int>(Pattern::small_integers);
       code <= static_cast<int>(Pattern::bin_edges); ++code) {
    const auto pattern = static_cast<Pattern>(code);
    EXPECT_EQ(parse_pattern(name_of(pattern)), pattern);
    for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
      for (const int level : {0, 1, 2, 3})
        (pattern == Pattern::spike ? spikes : digests) +=
            digest(materialize({pattern, level, 2, 99}, dtype, {4, 50}, {7, 0.1F, 0.3F}).bytes());
    }
  }
  EXPECT_EQ(digest(digests), "c2630f8fb14769a6c6db6963b9723ffa");
  EXPECT_EQ(digest(spikes), "2d0b8feb5f7b8e875e15ac31de2882d9");
}

TEST(Recipes, SignsTakeTheirShareOfThePlaces) {
  const std::vector<double> values =
      materialize({Pattern::signs, -2}, DType::e4m3, {8192}).values();
  EXPECT_THAT(values, testing::Each(testing::AnyOf(-2, 0, 2)));
  for (const double sign : {-2, 2}) EXPECT_NEAR(std::ranges::count(values, sign), 1024, 128);
}

TEST(Recipes, SpikesMoveOnWithEachLine) {
  const auto spikes = [](const Recipe& recipe, const Shape& shape) {
    std::string marks;
    for (const double value : materialize(recipe, DType::f32, shape).values())
      marks += value > 1 ? '^' : ".v"[value < 0 ? 1 : 0];
    return marks;
  };
  EXPECT_EQ(spikes({Pattern::moving_spikes, 2, 1, 1}, {2, 6}),
            ".^v.^v"
            "v.^v.^");
  EXPECT_EQ(spikes({Pattern::moving_spikes, 1, 1, 0}, {3, 2}),
            "^."
            "v^"
            ".v");
}

TEST(Recipes, DoNotDependOnTheNumberOfThreads) {
  const auto made_with = [](int threads) {
    HostTensor tensor;
    with_threads(threads,
                 [&] { tensor = materialize({Pattern::masked, 1}, DType::f32, {7, 50001}); });
    return digest(tensor.bytes());
  };
  EXPECT_EQ(made_with(1), made_with(5));
}

TEST(Recipes, BinEdgesHoldEachEdgeAndBothNeighbours) {
  const std::vector<double> values =
      materialize({Pattern::bin_edges}, DType::f32, {42}, {6, 0.1F, 0.1F}).values();
  for (int bin = 0; bin <= 6; ++bin) {
    for (const float edge :
         {0.1F + static_cast<float>(bin) * 0.1F, std::fma(static_cast<float>(bin), 0.1F, 0.1F)}) {
      EXPECT_THAT(values,
                  IsSupersetOf({std::nextafter(edge, 0.0F), edge, std::nextafter(edge, 1.0F)}));
    }
  }
}

}  // namespace
}  // namespace assay
