// Other people's kernels against tensor programs. The kernels are C functions.

#include "app/tests/cuda_fixture.h"

namespace assay {
namespace {

using testing::HasSubstr;

constexpr const char* kBf16 = R"(
  typedef union { float f; uint32_t u; } Word;
  static float wide(uint16_t x) { return (Word){.u = (uint32_t)x << 16}.f; }
  static uint16_t half(float x) { return ((Word){x}.u + 0x8000) >> 16; })";

class References : public WithManifest {
 protected:
  ExitCode check_against(const std::string& statements, const std::string& function,
                         const std::string& rest, const std::string& dtype = "f32") {
    write_file(folder / "p.tensor", "program p\n" + statements + "\n");
    write_library(function, "program = 'p.tensor'\n" + rest, dtype);
    return run("check @k.toml --out @out --json @r.json");
  }
  ExitCode check_relu(const std::string& result, const std::string& key = "") {
    write_library(
        "void k(float* dst, const float* x, int n) {\n  for (int i = 0; i < n; ++i) dst[i] = " +
            result + "; }",
        "op = 'relu'\nargs = ['dst', 'src', 'n']\n" + key +
            "\n[domain]\nn = { min = 1, max = 300 }");
    return run("validate @k.toml --out @out --json @r.json");
  }
};

TEST_F(References, AReluMayKeepOrDropNanAndTheResultSaysWhich) {
  EXPECT_EQ(check_relu("x[i] < 0 ? 0 : x[i]"), ExitCode::held) << out;
  EXPECT_THAT(out, HasSubstr("Its max and min propagate NaN"));
  EXPECT_EQ(check_relu("fmaxf(x[i], 0)"), ExitCode::held) << out;
  EXPECT_THAT(out, HasSubstr("Its max and min ignore NaN"));
  expect_finding(check_relu("x[i] < 0 ? 0 : x[i]", "nan = 'ignore'"), "mismatch");
}

TEST_F(References, AReluThatChangesItsMindWithTheSizeIsWrong) {
  expect_finding(check_relu("n > 40 && x[i] != x[i] ? x[i] : fmaxf(x[i], 0)"), "mismatch");
  EXPECT_THAT(out, HasSubstr("ignore NaN at n=8, so they must always do so"));
}

TEST_F(References, AnOutputMayUpdateAnInput) {
  const auto check = [&](const std::string& step) {
    return check_against(
        "input w: f32[n], g: f32[n]\noutput w * 0.5 + g updates w",
        "void k(float* w, const float* g, int n) { for (int i = 0; i < n; ++i) " + step + "; }",
        "args = ['w', 'g', 'n']\n[domain]\nn = { min = 1, max = 99 }");
  };
  EXPECT_EQ(check("w[i] = w[i] / 2 + g[i]"), ExitCode::held) << out;
  expect_finding(check("if (i > 0) w[i] = w[i] / 2 + g[i]"), "mismatch");
}

TEST_F(References, AnIntegerInputKeepsToItsRangeAndReachesBothEnds) {
  const auto check = [&](const std::string& condition) {
    return check_against(
        "input q: i32[n] in range(-3, n)\noutput q * 2",
        "void k(int* dst, const int* q, int n) { for (int i = 0; i < n; ++i) dst[i] = " +
            condition + " ? 1 : q[i] * 2; }",
        "args = ['dst', 'q', 'n']\n[domain]\nn = { min = 5, max = 99 }");
  };
  EXPECT_EQ(check("q[i] < -3 || q[i] >= n"), ExitCode::held) << out;
  expect_finding(check("q[i] == -3"), "mismatch");
  expect_finding(check("q[i] == n - 1"), "mismatch");
}

TEST_F(References, TheValuesOfAProgramsHistogramAimAtItsEdges) {
  const auto check = [&](const std::string& width, const std::string& quotient) {
    return check_against(
        "input x: f32[n], counts: i32[bins] in range(0, 9), lo: f32, w: f32\n"
        "output histogram(x, counts, lo, " +
            width + ", axis=bins) updates counts",
        fmt::format(R"(
          void k(int* counts, const float* x, float lo, float w, int n, int bins) {{
            w = {};
            const volatile float span = bins * w;
            for (int i = 0; i < n; ++i) {{
              const float bin = (x[i] - lo) {};
              if (x[i] >= lo && x[i] < lo + span && bin < bins) ++counts[(int)bin];
            }}
          }})",
                    width, quotient),
        "args = ['counts', 'x', 'lo', 'w', 'n', 'bins']\n"
        "[domain]\nn = { min = 1, max = 99 }\nbins = { min = 1, max = 9 }");
  };
  for (const std::string width : {"w", "41"}) {
    EXPECT_EQ(check(width, "/ w"), ExitCode::held) << out;
    expect_finding(check(width, "* (1 / w)"), "mismatch");
  }
}

