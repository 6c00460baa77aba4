// Every back end must agree on how a warp multiplies matrices, and on what asynchronous copies
// give.

#include "core/device/tests/every_device.h"
#include "core/kernel/fragments.h"

namespace assay {
namespace {

constexpr int64_t kSide = 16;

/// One warp's product of two 16 × 16 matrices, of which only `rows` of lhs exist.
Program square_product(DType dtype, int64_t rows) {
  const auto body = [=](Builder& k) {
    const auto dst = k.buffer<Float>("dst", DType::f32);
    const Int lane = k.thread_id();
    std::vector<Buffer<Float>> tiles;
    for (const char* name : {"lhs", "rhs"}) {
      const auto source = k.buffer<Float>(name, dtype);
      tiles.push_back(k.shared<Float>("tile", dtype, kSide * kSide));
      k.start_copy({tiles.back().ref(), source.ref(), 8}, lane * 8, lane * 8,
                   lane < 2 * (tiles.size() == 1 ? rows : kSide));
    }
    k.await_copies(0);
    k.barrier();
    const Int place = (lane & 15) * kSide + (lane >> 4) * 8;
    const Value left = k.emit(ir::LoadMatrices{tiles[0].ref(), false}, {place}, {dtype, 8});
    const Value right = k.emit(ir::LoadMatrices{tiles[1].ref(), true}, {place}, {dtype, 8});
    for (int half = 0; half < 2; ++half) {
      const Float sums(
          k.emit(ir::Mma{}, {left, slice(right, 4 * half, 4), k.f32(0.5, 4)}, {DType::f32, 4}));
      for (int i = 0; i < 4; ++i)
        dst.store(fragments::row_of_sum(lane, i) * kSide + fragments::column_of_sum(lane, i) +
                      int64_t{8} * half,
                  slice(sums, i));
    }
  };
  return AuthoredProgram{"square", {1}, {kWarpSize}, body}.build();
}

class WarpMatrices : public EveryDevice {};
ASSAY_TEST_ON_EVERY_DEVICE(WarpMatrices);

TEST_P(WarpMatrices, MultiplyAsALoopDoesAndMissingRowsAreZeros) {
  constexpr int64_t kRowsGiven = 13;
  for (const DType dtype : {DType::f16, DType::bf16}) {
    HostTensor lhs(dtype, {kRowsGiven, kSide});
    HostTensor rhs(dtype, {kSide, kSide});
    for (int64_t i = 0; i < lhs.size(); ++i) lhs.set(i, static_cast<double>(i - 100));
    for (int64_t i = 0; i < rhs.size(); ++i) rhs.set(i, static_cast<double>(i * 37 % 251 - 120));
    std::vector<double> expected(kSide * kSide, 0.5);
    for (int64_t i = 0; i < kRowsGiven * kSide; ++i) {
      for (int64_t step = 0; step < kSide; ++step)
        expected[i] += lhs.value(i / kSide * kSide + step) * rhs.value(step * kSide + i % kSide);
    }
    Plan plan{{{"dst", DType::f32, {kSide, kSide}, BufferRole::output},
               {"lhs", dtype, lhs.shape(), BufferRole::input},
               {"rhs", dtype, rhs.shape(), BufferRole::input}}};
    plan.add_step(square_product(dtype, kRowsGiven));
    EXPECT_EQ(run(plan, {{}, lhs, rhs}).values(), expected);
  }
}

}  // namespace
}  // namespace assay
