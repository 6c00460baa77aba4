#pragma once

#include "core/base/util/text.h"
#include "core/device/hardware.h"
#include "core/sim/tests/cuda_scene.h"

namespace assay {

/// A CudaScene with a macro for each of Hopper's asynchronous instructions, so that a finding
/// names the line of the body. Each block has 128 floats `s`, two mbarriers `bar`, and `lane`.
class HopperScene : public CudaScene {
 protected:
  HopperScene() {
    options = {"-arch=sm_90a"};
    prelude = R"cuda(
#define AT(p) "r"((unsigned)__cvta_generic_to_shared(p))
#define OP(text) asm volatile(text ";" ::: "memory")
#define ON(text, ...) asm volatile(text ";" :: __VA_ARGS__ : "memory")
#define INIT(m, n) ON("mbarrier.init.shared.b64 [%0], %1", AT(m), "r"(n))
#define ARRIVE(m) ON("mbarrier.arrive.shared.b64 _, [%0]", AT(m))
#define EXPECT(m, n) ON("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1", AT(m), "r"(n))
#define WAIT(m, phase) asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" :: AT(m), "r"(phase) : "memory")
#define LOAD(to, from, n, m) ON("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3]", AT(to), "l"(from), "r"(n), AT(m))
#define STORE(to, from, n) ON("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group", "l"(to), AT(from), "r"(n))
#define PROXY OP("fence.proxy.async")
#define CLUSTER OP("barrier.cluster.arrive; barrier.cluster.wait")
#define PEER(p, rank) ((decltype(+(p)))__cluster_map_shared_rank(p, rank))
#define FAR(p, rank) AT(PEER(p, rank))
)cuda";
  }

  std::string run(int64_t blocks, int64_t threads, const std::string& body) {
    return simulate(blocks, threads, kDeclarations + body);
  }

  /// The body has no finding, and gives the first `count` results, on an H100 too if there is one.
  void expect_right(int64_t blocks, int64_t threads, const std::string& body, int count,
                    const std::function<double(int)>& expected) {
    const auto check = [&] {
      ASSERT_EQ(summary_of(execution), "clean");
      for (int i = 0; i < count; ++i) ASSERT_EQ(result(i), expected(i)) << i;
    };
    run(blocks, threads, body);
    check();
    if (count_gpus() == 0 || cuda_capability() != 90) return;
    SCOPED_TRACE("on the GPU");
    execute(test_device("cuda"), plan_of(blocks, threads, kDeclarations + body), 10);
    check();
  }

  /// Each line that ends with "// needed: TEXT" is left out in turn, and the finding must say that.
  void expect_each_needed(int64_t blocks, int64_t threads, const std::string& body) {
    constexpr std::string_view kMark = "// needed: ";
    ASSERT_NE(body.find(kMark), std::string::npos);
    for (const std::string_view line : split(body, '\n')) {
      const size_t mark = line.find(kMark);
      if (mark == std::string_view::npos) continue;
      std::string rest = body;
      rest.erase(line.data() - body.data(), line.size());
      EXPECT_THAT(run(blocks, threads, rest),
                  testing::ContainsRegex(std::string(line.substr(mark + kMark.size()))))
          << "without " << line;
    }
  }

 private:
  static constexpr const char* kDeclarations =
      "__shared__ alignas(128) float s[128]; __shared__ unsigned long long bar[2]; "
      "const int lane = t % 32; ";
};

}  // namespace assay
