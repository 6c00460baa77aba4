// The radii against other people's ways of writing these ops: every stable rewrite must pass, also
// with maths functions as bad as the contract allows, and every unstable one must fail.

#include <algorithm>
#include <numbers>

#include "core/base/tests/support.h"
#include "core/tensor/composite.h"
#include "oracle/evaluate.h"
#include "oracle/judge/judge.h"
#include "oracle/oracle.h"
#include "properties/cases/case_source.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {
namespace {

using Floats = std::vector<float>;
constexpr float kLog2e = std::numbers::log2e_v<float>;

/// Moves each result by `ulps` from the correctly rounded one, where real libraries are inexact.
struct Maths {
  int ulps = 0;

  float off(double exact) const {
    auto value = static_cast<float>(exact);
    if (value == exact || value == 0 || std::abs(value) == 1 || !std::isfinite(value)) return value;
    for (int i = 0; i < std::abs(ulps); ++i)
      value = std::nextafter(value, ulps < 0 ? 0 : 2 * value);
    return value;
  }
  float exp(float x) const { return off(std::exp(double{x})); }
  float exp2(float x) const { return off(std::exp2(double{x})); }
  float log(float x) const { return off(std::log(double{x})); }
  float tanh(float x) const { return std::clamp(off(std::tanh(double{x})), -1.0F, 1.0F); }
  float div(float a, float b) const { return off(double{a} / b); }
  float rsqrt(float x) const { return div(1, off(std::sqrt(double{x}))); }
};

/// One row of a call, to be turned into the result in place.
struct Row {
  Floats x;
  /// The op's further inputs.
  std::vector<Floats> other;
  float scalar;
  Maths m;

  float n() const { return static_cast<float>(x.size()); }
  float peak() const {
    float most = -INFINITY;
    for (const float v : x) most = std::fmax(most, v);
    return most;
  }
  template <class Term>
  float sum(Term term) const {
    float total = 0;
    for (const float v : x) total += term(v);
    return total;
  }
  template <class Term>
  void map(Term term) {
    for (float& v : x) v = term(v);
  }
  void standardize(float mean, float variance) {
    const float factor = m.rsqrt(variance + scalar);
    map([&](float v) { return (v - mean) * factor; });
  }
};

struct Moments {
  float count = 0;
  float mean = 0;
  float squares = 0;

  static Moments merged(std::span<const float> x, const Maths& m) {
    if (x.size() == 1) return {1, x[0], x[0] - x[0]};
    const Moments a = merged(x.first(x.size() / 2), m);
    const Moments b = merged(x.subspan(x.size() / 2), m);
    const float delta = b.mean - a.mean;
    const float share = b.count * m.div(1, a.count + b.count);
    return {a.count + b.count, a.mean + delta * share,
            a.squares + b.squares + delta * delta * a.count * share};
  }
};

/// The running maximum and the sum below it.
std::pair<float, float> online(const Row& r) {
  float peak = -INFINITY;
  float sum = 0;
  for (const float v : r.x) {
    if (v == -INFINITY) continue;
    const float next = std::fmax(peak, v);
    sum = sum * r.m.exp2((peak - next) * kLog2e) + r.m.exp2((v - next) * kLog2e);
    peak = next;
  }
  return {peak, sum};
}

/// exp(v - peak) with the prescale fused in. On far larger values that overflows, and is wrong.
float prescaled_exp(const Row& r, float v, float peak) {
  return r.m.exp2(std::abs(peak) < 1e6F ? std::fma(v, kLog2e, -peak * kLog2e)
                                        : (v - peak) * kLog2e);
}

float gelu_argument(float v) { return 0.7978845608028654F * (v + 0.044715F * v * v * v); }

struct Rewrite {
  std::string name;
  std::string op;
  std::function<void(Row&)> apply;
  /// Unset for a serial sum.
  std::optional<int64_t> sum_depth;
  Accuracy accuracy = Accuracy::standard;
  bool has_two_pass_variance = false;

