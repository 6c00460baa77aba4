// CUDA kernels through the whole gate, with no GPU.

#include "app/tests/cuda_fixture.h"

namespace assay {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class InTheSimulator : public CudaSources {
 protected:
  ExitCode simulate(const std::string& flags = "--cases 60 --max-elements 4096") {
    return validate("--backend sim " + flags);
  }
  /// Puts k.ptx in the place of k.cu.
  void turn_into_ptx() const {
    write_file(folder / "k.ptx",
               compile_cuda({"k.cu", read_file(folder / "k.cu"), "k", "k.toml"}).ptx);
    edit("k.toml", "k.cu", "k.ptx");
  }
  void write_wide_relu(const std::string& index_type) const {
    write_relu(relu, "float* dst, const float* src, long long n",
               "n = { min = 1, max = 5000000000 }");
    edit("k.cu", "const int i = blockIdx.x",
         fmt::format("const {0} i = ({0})blockIdx.x", index_type));
  }
};

TEST_F(InTheSimulator, ARightKernelPassesAsSourceAndAsPtx) {
  write_relu(relu);
  EXPECT_EQ(simulate(), ExitCode::held) << out << err;
  EXPECT_THAT(out, HasSubstr("60 passed on sim"));
  EXPECT_THAT(out, HasSubstr("what only a GPU shows"));
  turn_into_ptx();
  EXPECT_EQ(simulate(), ExitCode::held) << out << err;
}

TEST_F(InTheSimulator, TheExamplePasses) {
  EXPECT_EQ(run("validate " ASSAY_EXAMPLES
                "/cuda/swiglu.toml --backend sim --cases 60 --max-elements 4096 --out @out"),
            ExitCode::held)
      << out << err;
}

TEST_F(InTheSimulator, ARaceNamesTheBufferTheThreadsAndTheLines) {
  write_relu(
      "__shared__ float mirror[64];\n  mirror[threadIdx.x] = src[i];\n"
      "  dst[i] = fmaxf(n == 1 ? src[i] : mirror[threadIdx.x ^ 1], 0);",
      "float* dst, const float* src, int n", "n = [64, 128]");
  expect_finding(simulate(), "race");
  for (const char* part : {"mirror", "thread 0", "thread 1", "k.cu:6", "k.cu:7"})
    EXPECT_THAT(out, HasSubstr(part));
}

TEST_F(InTheSimulator, AStrayReadThatChangesNothingIsFound) {
  write_relu("if (((volatile float*)src)[i + 1] == 1e-42f) __nanosleep(1); " + relu);
  EXPECT_EQ(expect_finding(simulate(), "out_of_bounds")["sizes"]["n"], 1);
  EXPECT_THAT(out, ContainsRegex("src\\[1\\].*k.cu:5|k.cu:5.*src\\[1\\]"));
}

TEST_F(InTheSimulator, AResultMustBeRightFusedOrNot) {
  write_relu(R"(float x = fmaxf(src[i], 0), product, error;
  asm("mul.f32 %0, %1, 0f3EAAAAAB;" : "=f"(product) : "f"(x));
  asm("sub.f32 %0, %1, %2;" : "=f"(error) : "f"(product), "f"(__fmul_rn(x, 1.0f / 3)));
  dst[i] = fabsf(error) > 0 ? 0 : x;)");
  expect_finding(simulate(), "mismatch");
  EXPECT_THAT(out, HasSubstr("when ptxas fuses"));
  edit("k.cu", "mul.f32", "mul.rn.f32");
  EXPECT_EQ(simulate(), ExitCode::held) << out;
}

TEST_F(InTheSimulator, UseInPlaceCanMakeARace) {
  write_relu("if (((volatile float*)src)[0] == 1e-42f) __nanosleep(1); " + relu);
  EXPECT_EQ(simulate(), ExitCode::held) << out;
  edit("k.toml", "[domain]", "in_place = ['dst', 'src']\n[domain]");
  expect_finding(simulate(), "race");
}

TEST_F(InTheSimulator, AnEndlessLoopIsATimeout) {
  write_relu(relu + " for (unsigned j = 0; i == 2 && j != 7; j += 2) __nanosleep(j);");
  edit("k.toml", "[domain]", "timeout = 0.05\n[domain]");
  EXPECT_EQ(expect_finding(simulate(), "timeout")["sizes"]["n"], 3);
}

TEST_F(InTheSimulator, AnUnsupportedInstructionIsNamedAndUndecided) {
  write_relu("asm volatile(\"pmevent 1;\"); " + relu);
  EXPECT_EQ(simulate(), ExitCode::undecided) << out;
  EXPECT_THAT(out + err, ContainsRegex("k.cu:5.*pmevent|pmevent.*k.cu:5"));
}

TEST_F(InTheSimulator, AManifestChoosesTheArchitecture) {
  write_relu(
      "extern __shared__ float own[]; own[i % 64] = src[i]; dst[i] = fmaxf(own[i % 64], 0);");
  edit("k.toml", "[domain]", "shared_bytes = 120000\narch = 'SM_80'\n[domain]");
  EXPECT_EQ(simulate(), ExitCode::held) << out << err;
  edit("k.toml", "SM_80", "sm_86");
  expect_finding(simulate(), "invalid_launch");
  EXPECT_THAT(out, HasSubstr("sm_86 can give it at most"));
  edit("k.toml", "sm_86", "hopper");
  EXPECT_EQ(simulate(), ExitCode::bad_input);
  EXPECT_THAT(err, ContainsRegex("k.toml.*hopper.*sm_90"));
}

TEST_F(InTheSimulator, AProductOfFp8MayLoseWhatAdaLosesButNoTerm) {
  write_file(folder / "k.tensor",
             "program product\ninput a: e4m3[m, k], b: e4m3[n, k]\n"
             "output dot_general(convert(a, to=f32), convert(b, to=f32), contract=[k])\n");
  write_file(folder / "k.cu", R"cuda(
__global__ void k(float* dst, const unsigned* a, const unsigned* b, int k) {
  const int row = threadIdx.x / 4, quad = threadIdx.x % 4, words = k / 4;
  float d[4]{};
  for (int i = row * words + quad; i < (row + 1) * words; i += 8) {
    asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a[i]), "r"(a[i + 8 * words]), "r"(a[i + 4]), "r"(a[i + 8 * words + 4]), "r"(b[i]), "r"(b[i + 4]));
  }
  for (int i = 0; i < 4; ++i) dst[(row + i / 2 * 8) * 8 + quad * 2 + i % 2] = d[i];
})cuda");
  write_file(folder / "k.toml",
             "program = 'k.tensor'\ndtype = 'f32'\nsource = 'k.cu'\nentry = 'k'\narch = 'sm_89'\n"
             "args = ['dst', 'a', 'b', 'k']\ngrid = [1]\nblock = [32]\nalignment = 4\n"
             "[domain]\nm = 16\nn = 8\nk = [32, 64, 512]\n");
  const std::string flags = "--cases 200 --max-elements 16384";
  EXPECT_EQ(simulate(flags), ExitCode::held) << out << err;
  const std::string check = "check @k.toml --backend sim --out @out --json @r.json";
  edit("k.toml", "[32, 64, 512]", "[8192, 20480]");
  EXPECT_EQ(run(check), ExitCode::held) << out << err;
  // One word of each row is dropped, and only from the middle of the longest sums.
  edit("k.cu", R"("r"(b[i]))", R"("r"(k > 8192 && i % words == 2345 ? 0 : b[i]))");
  expect_finding(run(check), "mismatch");
}

