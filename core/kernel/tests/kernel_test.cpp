#include "core/base/tests/support.h"
#include "core/kernel/plan.h"
#include "core/kernel/print.h"

namespace assay {
namespace {

Program build(const Body& body, const ir::Limits& limits = {}) {
  return AuthoredProgram{"k", {1}, {4}, body}.build(limits);
}

auto building(const Body& body, const ir::Limits& limits = {}) {
  return [=] { build(body, limits); };
}

void twice(Builder& k) {
  const auto data = k.buffer<Float>("data", DType::f32);
  k.for_each(k.size("n"), [&](const Index& i) { data.store(i, data.load(i) * 2); });
}

TEST(Builder, PrintsWhatItBuilt) {
  const Program program = build([](Builder& k) {
    const auto dst = k.buffer<Float>("dst", DType::f16);
    const Int i = k.thread_id();
    k.guard(i < 3, [&] { dst.store(i, exp(to_f32(i))); });
  });
  EXPECT_EQ(to_string(program.kernel()), R"(kernel k(dst: f16[])
  grid 1, 1, 1
  block 4
{
  %0: i32 = thread_id.x
  %1: i32 = constant 3
  %2: i1 = lt %0, %1
  guard %2 {
    %3: f32 = cast %0
    %4: f32 = exp %3
    %5: f16 = cast %4
    store dst %0, %5
  }
}
)");
}

TEST(Builder, RefusesIllTypedOperations) {
  EXPECT_THAT(building([](Builder& k) { k.i32(1) + k.i64(1); }),
              throws<BuildError>("'add' is not defined for (i32, i64)"));
  EXPECT_THAT(building([](Builder& k) { k.f32(1, 2) + k.f32(1, 4); }), throws<BuildError>("splat"));
  EXPECT_THAT(building([](Builder& k) { k.i32(1) + (int64_t{1} << 40); }),
              throws<BuildError>("does not fit i32"));
  EXPECT_THAT(
      building([](Builder& k) { k.buffer<Float>("d", DType::f64).store(k.i32(0), k.f32(1)); }),
      throws<BuildError>("cannot store f32 in 'd'"));
  EXPECT_THAT(building([](Builder& k) {
                k.fold_values({0, 4}, {k.f32(0)},
                              [](const Int& i, const auto&) { return Builder::Values{i}; });
              }),
              throws<BuildError>("'fold' is not defined"));
  EXPECT_THAT(building(twice), throws<BuildError>("no schedule"));
}

TEST(Verifier, RefusesBadScopesAndNames) {
  const auto escape = [](Builder& k) {
    std::optional<Int> inner;
    k.guard(k.thread_id() < 1, [&] { inner = k.thread_id() + 1; });
    *inner + 1;
  };
  EXPECT_THAT(building(escape), throws<BuildError>("outside the guard"));
  EXPECT_THAT(building([](Builder& k) { k.scalar("a b", DType::f32); }),
              throws<BuildError>("not a name"));
  const auto repeat = [](Builder& k) {
    k.scalar("a", DType::f32);
    k.scalar("a", DType::i32);
  };
  EXPECT_THAT(building(repeat), throws<BuildError>("declared twice"));

  ir::Kernel edited = build([](Builder& k) { k.thread_id() + 1; }).kernel();
  std::ranges::reverse(edited.body.instructions);
  EXPECT_THAT([&] { ir::verify(edited); }, throws<BuildError>("before it is defined"));
}

TEST(Verifier, EnforcesEachLimitExactly) {
  const auto body = [](Builder& k) {
    k.buffer<Float>("a", DType::f32);
    k.shared<Float>("s", DType::f32, 4);
    k.guard(k.thread_id() < 1, [] {});
  };
  EXPECT_NO_THROW(build(body, {.parameters = 1, .values = 3, .shared_bytes = 16, .nesting = 1}));
  EXPECT_THAT(building(body, {.parameters = 0}), throws<BuildError>("parameters"));
  EXPECT_THAT(building(body, {.values = 2}), throws<BuildError>("values"));
  EXPECT_THAT(building(body, {.shared_bytes = 15}), throws<BuildError>("shared bytes"));
  EXPECT_THAT(building(body, {.nesting = 0}), throws<BuildError>("nesting"));
}

TEST(Program, FingerprintFollowsCodeAndLaunch) {
  const LogicalProgram program{"twice", twice};
  const std::string base = program.apply({{8}}).fingerprint();
  EXPECT_EQ(program.apply({{8}}).fingerprint(), base);
  EXPECT_NE(program.apply({{16}}).fingerprint(), base);
  EXPECT_NE(program.apply({{8}, 2}).fingerprint(), base);
  EXPECT_NE(build([](Builder& k) { k.f32(0.0); }).fingerprint(),
            build([](Builder& k) { k.f32(-0.0); }).fingerprint());
}

TEST(Program, LaunchFollowsFromScheduleAndSizes) {
  const Schedule schedule{.threads = {8}, .vector = 4, .items = 2};
  const Program program = LogicalProgram{"twice", twice}.apply(schedule);
  const LaunchRule& rule = program.kernel().launch;
  EXPECT_EQ(program.kernel().snapshot, schedule);
  EXPECT_EQ(rule.resolve({{"n", 64}}), (Launch{{1}, {8}}));
  EXPECT_EQ(rule.resolve({{"n", 65}}), (Launch{{2}, {8}}));
  EXPECT_EQ(rule.resolve({{"n", int64_t{1} << 33}}).grid.x, 1 << 27);
  EXPECT_TRUE(rule.resolve({{"n", 0}}).is_empty());
  EXPECT_THAT([&] { rule.resolve(); }, throws<LaunchError>("needs a value for n"));
}

TEST(Launch, IsHeldToAGpusLimits) {
  EXPECT_NO_THROW(check_launch({{INT32_MAX, 65535}, {32, 32}, 227L * 1024}));
  EXPECT_THAT([] { check_launch({{1, 65536}, {1}}); }, throws<LaunchError>("grid.y is 65536"));
  EXPECT_THAT([] { check_launch({{1}, {33, 32}}); }, throws<LaunchError>("1056 threads"));
  EXPECT_THAT([] { check_launch({{1}, {1}, 227L * 1024 + 1}); },
              throws<LaunchError>("shared memory"));
}

TEST(Schedule, PrintsParsesAndChecks) {
  for (const char* text : {"4", "4x2", "1x1x3", "256v4i2", "1v16c4096s1"}) {
    EXPECT_EQ(to_string(*parse_schedule(text)), text);
  }
  EXPECT_FALSE(parse_schedule("4q2"));
  EXPECT_THAT([] { Schedule{.vector = 3}.check(); }, throws<InputError>("power of two"));
  EXPECT_THAT([] { Schedule().with({{"warps", 2}}); }, throws<InputError>("no 'warps'"));
}

TEST(Plan, BindsByNameAndLaunchesNothingForAnEmptySize) {
  const Program program = LogicalProgram{"twice", twice}.apply({{8}});
  Plan plan{{{"data", DType::f32, {0}, BufferRole::accumulator}}};
  plan.add_step(program, {{"n", 0}});
  EXPECT_THAT(plan.steps, testing::IsEmpty());
  EXPECT_THAT([&] { Plan().add_step(program, {{"n", 1}}); }, throws<LaunchError>("named 'data'"));
}

}  // namespace
}  // namespace assay