  friend std::ostream& operator<<(std::ostream& out, const Rewrite& rewrite) {
    return out << rewrite.name;
  }
};

std::vector<Rewrite> stable_activations() {
  return {
      {"gelu_tanh", "gelu",
       [](Row& r) { r.map([&](float v) { return 0.5F * v * (1 + r.m.tanh(gelu_argument(v))); }); }},
      {"gelu_complement", "gelu",
       [](Row& r) {
         r.map([&](float v) { return v * (1 - r.m.div(1, r.m.exp(2 * gelu_argument(v)) + 1)); });
       }},
      {"silu_reciprocal", "silu",
       [](Row& r) { r.map([&](float v) { return v * r.m.div(1, 1 + r.m.exp2(-v * kLog2e)); }); }},
      {"silu_flushing",
       "silu",
       [](Row& r) {
         const auto flush = [](float v) { return std::isnormal(v) || !std::isfinite(v) ? v : 0; };
         r.map([&](float v) {
           return flush(flush(v) * flush(r.m.div(1, 1 + r.m.exp2(-v * kLog2e))));
         });
       },
       {},
       Accuracy::fast},
      {"axpy_fused", "axpy", [](Row& r) {
         r.map([&, i = size_t{0}](float v) mutable {
           return std::fma(r.scalar, v, r.other[0][i++]);
         });
       }}};
}

std::vector<Rewrite> stable_rows() {
  return {{"softmax_online", "softmax",
           [](Row& r) {
             const auto state = online(r);
             r.map([&](float v) {
               return r.m.exp2((v - state.first) * kLog2e) * r.m.div(1, state.second);
             });
           }},
          {"log_softmax_online", "log_softmax",
           [](Row& r) {
             const auto state = online(r);
             r.map([&](float v) { return v - state.first - r.m.log(state.second); });
           }},
          {"softmax_fused_prescale", "softmax",
           [](Row& r) {
             const float peak = r.peak();
             const float sum = r.sum([&](float v) { return prescaled_exp(r, v, peak); });
             r.map([&](float v) { return r.m.div(prescaled_exp(r, v, peak), sum); });
           }},
          {"log_softmax_fused_prescale", "log_softmax",
           [](Row& r) {
             const float peak = r.peak();
             const float sum = r.sum([&](float v) { return prescaled_exp(r, v, peak); });
             r.map([&](float v) { return v - peak - r.m.log(sum); });
           }},
          {"rmsnorm_scale_first", "rmsnorm",
           [](Row& r) {
             const float factor =
                 r.m.rsqrt(r.sum([](float v) { return v * v; }) * r.m.div(1, r.n()) + r.scalar);
             r.map([&, i = size_t{0}](float v) mutable { return v * r.other[0][i++] * factor; });
           }},
          {"layernorm_welford", "layernorm",
           [](Row& r) {
             Moments s;
             for (const float v : r.x) {
               const float delta = v - s.mean;
               s.mean += r.m.div(delta, ++s.count);
               s.squares += delta * (v - s.mean);
             }
             r.standardize(s.mean, r.m.div(s.squares, r.n()));
           }},
          {"layernorm_welford_tree", "layernorm",
           [](Row& r) {
             const Moments s = Moments::merged(r.x, r.m);
             r.standardize(s.mean, r.m.div(s.squares, r.n()));
           },
           14},
          {"layernorm_affine_folded",
           "layernorm_affine",
           [](Row& r) {
             const float mean = r.sum(std::identity()) * r.m.div(1, r.n());
             const float factor =
                 r.m.rsqrt(r.m.div(r.sum([&](float v) { return (v - mean) * (v - mean); }), r.n()) +
                           r.scalar);
             r.map([&, i = size_t{0}](float v) mutable {
               const size_t column = i++;
               return std::fma(std::fma(v, factor, -mean * factor), r.other[0][column],
                               r.other[1][column]);
             });
           },
           {},
           Accuracy::standard,
           true}};
}

void softmax_shifted_by(Row& r, float shift, DType accumulator = DType::f32) {
  double sum = 0;
  for (const float v : r.x) sum = round_to(accumulator, sum + std::exp(v - shift));
  r.map([&](float v) { return std::exp(v - shift) / static_cast<float>(sum); });
}

std::vector<Rewrite> unstable() {
  return {
      {"softmax_unshifted", "softmax", [](Row& r) { softmax_shifted_by(r, 0); }},
      {"softmax_maximum_from_zero", "softmax",
       [](Row& r) { softmax_shifted_by(r, std::fmax(r.peak(), 0.0F)); }},
      {"softmax_f16_accumulator", "softmax",
       [](Row& r) { softmax_shifted_by(r, r.peak(), DType::f16); }},
      {"gelu_erf", "gelu",
       [](Row& r) {
         r.map([](float v) { return 0.5F * v * (1 + std::erf(v / std::numbers::sqrt2_v<float>)); });
       }},
      {"gelu_short_constant", "gelu",
       [](Row& r) {
         r.map([](float v) {
           return 0.5F * v * (1 + std::tanh(0.7979F * (v + 0.044715F * v * v * v)));
         });
       }},
      {"layernorm_mean_of_squares", "layernorm",
       [](Row& r) {
         const float mean = r.sum(std::identity()) / r.n();
         r.standardize(mean, std::abs(r.sum([](float v) { return v * v; }) / r.n() - mean * mean));
       }},
      {"rmsnorm_eps_outside_the_root", "rmsnorm", [](Row& r) {
         const float root = std::sqrt(r.sum([](float v) { return v * v; }) / r.n()) + r.scalar;
         r.map([&, i = size_t{0}](float v) mutable { return v / root * r.other[0][i++]; });
       }}};
}

HostTensor compute(const Rewrite& rewrite, const OpCall& call, Maths maths) {
  const auto floats = [](const HostTensor& tensor, int64_t first, int64_t count) {
    Floats values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = static_cast<float>(tensor.value(first + i));
    return values;
  };
  HostTensor result(call.dtype, call.result_shape());
  const int64_t width = result.shape().back();
  Row row{{}, {}, call.scalars.empty() ? 0 : call.scalars.begin()->second, maths};
  for (const HostTensor& tensor : std::span(call.buffers).subspan(2))
    row.other.push_back(floats(tensor, 0, width));
  for (int64_t first = 0; first < result.size(); first += width) {
    row.x = floats(call.buffers[1], first, width);
    rewrite.apply(row);
    for (int64_t i = 0; i < width; ++i) result.set(first + i, row.x[i]);
  }
  return result;
}

/// How the reference is given.
enum Form : uint8_t { in_catalog, as_op, written_out };

/// The op's program with its composites expanded is what a user would write by hand.
Outcome judge_as(Form form, const Rewrite& rewrite, const OpCall& call, const HostTensor& result) {
  Contract contract = form == in_catalog ? Contract::strict() : Contract();
  contract.accuracy = rewrite.accuracy;
  if (form == in_catalog) {
    contract.sum_depth = rewrite.sum_depth;
    contract.has_two_pass_variance = rewrite.has_two_pass_variance;
  }
  if (form != written_out) return judge(call, contract, result);
  const tensor::Program program =
      tensor::expand_composites(*oracle::definition_of(*call.op, call.sizes));
  const Candidate candidate{&result};
  return judge({program,
                Problem::inputs_of(program, call),
                Problem::declared_results(program),
                {.contract = contract},
                call.has_random_values},
               {&candidate, 1})
      .front();
}

/// The first finding over generated cases, or nothing.
std::string first_finding(Form form, const Rewrite& rewrite, int64_t cases, int most_ulps) {
  const Family& family = family_of(rewrite.op);
  const CatalogSubject shapes(
      {&family, DType::f32, {.variant = family.category == "elementwise" ? "tiled" : "stream"}});
  for (int64_t index = 0; index < cases; ++index) {
    const Case test = generate_case(shapes, {.max_elements = 1 << 12}, index).value();
    const OpCall call = make_call(shapes.op(), DType::f32, test);
    const Maths maths{static_cast<int>(index % 3 - 1) * most_ulps};
    if (const auto finding = judge_as(form, rewrite, call, compute(rewrite, call, maths)).finding) {
      return fmt::format("case {}, {}: {}", index,
                         testing::PrintToString(describe(shapes.op(), test)), finding->message);
    }
  }
  return "";
}

class StableRewrite : public testing::TestWithParam<Rewrite> {};
TEST_P(StableRewrite, Passes) {
  for (const Form form : {in_catalog, as_op, written_out})
    EXPECT_EQ(first_finding(form, GetParam(), 1500, 2), "") << int{form};
}
INSTANTIATE_TEST_SUITE_P(Activations, StableRewrite, testing::ValuesIn(stable_activations()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Rows, StableRewrite, testing::ValuesIn(stable_rows()),
                         testing::PrintToStringParamName());

class UnstableRewrite : public testing::TestWithParam<Rewrite> {};
TEST_P(UnstableRewrite, FailsWithinTheDefaultNumberOfCases) {
  for (const Form form : {in_catalog, as_op, written_out})
    EXPECT_NE(first_finding(form, GetParam(), 100, 0), "") << int{form};
}
INSTANTIATE_TEST_SUITE_P(, UnstableRewrite, testing::ValuesIn(unstable()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace assay
