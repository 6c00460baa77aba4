#include "core/tensor/rewrite.h"
#include "core/tensor/tests/support.h"

namespace assay::tensor {
namespace {

std::optional<TypeError::Cause> cause_of(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const TypeError& error) {
    return error.cause;
  }
}

TEST(TensorType, EachFaultHasItsOwnCause) {
  constexpr int64_t kHuge = int64_t{1} << 31;
  const auto cause = [](DType dtype, const Axes& axes) {
    return cause_of([&] { return Type(dtype, axes); });
  };
  EXPECT_EQ(cause(DType::f32, {{"", 1}}), TypeError::empty_axis_name);
  EXPECT_EQ(cause(DType::f32, {{"a", 1}, {"a", 2}}), TypeError::duplicate_axis_name);
  EXPECT_EQ(cause(DType::f32, {{"a", -1}}), TypeError::negative_extent);
  EXPECT_EQ(cause(DType::i1, {{"a", kHuge}, {"b", kHuge}, {"c", 2}}),
            TypeError::element_count_overflow);
  EXPECT_EQ(cause(DType::f16, {{"a", kHuge}, {"b", kHuge}}), TypeError::byte_count_overflow);
  EXPECT_EQ(cause(DType::i1, {{"a", kHuge}, {"b", kHuge}}), std::nullopt);
  EXPECT_EQ(Type(DType::f64).bytes(), 8);
  EXPECT_EQ(Type(DType::f64, {{"a", 3}, {"b", 0}}).elements(), 0);
}

class CountingLayer final : public RewritingLayer {
 public:
  using RewritingLayer::RewritingLayer;

  ValueId bind(Operation operation, Type type) override {
    ++binds;
    return RewritingLayer::bind(std::move(operation), std::move(type));
  }

  int binds = 0;
};

class Emitting : public testing::Test {
 protected:
  std::string type_of(ValueId value) const { return to_string(e.type_of(value)); }

