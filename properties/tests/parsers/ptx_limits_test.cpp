// PTX and cubins whose text is short beside the time or the memory that reading it could take.

#include "core/base/tests/support.h"
#include "core/device/toolkit/kernel_signature.h"
#include "core/sim/ptx/decode.h"
#include "properties/tests/parsers/harness.h"

namespace assay::fuzzing {
namespace {

/// With its index for each # in the pattern.
std::string times(int count, std::string_view pattern) {
  std::string text;
  for (int i = 0; i < count; ++i) {
    for (const char c : pattern) c == '#' ? text += std::to_string(i) : text += c;
  }
  return text;
}

ptx::Code decoded(const std::string& body, const std::string& outside = "") {
  return ptx::decode(
      ptx::parse(fmt::format(".version 8.1 .target sm_90 .address_size 64 {} .entry k() {{ .reg "
                             ".b64 d; .reg .pred p; {} }}",
                             outside, body),
                 "k.ptx"),
      "k");
}

TEST(PtxLimits, EachIsNamed) {
  const std::vector<std::pair<std::string, std::string>> bodies{
      {".global .b8 g[2][4000001] = {{1}, {1}};", "over 4000000 initial values"},
      {".global .b8 g" + times(17, "[1]") + ";", "over 16 dimensions"},
      {"call d, (" + times(2048, "d, ") + "d);", "over 4096 tokens in an instruction"},
      {times(2, ".global .b8 g#[200000000]; mov.b64 d, g#;"), "over 268435456 bytes of variables"},
      {times(2, ".local .b8 l#[300000]; mov.b64 d, l#;"), "over 524288 bytes of local memory"},
      {times(250, ".param .b8 x#[32768]; st.param.b8 [x#], 0;"), "over 1000000 registers"},
      {".param .b8 x[32768]; call (x), d, (x, x);", "over 32000000 operands and branch targets"},
      {times(65, "a#: mov.b64 d, 0;") + times(65, "@p bra a#;"), "over 64 loops within"}};
  for (const auto& body : bodies)
    EXPECT_THAT([&] { decoded(body.first); }, throws<Unavailable>(body.second));
  // These matter only to a thread that reaches them.
  EXPECT_THAT(decoded(times(1024, ".const .b8 c#; mov.b64 d, c#;")).lacking.at(0).what(),
              testing::HasSubstr("over 1023 variables in one space"));
  EXPECT_THAT(decoded(".param .b8 x[32769]; st.param.b8 [x], 0;").lacking.at(0).what(),
              testing::HasSubstr("as large as x, over 32768 bytes"));
  EXPECT_THAT([] { decoded(times(1'000'000, "{}")); }, throws<Unavailable>("over 1000000 instr"));
  EXPECT_THAT([] { kernels_in_ptx(std::string(8'000'001, ';')); },
              throws<InputError>("over the limit of 8000000 tokens"));
  EXPECT_THAT([] { kernels_in_ptx(".version .entry k(" + std::string(40000, ',')); },
              throws<InputError>("over the limit of 32764 parameters"));
}

// Each of these would take minutes, were its time quadratic.
TEST(PtxLimits, TimeIsLinear) {
  EXPECT_THAT(kernels_in_ptx(".version" + times(300'000, " 1e")), testing::IsEmpty());
  EXPECT_EQ(kernels_in_ptx(".version" + times(100'000, " .entry k(")).size(), 1);
  const std::string name = "r" + std::string(3'000'000, '1');
  EXPECT_THAT([&] { decoded("mov.b64 d, " + name + ";"); }, throws<BuildError>("is not declared"));
  const std::string variables = times(100'000, ".global .b8 g#;") + ".global .b8 last;";
  EXPECT_EQ(decoded(times(50'000, "mov.b64 d, last;"), variables).globals.size(), 1);
}

TEST(PtxLimits, WhatWouldBeMisreadIsRefused) {
  EXPECT_THAT([] { decoded("call f, (d);", ".func f(.shared .b64 x) {}"); },
              throws<BuildError>("the parameter x must be .param or .reg"));
  EXPECT_THAT([] { decoded(".global .b64 g = [8];"); },
              throws<BuildError>("an initial value must be a number or a name"));
}

TEST(PtxLimits, ACubinCannotClaimMoreParametersThanItHolds) {
  std::string cubin = ptx_harness().seeds.back();
  EXPECT_EQ(kernels_in_cubin(cubin).at(0).signature.at(0).type, "float*");
  cubin[cubin.size() - 7] = '\xff';
  EXPECT_THAT([&] { kernels_in_cubin(cubin); }, throws<InputError>("misnumbered"));
}

}  // namespace
}  // namespace assay::fuzzing
