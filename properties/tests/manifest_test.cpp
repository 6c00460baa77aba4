#include "core/base/files.h"
#include "core/base/tests/support.h"
#include "properties/case_source.h"
#include "properties/outside/outside_subject.h"

namespace assay {
namespace {

using testing::HasSubstr;

std::optional<int64_t> value_of(const std::string& text) {
  return Expression(text, {"k.toml", 3}, {"n"}).try_evaluate({{"n", 10}});
}

TEST(Expressions, FollowC) {
  for (const auto& [text, value] : Named<int64_t>{{"1 + 2 * n", 21},
                                                  {"(1 + 2) * n", 30},
                                                  {"n - 3 - 2", 5},
                                                  {"n / 4 * 4", 8},
                                                  {"-n % 4", -2},
                                                  {"ceil_div(n, 4)", 3},
                                                  {"ceil_div(-n, 4)", -2},
                                                  {"min(n, 7, 9) + max(n, 1)", 17},
                                                  {"n % 4 == 2", 1},
                                                  {"n < 10", 0},
                                                  {"n <= 10", 1},
                                                  {"n > 9", 1},
                                                  {"n >= 11", 0},
                                                  {"n != 10", 0},
                                                  {"n == 9", 0},
                                                  {"n == 10 || 1 / 0", 1},
                                                  {"!n && 1 / 0", 0},
                                                  {"n && 5", 1},
                                                  {"4294967296 * n", 42949672960}})
    EXPECT_EQ(value_of(text), value) << text;
  EXPECT_EQ(value_of("n / 0"), std::nullopt);
  EXPECT_EQ(value_of("9223372036854775807 + n"), std::nullopt);
}

TEST(Expressions, ErrorsNameTheLineAndTheCause) {
  for (const auto& [text, cause] :
       Named<std::string>{{"n +", "expected a number or a name at the end"},
                          {"n n", "expected an operator"},
                          {"(n", "expected ')'"},
                          {"1.5", "expected an operator"},
                          {"cdiv(n, 2)", "there is no function 'cdiv'"},
                          {"m", "'m' is no size or knob"},
                          {"99999999999999999999", "not a 64-bit integer"},
                          {std::string(999, '('), "nested over 64 deep"}}) {
    EXPECT_THAT([&own = text] { value_of(own); },
                testing::AllOf(throws<InputError>("k.toml:3: "), throws<InputError>(cause)));
  }
}

class Manifests : public testing::Test {
 protected:
  void SetUp() override {
    write_file(
        folder / "k.ptx",
        ".version 8.0\n// .entry hidden(\n.visible .entry k(.param .u64 .ptr .align 1 a, .param "
        ".u64 b,\n .param .b64 c, .param .f32 d, .param .u32 e, .param .u64 f) { ret; }\n");
  }

  /// With each line replaced by the one of `edits` that has its key. The others go before [domain].
  std::shared_ptr<OutsideSubject> load(const std::vector<std::string>& edits) const {
    std::vector<std::string> lines{"op = 'rmsnorm'",
                                   "dtype = 'f32'",
                                   "source = 'k.ptx'",
                                   "entry = 'k'",
                                   "args = ['dst', 'src', 'scale', 'eps', 'rows', 'cols']",
                                   "grid = ['rows']",
                                   "block = ['threads']",
                                   "[domain]",
                                   "rows = { min = 1, max = 4096 }",
                                   "cols = { min = 1, max = 65536 }",
                                   "threads = [32, 96]"};
    for (const std::string& edit : edits) {
      const std::string key = edit.substr(0, edit.find(' '));
      auto line = std::ranges::find_if(
          lines, [&](const std::string& own) { return own.starts_with(key + " "); });
      if (line == lines.end())
        line = lines.emplace(key == "eps" ? lines.end() : std::ranges::find(lines, "[domain]"));
      *line = edit == key ? "" : edit;
    }
    std::string text;
    for (const std::string& line : lines) text += line + "\r\n";
    write_file(folder / "k.toml", "\xef\xbb\xbf" + text);
    return std::make_shared<OutsideSubject>(read_manifest(folder / "k.toml"));
  }

  static std::vector<Case> draw(const Subject& subject) {
    std::vector<Case> cases;
    for (int64_t index = 0; index < 200; ++index)
      cases.push_back(generate_case(subject, {.max_elements = 16384}, index).value());
    return cases;
  }

