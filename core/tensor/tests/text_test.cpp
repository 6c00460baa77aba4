#include <random>

#include "core/base/util/files.h"
#include "core/tensor/emitter.h"
#include "core/tensor/fingerprint.h"
#include "core/tensor/print.h"
#include "core/tensor/tests/support.h"

namespace assay::tensor {
namespace {

constexpr std::string_view kWritten = R"(# A comment.
program sample

size rows = 2, cols = 3
input x: f32[rows, cols], ids: i32[n=4]

mean = reduce_sum(x, over=[cols]) / cols
y = select(x > mean, x,
           -1)
_, count = scan(y, i=constant(i64, 0)) for rows * 2 {
  output y, i + 1
}
output gather(y, ids, axis=rows), count
)";

constexpr std::string_view kPrinted = R"(program sample
input x: f32[rows=2, cols=3]
input ids: i32[n=4]
v2 = constant(f32, 0)
v3: f32[rows=2] = reduce_sum(x, v2, over=[cols])
v4 = constant(f32[rows=2], 3)
v5: f32[rows=2] = div(v3, v4)
v6: f32[rows=2, cols=3] = broadcast_in_dim(v5, to=[rows=2, cols=3], axes=[rows])
v7: i1[rows=2, cols=3] = gt(x, v6)
v8 = constant(f32[rows=2, cols=3], -1)
v9: f32[rows=2, cols=3] = select(v7, x, v8)
v10 = constant(i64, 0)
v11: f32[rows=2, cols=3] = scan body(y=v9, i=v10) for 4 {
  v2 = constant(i64, 1)
  v3: i64 = add(i, v2)
  output y, v3
}
v12: i64 = projection(v11, carry=1)
v13: f32[n=4, cols=3] = gather(v9, ids, axis=rows)
output v13, v12
)";

void expect_round_trip(const Program& program) {
  EXPECT_TRUE(parse_program(to_string(program)).program == program) << to_string(program);
}

TEST(TensorText, ShorthandExpandsToPlainOperations) {
  const ParsedProgram parsed = parse_program(kWritten);
  EXPECT_EQ(to_string(parsed.program), kPrinted);
  EXPECT_EQ(parsed.parameter_sizes, (std::vector<Names>{{"rows", "cols"}, {"4"}}));
  expect_round_trip(parsed.program);
}

TEST(TensorText, ASizeCanBeSet) {
  const ParsedProgram parsed = parse_program(kWritten, {{{"cols", 50}}});
  EXPECT_EQ(to_string(parsed.program.type_of(0)), "f32[rows=2, cols=50]");
  EXPECT_EQ(parsed.program.uniform_constant(4), Scalar::from_double(DType::f32, 50));
  EXPECT_EQ(parsed.sizes.at(1).value, 3);
}

TEST(TensorText, ANumberCanBeNamedAndSeenFromAScan) {
  EXPECT_TRUE(
      program_of("input x: f32; half = 1 / 2; s = scan(x) for 2 {; output x * half; }; output s") ==
      program_of("input x: f32; s = scan(x) for 2 {; output x * 0.5; }; output s"));
}

TEST(TensorText, ReadsAFileWithAnyLineEndAndAByteOrderMark) {
  const ScratchFolder folder;
  for (const std::string_view line_end : {"\r\n", "\r", " \t\n\n"}) {
    std::string text = "\xef\xbb\xbf";
    for (const char c : kWritten) text += c == '\n' ? line_end : std::string_view(&c, 1);
    write_file(folder / "p", text);
    EXPECT_EQ(to_string(parse_program(read_text(folder / "p", 1)).program), kPrinted);
  }
}

TEST(TensorText, KeepsEveryBitOfAConstant) {
  std::mt19937_64 random(1);
  for (const DType dtype : arithmetic_dtypes()) {
    HostTensor values(dtype, {5000});
    for (std::byte& byte : values.bytes()) byte = static_cast<std::byte>(random());
    for (int64_t i = 0; const double special : {-0.0, kInf, -kInf, kNaN, -kNaN, 7.038531e-26})
      values.set(i++, special);
    Recorder recorder("test");
    expect_round_trip(recorder.finish(
        {Emitter(recorder).constant_bytes(Type(dtype, {{"n", 5000}}), values.bytes())}));
  }
}

