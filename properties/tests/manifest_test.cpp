#include <fmt/ranges.h>

#include "core/base/tests/support.h"
#include "core/base/util/files.h"
#include "core/base/util/text.h"
#include "properties/cases/case_source.h"
#include "properties/cases/shape_list.h"
#include "properties/subjects/manifest/manifest_subject.h"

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
                          {std::string(4097, '1'), "4097 bytes is over the limit of 4096"},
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
  Manifest read(const std::vector<std::string>& edits) const {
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
        line = lines.emplace(lower_case(key) == "eps" ? lines.end()
                                                      : std::ranges::find(lines, "[domain]"));
      *line = edit == key ? "" : edit;
    }
    std::string text;
    for (const std::string& line : lines) text += line + "\r\n";
    write_file(folder / "k.toml", "\xef\xbb\xbf" + text);
    return read_manifest(folder / "k.toml");
  }
  std::shared_ptr<const Subject> load(const std::vector<std::string>& edits) const {
    return manifest_subject(read(edits));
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
           {"EPS = 1", ":12: EPS must be spelled eps"},
           {"threads = []", ":11: threads lists no value"},
           {"threads = 32\nsum_depth = 9", ":12: sum_depth belongs above [domain]"},
           {"threads = 32\ntile = [8, 16]",
            ":12: tile is neither a size nor a scalar, and no expression uses"},
           {"buffers = { srcc = { dtype = 'i8' } }", ":8: srcc is no buffer of the reference's"},
           {"buffers = { src = { dtype = 'int8' } }", ":8: dtype cannot be \"int8\""},
           {"buffers = { src = { dtype = 'f64' } }", ":8: src is read as f32, which cannot hold"},
           {"buffers = { dst = { dtype = 'i8' } }", ":8: dst is computed in f32"},
           {"buffers = { src = { preset = 0 } }", ":8: src has no key 'preset'"},
           {"buffers = { src = { strides = [1] } }", ":8: src has 2 axes"},
           {"buffers = { dst = { updates = 'x' } }", ":8: there is no input named 'x'"},
           {"buffers = { dst = { preset = 1e99 } }", ":8: 1e+99 does not fit f32"},
           {"buffers = { rows = { scratch = [1] } }", ":8: the name rows is taken"},
           {"buffers = { work = { scratch = ['n'] } }", ":8: in \"n\": 'n' is no size or knob"},
           {"alignment = 12", ":8: alignment must be a power of two"},
           {"in_place = ['dst', 'scale']", ":8: dst and scale differ in dtype or rank"},
           {"defines = { N = 1 }", ":8: defines is for a .cu source"},
           {"timeout = inf", ":8: timeout must be a number of seconds above 0, up to 86400"},
           {"version = 2", ":8: it has version 2"}}) {
    EXPECT_THAT(([&, &line = edit] { load({line}); }), throws<InputError>("k.toml" + message))
        << edit;
  }
}

