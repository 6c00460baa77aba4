#include <cstdlib>

#include "core/base/tests/support.h"
#include "core/base/util/files.h"
#include "core/base/util/parallel.h"
#include "core/catalog/target.h"
#include "core/codegen/compile.h"

namespace assay {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

std::string ptx_of(const Instance& instance) {
  return codegen::compile_to_ptx(make_entry(instance).program.kernel());
}
std::string ptx_of(std::string_view target) { return ptx_of(parse_target(target).value()); }

TEST(Ptx, EveryEntryAssembles) {
  const std::string ptxas = ASSAY_PTXAS;
  if (!std::filesystem::exists(ptxas)) GTEST_SKIP() << "there is no ptxas";
  const ScratchFolder folder;
  const std::vector<Instance> listed = listed_instances();
  parallel_ranges(std::ssize(listed), 1, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) {
      const std::string path = folder / (target_of(listed[i]) + ".ptx");
      write_file(path, ptx_of(listed[i]));
      const std::string command =
          fmt::format("'{0}' -arch sm_90 -Werror '{1}' -o '{1}.cubin'", ptxas, path);
      EXPECT_EQ(std::system(command.c_str()), 0) << path;
    }
  });
}

TEST(Ptx, HistogramArithmeticIsNeitherFusedNorApproximate) {
  const std::string ptx = ptx_of("binning.histogram_family_direct_256v4_f32");
  EXPECT_THAT(ptx, testing::AllOf(HasSubstr("div.rn.f32"), HasSubstr("mul.rn.f32"),
                                  HasSubstr("add.rn.f32")));
  EXPECT_THAT(ptx, Not(ContainsRegex("fma\\.|approx|\\.ftz")));
}

TEST(Ptx, AlignedVectorsMoveSixteenBytesAtOnce) {
  EXPECT_THAT(ptx_of("normalization.softmax_family_registers_256v4i4_f32"),
              testing::AllOf(HasSubstr("ld.global.v4.f32"), HasSubstr("st.global.v4.f32")));
}

TEST(Ptx, LoadsOfEveryWidthAreConvertedWhenWidened) {
  for (const auto& dtypes :
       {std::pair{DType::f16, DType::f32}, {DType::f16, DType::f64}, {DType::f32, DType::f64}}) {
    for (int lanes = 2; lanes <= kMaxLanes; lanes *= 2) {
      for (const bool is_aligned : {false, true}) {
        const auto widen = [&](Builder& k) {
          const Index run{k.thread_id() * lanes, lanes, is_aligned};
          const auto dst = k.buffer<Float>("dst", dtypes.second);
          dst.store(run,
                    Float(cast(k.buffer<Float>("src", dtypes.first).load(run), dtypes.second)));
        };
        const std::string ptx =
            codegen::compile_to_ptx(AuthoredProgram{"widen", {1}, {4}, widen}.build().kernel());
        EXPECT_THAT(ptx, Not(ContainsRegex("ld\\.global[.v0-9]*\\.([bu]16[^;]*%f|f32[^;]*%fd)")))
            << name_of(dtypes.first) << " to " << name_of(dtypes.second) << ", " << lanes
            << " lanes";
      }
    }
  }
}

TEST(Ptx, UnalignedVectorsMoveAnElementAtATime) {
  for (const DType dtype : arithmetic_dtypes()) {
    for (int lanes = 2; lanes <= kMaxLanes; lanes *= 2) {
      const auto copy = [&](Builder& k) {
        const Index run{k.thread_id(), lanes, false};
        const auto dst = k.buffer<Value>("dst", dtype);
        dst.store(run, k.buffer<Value>("src", dtype).load(run));
      };
      const std::string ptx =
          codegen::compile_to_ptx(AuthoredProgram{"copy", {1}, {4}, copy}.build().kernel());
      EXPECT_THAT(ptx, Not(ContainsRegex("global\\.v[24]"))) << name_of(dtype) << " x " << lanes;
    }
  }
}

TEST(Ptx, NoNegationFeedsAMaximumDirectly) {
  for (const int lanes : {1, 4}) {
    const auto body = [&](Builder& k) {
      const Index run{k.thread_id() * lanes, lanes, true};
      const auto dst = k.buffer<Int>("dst", DType::i32);
      dst.store(run, max(dst.load(run), -k.buffer<Int>("src", DType::i32).load(run)));
    };
    EXPECT_THAT(
        codegen::compile_to_ptx(AuthoredProgram{"negated", {1}, {4}, body}.build().kernel()),
        ContainsRegex("neg\\.s32.*prmt\\.b32.*max\\.s32"));
  }
}

TEST(CpuCode, MathsIsInlineAndVectorised) {
  const Entry gelu = make_entry(parse_target("elementwise.gelu_family_tiled_1v16_bf16").value());
  const std::string code = codegen::print_cpu_llvm(gelu.program.kernel());
  EXPECT_THAT(code, HasSubstr("@llvm.fma.v16f32"));
  EXPECT_THAT(code, Not(ContainsRegex("Sleef|@llvm\\.exp2?\\.|bfloat")));
}

}  // namespace
}  // namespace assay