TEST_F(References, AnI64IndexThatIsReadAsAnIntIsFound) {
  const auto check = [&](const std::string& type) {
    return check_against(
        "input x: f32[n], ids: i64[n]\noutput gather(x, ids, axis=n)",
        "void k(float* dst, const float* x, const long* ids, int n) {\n"
        "  for (int i = 0; i < n; ++i) { " +
            type + " j = ids[i]; dst[i] = x[j < 0 ? 0 : j >= n ? n - 1 : j]; } }",
        "args = ['dst', 'x', 'ids', 'n']\nvalues = 'finite'\n[domain]\nn = { min = 3, max = 99 }");
  };
  EXPECT_EQ(check("long"), ExitCode::held) << out;
  expect_finding(check("int"), "mismatch");
}

TEST_F(References, AHalfAccumulatorIsNamedWithItsContract) {
  const auto check = [&](const std::string& key) {
    return check_against(
        "input x: f32[rows, n]\noutput reduce_sum(x * x, over=[n])",
        "void k(float* dst, const float* x, int rows, int n) { for (int r = 0; r < rows; ++r) {\n"
        "  union { float f; unsigned u; } s = {0};\n"
        "  for (int i = 0; i < n; ++i) { s.f += x[r * n + i] * x[r * n + i]; s.u = (s.u + 0x8000) "
        "& ~0xffffu; }\n"
        "  dst[r] = s.f; } }",
        "args = ['dst', 'x', 'rows', 'n']\nvalues = 'finite'\n" + key +
            "\n[domain]\nrows = { min = 1, max = 8 }\nn = { min = 1, max = 24 }");
  };
  expect_finding(check(""), "mismatch");
  EXPECT_THAT(out, HasSubstr("this result is within what accumulator = "));
  EXPECT_EQ(check("accumulator = 'bf16'"), ExitCode::held) << out;
}

TEST_F(References, AFindingOfTheNoiseTestReplays) {
  expect_finding(
      check_against(
          "input x: f32[rows, n]\noutput layernorm(x, 1e-5, over=[n])",
          "void k(float* dst, const float* x, int rows, int n) { for (; rows--; x += n, dst += n) "
          "{\n"
          "  double m = 0, v = 0; for (int i = 0; i < n; ++i) m += x[i] / (double)n;\n"
          "  for (int i = 0; i < n; ++i) v += (x[i] - m) * (x[i] - m);\n"
          "  for (int i = 0; i < n; ++i) dst[i] = (x[i] - m) / sqrt(v / (n - 0.5) + 1e-5); } }",
          "args = ['dst', 'x', 'rows', 'n']\n[domain]\nrows = { min = 1, max = 4 }\nn = 4096"),
      "mismatch");
  EXPECT_THAT(out, HasSubstr("looks like a scale"));
  EXPECT_THAT(out, HasSubstr("rounding noise"));
}

TEST_F(References, OneElementThatALongMaximumOrMinimumSkipsIsFound) {
  const auto check = [&](const std::string& name, int skipped) {
    return check_against(
        fmt::format("input x: f32[rows, n]\noutput reduce_{}(x, over=[n])", name),
        fmt::format("void k(float* dst, const float* x, int rows, int n) {{\n"
                    "  for (; rows--; x += n, ++dst) {{ *dst = x[0];\n"
                    "    for (int i = 1; i < n; ++i) if (i != {}) *dst = f{}f(*dst, x[i]); }} }}",
                    skipped, name),
        "args = ['dst', 'x', 'rows', 'n']\nvalues = 'finite'\n"
        "[domain]\nrows = { min = 1, max = 4 }\nn = 4096");
  };
  EXPECT_EQ(check("max", 0), ExitCode::held) << out;
  expect_finding(check("max", 2077), "mismatch");
  expect_finding(check("min", 1234), "mismatch");
}