  Recorder recorder{"test"};
  CountingLayer layer{recorder};
  Emitter e{layer};
  ValueId x = e.parameter("x", Type(DType::f32, {{"a", 2}, {"b", 3}}));
  ValueId y = e.parameter("y", Type(DType::f32, {{"c", 4}, {"b", 3}, {"d", 2}}));
  ValueId ids = e.parameter("ids", Type(DType::i32, {{"a", 2}}));
  ValueId picks = e.parameter("picks", Type(DType::i32, {{"i", 5}, {"j", 1}}));
  ValueId one = e.full_float(Type(DType::f32), 1);
};

TEST_F(Emitting, InfersEachResultType) {
  EXPECT_EQ(type_of(e.unary(Unary::exp, x)), "f32[a=2, b=3]");
  EXPECT_EQ(type_of(e.binary(Binary::div, ids, ids)), "i32[a=2]");
  EXPECT_EQ(type_of(e.compare(Compare::lt, x, x)), "i1[a=2, b=3]");
  EXPECT_EQ(type_of(e.select(e.zeros(Type(DType::i1)), x, x)), "f32[a=2, b=3]");
  EXPECT_EQ(type_of(e.iota(Type(DType::i64, {{"n", 7}}), "n")), "i64[n=7]");
  EXPECT_EQ(type_of(e.broadcast(ids, {{"z", 9}, {"a", 2}})), "i32[z=9, a=2]");
  EXPECT_EQ(type_of(e.broadcast_in_dim(picks, {{"k", 6}, {"m", 5}}, {"m", "k"})), "i32[k=6, m=5]");
  EXPECT_EQ(type_of(e.reshape(x, {{"n", 6}})), "f32[n=6]");
  EXPECT_EQ(type_of(e.transpose(y, {"d", "c", "b"})), "f32[d=2, c=4, b=3]");
  EXPECT_EQ(type_of(e.reduce(Reduce::max, y, one, {"d", "c"})), "f32[b=3]");
  const ValueId gathered = e.gather(y, picks, "b");
  EXPECT_EQ(type_of(gathered), "f32[c=4, i=5, j=1, d=2]");
  EXPECT_EQ(type_of(e.scatter_add(y, picks, gathered, "b")), "f32[c=4, b=3, d=2]");
  EXPECT_EQ(type_of(e.sparse_cross_entropy(x, ids, "b")), "f32[a=2]");
  EXPECT_EQ(type_of(e.dot_general(x, y, {{"b"}, {"b"}})), "f32[a=2, c=4, d=2]");
  EXPECT_EQ(type_of(e.dot_general(y, x, {{"d"}, {"a"}}, {{"b"}, {"b"}})), "f32[b=3, c=4]");
  const ValueId call = e.custom_call("t", {x}, Type(DType::i32));
  EXPECT_EQ(type_of(call), "i32");
  EXPECT_EQ(recorder.recorded().operation_of(call).as<CustomCall>()->version, 1);
  const ValueId scan = e.scan(program_of("input p: f32, q: i32[a=2]; output p, q"), {one, ids}, 3);
  EXPECT_EQ(type_of(scan), "f32");
  EXPECT_EQ(type_of(e.projection(scan, 1)), "i32[a=2]");
}

TEST_F(Emitting, RaisesATypeErrorBeforeAnythingIsBound) {
  const Program body = program_of("input p: f32; output p");
  const ValueId scan = e.scan(body, {one}, 2);
  const std::array<std::byte, 3> bytes{};
  const std::vector<std::pair<TypeError::Cause, std::function<void()>>> faults{
      {TypeError::dtype_mismatch, [&] { e.select(x, x, x); }},
      {TypeError::dtype_mismatch, [&] { e.binary(Binary::add, x, ids); }},
      {TypeError::dtype_mismatch, [&] { e.gather(x, one, "a"); }},
      {TypeError::non_float_dtype, [&] { e.full_float(Type(DType::i32), 1); }},
      {TypeError::non_float_dtype, [&] { e.unary(Unary::exp, ids); }},
      {TypeError::axes_mismatch, [&] { e.binary(Binary::add, x, y); }},
      {TypeError::axes_mismatch, [&] { e.broadcast(x, {{"a", 2}, {"b", 3}, {"c", 1}}); }},
      {TypeError::axes_mismatch, [&] { e.broadcast_in_dim(ids, {{"n", 3}}, {"n"}); }},
      {TypeError::axes_mismatch, [&] { e.reshape(x, {{"n", 5}}); }},
      {TypeError::axes_mismatch, [&] { e.transpose(x, {"b"}); }},
      {TypeError::axes_mismatch, [&] { e.reduce(Reduce::sum, x, x, {"a"}); }},
      {TypeError::axes_mismatch, [&] { e.scatter_add(y, picks, y, "b"); }},
      {TypeError::axes_mismatch, [&] { e.sparse_cross_entropy(x, ids, "a"); }},
      {TypeError::axes_mismatch, [&] { e.dot_general(x, y, {{"a"}, {"c"}}); }},
      {TypeError::axes_mismatch, [&] { e.scan(body, {x}, 1); }},
      {TypeError::unknown_axis, [&] { e.reduce(Reduce::sum, x, one, {"z"}); }},
      {TypeError::duplicate_axis_name, [&] { e.dot_general(x, y, {}); }},
      {TypeError::duplicate_axis_name, [&] { e.broadcast_in_dim(picks, {{"n", 5}}, {"n", "n"}); }},
      {TypeError::bad_attribute, [&] { e.constant_bytes(Type(DType::f32), bytes); }},
      {TypeError::bad_attribute, [&] { e.scan(body, {one}, -1); }},
      {TypeError::bad_attribute, [&] { e.projection(scan, 0); }},
      {TypeError::bad_attribute, [&] { e.projection(scan, 1); }},
      {TypeError::bad_operand, [&] { e.projection(x, 1); }},
      {TypeError::bad_operand, [&] { e.unary(Unary::neg, 99); }},
      {TypeError::bad_operand, [&] { e.custom_call("t", ValueIds(5, x), Type(DType::f32)); }},
      {TypeError::bad_operand, [&] { e.scan(body, ValueIds(9, one), 1); }}};
  const int binds = layer.binds;
  for (size_t i = 0; i < faults.size(); ++i)
    EXPECT_EQ(cause_of(faults[i].second), faults[i].first) << i;
  EXPECT_EQ(layer.binds, binds);
}

TEST_F(Emitting, TheRecorderTrustsNoLayer) {
  EXPECT_THAT([&] { recorder.bind({Unary{Unary::neg}, {x}}, Type(DType::f32)); },
              throws<TypeError>("neg gives f32[a=2, b=3], not f32"));
}

TEST(TensorProgram, AnswersQueries) {
  const Program program = program_of(
      "input x: f32[n=2]; zero = constant(f32[n=2], [0, 0]); minus = constant(f32[n=2], -0.0);"
      "pair = constant(i32[n=2], [7, -1]); s = scan(x) for 3 {; output x * x; }; output s, pair");
  EXPECT_EQ(program.value_count(), 5);
  EXPECT_EQ(program.operation_count(), 5);
  EXPECT_EQ(program.census(), (Census{.operations = 7, .executed = 11, .nesting = 1}));
  EXPECT_TRUE(program.contains_scan());
  EXPECT_FALSE(program.operation_of(4).as<Scan>()->body->contains_scan());
  EXPECT_EQ(program.constant_payload(3), HostTensor(DType::i32, {2}, {7, -1}));
  EXPECT_EQ(program.constant_payload(1), HostTensor(DType::f32, {2}));
  EXPECT_EQ(program.constant_payload(0), std::nullopt);
  EXPECT_TRUE(program.is_zero_constant(1));
  EXPECT_FALSE(program.is_zero_constant(2));
  EXPECT_FALSE(program.is_zero_constant(0));
  EXPECT_THAT([&] { program.type_of(5); }, throws<TypeError>("no value 5"));
}

TEST(TensorProgram, ACloneSharesNoBodyAtAnyDepth) {
  const Program program = program_of(
      "input x: f32; s = scan(x) for 2 {; t = scan(x) for 2 {; output -x; }; output t; }; output "
      "s");
  const Program clone = program.clone();
  const auto body = [](const Program& owner) { return owner.operation_of(1).as<Scan>()->body; };
  EXPECT_TRUE(clone == program);
  EXPECT_NE(body(clone), body(program));
  EXPECT_NE(body(*body(clone)), body(*body(program)));
}

TEST(TensorProgram, IsRefusedOverEachLimit) {
  const auto refusal = [](const std::string& statements, const std::string& cause) {
    EXPECT_THAT([&] { program_of(statements); }, throws<ParseError>(cause));
  };
  refusal("x = constant(f32[a=65536, b=65536], 1); output x",
          "bytes in one value are over the limit");
  refusal("input x: f32[a=0, b=9999999999]; output x", "were it not empty, are over the limit");
  refusal("input x: f32; s = scan(x) for 9000000000000000000 {; output -x; }; output s",
          "operations run");
  std::string nested = "output x";
  for (int depth = 0; depth <= Limits().nesting; ++depth)
    nested = fmt::format("s = scan(x) for 1 {{; {}; }}; output s", nested);
  refusal("input x: f32;" + nested, "9 levels of scans are over the limit of 8");
  std::string sum = "input x: f32; output x";
  for (int64_t i = 0; i < Limits().operations; ++i) sum += "+x";
  refusal(sum, "100001 operations are over the limit");
  refusal("input x: f32; output " + std::string(100000, '('), "nested over 100 deep");
}

}  // namespace
}  // namespace assay::tensor
