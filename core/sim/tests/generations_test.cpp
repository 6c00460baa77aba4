// What differs from one generation of GPUs to the next.

#include "core/sim/tensor_cores.h"
#include "core/sim/tests/ptx_support.h"

namespace assay {
namespace {

using sim::Element;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// `start` plus the squares of the terms, from a product that is two registers deep.
double sum_of_squares(int capability, DType dtype, double start, const std::map<int, double>& terms,
                      sim::MatrixProduct::Instruction instruction = sim::MatrixProduct::mma) {
  const int bits = 8 * static_cast<int>(size_of(dtype));
  std::array<sim::Row, 2> factor{};
  for (const auto& [k, value] : terms)
    factor.at(k * bits / 128).low.at(k * bits / 32 % 4) |= Scalar::from_double(dtype, value).bits
                                                           << (k * bits % 32);
  std::array<sim::Row, 2> sums{};
  sums[0].low[0] = Scalar::from_double(DType::f32, start).bits;
  const Element element = std::map<DType, Element>{
      {DType::bf16, Element::bf16},
      {DType::f32, Element::tf32},
      {DType::e5m2,
       Element::e5m2}}.at(dtype);
  const std::array<const sim::Row*, 2> rows{factor.data(), &factor[1]};
  add_product({element, element, Element::f32, 1, 1, 2, instruction}, capability, rows, rows,
              std::array{sums.data(), &sums[1]});
  return Scalar{DType::f32, sums[0].low[0]}.to_double();
}

TEST(TensorCores, TakeHalfAsManyProductsAtATimeBeforeHopper) {
  // Each of these is half a unit of the sum, and is lost unless the other comes with it.
  for (const auto& [dtype, second] : {std::pair{DType::bf16, 8}, {DType::f32, 4}}) {
    for (const int capability : {80, 86, 89, 90, 100, 120}) {
      EXPECT_EQ(sum_of_squares(capability, dtype, 1, {{0, 0x1p-12}, {second - 1, 0x1p-12}}),
                1 + 0x1p-23);
      EXPECT_EQ(sum_of_squares(capability, dtype, 1, {{0, 0x1p-12}, {second, 0x1p-12}}),
                capability < 90 ? 1 : 1 + 0x1p-23);
    }
  }
}

TEST(TensorCores, KeepOneBitMoreFromHopperOn) {
  const std::map<int, double> quarters{{0, 0x1p-12}, {1, 0x1p-12}, {2, 0x1p-12}, {3, 0x1p-12}};
  EXPECT_EQ(sum_of_squares(80, DType::bf16, 2, quarters), 2);
  EXPECT_EQ(sum_of_squares(90, DType::bf16, 2, quarters), 2 + 0x1p-22);
  EXPECT_EQ(sum_of_squares(90, DType::bf16, 4, quarters), 4);
}

TEST(TensorCores, KeepThirteenBitsOfFp8OnAdaAndInHoppersWgmma) {
  const auto sum = [](int capability, double start, auto instruction) {
    return sum_of_squares(capability, DType::e5m2, start, {{0, 1}}, instruction) - start;
  };
  using enum sim::MatrixProduct::Instruction;
  EXPECT_EQ(sum(89, 0x1p13, mma), 1);
  EXPECT_EQ(sum(89, 0x1p14, mma), 0);
  EXPECT_EQ(sum(90, 0x1p14, wgmma), 0);
  for (const int capability : {90, 100, 120}) EXPECT_EQ(sum(capability, 0x1p23, mma), 1);
}

/// One thread runs the statements, and stores the register `d`.
Execution run_on(int capability, const std::string& statements, int64_t shared_bytes = 0) {
  Task task = Task::of(plan_for_ptx(
      ptx_kernel(
          ".reg .b64 d; .reg .b32 r, q; .reg .b16 h; .reg .b8 e; .reg .pred p; mov.b64 d, 0; " +
          statements + "; st.global.b64 [%dst], d;"),
      {{"dst", DType::i64, {1}, BufferRole::output}, {"src", DType::i64, {1}, BufferRole::scratch}},
      {{1}, {1}, shared_bytes}));
  task.capability = capability;
  return test_device("sim").execute(task);
}

// No Blackwell has run these. The results are worked out from the manual.
TEST(Blackwell, HasItsPlainInstructions) {
  const std::string low = "; cvt.u64.u32 d, r";
  const std::string half = "; cvt.u64.u16 d, h";
  const std::vector<std::pair<std::string, uint64_t>> all{
      {"max.f32 r, 1.0, 3.0, 2.0" + low, 0x40400000},
      {"min.f32 r, 0f7fc00000, 3.0, 2.0" + low, 0x40000000},
      {"max.NaN.f32 r, 1.0, 3.0, 0f7fc00000" + low, 0x7fffffff},
      {"max.abs.f32 r, 1.0, -3.0, 2.0" + low, 0x40400000},
      {"add.rn.f32x2 d, 0x3f80000040000000, 0x4040000040000000", 0x4080000040800000},
      {"fma.rn.f32x2 d, 0x3f80000040000000, 0x4040000040000000, 0x3f80000000000000",
       0x4080000040800000},
      {"mov.b16 h, 0x4000; add.f32.f16 r, h, 1.0" + low, 0x40400000},
      {"mov.b16 h, 0x4040; fma.rn.f32.bf16 r, h, h, 1.0" + low, 0x41200000},
      {"redux.sync.max.abs.f32 r, -2.0, 1" + low, 0x40000000},
      {"cvt.rn.satfinite.e2m1x2.f32 e, -2.5, 100.0; cvt.u64.u8 d, e", 0xc7},
      {"cvt.rn.satfinite.e2m1x2.f32 e, 0.75, 5.0; cvt.rn.f16x2.e2m1x2 r, e" + low, 0x3c004400},
      {"cvt.rn.satfinite.e3m2x2.f32 h, 28.0, -0.0625" + half, 0x1f21},
      {"cvt.rn.satfinite.relu.e2m3x2.f32 h, -1.0, 1.125" + half, 0x0009},
      {"cvt.rp.satfinite.ue8m0x2.f32 h, 1.5, 0f7f800000" + half, 0x80fe},
      {"cvt.rz.ue8m0x2.f32 h, 1.5, 0.0; cvt.rn.bf16x2.ue8m0x2 r, h" + low, 0x3f800040}};
  for (const auto& [statements, expected] : all) {
    EXPECT_EQ(run_on(100, statements).results.at(0).at(0).bits, expected) << statements;
  }
}

TEST(Architectures, HaveOnlyTheirOwnInstructionsAndSharedMemory) {
  const auto refuses = [](const char* text) { return ThrowsMessage<Unavailable>(HasSubstr(text)); };
  EXPECT_THAT([] { run_on(80, "fence.proxy.async"); },
              refuses("stands for sm_80, which has no fence.proxy.async"));
  EXPECT_THAT([] { run_on(100, "wgmma.fence.sync.aligned"); }, refuses("choose sm_90"));
  EXPECT_THAT([] { run_on(90, "max.f32 r, 1.0, 3.0, 2.0"); }, refuses("no max.f32 of three"));
  EXPECT_EQ(summary_of(run_on(80, "mov.b32 r, 0", 160000)), "clean");
  EXPECT_THAT(summary_of(run_on(86, "mov.b32 r, 0", 160000)),
              HasSubstr("sm_86 can give it at most 101376"));
}

TEST(UnsupportedInstructions, MatterOnlyIfTheyAreReached) {
  const std::string lacking =
      "@p tcgen05.fence::before_thread_sync;\n"
      "@p mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r, q}, {r, q}, {r, q}, {r, q}, r, "
      "0";
  EXPECT_EQ(summary_of(run_on(100, "mov.pred p, 0; " + lacking)), "clean");
  EXPECT_THAT([&] { run_on(100, "mov.pred p, 1; " + lacking); },
              ThrowsMessage<Unavailable>(
                  testing::ContainsRegex("k.ptx:1: sim does not support the instruction tcgen05.*, "
                                         "nor the instruction mma.sp.*k.ptx:2")));
}

}  // namespace
}  // namespace assay