TEST_F(References, OneTermThatALongSumOfHalvesSkipsIsFound) {
  const auto check = [&](int skipped) {
    return check_against(
        "input x: f32[n, cols]\noutput reduce_sum(x * x, over=[n])",
        fmt::format("void k(_Float16* dst, const _Float16* x, int n, int cols) {{\n"
                    "  for (int c = 0; c < cols; ++c) {{ float s = 0;\n"
                    "    for (int i = 0; i < n; ++i) if (i != {}) s += (float)x[i * cols + c] * "
                    "x[i * cols + c];\n"
                    "    dst[c] = s; }} }}",
                    skipped),
        "args = ['dst', 'x', 'n', 'cols']\nvalues = 'finite'\n"
        "[domain]\ncols = { min = 1, max = 8 }\nn = 4096",
        "f16");
  };
  EXPECT_EQ(check(-1), ExitCode::held) << out;
  expect_finding(check(2077), "mismatch");
}

TEST_F(References, OneTermThatAGradientInHalvesSkipsIsFound) {
  const auto check = [&](int skipped) {
    return check_against(
        "input y: f32[m, n], dy: f32[m, n]\nc = y - reduce_mean(y, over=[n])\n"
        "output dy - reduce_mean(dy, over=[n]) - c * reduce_mean(dy * c, over=[n])",
        kBf16 + fmt::format(R"(
          void k(uint16_t* dst, uint16_t* y, uint16_t* dy, int m, int n) {{
            for (; m--; dst += n, y += n, dy += n) {{
              double mean = 0, sum = 0, dot = 0;
              for (int i = 0; i < n; ++i) mean += wide(y[i]) / n, sum += wide(dy[i]) / n;
              for (int i = 0; i < n; ++i) dot += i == {} ? 0 : wide(dy[i]) * (wide(y[i]) - mean) / n;
              for (int i = 0; i < n; ++i) dst[i] = half(wide(dy[i]) - sum - (wide(y[i]) - mean) * dot);
            }}
          }})",
                            skipped),
        "args = ['dst', 'y', 'dy', 'm', 'n']\nvalues = 'finite'\n"
        "[domain]\nm = { min = 1, max = 8 }\nn = 2048",
        "bf16");
  };
  EXPECT_EQ(check(-1), ExitCode::held) << out;
  expect_finding(check(1077), "mismatch");
}

TEST_F(References, AVarianceFromMomentsIsFoundInHalves) {
  const auto check = [&](const std::string& variance) {
    return check_against("input x: f32[m, n]\noutput layernorm(x, 1e-5, over=[n])",
                         kBf16 + fmt::format(R"(
          void k(uint16_t* dst, uint16_t* x, int m, int n) {{
            for (; m--; dst += n, x += n) {{
              float mean = 0, squares = 0, centred = 0;
              for (int i = 0; i < n; ++i) mean += wide(x[i]), squares += wide(x[i]) * wide(x[i]);
              mean /= n, squares /= n;
              for (int i = 0; i < n; ++i) centred += powf(wide(x[i]) - wide(half(mean)), 2) / n;
              for (int i = 0; i < n; ++i) dst[i] = half((wide(x[i]) - mean) / sqrtf({} + 1e-5f));
            }}
          }})",
                                             variance),
                         "args = ['dst', 'x', 'm', 'n']\nvalues = 'finite'\n"
                         "[domain]\nm = { min = 1, max = 64 }\nn = 1000",
                         "bf16");
  };
  EXPECT_EQ(check("centred"), ExitCode::held) << out;
  expect_finding(check("squares - mean * mean"), "mismatch");
  expect_finding(check("fmaxf(wide(half(squares)) - mean * mean, 0)"), "mismatch");
}

