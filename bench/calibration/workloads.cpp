// Twenty ordinary benchmarks, any of which can be given more work. calibrate.py compares this
// program with itself, to measure how often `assay compare` is wrong on real timings.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

using Numbers = std::vector<float>;
using Work = float (*)(const Numbers&, Numbers&);

float sum(const Numbers& in, Numbers& /*out*/) {
  return std::accumulate(in.begin(), in.end(), 0.F);
}

float axpy(const Numbers& in, Numbers& out) {
  std::ranges::transform(in, in, out.begin(), [](float x, float y) { return 3 * x + y; });
  return out.back();
}

float exponentials(const Numbers& in, Numbers& out) {
  std::ranges::transform(in, out.begin(), [](float x) { return std::exp(x); });
  return out.back();
}

float scan(const Numbers& in, Numbers& out) {
  std::partial_sum(in.begin(), in.end(), out.begin());
  return out.back();
}

float sort(const Numbers& in, Numbers& out) {
  out = in;
  std::ranges::sort(out);
  return out.back();
}

float histogram(const Numbers& in, Numbers& out) {
  std::ranges::fill(out, 0);
  for (const float x : in) out[static_cast<size_t>(x * 63)] += 1;
  return out.front();
}

float gather(const Numbers& in, Numbers& out) {
  const auto last = static_cast<float>(in.size() - 1);
  std::ranges::transform(in, out.begin(),
                         [&](float x) { return in[static_cast<size_t>(x * last)]; });
  return out.back();
}

template <class Map>
float count_in(const Numbers& in, Numbers& /*out*/) {
  Map counts;
  for (const float x : in) ++counts[static_cast<int>(x * 100)];
  return static_cast<float>(counts.size());
}

float convolve(const Numbers& in, Numbers& out) {
  constexpr int kTaps = 8;
  for (size_t i = 0; i + kTaps <= in.size(); ++i)
    out[i] = std::inner_product(in.begin(), in.begin() + kTaps, &in[i], 0.F);
  return out.front();
}

/// An iteration does the work this often, and once more for each per cent of a slowdown.
constexpr int kPasses = 100;

/// From SLOWER="sort/256=5 sum/1024=3".
int extra_passes(const std::string& name) {
  const char* setting = std::getenv("SLOWER");
  const std::string all = " " + std::string(setting ? setting : "");
  const size_t at = all.find(" " + name + "=");
  return at == std::string::npos ? 0 : std::stoi(all.substr(at + name.size() + 2));
}

void measure(benchmark::State& state, Work work, size_t length, int passes) {
  std::mt19937 engine(1);
  Numbers in(length);
  Numbers out(length);
  std::ranges::generate(in, [&] { return std::uniform_real_distribution<float>()(engine); });
  while (state.KeepRunning()) {
    for (int pass = 0; pass < passes; ++pass) {
      benchmark::DoNotOptimize(work(in, out));
      benchmark::ClobberMemory();
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, Work> works{{"sum", sum},
                                          {"axpy", axpy},
                                          {"exp", exponentials},
                                          {"scan", scan},
                                          {"sort", sort},
                                          {"histogram", histogram},
                                          {"gather", gather},
                                          {"tree", count_in<std::map<int, int>>},
                                          {"hash", count_in<std::unordered_map<int, int>>},
                                          {"convolve", convolve}};
  for (const auto& [family, work] : works) {
    for (const size_t length : {256, 1024}) {
      const std::string name = family + "/" + std::to_string(length);
      benchmark::RegisterBenchmark(name.c_str(), measure, work, length,
                                   kPasses + extra_passes(name));
    }
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
