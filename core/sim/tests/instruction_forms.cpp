#include "core/sim/tests/instruction_forms.h"

#include <fmt/format.h>

#include "core/sim/tests/patterns.h"
#include "core/sim/tests/ptx_support.h"

namespace assay {
namespace {

Forms integer_forms() {
  return of({16, 32, 64}, {"<add|sub|mul.lo|mul.hi|div|rem|min|max>.<s|u># d#, a#, b#",
                           "<mad.lo|mad.hi|sad>.<s|u># d#, a#, b#, c#", "<abs|neg>.s# d#, a#"}) +
         of({32},
            {"<add|sub>.sat.s32 d32, a32, b32", "<mad|mad24>.hi.sat.s32 d32, a32, b32, c32",
             "mul.wide.<s|u>16 d32, a16, b16", "mul.wide.<s|u>32 d64, a32, b32",
             "mad.wide.<s|u>16 d32, a16, b16, c32", "mad.wide.<s|u>32 d64, a32, b32, c64",
             "mul24.<lo|hi>.<s|u>32 d32, a32, b32", "mad24.<lo|hi>.<s|u>32 d32, a32, b32, c32",
             "<add|min|max>.<s|u>16x2 d32, a32, b32", "<min|max>.relu.<s16x2|s32> d32, a32, b32",
             "<dp4a|dp2a.lo|dp2a.hi>.<s|u>32.<s|u>32 d32, a32, b32, c32"}) +
         of({32, 64}, {"add.cc.<s|u># d#, a#, b#; addc.u# d#, d#, c#",
                       "add.cc.u# d#, a#, b#; addc.cc.u# d#, c#, e#; addc.u# d#, d#, 0",
                       "sub.cc.<s|u># d#, a#, b#; subc.u# d#, d#, c#",
                       "sub.cc.u# d#, a#, b#; subc.cc.u# d#, c#, e#; subc.u# d#, d#, 0",
                       ("mad.<lo|hi>.cc.<s|u># d#, a#, b#, c#; madc.<lo|hi>.cc.u# d#, d#, b#, e#; "
                        "addc.u# d#, d#, 0")});
}

Forms bit_forms() {
  return of({16, 32, 64}, {"<and|or|xor>.b# d#, a#, b#", "<not|cnot|mov>.b# d#, a#",
                           "<shl.b|shr.b|shr.u|shr.s># d#, a#, b32", "selp.b# d#, a#, b#, pc",
                           "slct.b#.s32 d#, a#, b#, c32"}) +
         of({32, 64},
            {"<popc|clz>.b# d32, a#", "bfind<|.shiftamt>.<s|u># d32, a#", "brev.b# d#, a#",
             // The manual allows only these positions and lengths.
             "and.b32 t32, b32, 255; and.b32 u32, c32, 255; bfe.<s|u># d#, a#, t32, u32",
             "and.b32 t32, c32, 255; and.b32 u32, e32, 255; bfi.b# d#, a#, b#, t32, u32"}) +
         of({32},
            {"lop3.b32 d32, a32, b32, c32, <0x80|0xfe|0x96|0xe8|0x1a|0x01>",
             "shf.<l|r>.<wrap|clamp>.b32 d32, a32, b32, c32",
             "prmt.b32<|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16> d32, a32, b32, c32",
             "bmsk.<clamp|wrap>.b32 d32, a32, b32", "szext.<clamp|wrap>.<s|u>32 d32, a32, b32",
             "and.b32 t32, b32, 31; rem.s32 u32, c32, 33; fns.b32 d32, a32, t32, u32",
             "mov.b32 d32, {a16, b16}", "mov.b64 d64, {a32, b32}",
             "mov.b64 d64, {a16, b16, c16, e16}", "mov.b32 {_, d16}, a32", "mov.b64 {_, d32}, a64",
             "mov.b64 {_, _, d16, _}, a64", "setp.lt.s32 q, a32, b32; <and|or|xor>.pred p, q, pc",
             "<not|mov>.pred p, pc",
             "mov.b32 d32, a32; @<|!>pc add.s32 d32, d32, (1 + 2 * 3) - 0x10"});
}

Forms integer_comparison_forms() {
  return of({16, 32, 64},
            {"setp.<eq|ne|lt|le|gt|ge>.<s|u># p, a#, b#", "setp.<lo|ls|hi|hs>.u# p, a#, b#",
             "setp.<eq|ne>.b# p, a#, b#", "setp.lt.<and|or|xor>.s# p|q, a#, b#, <|!>pc",
             "set.<lt|ge>.<u32|s32|f32>.s# d32, a#, b#", "set.gt.and.u32.u# d32, a#, b#, pc"});
}

std::string every_comparison() { return "<eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan>"; }

Forms single_forms() {
  return of({32}, {"<add|sub|mul><|.rn|.rz|.rm|.rp><|.ftz><|.sat>.f32 d32, a32, b32",
                   "<fma|mad>.<rn|rz|rm|rp><|.ftz><|.sat>.f32 d32, a32, b32, c32",
                   "div.<rn|rz|rm|rp><|.ftz>.f32 d32, a32, b32",
                   "<rcp|sqrt>.<rn|rz|rm|rp><|.ftz>.f32 d32, a32", "<abs|neg><|.ftz>.f32 d32, a32",
                   "copysign.f32 d32, a32, b32",
                   "<min|max><|.ftz><|.NaN><|.xorsign.abs>.f32 d32, a32, b32",
                   "setp." + every_comparison() + "<|.ftz>.f32 p|q, a32, b32",
                   "set.<lt|geu><|.ftz>.<u32|f32>.f32 d32, a32, b32",
                   "set.ltu.<f16|bf16>.f32 d16, a32, b32", "slct<|.ftz>.b32.f32 d32, a32, b32, c32",
                   "testp.<finite|infinite|number|notanumber|normal|subnormal>.f32 p, a32",
                   "add.rn.f32 d32, a32, <0f3DCCCCCD|0.1|-1e-3|0d3FB999999999999A>"});
}

Forms double_forms() {
  return of({64}, {"<add|sub|mul><|.rn|.rz|.rm|.rp>.f64 d64, a64, b64",
                   "<fma|mad>.<rn|rz|rm|rp>.f64 d64, a64, b64, c64",
                   "div.<rn|rz|rm|rp>.f64 d64, a64, b64", "<rcp|sqrt>.<rn|rz|rm|rp>.f64 d64, a64",
                   "<abs|neg>.f64 d64, a64", "<copysign|min|max>.f64 d64, a64, b64",
                   "setp." + every_comparison() + ".f64 p|q, a64, b64",
                   "set.le.<u32|f32>.f64 d32, a64, b64",
                   "testp.<finite|infinite|number|notanumber|normal|subnormal>.f64 p, a64"});
}

/// bf16 has neither .ftz nor .sat.
Forms half_forms(const std::string& name) {
  const bool is_f16 = name == "f16";
  Forms all;
  for (const int width : {16, 32}) {
    const bool is_pair = width == 32;
    const auto add = [&](std::string_view pattern) {
      expand(
          fmt::format(fmt::runtime(pattern), fmt::arg("ftz", is_f16 ? "<|.ftz>" : ""),
                      fmt::arg("sat", is_f16 ? "<|.sat>" : ""),
                      fmt::arg("type", is_pair ? name + "x2" : name),
                      fmt::arg("test", every_comparison()), fmt::arg("p", is_pair ? "p|q" : "p")),
          {width}, all);
    };
    add("<add|sub|mul><|.rn>{ftz}{sat}.{type} d#, a#, b#");
    add("fma.rn{ftz}{sat}.{type} d#, a#, b#, c#");
    add("fma.rn{ftz}.relu.{type} d#, a#, b#, c#");
    add("<abs|neg>{ftz}.{type} d#, a#");
    add("<min|max>{ftz}<|.NaN><|.xorsign.abs>.{type} d#, a#, b#");
    add("setp.{test}{ftz}.{type} {p}, a#, b#");
    add("set.<lt|neu>{ftz}.u32.{type} d32, a#, b#");
    if (is_f16 || is_pair) add("set.<lt|neu>.{type}.{type} d#, a#, b#");
  }
  return all;
}

Forms integer_conversion_forms() {
  Forms all;
  for (const int from : {8, 16, 32, 64}) {
    const std::string source = fmt::format("{} d#, a{}", from, std::max(from, 16));
    all = all +
          of({16, 32, 64}, {"cvt.<s|u>#.<s|u>" + source, "cvt.<rn|rz|rm|rp>.f#.<s|u>" + source}) +
          of({32}, {"cvt.<s|u>8.<s|u>" + source, "cvt.rn<.ftz|.sat>.f32.s" + source,
                    "cvt.sat.u<8|16|32>.s" + source});
    if (from > 8)
      all = all + of({16}, {"cvt.<rn|rz|rm|rp>.bf16.<s|u>" + source,
                            "cvt.sat.<s8.s|s8.u|u8.u|s16.u>" + source});
  }
  return all + of({64}, {"cvt.sat.<s32.s|s32.u|u32.u|s64.u|u64.s>64 d64, a64"});
}

Forms conversions_to_integers(const std::string& type, int width) {
  const std::string source = fmt::format(".{} d#, a{}", type, width);
  const std::string ftz = type == "f32" ? "<|.ftz>" : "";
  return of({16, 32, 64}, {"cvt.<rni|rzi|rmi|rpi>" + ftz + ".<s|u>#" + source}) +
         of({width}, {"cvt.<rni|rzi|rmi|rpi>" + ftz + "." + type + source}) +
         (type == "bf16" ? Forms() : of({32}, {"cvt.<rni|rzi>.<s|u>8" + source}));
}

Forms single_conversion_forms() {
  return conversions_to_integers("f32", 32) +
         of({32}, {"cvt<|.ftz><|.sat>.f32.f32 d32, a32", "cvt.rni.sat.f32.f32 d32, a32",
                   "cvt<|.ftz><|.sat>.f64.f32 d64, a32",
                   "cvt.<rn|rz|rm|rp><|.ftz><|.sat>.f16.f32 d16, a32",
                   "cvt.<rn|rz|rm|rp><|.ftz>.bf16.f32 d16, a32",
                   "cvt.<rn|rz><.relu|.satfinite|.relu.satfinite>.<f16|bf16>.f32 d16, a32",
                   "cvt.<rn|rz><|.relu><|.satfinite>.<f16|bf16>x2.f32 d32, a32, b32",
                   "cvt.<rna|rna.satfinite|rn|rz|rn.relu|rz.relu>.tf32.f32 d32, a32"});
}

Forms memory_forms() {
  return of({16, 32, 64},
            {"st.global.b# [global], a#; ld.global.<s|u># d64, [global]",
             "st.shared.b# [shared], a#; ld.shared.<s|u># d64, [shared]",
             "st.local.b# [local], a#; ld.local.<s|u># d64, [local]",
             ("st.global.v2.b# [global], {a#, b#}; "
              "ld.global<|.cg|.cv|.relaxed.gpu|.acquire.sys|.volatile>.v2.b# {_, d#}, [global]")}) +
         of({32},
            {("st.global.b64 [global], a64; st.global.b8 [global+3], b16; ld.global.<s8|u8|b16> "
              "d32, [global+2]"),
             "st.shared.v4.b32 [shared], {a32, b32, c32, e32}; ld.shared.b64 d64, [shared+8]",
             ("cvta.<shared.u64 t64, shared|local.u64 t64, local|global.u64 t64, global>; st.b32 "
              "[t64], a32; ld.b32 d32, [t64]; isspacep.<shared|local|global|const> p, t64"),
             "ld.const.s16 d32, [table+2]",
             ("and.b64 t64, a64, 4; mov.u64 d64, table; add.u64 t64, t64, d64; cvta.const.u64 t64, "
              "t64; ld.u32 d64, [t64]"),
             "<ldu.global|ld.global.nc|ld.global.L1::evict_last>.b64 d64, [%src+8]"});
}

/// What it gives, and what it leaves.
Forms atomic_forms(const std::vector<int>& widths, const std::string& operation,
                   const char* extra = "") {
  Forms all;
  for (const char* space : {"global", "shared"}) {
    const auto around = [&](const std::string& update) {
      return fmt::format("st.{0}.b# [{0}], a#; {1}; ld.{0}.b# d#, [{0}]", space, update);
    };
    all =
        all + of(widths, {around(fmt::format("atom.{0}.{1} t#, [{0}], b#{2}; setp.eq.b# p, t#, a#",
                                             space, operation, extra))});
    if (operation.find("cas") == std::string::npos && operation.find("exch") == std::string::npos)
      all = all + of(widths, {around(fmt::format("red.{0}.{1} [{0}], b#", space, operation))});
  }
  return all;
}

Forms integer_atomic_forms() {
  return atomic_forms({32, 64}, "<add.u|min.u|min.s|max.u|max.s|and.b|or.b|xor.b>#") +
         atomic_forms({32}, "<inc|dec>.u32") + atomic_forms({32, 64}, "exch.b#") +
         atomic_forms({16, 32, 64}, "cas.b#", ", c#");
}

Forms thread_forms() {
  return of({32},
            {"shfl.sync.<up|down|bfly|idx>.b32 d32|p, a32, b32, c32, -1",
             "shfl.sync.<down|bfly|idx>.b32 d32|p, a32, 5, 0x101f, half",
             "vote.sync.<all|any|uni>.pred p, <|!>pc, <-1|half>",
             "vote.sync.ballot.b32 d32, <|!>pc, <-1|half>",
             ("redux.sync.<add.u|add.s|min.u|min.s|max.u|max.s|and.b|or.b|xor.b>32 d32, a32, "
              "<-1|half>"),
             "elect.sync d32|p, <-1|half>", "bar.warp.sync -1; activemask.b32 d32",
             "<bar|barrier>.red.popc.u32 d32, 1, <|!>pc", "bar.red.<and|or>.pred p, 0, 128, <|!>pc",
             "mov.u32 d32, %<tid|ntid|ctaid|nctaid>.<x|y|z>",
             ("mov.u32 d32, "
              "%<laneid|lanemask_eq|lanemask_le|lanemask_lt|lanemask_ge|lanemask_gt|dynamic_smem_"
              "size>")}) +
         of({32, 64},
            {"match.any.sync.b# d32, a#, <-1|half>", "match.all.sync.b# d32|p, a#, <-1|half>"});
}

Forms rare_integer_forms() {
  return of(
      {32},
      {"cvt.sat.<s16.s|u16.u|u64.s>32 d64, a64", "cvt.sat.<s16.s|u16.u>64 d64, a64",
       "cvt.<s8|u8|s16|u16>.<s|u>32 d64, a64", "set.<lt|ge>.<f16|bf16>.<s|u>32 d16, a32, b32",
       "cvt.<rz|rm|rp>.sat.f16.s32 d16, a32",
       "st.relaxed.cta.global.b32 [global], a32; ld.<relaxed|acquire>.cta.global.s32 d64, [global]",
       ("st.global.b32 [global], a32; atom.acq_rel.<cta|sys>.<min|add>.s32 d32, [global], b32")});
}

Forms rare_half_forms() {
  return of({32}, {"set.<lt|neu><|.ftz>.<u16|s16|f16>.f16 d16, a16, b16",
                   "set.gt.<and|xor>.<f16x2|s32>.f16x2 d32, a32, b32, !pc",
                   "setp.gt.or.f16x2 p|q, a32, b32, pc", "cvt.ftz.f32.f16 d32, a16",
                   "cvt.rni.sat.f16.f16 d16, a16",
                   ("st.global.b32 [global], a32; atom.global.v2.f16.add.noftz {t16, d16}, "
                    "[global], {b16, c16}; "
                    "ld.global.b32 d32, [global]"),
                   ("st.global.v2.b32 [global], {a32, e32}; red.global.v2.f16x2.add.noftz "
                    "[global], {b32, c32}; "
                    "ld.global.b64 d64, [global]")});
}

/// Zero, the ends of each range, and what lies just beside a tie or a power of two.
std::vector<uint64_t> edge_cases(DType dtype) {
  if (dtype == DType::i64) {
    return {0,
            1,
            2,
            3,
            7,
            8,
            15,
            16,
            24,
            31,
            32,
            33,
            63,
            64,
            65,
            0x7f,
            0x80,
            0xff,
            0x100,
            0x7fff,
            0x8000,
            0xffff,
            0x800000,
            0x1000001,
            0x7fffffff,
            0x80000000,
            0xffffffff,
            0x100000000,
            0x20000000000001,
            0x7fffffffffffffff,
            0x8000000000000000,
            0xffffffff80000000,
            0xffffffffffff8000,
            0xfffffffffffffffe,
            0xffffffffffffffff};
  }
  const FloatFormat format = format_of(dtype);
  const auto bits = [&](double value) { return Scalar::from_double(dtype, value).bits; };
  const uint64_t normal = uint64_t{1} << format.fraction_bits;
  const uint64_t infinity = bits(HUGE_VAL);
  std::vector<uint64_t> all{0,
                            1,
                            normal - 1,
                            normal,
                            normal + 1,
                            2 * normal - 1,
                            bits(1) - 2,
                            bits(1) - 1,
                            bits(1),
                            bits(1) + 1,
                            infinity - 1,
                            infinity,
                            infinity + 5,
                            infinity + normal / 2 + 3};
  for (const double value :
       {0.5, 1.5, 2.0, 2.5, 127.5, 255.5, 32767.5, 65519.0, 65520.0, 0x1p-25, 0x1p-14, 0x1p-126,
        0x1.fffffep-127, 0x1.ffffff8p-127, 0x1p31, 0x1p32, 0x1p63, 0x1p64})
    all.push_back(bits(value));
  for (size_t i = all.size(); i-- > 0;) all.push_back(all[i] | bits(-0.0));
  return all;
}

uint64_t operand_value(DType dtype, const std::vector<uint64_t>& edges, uint64_t set,
                       uint64_t position) {
  const uint64_t random = scrambled(4 * set + position);
  if (set < edges.size() * edges.size())
    return edges[std::array{set / edges.size(), set, random, random}[position] % edges.size()];
  if (dtype == DType::i64) return random >> (set % 2 == 0 ? 0 : random % 64);
  const uint64_t sign = Scalar::from_double(dtype, -0.0).bits;
  if (set % 4 == 0) return random & (2 * sign - 1);
  // Some have short fractions, which make ties.
  const int fraction_bits = format_of(dtype).fraction_bits;
  const uint64_t fraction = random % (uint64_t{1} << fraction_bits) &
                            (~uint64_t{0} << (scrambled(random) % fraction_bits));
  const uint64_t exponent = format_of(dtype).max_exponent - 14 + (random >> 58) % 29;
  return (scrambled(~random) & sign) | exponent << fraction_bits | fraction;
}

}  // namespace

const std::vector<FormFamily>& exact_forms() {
  using enum DType;
  static const std::vector<FormFamily> families{
      {"integers", i64, integer_forms()},
      {"bits", i64, bit_forms()},
      {"integer_comparisons", i64, integer_comparison_forms()},
      {"f32", f32, single_forms()},
      {"f64", f64, double_forms()},
      {"f16", f16, half_forms("f16")},
      {"bf16", bf16, half_forms("bf16")},
      {"from_integers", i64, integer_conversion_forms()},
      {"from_f32", f32, single_conversion_forms()},
      {"from_f64", f64,
       conversions_to_integers("f64", 64) +
           of({64}, {"cvt.<rn|rz|rm|rp><|.ftz><|.sat>.f32.f64 d32, a64",
                     "cvt.<rn|rz|rm|rp>.<f16|bf16>.f64 d16, a64", "cvt<|.sat>.f64.f64 d64, a64"})},
      {"from_f16", f16,
       conversions_to_integers("f16", 16) + of({32, 64}, {"cvt<|.sat>.f#.f16 d#, a16"}) +
           of({16}, {"cvt.<rn|rz>.bf16.f16 d16, a16", "cvt<|.sat>.f16.f16 d16, a16"})},
      {"from_bf16", bf16,
       conversions_to_integers("bf16", 16) + of({32, 64}, {"cvt.f#.bf16 d#, a16"}) +
           of({16}, {"cvt.<rn|rz>.f16.bf16 d16, a16", "cvt.ftz.f32.bf16 d32, a16"})},
      {"memory", i64, memory_forms()},
      {"integer_atomics", i64, integer_atomic_forms()},
      {"f32_atomics", f32,
       atomic_forms({32}, "add.f32") +
           of({32}, {("st.global.v2.b32 [global], {a32, b32}; atom.global.v2.f32.add {t32, d32}, "
                      "[global], {c32, e32}; ld.global.b64 d64, [global]")})},
      {"f64_atomics", f64, atomic_forms({64}, "add.f64")},
      {"f16_atomics", f16,
       atomic_forms({16}, "add.noftz.f16") + atomic_forms({32}, "add.noftz.f16x2")},
      {"bf16_atomics", bf16,
       atomic_forms({16}, "add.noftz.bf16") + atomic_forms({32}, "add.noftz.bf16x2")},
      {"threads", i64, thread_forms()},
      {"rare_integers", i64, rare_integer_forms()},
      {"rare_halves", f16, rare_half_forms()},
      {"fp8_from_f32", f32, of({16}, {"cvt.rn.satfinite<|.relu>.<e4m3|e5m2>x2.f32 d16, a32, b32"})},
      {"fp8_and_f16", f16,
       of({16}, {"cvt.rn.satfinite<|.relu>.<e4m3|e5m2>x2.f16x2 d16, a32",
                 "cvt.rn<|.relu>.f16x2.<e4m3|e5m2>x2 d32, a16"})},
      {"packed_integers", i64,
       of({32}, {"cvt.pack.sat.<u|s>16.s32 d32, a32, b32",
                 "cvt.pack.sat.<u|s><8|4|2>.s32.b32 d32, a32, b32, c32"})},
      {"clusters", i64,
       of({32}, {"mov.u32 d32, %<clusterid|nclusterid|cluster_ctaid|cluster_nctaid>.<x|y|z>",
                 "mov.u32 d32, %cluster_<ctarank|nctarank>", "mov.pred p, %is_explicit_cluster",
                 "mapa.shared::cluster.u32 t32, all_shared, 0; getctarank.shared::cluster.u32 d32, "
                 "t32"})}};
  return families;
}

HostTensor operands_like(DType dtype) {
  const std::vector<uint64_t> edges = edge_cases(dtype);
  HostTensor words(DType::i64, {kOperandSets, 4});
  for (int64_t i = 0; i < words.size(); ++i) {
    uint64_t word = operand_value(dtype, edges, i / 4, i % 4);
    if (is_half(dtype))
      word |= operand_value(dtype, edges, (i / 4 + 1001) % kOperandSets, i % 4) << 16;
    words.put(i, {DType::i64, word});
  }
  return words;
}

std::string kernel_of_forms(const std::vector<std::string>& forms) {
  std::string body = R"(
    .reg .b16 a16, b16, c16, e16, d16, t16; .reg .pred p, q, pc;
    .reg .b32 a32, b32, c32, e32, d32, t32, u32, half;
    .reg .b64 a64, b64, c64, e64, d64, t64, global, shared, local;
    .shared .align 16 .b8 all_shared[2048]; .local .align 16 .b8 all_local[16];
    mov.u32 t32, %tid.x; mov.u64 shared, all_shared; mad.wide.u32 shared, t32, 16, shared;
    and.b32 half, t32, 16; shl.b32 half, 0xffff, half; mov.u64 local, all_local;
    mov.u32 u32, %ctaid.x; mad.lo.u32 t32, u32, 128, t32;
    mov.u64 global, all_global; mad.wide.u32 global, t32, 16, global;
    mad.wide.u32 %dst, t32, 16, %dst; mad.wide.u32 t64, t32, 32, %src;
  )";
  // Each width is loaded and stored by itself. ptxas 13.0 folds conversions wrongly into `set` and
  // into atomics on pairs.
  for (int offset = 0; const char name : {'a', 'b', 'c', 'e'}) {
    for (const int bits : {16, 32, 64})
      body += fmt::format("ld.volatile.global.b{1} {0}{1}, [t64+{2}];\n", name, bits, offset);
    offset += 8;
  }
  body += "and.b32 t32, e32, 3; setp.ne.u32 pc, t32, 0;\n";
  for (const std::string& form : forms) {
    body += fmt::format(R"(
      mov.b16 d16, 0; mov.b32 d32, 0; mov.b64 d64, 0; mov.pred p, 0; mov.pred q, 0;
      {};
      st.global.b64 [%dst], d64; st.global.b32 [%dst+8], d32; st.global.b16 [%dst+12], d16;
      selp.b16 t16, 1, 0, p; @q add.u16 t16, t16, 2; st.global.b16 [%dst+14], t16;
      add.u64 %dst, %dst, {};)",
                        form, 16 * kOperandSets);
  }
  return ptx_kernel(
      body,
      fmt::format(
          ".global .align 16 .b8 all_global[{}]; .const .align 4 .s16 table[4] = {{1, -2, 3}};",
          16 * kOperandSets));
}

}  // namespace assay