TEST_F(References, ADivergenceInHalvesThatIsTwoPerCentOffIsFound) {
  const auto check = [&](const std::string& scale) {
    return check_against(
        "input x: f32[m, n], y: f32[m, n]\nb = log_softmax(y, over=[n])\n"
        "output reduce_sum(exp(b) * (b - log_softmax(x, over=[n])), over=[n])",
        kBf16 + fmt::format(R"(
          static double log_share(uint16_t* x, int n, int at) {{
            double top = -INFINITY, sum = 0;
            for (int i = 0; i < n; ++i) top = fmax(top, wide(x[i]));
            for (int i = 0; i < n; ++i) sum += exp(wide(x[i]) - top);
            return wide(x[at]) - top - log(sum);
          }}
          void k(uint16_t* dst, uint16_t* x, uint16_t* y, int m, int n) {{
            for (; m--; x += n, y += n) {{
              double sum = 0;
              for (int i = 0; i < n; ++i)
                sum += exp(log_share(y, n, i)) * (log_share(y, n, i) - log_share(x, n, i));
              *dst++ = half(sum * {});
            }}
          }})",
                            scale),
        "args = ['dst', 'x', 'y', 'm', 'n']\nvalues = 'finite'\n"
        "[domain]\nm = { min = 1, max = 512 }\nn = { min = 2, max = 8 }",
        "bf16");
  };
  EXPECT_NE(check("1"), ExitCode::finding) << out;
  expect_finding(check("1.02"), "mismatch");
  EXPECT_THAT(out, HasSubstr("looks like a scale"));
  EXPECT_THAT(out, Not(HasSubstr("accumulator")));
}

TEST_F(References, AScanInHalvesThatIsTwoPerCentOffIsFound) {
  const auto check = [&](const std::string& carry, const std::string& scale) {
    return check_against(
        "input x: f32[m, n], y: f32[m, n]\n"
        "a, _ = scan(a=x, y) for 16 {\noutput a * 0.75 + y, y\n}\noutput a",
        kBf16 + fmt::format(R"(
          void k(uint16_t* dst, uint16_t* x, uint16_t* y, int m, int n) {{
            for (int i = 0; i < m * n; ++i) {{
              float a = wide(x[i]);
              for (int trip = 0; trip < 16; ++trip) a = a * 0.75f + wide(y[i]), a = {};
              dst[i] = half(a * {});
            }}
          }})",
                            carry, scale),
        "args = ['dst', 'x', 'y', 'm', 'n']\nvalues = 'finite'\n"
        "[domain]\nm = { min = 1, max = 64 }\nn = { min = 2, max = 512 }",
        "bf16");
  };
  EXPECT_EQ(check("wide(half(a))", "1"), ExitCode::held) << out;
  expect_finding(check("a", "1.02f"), "mismatch");
  EXPECT_THAT(out, HasSubstr("rounding noise"));
}

TEST_F(References, AnAccumulatorThatIsRoundedAfterEachBlockIsFound) {
  const auto check = [&](const std::string& after_block) {
    return check_against(
        "input q: f32[d], k: f32[n, d], v: f32[n, d]\n"
        "output attention(q, k, v, over=[n], contract=[d])",
        kBf16 + fmt::format(R"(
          void k(uint16_t* dst, uint16_t* q, uint16_t* k, uint16_t* v, int n, int d) {{
            float s[2048], o[32] = {{0}}, top = -INFINITY, sum = 0;
            for (int i = 0; i < n; top = fmaxf(top, s[i++])) {{
              s[i] = 0;
              for (int c = 0; c < d; ++c) s[i] += wide(q[c]) * wide(k[i * d + c]) / sqrtf(d);
            }}
            for (int i = 0; i < n; ++i) {{
              sum += expf(s[i] - top);
              for (int c = 0; c < d; ++c) o[c] += expf(s[i] - top) * wide(v[i * d + c]);
              for (int c = 0; c < d && i % 32 == 31; ++c) o[c] = {};
            }}
            for (int c = 0; c < d; ++c) dst[c] = half(o[c] / sum);
          }})",
                            after_block),
        "args = ['dst', 'q', 'k', 'v', 'n', 'd']\nvalues = 'finite'\n[domain]\nn = 2048\nd = 32",
        "bf16");
  };
  EXPECT_EQ(check("o[c]"), ExitCode::held) << out;
  expect_finding(check("wide(half(o[c]))"), "mismatch");
}

TEST_F(References, AProgramWithNoKernelExitsWithThreeAndNamesTheOperation) {
  for (const std::string name : {"argmax", "cumsum", "sort"}) {
    write_file(folder / "p.tensor",
               "program p\nsize n = 8\ninput x: f32[n]\noutput " + name + "(x, axis=n)\n");
    for (const std::string command : {"check", "bench", "emit"}) {
      EXPECT_EQ(run(command + " @p.tensor" + (command == "emit" ? "" : " --out @out")),
                ExitCode::undecided)
          << command;
      EXPECT_THAT(out + err, HasSubstr("no kernel for " + name));
    }
  }
}

}  // namespace
}  // namespace assay