  ScratchFolder folder;
};

TEST_F(Manifests, ErrorsNameTheFileTheLineAndTheCause) {
  for (const auto& [edit, message] : Named<std::string>{
           {"alignmnet = 16", ":8: the manifest has no key 'alignmnet'; did you mean 'alignment'?"},
           {"op = 'rms_norm'", ":1: op cannot be \"rms_norm\"; did you mean 'rmsnorm'?"},
           {"op", ":1: the manifest lacks the key 'op'"},
           {"dtype = 32", ":2: dtype must be a string"},
           {"source = 'gone.cu'", ":3: source: there is no "},
           {"source = 'k.toml'", ":3: source must end in .cu"},
           {"args = ['dst', 'src', 'eps']", ":5: args lacks the buffer scale"},
           {"args = ['dst', 'src', 'scale']", ":5: args lacks the scalar eps"},
           {"args = ['dst', 'src', 'scale', 'eps', 'col']",
            ":5: there is nothing named 'col' to pass; did you mean 'cols'?"},
           {"grid = ['row']", ":6: in \"row\": 'row' is no size or knob"},
           {"grid = [1, 1, 1, 1]", ":6: grid has one to three extents"},
           {"block = [32", ":8: "},
           {"require = ['cols > 9', 'cols < threads / 32']",
            ":8: found no sizes and knobs in [domain] that satisfy \"cols < threads / 32\" and "
            "what"},
           {"rows = { min = 9, max = 1 }", ":9: rows has its min above its max"},
           {"rows = { min = -1, max = 1 }", ":9: rows must be at least 0"},
           {"rows", ":8: [domain] lacks the size rows"},
           {"threads = []", ":11: threads lists no value"},
           {"alignment = 12", ":8: alignment must be a power of two"},
           {"in_place = ['dst', 'scale']", ":8: dst and scale differ in dtype or rank"},
           {"defines = { N = 1 }", ":8: defines is for a .cu source"},
           {"version = 2", ":8: it has version 2"}}) {
    EXPECT_THAT(([&, &line = edit] { load({line}); }), throws<InputError>("k.toml" + message))
        << edit;
  }
}

TEST_F(Manifests, PtxGivesTheSignature) {
  const Case test = draw(*load({})).front();
  EXPECT_EQ(load({})->declaration(test), "k(.u64 .ptr, .u64, .b64, .f32, .u32, .u64)");
  EXPECT_EQ(load({})->find_inconsistency(test), std::nullopt);
  EXPECT_THAT(load({"args = ['dst', 'src', 'scale', 'rows', 'eps', 'cols']"})
                  ->find_inconsistency(test)
                  .value(),
              HasSubstr("rows is an integer, but parameter 4"));
  EXPECT_THAT([&] { load({"entry = 'hidden'"})->plan(test); },
              throws<BuildError>("has no kernel 'hidden'"));
}

TEST_F(Manifests, CasesMeetRareRequirementsAndStillVary) {
  std::set<int64_t> widths;
  std::set<int64_t> heights;
  for (const Case& test : draw(*load(
           {"require = ['cols % (threads * 4) == 0', 'rows % 3 == 1', 'rows * cols <= 20000']"}))) {
    const int64_t rows = test.sizes.at("rows");
    const int64_t cols = test.sizes.at("cols");
    EXPECT_TRUE(cols % (test.knobs.at("threads") * 4) == 0 && rows % 3 == 1 &&
                rows * cols <= 20000);
    widths.insert(cols);
    heights.insert(rows);
  }
  EXPECT_GT(widths.size(), 10);
  EXPECT_GT(heights.size(), 8);
}

TEST_F(Manifests, CasesKeepThePromisesMadeToTheKernel) {
  const auto subject =
      load({"dtype = 'f16'", "values = 'finite'", "alignment = 16", "cols = [768, 40]",
            "eps = { min = 1e-6, max = 1e-4 }", "in_place = ['dst', 'src']",
            "args = ['dst', 'src', 'scale', 'eps', 'dst_stride', 'src_stride']"});
  int shifted = 0;
  int padded_in_place = 0;
  for (const Case& test : draw(*subject)) {
    EXPECT_THAT(test.sizes.at("cols"), testing::AnyOf(768, 40));
    EXPECT_TRUE(test.scalars.at("eps") >= 1e-6F && test.scalars.at("eps") <= 1e-4F);
    const Plan plan = plan_case(*subject, test);
    for (const PlanBuffer& buffer : plan.buffers)
      EXPECT_TRUE(buffer.offset % 8 == 0 && buffer.padding % 8 == 0);
    EXPECT_EQ(std::get<Scalar>(plan.steps[0].arguments[4]).to_integer(),
              test.sizes.at("cols") + plan.buffers[0].padding);
    shifted += test.offsets.empty() ? 0 : 1;
    padded_in_place += plan.buffers[0].overwrites && plan.buffers[0].padding > 0 ? 1 : 0;
    const std::vector<double> values =
        make_call(subject->op(), DType::f16, test).buffer("src").values();
    EXPECT_TRUE(std::ranges::all_of(
        values, [](double x) { return x == 0 || (std::abs(x) >= 1e-3 && std::abs(x) <= 1e2); }));
  }
  EXPECT_GT(shifted, 10);
  EXPECT_GT(padded_in_place, 10);
}

}  // namespace
}  // namespace assay
