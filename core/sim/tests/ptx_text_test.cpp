// PTX as text: what is refused and why, and what ptxas is free to change. None needs the toolkit.

#include "core/sim/tests/ptx_support.h"

namespace assay {
namespace {

using testing::HasSubstr;

Execution run_text(const std::string& ptx, int64_t threads = 1) {
  const Plan plan = plan_for_ptx(
      ptx,
      {{"dst", DType::f32, {1}, BufferRole::output}, {"src", DType::f32, {1}, BufferRole::input}},
      {{}, {threads}});
  return test_device("sim").execute(
      Task::of(plan, std::vector<HostTensor>{{}, {DType::f32, {1}, {1 + 0x1p-12}}}));
}

/// `line` is the third.
std::string outcome_of(const std::string& line) {
  try {
    return summary_of(run_text(ptx_kernel("\n.reg .b32 %r<4>; .reg .pred %p;\n" + line)));
  } catch (const Unavailable& error) {
    return std::string("unavailable: ") + error.what();
  }
}

TEST(PtxText, MalformedGetsItsLineAndCause) {
  for (const auto& [line, cause] : std::map<std::string, std::string>{
           {"add.s32 %r1, %r2;", "in add.s32, it takes 3 operands, not 2"},
           {"add.s32 %r1, %r2, %r4;", "in add.s32, %r4 is not declared"},
           {"add.s64 %r1, %r2, 1;", "in add.s64, %r2 has 32 bits, where 64 are needed"},
           {"add %r1, %r2, 1;", "in add, a type is missing"},
           {"mov.b32 1, %r1;", "in mov.b32, its result must be a register"},
           {"@%r1 ret;", "in ret, %r1 is not a predicate"},
           {"bra nowhere;", "in bra, nowhere is not declared"},
           {"ld.global.v2.b32 %r1, [%src];", "in ld.global.v2.b32, expected a vector of 2, not 1"},
           {"ld.global.b32 %r1, %src;", "in ld.global.b32, expected an address in brackets"},
           {"mov.b32 %r1, 1 / 0;", "a constant is divided by zero"},
           {"mov.b32 %r1, 1 + 2.0;", "'+' cannot mix an integer with a floating-point number"},
           {"cp.async.cg.shared.global [%r1], [%src], 4;",
            "in cp.async.cg.shared.global, it copies 16 bytes"},
           {"mov.b32 %r1, 1", "a ';' is missing"},
           {"mov.b32 %r1, 0f3F80;", "\"0f3F80\" needs 8 hexadecimal digits"},
           {"mov.b32 %r1, [%r2;", "expected ']', but found \";\""},
           {"again: again:", "again is defined twice"},
           {"/* never closed", "a /* is never closed"}}) {
    EXPECT_EQ(outcome_of(line), "compile_error: k.ptx:3: " + cause);
  }
}

TEST(PtxText, WhatIsNotSupportedIsNamedOnceItIsReached) {
  for (const std::string instruction :
       {"tcgen05.fence::before_thread_sync", "add.wrap.s32", "shfl.down.b32", "min.xorsign.f32",
        "atom.add.noftz.f32", "frobnicate.f32"}) {
    EXPECT_EQ(outcome_of("st.global.b32 [%dst], 0; ret; " + instruction + " %r1, %r2, %r3;"),
              "clean");
    EXPECT_EQ(outcome_of(instruction + " %r1, %r2, %r3;"),
              "unavailable: k.ptx:3: sim does not support the instruction " + instruction);
  }
  EXPECT_THAT(outcome_of("tex.1d.v4.s32.s32 {%r0, %r1, %r2, %r3}, [%src, {%r1}];"),
              HasSubstr("the instruction tex.1d"));
  EXPECT_THAT(outcome_of("mov.u32 %r1, %pm0;"), HasSubstr("does not support the register %pm0"));
}

TEST(PtxText, WhatPtxasTakesIsNeverMalformed) {
  for (const std::string& line : std::vector<std::string>{
           "ld.param.b32 %r1, [src+8];", "vmad.s32.s32.s32 %r1, -%r2, %r2, %r2;",
           ".global .b32 g[2]; ld.global.b32 %r1, g[1];", ".reg .b16 h; ld.shared.b32 %r1, [h];",
           "mov.b32 %r1, 0x1ffffffffffffffff;", std::string(1000, '{')})
    EXPECT_THAT(outcome_of(line), testing::StartsWith("unavailable")) << line;
}

/// The bits that these statements leave in %r.
std::string bits_after(const std::string& body, const std::string& declarations = "") {
  const Execution execution = run_text(ptx_kernel(
      ".reg .b32 %r; .reg .b64 %d;" + body + "; st.global.b32 [%dst], %r;", declarations));
  if (execution.finding) return summary_of(execution);
  return fmt::format("{:x}", execution.results.at(0).at(0).bits);
}

// Each value is the one that ptxas 13 gives.
TEST(PtxText, ConstantExpressionsHaveTheirTypes) {
  for (const auto& [expression, bits] :
       std::map<std::string, std::string>{{"1 + 2 * 3 << 1 | 1", "f"},
                                          {"-7 / 2", "fffffffd"},
                                          {"-7 / 2U", "fffffffc"},
                                          {"-7 % 4", "1"},
                                          {"-1 < 0", "1"},
                                          {"-1 < 0U", "0"},
                                          {"(.s64)~0 >> 40", "ffffffff"},
                                          {"~0 >> 40", "ffffff"},
                                          {"0x8000000000000000 > 0", "1"},
                                          {"2 > 1 == 1 && !0 || 0", "1"},
                                          {"0 ? 1 : 1 ? 2 : 3", "2"},
                                          {"(1 ? -1 : 0U) >> 40", "ffffff"},
                                          {"WARP_SZ + 010 + 0b11", "2b"},
                                          {"1.5 >= .5e1", "0"}})
    EXPECT_EQ(bits_after("mov.u32 %r, " + expression), bits) << expression;
  EXPECT_EQ(bits_after("mov.f32 %r, -(1. + .5) * 2e0 / 4.0"), "bf400000");
}

TEST(PtxText, VectorRegistersInitialisersAndLiteralArgumentsHaveTheirValues) {
  EXPECT_EQ(
      bits_after(
          ".reg .v2 .b16 v, w; mov.v2.b16 v, {1, 2}; mov.v2.b16 w, {v.g, v.x}; mov.b32 %r, w"),
      "10002");
  EXPECT_EQ(bits_after(".reg .v4 .u32 v; mov.v4.u32 v, %ntid; mad.lo.u32 %r, v.w, 16, v.z"), "1");
  EXPECT_EQ(bits_after("ld.global.b32 %r, [g]",
                       ".global .align 4 .u8 g[4] = {0xff00(0x1234), 0xff(1 + 2)};"),
            "312");
  std::string address;
  for (int byte = 0; byte < 8; ++byte)
    address +=
        fmt::format("{}{:#x}(generic(g) + 4)", byte == 0 ? "" : ", ", uint64_t{0xff} << (8 * byte));
  EXPECT_EQ(
      bits_after("ld.global.b64 %d, [p]; ld.b32 %r, [%d]",
                 ".const .b32 g[2] = {0, 1.0}; .global .align 8 .u8 p[8] = {" + address + "};"),
      "3f800000");
  EXPECT_EQ(bits_after("st.global.b32 [g0], 5; st.global.b32 [g1], 6; ld.global.b32 %r, [g0]",
                       ".global .b32 g<2>;"),
            "5");
  EXPECT_EQ(bits_after("call (%r), f, ((1 + 2), 1.5)",
                       ".func (.reg .f32 o) f(.reg .b32 a, .reg .f32 b) { mov.f32 o, b; ret; }"),
            "3fc00000");
  EXPECT_EQ(bits_after("mov.b32 %r, 1; all: .branchtargets to<2>; brx.idx %r, all; to0: mov.b32 "
                       "%r, 9; to1:\n#line 3 \"k\"\n"),
            "1");
}

// Each offset is the one that ptxas 13 gives.
TEST(PtxText, SharedVariablesLieWherePtxasPutsThem) {
  const auto offset_of = [](const std::string& name) {
    return bits_after(
        ".shared .align 8 .b8 unused[8]; .shared .b8 a[3]; .shared .b16 b; call f; call g;"
        "mov.u32 %r, rest; mov.u32 %r, wide; mov.u32 %r, b; mov.u32 %r, a; mov.u32 %r, " +
            name + "; and.b32 %r, %r, 1023",
        ".shared .b32 idle; .shared .align 16 .b8 wide[20]; .extern .shared .align 4 .b8 rest[]; "
        ".func g();"
        ".func f() { .reg .b32 r; .shared .b32 in_f; mov.u32 r, in_f; ret; }"
        ".func g() { .reg .b32 r; .shared .b64 in_g; mov.u32 r, in_g; ret; }");
  };
  EXPECT_EQ(offset_of("a"), "0");
  EXPECT_EQ(offset_of("b"), "4");
  EXPECT_EQ(offset_of("wide"), "10");
  EXPECT_EQ(offset_of("rest"), "40");
  EXPECT_EQ(bits_after(".shared .b32 own; mov.u32 %r, seen; mov.u32 %r, own; and.b32 %r, %r, 1023",
                       ".visible .shared .b64 seen;"),
            "8");
}

TEST(PtxText, ARegistersNumberMayHaveLeadingZeros) {
  EXPECT_EQ(bits_after(".reg .b32 a<4>; mov.b32 a03, 7; mov.b32 %r, a3"), "7");
}

TEST(PtxText, AGenericAddressMustLeadWhereItsInstructionCanGo) {
  const auto in = [](const std::string& space, const std::string& access) {
    return summary_of(run_text(
        ptx_kernel(fmt::format(".reg .b64 %at; .reg .b32 %r; .{0} .align 16 .b8 own[16]; "
                               "cvta.{0}.u64 %at, own; st.v4.b32 [%at], {{0, 0, 0, 0}}; {1};",
                               space, access)),
        kWarpSize));
  };
  EXPECT_THAT(in("local", "red.add.u32 [%at], 1"), HasSubstr("local memory has no atomics"));
  EXPECT_THAT(in("shared", "bar.sync 0; red.add.v2.f32 [%at], {1.0, 1.0}"),
              HasSubstr("only global memory has atomics on vectors"));
  EXPECT_EQ(in("shared", "bar.sync 0; ldmatrix.sync.aligned.m8n8.x1.b16 {%r}, [%at]"), "clean");
  EXPECT_THAT(in("local", "ldmatrix.sync.aligned.m8n8.x1.b16 {%r}, [%at]"),
              testing::StartsWith("out_of_bounds"));
}

TEST(PtxText, AParameterIsReadThroughItsAddressWithinItsBounds) {
  const std::string taken = ".reg .b64 %at; mov.b64 %at, src;\n";
  EXPECT_EQ(outcome_of(taken + "ld.param.b32 %r1, [%at+4];"), "clean");
  EXPECT_THAT(outcome_of(taken + "ld.param.b32 %r1, [%at+8];"),
              testing::StartsWith("out_of_bounds"));
}

TEST(PtxText, NoDamageToAKernelCrashesTheSimulator) {
  const std::string whole =
      ptx_kernel(R"(.reg .b32 %r<3>; .reg .pred %p; .shared .align 4 .b8 s[8];
      ld.global.b32 %r1, [%src]; again: st.shared.b32 [s+4], %r1; bar.sync 0; setp.eq.s32 %p, %r1, 0; @%p bra again;
      { .param .b32 x; .param .b32 y; st.param.b32 [x], %r1; call (y), f, (x); ld.param.b32 %r2, [y]; }
      shfl.sync.idx.b32 %r2|%p, %r2, 0, 31, -1; st.global.b32 [%dst], %r2;)",
                 ".const .b32 c[2] = {1}; .func (.param .b32 r) f(.param .b32 a) { .reg .b32 v; "
                 "ld.const.b32 v, [c]; st.param.b32 [r], v; ret; }");
  ASSERT_EQ(summary_of(run_text(whole)), "clean");
  int refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    for (const std::string& text : {whole.substr(0, at), std::string(whole).erase(at, 1),
                                    std::string(whole).replace(at, 1, "9")}) {
      try {
        refused += run_text(text).finding ? 1 : 0;
      } catch (const Unavailable&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 2 * whole.size());
}

TEST(PtxText, LaunchBoundsAreHeld) {
  const auto launch = [](const std::string& directive) {
    std::string ptx = ptx_kernel("");
    return summary_of(run_text(ptx.insert(ptx.find('{'), directive), 64));
  };
  EXPECT_EQ(launch(".maxntid 16, 4 "), "clean");
  EXPECT_EQ(launch(".maxntid 32 "),
            "invalid_launch: block 64 has 64 threads, but the kernel's launch bounds allow 32");
  EXPECT_EQ(launch(".reqntid 128 "),
            "invalid_launch: the block is 64, but the kernel requires 128");
}

TEST(PtxText, AProductAndASumAreTriedApartAndFusedUnlessOneNamesItsRounding) {
  const auto square_less_one = [](const std::string& product, const std::string& difference) {
    const Execution execution =
        run_text(ptx_kernel(".reg .f32 x; ld.global.f32 x, [%src];" + product + " x, x, x;" +
                            difference + " x, x, 1.0; st.global.f32 [%dst], x;"));
    std::vector<double> results{execution.results.at(0).value(0)};
    for (const Deviation& deviation : execution.deviations)
      results.push_back(deviation.results[0].value(0));
    return results;
  };
  EXPECT_THAT(square_less_one("mul.f32", "sub.f32"),
              testing::ElementsAre(0x1p-11, 0x1p-11 + 0x1p-24));
  EXPECT_THAT(square_less_one("mul.rn.f32", "sub.f32"), testing::ElementsAre(0x1p-11));
  EXPECT_THAT(square_less_one("mul.f32", "sub.rn.f32"), testing::ElementsAre(0x1p-11));
}

TEST(PtxText, AProductIsFusedOnlyIfAllItsUsesAreSums) {
  const auto is_fused = [](const std::string& other_use) {
    return !run_text(ptx_kernel(".reg .f32 x, p, y; ld.global.f32 x, [%src]; mul.f32 p, x, x; "
                                "sub.f32 x, p, 1.0;" +
                                other_use + "st.global.f32 [%dst], x;"))
                .deviations.empty();
  };
  for (const char* sum : {"add.f32 y, p, 2.0;", "mov.f32 y, p; later: sub.f32 y, y, 2.0;"})
    EXPECT_TRUE(is_fused(sum)) << sum;
  for (const char* other : {"neg.f32 y, p;", "add.rn.f32 y, p, 2.0;", "mov.f32 y, p; abs.f32 y, y;",
                            "later: fma.rn.f32 y, x, x, p;"})
    EXPECT_FALSE(is_fused(other)) << other;
}

}  // namespace
}  // namespace assay