TEST_F(Manifests, PastALimitAreRefusedByItsName) {
  const auto repeated = [](int count, fmt::format_string<int&> piece) {
    std::string text;
    for (int i = 0; i < count; ++i) text += fmt::format(piece, i);
    return text;
  };
  for (const auto& [edit, message] : std::vector<std::pair<std::string, std::string>>{
           {"# " + std::string(1 << 20, 'x'), "limit of 1 MiB"},
           {"a" + repeated(100'000, ".{}") + " = 1", ":8: a line has at most 128 dots"},
           {"a = " + std::string(100'000, '['), "nested value depth"},
           {"threads = [" + repeated(4097, "{},") + "]", "threads is over the limit of 4096 items"},
           {"threads = { min = 0, max = 4611686018427387904 }", "at most 4096 values"},
           {"threads = { min = 4611686018427387904, max = 4611686018427392000 }", "at most 4096"},
           {"threads = 1" + repeated(32, "\nk{} = 1"), "at most 32 knobs"},
           {"require = [" + repeated(33, "'cols > {}',") + "]", "at most 32 expressions"}}) {
    EXPECT_THAT(([&, &line = edit] { load({line}); }), throws<InputError>(message));
  }
  EXPECT_EQ(load({"threads = { min = 1, max = 4096 }"})->knobs().at(0).choices.size(), 4096);
  std::filesystem::resize_file(folder / "k.ptx", (64 << 20) + 1);
  EXPECT_THAT([&] { load({}); }, throws<InputError>("limit of 64 MiB"));
}

TEST_F(Manifests, AndTheirSourcesMayEndLinesInAnyWay) {
  const auto with_line_ends = [](const std::string& text, std::string_view end) {
    return "\xef\xbb\xbf" + fmt::to_string(fmt::join(split(text, '\n'), end));
  };
  const std::string ptx = read_file(folder / "k.ptx");
  load({"dtype = 'F16'"});
  std::string manifest = read_text(folder / "k.toml", 1);
  manifest.replace(manifest.find("k.ptx"), 5, "déjà vu/K.PTX");
  for (const char* end : {"\r", "\r\n"}) {
    write_file(folder / "déjà vu/K.PTX", with_line_ends(ptx, end));
    write_file(folder / "K.TOML", with_line_ends(manifest, end));
    const Manifest opened = read_manifest(folder / "K.TOML");
    EXPECT_EQ(opened.reference->dtype(), DType::f16);
    EXPECT_EQ(opened.source.contents, ptx);
    EXPECT_EQ(opened.block.at(0).origin().line, 7);
  }
}

TEST_F(Manifests, NameTheByteOrderMarkInAHeader) {
  write_file(folder / "k.cu", "#include \"k.h\"\n__global__ void k() {}\n");
  write_file(folder / "k.h", "\xef\xbb\xbf#pragma once\n");
  try {
    read({"source = 'k.cu'"}).source.build({}, Processor::gpu);
    GTEST_SKIP() << "this NVRTC takes the mark";
  } catch (const BuildError& error) {
    EXPECT_THAT(error.what(), testing::AllOf(HasSubstr("k.h:1"), HasSubstr("byte-order mark")));
  } catch (const Unavailable& error) {
    GTEST_SKIP() << error.what();
  }
}

class ShapeLists : public Manifests {
 protected:
  /// Each shape's line, and then its sizes and knobs.
  std::string read(const std::string& text, const std::vector<std::string>& edits = {}) const {
    write_file(folder / "shapes.csv", text);
    std::string all;
    for (const ListedShape& shape : read_shape_list(folder / "shapes.csv", *load(edits), {}))
      all += fmt::format("{} {}{};", shape.line, shape.sizes, shape.knobs);
    std::erase_if(all, [](char c) { return c == '"'; });
    return all;
  }
};

TEST_F(ShapeLists, AreReadAsPeopleSaveThem) {
  for (const char* text :
       {"\n\nrows,cols\n3,40", "Title\r\rROWS;Cols;\r3; 40.0;\r;;\r",
        "\xef\xbb\xbfsep=,\r\n\r\nname,cols,rows\r\n\"a,\r\n\"\"b\",\"40\",3\r\n",
        "rows\tcols\n# none\n\t\n3\t40\n"})
    EXPECT_EQ(read(text), "4 {cols: 40, rows: 3}{};") << text;
  EXPECT_EQ(read("rows,cols,COLS\n3,40,2", {"threads = 32\nCOLS = [1, 2]", "grid = ['COLS']"}),
            "2 {cols: 40, rows: 3}{COLS: 2};");
}

TEST_F(ShapeLists, TakeNumbersAndTotalsAsASpreadsheetWritesThem) {
  const std::string shapes = "2 {cols: 1024, rows: 4}{};3 {cols: 2000, rows: 6}{};";
  for (const std::string last :
       {"Total,10,3024", "Grand total:,,3024", "SUM,10,3024", ",Total,3024", "Sub-total,10,3024",
        "Gesamtergebnis,10,3024", "b total,6,2000"})
    EXPECT_EQ(read("layer,rows,cols\na,4E+00,1.024e3\nb,6.00,2000\n" + last), shapes) << last;
  EXPECT_EQ(read("layer,rows,cols\nsum,4,1024\ntotal_loss,6,2000"), shapes);
  EXPECT_EQ(read("layer,rows,cols,note\ntotal loss,4,1024\nb,6,2000,total tokens"), shapes);
}

TEST_F(ShapeLists, ErrorsNameTheLineAndTheCause) {
  std::string many = "rows,cols\n";
  for (int i = 0; i <= 10000; ++i) many += "1,1\n";
  for (const auto& [text, message] :
       Named<std::string>{{"rows,width\n1,2", ": no row is a header with the columns rows, cols"},
                          {"name,rows,cols\n\"a,1,2\nb,3,4", ":2: a quote is never closed"},
                          {"rows;cols\n1;1.024", ":2: cols must be a whole number, not \"1.024\""},
                          {"rows;cols\n1;1.000", ":2: cols must be a whole number, not \"1.000\""},
                          {"rows,cols,Cols\n1,2,3", ":1: two columns are named cols"},
                          {many, ":10002: a list has at most 10000 shapes"},
                          {std::string((4 << 20) + 1, ','), ": it is over the limit of 4 MiB"}})
    EXPECT_THAT(([&, &own = text] { read(own); }), throws<InputError>("shapes.csv" + message));
}

std::filesystem::path frozen_manifest(const char* name) {
  return std::filesystem::path(__FILE__).parent_path() / "frozen/manifest.v1" / name;
}

TEST(FrozenManifests, UseEveryKey) {
  std::set<std::string> used;
  for (const char* name : {"op.toml", "program.toml", "buffers.toml", "halves.toml", "arch.toml"}) {
    for (const Setting root = Setting::read(frozen_manifest(name), name, 1);
         const Setting& member : root.members())
      used.insert(member.name);
  }
  EXPECT_THAT(used, testing::UnorderedElementsAreArray(manifest_keys()));
}

TEST(FrozenManifests, Version1OfAContractForHalvesOpens) {
  const Contract contract = read_manifest(frozen_manifest("halves.toml")).contract;
  EXPECT_FALSE(contract.rounds_between_steps);
  EXPECT_EQ(contract.accumulator, DType::bf16);
}

TEST(FrozenManifests, Version1WithAnArchitectureOpens) {
  EXPECT_EQ(read_manifest(frozen_manifest("arch.toml")).usage.capability, 89);
}

TEST(FrozenManifests, Version1OfAnOpOpens) {
  using testing::ElementsAre;
  using testing::FieldsAre;
  const Manifest manifest = read_manifest(frozen_manifest("op.toml"));
  EXPECT_EQ(manifest.reference->signature().name, "layernorm");
  EXPECT_EQ(manifest.reference->dtype(), DType::f16);

  const Constraints& constraints = manifest.constraints;
  EXPECT_EQ(constraints.sizes.at("rows").min, 1);
  EXPECT_EQ(constraints.sizes.at("rows").max, 4096);
  EXPECT_THAT(constraints.choices.at("cols"), ElementsAre(64, 768));
  ASSERT_EQ(constraints.knobs.size(), 2);
  EXPECT_THAT(constraints.knobs[0].choices, ElementsAre(32, 64));
  EXPECT_THAT(constraints.knobs[1].choices, ElementsAre(2, 3, 4));
  const Bindings bindings =
      constraints.bind({{"threads", 32}, {"items", 3}}, {{"rows", 10}, {"cols", 64}});
  const auto values = [&](const std::vector<Expression>& expressions) {
    std::vector<int64_t> all;
    for (const Expression& expression : expressions) all.push_back(expression.evaluate(bindings));
    return all;
  };
  EXPECT_THAT(values(constraints.required), ElementsAre(1, 1));
  EXPECT_THAT(values(manifest.grid), ElementsAre(4, 2, 3));
  EXPECT_THAT(values(manifest.block), ElementsAre(32));
  EXPECT_THAT(values({manifest.shared_bytes.value(), manifest.sum_depth.value()}),
              ElementsAre(128, 7));

  EXPECT_EQ(manifest.source.kind, ManifestSource::cuda);
  EXPECT_EQ(manifest.source.build_key(bindings), "norm<32>\n6\nfloat");
  EXPECT_THAT(manifest.source.options,
              ElementsAre("-I" + frozen_manifest(".").string(), "--use_fast_math"));
  std::vector<Argument::Kind> kinds;
  for (const Argument& argument : manifest.arguments) kinds.push_back(argument.kind);
  EXPECT_THAT(kinds, ElementsAre(Argument::buffer, Argument::buffer, Argument::scalar,
                                 Argument::integer, Argument::integer, Argument::integer,
                                 Argument::integer, Argument::constant, Argument::null));
  EXPECT_EQ(manifest.arguments.at(4).stated, DType::i64);
  EXPECT_EQ(manifest.arguments.at(7).number, 0.5);

  const Usage& usage = manifest.usage;
  EXPECT_TRUE(usage.values == ValueSet::finite && usage.has_indices_in_range);
  EXPECT_EQ(usage.alignment, 16);
  EXPECT_THAT(usage.scalars.at("eps"), FieldsAre(0.25, 0.5, testing::IsEmpty()));
  EXPECT_THAT(usage.strided, ElementsAre("src"));
  EXPECT_THAT(usage.in_place.value(), FieldsAre("dst", "src"));
  EXPECT_EQ(usage.time_limit, 2.5);
  EXPECT_EQ(manifest.contract.accuracy, Accuracy::fast);
  EXPECT_TRUE(manifest.contract.nan == NanRule::propagate &&
              manifest.contract.has_two_pass_variance);
}

TEST(FrozenManifests, Version1OfAProgramOpensWithItsDefaults) {
  const Manifest manifest = read_manifest(frozen_manifest("program.toml"));
  EXPECT_EQ(manifest.witness.sizes, (Sizes{{"n", 100}}));
  EXPECT_EQ(manifest.reference->buffers(manifest.witness.sizes).back().dtype, DType::bf16);
  const Usage& usage = manifest.usage;
  EXPECT_THAT(usage.scalars.at("factor").choices, testing::ElementsAre(2, 0.5));
  EXPECT_EQ(usage.alignment, 1);
  EXPECT_FALSE(usage.values != ValueSet::any || usage.has_indices_in_range || usage.in_place ||
               usage.time_limit || manifest.shared_bytes || manifest.sum_depth);
  EXPECT_EQ(manifest.contract.accuracy, Accuracy::standard);
  EXPECT_FALSE(manifest.contract.nan != NanRule::either || manifest.contract.has_two_pass_variance);
}

TEST(FrozenManifests, Version1WithBuffersOpens) {
  const Manifest manifest = read_manifest(frozen_manifest("buffers.toml"));
  const Case test = manifest.witness;
  const std::vector<BufferDesc> buffers = manifest_subject(manifest)->buffers(test);
  const auto buffer = [&](const char* name) { return *find_named(buffers, name); };
  EXPECT_EQ(buffer("g").dtype, DType::e4m3);
  EXPECT_EQ(buffer("g").strides, Shape{3});
  EXPECT_EQ(buffers.at(buffer("dst").overwrites.value()).name, "w");
  EXPECT_EQ(buffer("dst1").preset, Scalar::from_double(DType::f16, 0.5));

  const BufferDesc scratch = manifest.buffers.scratch({{"n", 100}}).at(0);
  EXPECT_EQ(std::tie(scratch.name, scratch.dtype, scratch.shape),
            std::tuple("tickets", DType::u32, Shape{2, 4}));
  EXPECT_EQ(scratch.preset, Scalar::from_integer(DType::u32, 7));
}

TEST_F(Manifests, PtxGivesTheSignature) {
  const Case test = draw(*load({})).front();
  EXPECT_EQ(load({})->audit(test).text,
            "the arguments fit k(.u64 .ptr, .u64, .b64, .f32, .u32, .u64)");
  EXPECT_EQ(load({})->find_inconsistency(test), std::nullopt);
  EXPECT_THAT(load({"args = ['dst', 'src', 'scale', 'rows', 'eps', 'cols']"})
                  ->find_inconsistency(test)
                  .value(),
              HasSubstr("rows is an integer, but parameter 4"));
  EXPECT_THAT([&] { load({"entry = 'hidden'"})->audit(test); },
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
    const Plan plan = record(task_for(*subject, test)).plan;
    for (const BufferDesc& buffer : plan.buffers)
      EXPECT_TRUE(buffer.offset % 8 == 0 && (buffer.row_stride() - buffer.row_length()) % 8 == 0);
    EXPECT_EQ(std::get<Scalar>(plan.steps[0].arguments[4]).to_integer(),
              plan.buffers[0].row_stride());
    shifted += test.offsets.empty() ? 0 : 1;
    padded_in_place +=
        plan.buffers[0].overwrites && plan.buffers[0].row_stride() > test.sizes.at("cols") ? 1 : 0;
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
