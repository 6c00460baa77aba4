// Additions last as long as the process, so these tests are a program of their own.

#include "app/tests/fixture.h"
#include "assay/catalog.h"
#include "properties/subjects/program/random_programs.h"

namespace assay {
namespace {

using testing::HasSubstr;

class AddedKernels : public CommandLine {
 protected:
  ExitCode check(const std::string& what) {
    known = catalog_subjects();
    return run("check " + what +
               " --cases 40 --max-elements 2048 --backend sim,cpu --out @o --json @r.json");
  }
};

CatalogKernel serial_sum(const std::string& variant, int64_t first) {
  return {.variant = variant,
          .body =
              [=](Builder& k, const Operands& a) {
                const Int cols = a.axis("cols").extent;
                k.for_each(a.axis("rows"), [&](const Index& row) {
                  const Float total =
                      k.fold({first, cols}, k.f32(0), [&](const Int& c, const Float& sum) {
                        return sum + a.floats("src").load(row.first * cols + c);
                      });
                  a.floats("dst").store(row, total);
                });
              },
          .knobs = {{"threads_x", {1, 33}}},
          .dtypes = {DType::f32}};
}

CatalogKernel shifting(double sign) {
  return {.variant = "plain",
          .body =
              [=](Builder& k, const Operands& a) {
                const Axis& cols = a.axis("cols");
                k.for_each(a.axis("rows"), cols, [&](const Int& row, const Index& c) {
                  const Index i = row * cols.extent + c;
                  a.floats("dst").store(i, a.floats("x").load(i) +
                                               sign * a.scalar("gain") * a.floats("bias").load(c));
                });
              },
          .dtypes = {DType::f32, DType::bf16}};
}

std::string shift_named(const std::string& name) {
  return "program " + name +
         "\nsize rows = 64, cols = 32\ninput gain: f32, x: f32[rows, cols], bias: "
         "f32[cols]\noutput x + gain * bias\n";
}

TEST_F(AddedKernels, AVariantIsCheckedBesideTheCatalogsOwn) {
  add_kernel("row_sum", serial_sum("serial", 0));
  ASSERT_EQ(check("row_sum --dtype f32"), ExitCode::held) << out << err;
  EXPECT_THAT(out, HasSubstr("row_sum_family_serial_any_f32"));
  EXPECT_THAT(out, HasSubstr("row_sum_family_stream_any_f32"));

  add_kernel("row_sum", serial_sum("hasty", 1));
  ASSERT_EQ(check("row_sum --dtype f32"), ExitCode::finding) << err;
  const Json report = json();
  for (const Json& finding : report["findings"])
    EXPECT_THAT(finding["target"].get<std::string>(), HasSubstr("_hasty_"));
}

TEST_F(AddedKernels, ANewOpIsJudgedByItsDefinition) {
  add_op(shift_named("shift"), shifting(1));
  EXPECT_EQ(check("shift"), ExitCode::held) << out << err;
  write_file(folder / "p.tensor",
             "program caller\nsize a = 3, b = 5\ninput x: f32[a, b], y: f32[b]\n"
             "output custom_call(exp(x), y, 0.5, target=\"custom.shift_family_plain_32_f32\")\n");
  EXPECT_EQ(check("@p.tensor"), ExitCode::held) << out << err;

  add_op(shift_named("unshift"), shifting(-1));
  ASSERT_EQ(check("unshift"), ExitCode::finding) << err;
  EXPECT_EQ(json()["findings"][0]["kind"], "mismatch");
}

TEST_F(AddedKernels, AMistypedOperandIsACompileError) {
  add_kernel("relu", {"typo", [](Builder&, const Operands& a) { a.floats("srd"); }});
  ASSERT_EQ(check("*_typo_any_f32"), ExitCode::finding) << err;
  EXPECT_EQ(json()["findings"][0]["kind"], "compile_error");
  EXPECT_THAT(out, HasSubstr("did you mean 'src'?"));
}

TEST_F(AddedKernels, AnOpMayBeginWithIndicesAndLeavesRandomProgramsAlone) {
  const std::vector<std::string> callees = own_ops();
  const auto body = [](Builder& k, const Operands& a) {
    const Int last = a.axis("entries").extent - 1;
    k.for_each(a.axis("n"), [&](const Index& i) {
      const Int place = max(min(to_i64(a.integers("ids").load(i)), last), 0);
      a.floats("dst").store(i, a.floats("table").load({place, 1, false, last >= 0}));
    });
  };
  add_op(
      "program lookup\nsize n = 8, entries = 8\ninput ids: i32[n], table: f32[entries]\noutput "
      "gather(table, ids, axis=entries)",
      {"plain", body});
  EXPECT_EQ(check("lookup --dtype f16"), ExitCode::held) << out << err;
  write_file(folder / "p.tensor",
             "program caller\ninput ids: i32[n=5], table: f32[m=3]\n"
             "output custom_call(ids, table, target=\"custom.lookup_family_plain_32_f32\", "
             "result=f32[n=5])\n");
  EXPECT_EQ(check("@p.tensor"), ExitCode::held) << out << err;
  EXPECT_EQ(own_ops(), callees);
}

TEST_F(AddedKernels, AreTunedOnlyUnderTheirOwnChoices) {
  CatalogKernel kernel = shifting(1);
  kernel.knobs = {{"items", {1, 6}}};
  add_op(shift_named("tuned_shift"), kernel);
  known = catalog_subjects();
  ASSERT_EQ(run("tune tuned_shift --set rows=8 --set cols=96 --dtype f32 --backend cpu --out @o "
                "--json @r.json"),
            ExitCode::held)
      << err;
  std::set<std::string> tried;
  const Json report = json();
  for (const Json& candidate : report["candidates"]) tried.insert(candidate["target"]);
  EXPECT_THAT(tried,
              testing::ElementsAre(testing::EndsWith("_1_f32"), testing::EndsWith("_1i6_f32")));
}

TEST_F(AddedKernels, AreRefusedWithTheCauseAndLeaveNothingBehind) {
  const size_t entries = catalog_subjects().size();
  const auto adding = [](const char* op, const CatalogKernel& kernel) {
    return [=] { add_kernel(op, kernel); };
  };
  EXPECT_THAT(adding("rowsum", serial_sum("a", 0)), throws<InputError>("did you mean 'row_sum'?"));
  EXPECT_THAT(adding("row_sum", serial_sum("stream", 0)), throws<InputError>("already has"));
  EXPECT_THAT(adding("row_sum", serial_sum("My kernel", 0)), throws<InputError>("must be a word"));
  EXPECT_THAT(adding("row_sum", {.variant = "a"}), throws<InputError>("has no body"));
  EXPECT_THAT(adding("row_sum", {"a", shifting(1).body, {{"warps", {1}}}}),
              throws<InputError>("warps"));

  const auto defining = [](const std::string& text) { return [=] { add_op(text, shifting(1)); }; };
  const std::string head = "program p\nsize n = 4\n";
  EXPECT_THAT(defining(shift_named("tanh")), throws<InputError>("is taken"));
  EXPECT_THAT(defining(shift_named("gelu")), throws<InputError>("already an op"));
  EXPECT_THAT(defining(head + "input x: f32[n]\noutput x, x"), throws<InputError>("one output"));
  EXPECT_THAT(defining(head + "input dst: f32[n]\noutput dst"), throws<InputError>("named dst"));
  EXPECT_THAT(defining(head + "input x: f32[n, m=2]\noutput x"),
              throws<InputError>("declared sizes"));
  EXPECT_THAT(defining(head + "input x: f32[n], y: f64[n]\noutput x"),
              throws<InputError>("f32 or i32"));
  EXPECT_EQ(catalog_subjects().size(), entries);
  EXPECT_EQ(find_op("p"), nullptr);
}

}  // namespace
}  // namespace assay
