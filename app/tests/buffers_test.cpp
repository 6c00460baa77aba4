// What a manifest's [buffers] can say, through the whole gate.

#include <fmt/ranges.h>
#include "app/tests/cuda_fixture.h"

namespace assay {
namespace {

using testing::HasSubstr;

/// Each kernel runs in the simulator, and on the GPU too if there is one.
class BufferTables : public CudaSources {
 protected:
  /// The kernel has one thread, and a loop over `i` below n.
  void write(const std::string& reference, const std::string& parameters, const std::string& body,
             const std::string& buffers) const {
    std::vector<std::string> arguments;
    std::istringstream list(parameters);
    for (std::string one; std::getline(list, one, ',');)
      arguments.push_back("'" + one.substr(one.rfind(' ') + 1) + "'");
    write_file(folder / "k.cu", fmt::format("#include <cuda_fp8.h>\n__global__ void k({}) {{\n"
                                            "for (int i = 0; i < n; ++i) {{ {} }} }}\n",
                                            parameters, body));
    const bool is_op = find_op(reference) != nullptr;
    if (!is_op) write_file(folder / "p.tensor", "program p\n" + reference + "\n");
    write_file(folder / "k.toml",
               fmt::format("{}\ndtype = 'f32'\nsource = 'k.cu'\nentry = 'k'\nargs = [{}]\n"
                           "grid = 1\nblock = 1\n[buffers]\n{}\n[domain]\n"
                           "n = {{ min = 1, max = 300 }}\n",
                           is_op ? "op = '" + reference + "'" : "program = 'p.tensor'",
                           fmt::join(arguments, ", "), buffers));
  }
  void expect_pass() { EXPECT_EQ(validate(), ExitCode::held) << out << err; }
};

TEST_F(BufferTables, EachBufferHasItsOwnDtype) {
  write("input a: f32[n], b: f32[n], c: f32[n]\noutput a * b + c",
        "float* dst, const signed char* a, const unsigned char* b, const short* c, int n",
        "dst[i] = (float)a[i] * b[i] + c[i];",
        "a = { dtype = 'i8' }\nb = { dtype = 'u8' }\nc = { dtype = 'i16' }");
  expect_pass();
  edit("k.cu", "* b[i]", "* (signed char)b[i]");
  expect_finding(validate(), "mismatch");
}

TEST_F(BufferTables, Fp8IsStoredAndRounded) {
  write("input a: f32[n]\noutput a * 0.3", "__nv_fp8_e5m2* dst, const __nv_fp8_e4m3* a, int n",
        "dst[i] = __nv_fp8_e5m2((float)a[i] * 0.3f);",
        "dst = { dtype = 'e5m2' }\na = { dtype = 'e4m3' }");
  // A GPU has its own conversions. Before sm_89 they are integer code, which the simulator has.
  if (count_gpus() == 0) edit("k.toml", "[buffers]", "options = ['-arch=sm_80']\n[buffers]");
  expect_pass();
  edit("k.cu", "0.3f", "0.33f");
  expect_finding(validate(), "mismatch");
  edit("k.toml", "'e4m3'", "'e5m2'");
  expect_finding(validate(), "metadata");
}

TEST_F(BufferTables, IndicesMayBeUnsigned) {
  write("input table: f32[n], at: i32[m=5]\noutput gather(table, at, axis=n)",
        "float* dst, const float* table, const unsigned* at, int n",
        "if (i == 0) for (int j = 0; j < 5; ++j) dst[j] = table[min(at[j], n - 1u)];",
        "at = { dtype = 'u32' }");
  expect_pass();
  edit("k.cu", "n - 1u", "n - 0u");
  expect_finding(validate(), "out_of_bounds");
}

TEST_F(BufferTables, StridesMayTransposeAndLeaveGaps) {
  write("input a: f32[n, c=3]\noutput -a", "float* dst, const float* a, int n",
        "for (int c = 0; c < 3; ++c) dst[8 * i + 2 * c] = -a[i + c * (n + 1)];",
        "dst = { strides = [8, 2] }\na = { strides = [1, 'n + 1'] }");
  expect_pass();
  edit("k.cu", "(n + 1)];", "(n + 1)]; dst[8 * i + 1] = 0;");
  expect_finding(validate(), "out_of_bounds");
}

TEST_F(BufferTables, AnOutputMayBePreset) {
  write("relu", "float* dst, const float* src, int n", "if (src[i] > 0) dst[i] += src[i];",
        "dst = { preset = 0 }");
  expect_pass();
  edit("k.toml", "preset = 0", "preset = 1");
  expect_finding(validate(), "mismatch");
}

TEST_F(BufferTables, SeveralResultsMayUpdateTheirInputs) {
  write("input w: f32[n], m: f32[n], g: f32[n]\nnext = m * 0.5 + g\noutput w - next, next",
        "float* w, float* m, const float* g, int n", "m[i] = m[i] * 0.5f + g[i]; w[i] -= m[i];",
        "dst = { updates = 'w' }\ndst1 = { updates = 'm' }");
  expect_pass();
  edit("k.cu", "m[i] = m[i] * 0.5f + g[i]; w[i] -= m[i];", "w[i] -= m[i] * 0.5f + g[i];");
  expect_finding(validate(), "mismatch");
  EXPECT_THAT(out, HasSubstr("dst1["));
}

TEST_F(BufferTables, ScratchIsGuardedAndStartsAsGarbageUnlessItIsPreset) {
  write("relu", "float* dst, const float* src, volatile float* work, int n",
        "work[2 * i + 1] += fmaxf(src[i], 0); dst[i] = work[2 * i + 1];",
        "work = { scratch = ['2 * n'], preset = 0 }");
  expect_pass();
  edit("k.toml", ", preset = 0", "");
  expect_finding(validate(), "uninitialized_read");
  edit("k.toml", "['2 * n']", "['2 * n - 1'], preset = 0");
  expect_finding(validate(), "out_of_bounds");
}

using BufferTablesOnCpu = WithManifest;

TEST_F(BufferTablesOnCpu, AreKeptWhileTheKernelIsTimed) {
  write_file(folder / "p.tensor", "program p\ninput x: f32[n]\noutput x * 3, 0 + x * 2\n");
  write_library(
      "void k(float* x, float* sum, int* count, int n) {\n"
      "  if ((*count)++ != 0) return;\n"
      "  for (int i = 0; i < n; ++i) { sum[i] += x[i] * 2; x[i] *= 3; } }",
      "program = 'p.tensor'\nargs = ['x', 'dst1', 'count', 'n']\n[buffers]\n"
      "dst = { updates = 'x' }\ndst1 = { preset = 0 }\n"
      "count = { scratch = [1], dtype = 'i32', preset = 0 }\n[domain]\nn = { min = 1, max = 999 }");
  EXPECT_EQ(validate(), ExitCode::held) << out << err;
  EXPECT_EQ(json()["benchmarks"].size(), 1) << out;
}

}  // namespace
}  // namespace assay
