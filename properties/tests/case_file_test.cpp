#include "properties/cases/case_file.h"

#include <nlohmann/json.hpp>

#include "core/base/tests/support.h"
#include "core/base/util/files.h"
#include "properties/cases/case_source.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {
namespace {

using Json = nlohmann::json;

/// Cases as users have them on disk. They must always open, so never edit them.
std::filesystem::path frozen_cases() {
  return std::filesystem::path(__FILE__).parent_path() / "frozen";
}

std::string frozen_case(const std::string& kind) {
  return read_text(frozen_cases() / (kind + ".v1.json"), 1);
}

Trial decode(std::string_view text) {
  return decode_case(text, find_catalog_subject, {}, frozen_cases());
}

std::vector<std::string> lines_of_case(const Trial& trial) {
  return describe(trial.subject->op(), trial.test);
}

TEST(CaseFile, VersionOneOpensWithBytes) {
  const Trial trial = decode(frozen_case("bytes"));
  EXPECT_EQ(trial.subject->dtype(), DType::f16);
  EXPECT_THAT(
      lines_of_case(trial),
      testing::ElementsAre("n=2 alpha=0.1 items=2 streaming=0 threads_x=33 vector=4, y at offset 3",
                           "x = [1, -inf]", "y = normal at level 0"));
}

TEST(CaseFile, VersionOneOpensWithARecipe) {
  const auto [subject, test, is_directed] = decode(frozen_case("recipe"));
  EXPECT_EQ(test.sizes, (Sizes{{"rows", 6}, {"cols", 1001}}));
  EXPECT_EQ(test.most_blocks, 2);
  EXPECT_TRUE(test.inputs.at("src") ==
              Input(Recipe{Pattern::last_spike, 7, 3, 0xfedcba9876543210, ValueSet::finite}));
  const OpCall call = make_call(subject->op(), subject->dtype(), test);
  EXPECT_EQ(call.buffer("src").value(6005), 0x1.f3e188p+7);
}

TEST(CaseFile, VersionOneOpensSampled) {
  const auto [subject, test, is_directed] = decode(frozen_case("sampled"));
  EXPECT_TRUE(test.is_sampled);
  EXPECT_EQ(test.sizes.at("n"), 5'000'000'000);
  EXPECT_EQ(make_call(subject->op(), subject->dtype(), test).buffer("src").size(), 1048573);
}

TEST(CaseFile, VersionOneOpensWithAProgram) {
  const auto [subject, test, is_directed] = decode(frozen_case("program"));
  EXPECT_EQ(subject->target(), "tensor.shifted_any");
  EXPECT_EQ(test.knobs.at("threads_x"), 33);
  EXPECT_THAT(subject->reference()
                  .true_results(make_call(subject->op(), subject->dtype(), test), {})
                  .at(0)
                  .values(),
              testing::ElementsAre(6, 4.5));
}

TEST(CaseFile, VersionOneOpensWithAManifest) {
  const Trial trial = decode(frozen_case("manifest"));
  EXPECT_EQ(trial.subject->info().manifest_file, frozen_cases() / "softmax.toml");
  EXPECT_EQ(trial.test.runs, 35);
  EXPECT_THAT(lines_of_case(trial),
              testing::ElementsAre("rows=2 cols=1 threads=64, rows of dst padded by 3, rows of src "
                                   "padded by 3, in place",
                                   "src = [1.5, -2]"));
}

TEST(CaseFile, ANewerOneIsToldApartFromABadOne) {
  for (const auto& [path, what] :
       Named<std::string>{{"/version", "format"}, {"/inputs/y/recipe/version", "recipe"}}) {
    Json json = Json::parse(frozen_case("bytes"));
    json[Json::json_pointer(path)] = 2;
    EXPECT_THAT([&] { decode(json.dump()); },
                throws<InputError>(what + " version 2, and this assay reads up to 1"));
  }
}

TEST(CaseFile, ShortTextCannotAskForMuchMemory) {
  Json json = Json::parse(frozen_case("sampled"));
  json.erase("sampled");
  EXPECT_THAT([&] { decode(json.dump()); },
              throws<InputError>("take 20000000000 bytes, over the limit of 17179869184"));
  EXPECT_THAT([] { decode(std::string(1'000'000, '[')); }, throws<InputError>("64 deep"));
  EXPECT_THAT([] { decode(Json(std::vector<int>(100'001)).dump()); },
              throws<InputError>("over the limit of 100000 JSON values"));
}

TEST(CaseFile, AnyPatternCanAimAtAnAxisOfAnyLength) {
  const OpSignature& gather = op_named("gather");
  const BufferSpec& indices = *find_named(gather.buffers, "indices");
  const auto values_of = [&](Pattern pattern, int64_t rows) {
    return materialize({pattern, 4}, DType::i32, {200}, Bins::of(indices, {{"rows", rows}}, {}))
        .values();
  };
  EXPECT_THAT(values_of(Pattern::one_bin, 0), testing::Each(0));
  EXPECT_THAT(values_of(Pattern::indices, INT64_MAX), testing::Contains(-1));
}

TEST(CaseFile, KeepsEveryBitAndStaysSmall) {
  for (const char* target : {"binning.histogram_family_shared_bins_any_f32",
                             "normalization.layernorm_affine_family_stream_any_bf16"}) {
    const auto subject = find_catalog_subject(target);
    for (int64_t index = 0; index < 60; ++index) {
      const Case test = generate_case(*subject, {}, index).value();
      const std::string text =
          encode_case(*subject, test, {FindingKind::race, "\"quoted\"\n"}, "sim");
      const Case read = decode(text).test;
      EXPECT_LT(text.size(), 100'000);
      EXPECT_EQ(std::tie(read.knobs, read.sizes, read.scalars, read.offsets),
                std::tie(test.knobs, test.sizes, test.scalars, test.offsets));
      EXPECT_TRUE(make_call(subject->op(), subject->dtype(), read).buffers ==
                  make_call(subject->op(), subject->dtype(), test).buffers);
    }
  }
}

TEST(CaseFile, NamesWhatIsWrong) {
  const std::vector<std::tuple<std::string, Json, std::string>> edits{
      {"/format", "other", "not a saved case"},
      {"/target", "gone", "\"gone\""},
      {"/sizes/n", 2.5, "'sizes.n' must be an integer"},
      {"/sizes/n", 1'000'000'000, "'inputs.x.bytes' must be two digits for each byte"},
      {"/sizes/n", 1'000'000'000'000, "does not take"},
      {"/sizes/m", 1, "takes no 'm'"},
      {"/scalars/alpha", 1e99, "finite"},
      {"/knobs/threads_x", 2000, "does not take"},
      {"/knobs", Json::object(), "'knobs.threads_x' is missing"},
      {"/offsets/y", -1, "'offsets.y'"},
      {"/inputs/x/bytes", "003c00zz", "hexadecimal"},
      {"/inputs/y/recipe/pattern", "plaid", "name of a pattern"},
      {"/inputs/y/recipe/level", UINT64_MAX, "must be an integer from -1000 to 1000"},
      {"/inputs/y/recipe/period", 0, "'inputs.y.recipe.period'"},
      {"/inputs/y/recipe/seed", "fe", "edited or damaged"}};
  for (const auto& [path, value, complaint] : edits) {
    Json json = Json::parse(frozen_case("bytes"));
    json[Json::json_pointer(path)] = value;
    EXPECT_THAT([&] { decode(json.dump()); }, throws<InputError>(complaint));
  }
  EXPECT_THAT([] { decode(frozen_case("bytes").substr(0, 60)); }, throws<InputError>("line 4"));
  EXPECT_THAT([] { decode_case(frozen_case("bytes"), find_catalog_subject, "program p"); },
              throws<InputError>("and not of a program"));
  EXPECT_THAT([] { decode("[]"); }, throws<InputError>("not a saved case"));
}

TEST(CaseFile, OnlyOneThatAssayWroteMayBeVeryLarge) {
  const ScratchFolder folder;
  const auto grown = [&](const std::string& start) {
    write_file(folder / "c.json", start);
    std::filesystem::resize_file(folder / "c.json", 257 << 20);
    return read_case_file(folder / "c.json").size();
  };
  const auto [subject, test, is_directed] = decode(frozen_case("bytes"));
  EXPECT_EQ(grown(encode_case(*subject, test, {}, "cpu")), 257 << 20);
  EXPECT_THAT([&] { grown("{}"); }, throws<InputError>("over the limit of 256 MiB"));
}

}  // namespace
}  // namespace assay