TEST_F(InTheSimulator, MalformedPtxHasItsLineAndCause) {
  write_relu(relu);
  turn_into_ptx();
  const std::string text = read_file(folder / "k.ptx");
  const auto line = 1 + std::ranges::count(text.substr(0, text.find("ret;")), '\n');
  edit("k.ptx", "ret;", "bra nowhere;");
  expect_finding(simulate(), "compile_error");
  EXPECT_THAT(out, ContainsRegex(fmt::format("k.ptx:{}.*nowhere", line)));
}

TEST_F(InTheSimulator, AnIndexThatWrapsIsFoundInASampleOfBlocks) {
  write_wide_relu("int");
  edit("k.toml", "5000000000", "4000000000");  // Past 2^32 it would also race, as the next does.
  EXPECT_GT(expect_finding(simulate("--cases 20 --time 600"), "out_of_bounds")["sizes"]["n"],
            INT32_MAX - 64);
  write_wide_relu("unsigned");
  EXPECT_GT(expect_finding(simulate("--cases 20 --time 600"), "race")["sizes"]["n"], UINT32_MAX);
  EXPECT_THAT(out, HasSubstr("an index has wrapped at 32 bits"));
}

TEST_F(InTheSimulator, AnIndexThatOverflowsAndFailsItsGuardIsFound) {
  write_relu(relu, "float* dst, const float* src, size_t n", "n = { min = 1, max = 4000000000 }");
  EXPECT_GT(expect_finding(simulate("--cases 20 --time 600"), "unwritten_output")["sizes"]["n"],
            INT32_MAX);
  EXPECT_THAT(out, HasSubstr("up to dst[2147483648]"));
}

TEST_F(InTheSimulator, ACappedGridMustStrideOverTheRest) {
  write_relu(relu, "float* dst, const float* src, int n", "n = { min = 1, max = 1000000000 }");
  edit("k.toml", "ceil_div(n, 64)", "min(ceil_div(n, 64), 1000000)");
  EXPECT_GT(expect_finding(simulate("--cases 20 --time 600"), "unwritten_output")["sizes"]["n"],
            64000000);
  EXPECT_THAT(out, HasSubstr("the grid has 1000000 blocks"));
  edit("k.cu", relu, "for (int j = i; j < n; j += 64 * gridDim.x) dst[j] = fmaxf(src[j], 0);");
  EXPECT_EQ(simulate("--cases 20 --time 600"), ExitCode::held) << out;
}

TEST_F(InTheSimulator, BlocksWithNothingToDoAreNoGap) {
  write_wide_relu("long long");
  edit("k.toml", "ceil_div(n, 64)", "3 * ceil_div(n, 64)");
  EXPECT_EQ(simulate("--cases 20 --time 600"), ExitCode::held) << out;
}

TEST_F(InTheSimulator, AShapeMayPassOnASampleOfItsBlocks) {
  write_wide_relu("long long");
  write_file(folder / "shapes.csv", "n\n4500000000\n");
  const std::string flags = "--cases 20 --max-elements 4096 --shapes @shapes.csv";
  EXPECT_EQ(simulate(flags), ExitCode::held) << out;
  EXPECT_THAT(out, HasSubstr("any but a sample of blocks"));
  edit("k.cu", relu, "dst[i] = fmaxf(src[(unsigned)i], 0);");
  expect_finding(simulate(flags), "mismatch");
}

}  // namespace
}  // namespace assay