TEST(TensorText, NoNameIsReservedOrLost) {
  Recorder recorder("two words\n\"é\"");
  const Emitter e(recorder);
  const Type type(DType::f32, {{"a b]", 2}, {"\\", 1}});
  ValueIds outputs;
  for (const char* name : {"v6", "output", "inf", "scan", "f32", "_"})
    outputs.push_back(e.parameter(name, type));
  outputs.push_back(e.full_float(type, kInf));
  outputs.push_back(e.reduce(Reduce::min, outputs[3], e.zeros(Type(DType::f32)), {"a b]"}));
  outputs.push_back(e.custom_call("a\"#b", {}, type, 7));
  expect_round_trip(recorder.finish(outputs));
}

TEST(TensorText, AnErrorGivesLineColumnAndCause) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"output y", "3:8: 'y' is not defined"},
      {"y = x +; output y", "3:8: expected a value, not the end of the line"},
      {"y = expp(x)", "3:5: there is no operation 'expp'"},
      {"y = x + n", "3:7: add: its operands differ: f32[a=2] and i32[a=2]"},
      {"y = n * 0.5", "3:9: 0.5 does not fit i32"},
      {"y = x * 1e39", "3:9: 1e+39 does not fit f32"},
      {"y = 1; output y", "4:9: nothing gives this number a dtype"},
      {"y = x + 1e-46", "3:9: 1e-46 does not fit f32"},
      {"y = x * 1.2.3", "3:9: '1.2.3' is not a number"},
      {"x = -x", "3:1: 'x' is already defined"},
      {"y: f32[a=3] = -x", "3:1: y is f32[a=2], not f32[a=3]"},
      {"y = reduce_sum(x)", "3:5: reduce_sum needs over="},
      {"y = reduce_sum(x, axis=a)", "3:19: reduce_sum takes no axis=; it takes over"},
      {"y = reduce_sum(x, over=[b])", "3:5: f32[a=2] has no axis b"},
      {"y = gather(x, axis=a)", "3:5: gather: it takes 2 operands, not 1"},
      {"y = slice(x, axis=a, stop=3)", "3:5: slice: 0 to 3 does not lie within [a=2]"},
      {"y = softmax(x, over=[b])", "3:5: softmax: f32[a=2] has no axis b"},
      {"y = softmax(n, over=[a])", "3:5: softmax: it takes floats, not i32"},
      {"y = convert(x, to=i8) + 1", "add: i8 only stores values: convert it first"},
      {"y = convert(x, to=i8, rounding=best)", "3:32: expected one of usual, nearest"},
      {"y = topk(x, axis=a, k=3)", "topk: sort: it cannot keep 3 of [a=2]"},
      {"y = pad(x, axis=a, low=3000000000)", "low=3000000000 is over the limit"},
      {"input y: f32[a=2] in range(0, 1)", "3:22: only an integer input has a range"},
      {"input y: u8[a=2] in range(0, 257)", "this range does not fit u8"},
      {"input y: i32[a=2] in range(2, 2)", "this range is empty"},
      {"output n updates x", "3:18: x is f32[a=2], so i32[a=2] cannot replace it"},
      {"y = constant(f32[a=2], [1])", "3:24: f32[a=2] has 2 elements, and 1 are listed"},
      {"y = constant(f32[a=2, b=3], [[1, 2], [3, 4], [5, 6]])",
       "3:30: f32[a=2, b=3] has 3 elements in such brackets, and 2 are listed"},
      {"y = constant(f32[a=1], [[1]])", "3:25: f32[a=1] has too few axes for these brackets"},
      {"y = constant(f16, 0x10000)", "3:19: '0x10000' are not the bits of one f16"},
      {"input y: float[a=2]", "3:10: expected a dtype"},
      {"input y: f32[b]", "3:14: there is no size b"},
      {"input y: i32[b=2] in range(0, 2 + 1)",
       "3:31: an end of a range is one number or one size, and no expression"},
      {"input y: f32[b=2 * 2]", "3:16: an input's extent is one number or one size"},
      {"input y: f32[b=1, b=1]", "3:10: f32[b=1, b=1] has two axes named b"},
      {"y = scan(x) for 2 {; output n; }", "4:9: 'n' is outside this scan"},
      {"y = scan(x, n) for 2 {; output n, x; }", "3:5: scan: the next x must be f32[a=2]"},
      {"y, z = -x", "3:4: only a scan gives several values"},
      {"y = reshape(x, to=[\"é\"=2]) × x", "3:28: \"×\" has no meaning here"},
      {"y = custom_call(x, target=\"t)", "3:27: this string is not closed"},
      {"y = -x", "4:1: expected an assignment or 'output', not the end of the file"},
      {"output x; y = x", "4:2: expected nothing after 'output'"}};
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { program_of("input x: f32[a=2], n: i32[a=2];" + fault.first); },
                throws<ParseError>(fault.second));
  }
  EXPECT_THAT([] { parse_program(""); }, throws<ParseError>("1:1: expected 'program'"));
}

