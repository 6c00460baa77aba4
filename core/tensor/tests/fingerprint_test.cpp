#include "core/tensor/fingerprint.h"

#include <set>

#include "core/tensor/tests/support.h"

namespace assay::tensor {
namespace {

/// Every kind of operation. «a|b» marks one attribute or operand, and another value for it that
/// leaves the rest well typed.
constexpr std::string_view kEverything = R"(program «all|other»
input x: f32[a=2, b=2], y: f32[a=2, b=2], z: f32[c=2, d=2, e=2, f=2]
input ids: i32[a=2], picks: i32[i=3], unit: f32[u=1, v=1], s: f32
input «spare|extra»: «f16|bf16»[«n|m»=«3|4»]
«input p: i1, q: i1|input q: i1, p: i1»
_ = constant(«i32|i64»[«n|m»=«2|3»], 0)
_ = constant(f32[n=2], [1, «0|-0.0»])
_ = constant(f32, «nan|0x7fc00001»)
_ = «exp|log»(«x|y»)
_ = «add|sub»(«x, y|y, x»)
_ = «lt|le»(x, «y|x»)
_ = select(«p|q», «x, y|y, x»)
_ = iota(«f32|f64»[a=2, b=«2|3»], axis=«a|b»)
_ = broadcast(x, to=[«n|m»=«2|3», a=2, b=2])
_ = broadcast_in_dim(x, to=[m=2, n=2, o=«1|2»], axes=[«m, n|n, m»])
_ = reshape(x, to=[«m=4, n=1|m=1, n=4», «o|p»=1])
_ = transpose(z, to=[«c, d|d, c», e, f])
_ = «reduce_sum|reduce_max»(z, «s|1», over=[«c|d», «e, f|f, e»])
_ = gather(x, «picks|constant(i32[i=3], 0)», axis=«a|b»)
_ = scatter_add(unit, constant(i32, 0), constant(f32[«v=1], 1), axis=u|u=1], 1), axis=v»)
_ = sparse_cross_entropy(unit, constant(i32[«v=1], 0), axis=u|u=1], 0), axis=v»)
_ = dot_general(x, z, contract=[a:«c|e»], batch=[b:«d|f»])
_ = dot_general(x, z, «contract=[a:c], batch=[b:d]|contract=[b:c], batch=[a:d]»)
_ = dot_general(x, z, «contract=[a:c, b:d]|contract=[a:c], batch=[b:d]»)
_ = custom_call(«x|y», target="«t|u»", version=«1|2», result=«f32|i32»)
r = scan «step|trip»(«h=x, g=y|h=y, g=x», «k|l»=x) for «2|3» {
  inner = scan(h) for «1|2» {
    output «tanh|sin»(h)
  }
  output «inner, g|g, inner», h
}
_ = projection(r, carry=«1|2»)
output «r, x|x, r», «y|z»
)";

/// With the `changed`th mark set to its other value. Counts the marks.
std::string variant(int changed, int& marks) {
  std::string text(kEverything);
  const size_t mark = std::string_view("«").size();
  marks = 0;
  for (size_t open = 0; (open = text.find("«")) != std::string::npos; ++marks) {
    const size_t bar = text.find('|', open);
    const size_t close = text.find("»", bar);
    text.replace(open, close + mark - open,
                 marks == changed ? text.substr(bar + 1, close - bar - 1)
                                  : text.substr(open + mark, bar - open - mark));
  }
  return text;
}

TEST(Fingerprint, ChangesWithAnyOneAttribute) {
  int marks = 0;
  const Program original = parse_program(variant(-1, marks)).program;
  std::set<size_t> kinds;
  walk(original, [&](const Program& owner, ValueId value) {
    kinds.insert(owner.operation_of(value).attributes.index());
  });
  EXPECT_EQ(kinds.size(), 19);

  std::set<std::string> seen{fingerprint(original)};
  for (int changed = 0; changed < marks; ++changed) {
    const Program other = parse_program(variant(changed, marks)).program;
    EXPECT_FALSE(other == original) << changed;
    EXPECT_TRUE(seen.insert(fingerprint(other)).second) << changed;
  }
}

TEST(Fingerprint, IsTheSameForACloneAndInEveryProcess) {
  int marks = 0;
  const Program program = parse_program(variant(-1, marks)).program;
  EXPECT_EQ(stamp(program.clone()), (Stamp{"assay.tensor_program", fingerprint(program)}));
  EXPECT_EQ(fingerprint(program), "bf1db7a8ac763f695f1f21c6a1c75fed");
}

TEST(Fingerprint, IgnoresHowTheTextWasWritten) {
  EXPECT_EQ(
      fingerprint(program_of("size n = 2; input x: f32[n]; twice = x + x # note; output twice")),
      fingerprint(program_of("input x: f32[n=2]; output add(x,x)")));
}

}  // namespace
}  // namespace assay::tensor
