#include "properties/case_file.h"

#include <nlohmann/json.hpp>

#include "core/base/tests/support.h"
#include "properties/case_source.h"
#include "properties/catalog_subject.h"

namespace assay {
namespace {

using Json = nlohmann::json;

/// Format version 1, as users have it on disk. It must always open.
constexpr std::string_view kVersionOne = R"({
  "format": "assay.case", "version": 1,
  "target": "assay.kernel.elementwise.axpy_family_tiled_any_f16",
  "finding": {"kind": "mismatch", "backend": "cuda", "message": ""},
  "knobs": {"items": 2, "streaming": 0, "threads_x": 33, "vector": 4},
  "sizes": {"n": 2}, "scalars": {"alpha": 0.1}, "offsets": {"y": 3},
  "inputs": {
    "x": {"bytes": "003c00fc"},
    "y": {"recipe": {"version": 1, "pattern": "normal", "level": 0, "period": 1, "seed": "ff"},
          "hash": "84d94d4e3edae99da068f599a1c5dbfd"}}})";

Trial decode(std::string_view text) { return decode_case(text, find_catalog_subject); }

TEST(CaseFile, VersionOneOpens) {
  const auto [subject, test] = decode(kVersionOne);
  EXPECT_EQ(subject->dtype(), DType::f16);
  EXPECT_THAT(
      describe(subject->op(), test),
      testing::ElementsAre("n=2 alpha=0.1 items=2 streaming=0 threads_x=33 vector=4, y at offset 3",
                           "x = [1, -inf]", "y = normal at level 0"));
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
      {"/version", 2, "format version 2"},
      {"/target", "gone", "\"gone\""},
      {"/sizes/n", 2.5, "'sizes.n' must be an integer"},
      {"/sizes/n", 100'000'000'000, "'inputs.x.bytes' must be two digits for each byte"},
      {"/sizes/n", 1'000'000'000'000, "does not take"},
      {"/sizes/m", 1, "takes no 'm'"},
      {"/scalars/alpha", 1e99, "finite"},
      {"/knobs/threads_x", 2000, "does not take"},
      {"/knobs", Json::object(), "'knobs.threads_x' is missing"},
      {"/offsets/y", -1, "'offsets.y'"},
      {"/inputs/x/bytes", "003c00zz", "hexadecimal"},
      {"/inputs/y/recipe/pattern", "plaid", "name of a pattern"},
      {"/inputs/y/recipe/period", 0, "'inputs.y.recipe.period'"},
      {"/inputs/y/recipe/seed", "fe", "edited or damaged"}};
  for (const auto& [path, value, complaint] : edits) {
    Json json = Json::parse(kVersionOne);
    json[Json::json_pointer(path)] = value;
    EXPECT_THAT([&] { decode(json.dump()); }, throws<InputError>(complaint));
  }
  EXPECT_THAT([] { decode(kVersionOne.substr(0, 60)); }, throws<InputError>("line 3"));
  EXPECT_THAT([] { decode("[]"); }, throws<InputError>("not a saved case"));
}

}  // namespace
}  // namespace assay