TEST(TensorText, VersionOneOpens) {
  const ParsedProgram parsed = parse_program(read_text(
      std::filesystem::path(__FILE__).parent_path() / "frozen/every_operation.v1.tensor", 1));
  const Program& program = parsed.program;
  EXPECT_EQ(program.name(), "every operation");
  EXPECT_EQ(parsed.parameter_sizes,
            (std::vector<Names>{{"rows", "cols"}, {"4"}, {"rows"}, {"cols", "2"}}));

  Names types;
  for (const ValueId output : program.outputs())
    types.push_back(to_string(program.type_of(output)));
  EXPECT_EQ(types, (Names{"f32[rows=2]", "f32[rows=2, \"out put\"=2]", "f32[rows=2, cols=3]",
                          "f32[rows=2]", "f32[rows=2]", "i64", "bf16[n=2]"}));
  EXPECT_EQ(to_string(program.operation_of(4)),
            "constant(f32[rows=2, cols=3], [1, -2.5, 0.001, inf, 0x7fc00001, -0])");
  EXPECT_EQ(program.operation_of(program.outputs()[3]).as<Scan>()->length, 4);
  EXPECT_EQ(fingerprint(program), "f15c944dfe4afc9bd17b67b0ed8377e3");
  expect_round_trip(program);
}

TEST(TensorText, TheFrozenSamplesHaveEveryOperation) {
  const std::filesystem::path frozen = std::filesystem::path(__FILE__).parent_path() / "frozen";
  const ParsedProgram parsed = parse_program(read_text(frozen / "references.v1.tensor", 1));
  EXPECT_EQ(parsed.ranges, (Named<InputRange>{{"codes", {"1", "16"}}, {"ids", {"0", "cols"}}}));
  EXPECT_EQ(parsed.updates, (std::map<size_t, std::string>{{0, "x"}}));
  EXPECT_EQ(fingerprint(parsed.program), "5256f81795affe0c18cfbce43f39fba6");
  expect_round_trip(parsed.program);

  std::vector<std::string_view> used{"parameter"};
  for (const auto& sample : std::filesystem::directory_iterator(frozen)) {
    const Program program = parse_program(read_text(sample.path(), 1)).program;
    expect_round_trip(program);
    std::ranges::copy(mnemonics_of(program), std::back_inserter(used));
  }
  for (const Operation& operation : all_operations())
    EXPECT_THAT(used, testing::Contains(mnemonic(operation)));
}

TEST(TensorText, ANewerVersionIsRefusedBeforeAnyOfItIsRead) {
  EXPECT_THAT([] { parse_program("# Later.\nversion 2\n@ new syntax"); },
              throws<ParseError>("2:9: it has format version 2, and this assay reads up to 1"));
  EXPECT_TRUE(parse_program("version 1\n" + std::string(kWritten)).program ==
              parse_program(kWritten).program);
}

TEST(TensorText, ShortTextCannotAskForMuchMemory) {
  const auto repeated = [](int count, const char* pattern) {
    std::string text;
    for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i);
    return text;
  };
  const std::vector<std::pair<std::string, std::string>> faults{
      {"input " + std::string(129, 'x'), "a name of 129 bytes is over the limit of 128"},
      {"input x: f32[\"" + std::string(129, 'x') + "\"", "a name of 129 bytes"},
      {repeated(1025, "size n{} = 1;"), "1025 sizes are over the limit of 1024"},
      {repeated(1025, "input x{}: f32;"), "1025 inputs are over the limit of 1024"},
      {repeated(100'001, "n{} = 1;"), "100001 named numbers are over the limit of 100000"},
      {"input x: f32; output " + repeated(1025, "x, "), "1025 items in one list are over"},
      {"y = add(" + repeated(1025, "1, "), "1025 items in one list are over the limit of 1024"},
      {"input x: f32;" + repeated(9, "s = scan(x) for 1 {{;"), "9 levels of scans are over"},
      {"y = constant(f32[n=3], [" + repeated(2'000'001, "1,"),
       "2000001 elements listed in constants are over the limit of 2000000"}};
  for (const auto& fault : faults)
    EXPECT_THAT([&] { program_of(fault.first); }, throws<ParseError>(fault.second));
}

}  // namespace
}  // namespace assay::tensor
