#pragma once

// A warp's lanes are worked on in plain loops, which the compiler turns into vector instructions.
// The loops that matter are compiled twice on x86-64: for any processor, and for one with AVX2.

#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#define ASSAY_WIDE_VECTORS gnu::target("avx2,fma,bmi,bmi2,popcnt"), gnu::flatten
#else
#define ASSAY_WIDE_VECTORS gnu::flatten
#endif

/// Comes before a loop in which no trip reads what another writes.
#ifdef __clang__
#define ASSAY_INDEPENDENT_TRIPS _Pragma("clang loop vectorize(assume_safety)")
#else
#define ASSAY_INDEPENDENT_TRIPS _Pragma("GCC ivdep")
#endif

namespace assay::sim {

/// Eight lanes, for the few loops that the compiler does not vectorise well by itself. They are
/// passed by reference, since the way to pass one by value depends on the processor.
using EightWords [[gnu::vector_size(32)]] = uint32_t;
using EightInts [[gnu::vector_size(32)]] = int32_t;
using EightFloats [[gnu::vector_size(32)]] = float;

using TwoCells [[gnu::vector_size(16)]] = uint64_t;

/// The bits that any of the eight has.
inline uint32_t any_bits(const EightWords& words) {
  const auto* bytes = reinterpret_cast<const char*>(&words);
  TwoCells low;
  TwoCells high;
  std::memcpy(&low, bytes, sizeof low);
  std::memcpy(&high, bytes + sizeof low, sizeof high);
  const TwoCells either = low | high;
  const uint64_t pair = either[0] | either[1];
  return static_cast<uint32_t>(pair | pair >> 32);
}

/// Whether this processor can run a function that is marked ASSAY_WIDE_VECTORS.
#ifdef __x86_64__
inline const bool has_wide_vectors = (__builtin_cpu_init(), __builtin_cpu_supports("avx2")) &&
                                     __builtin_cpu_supports("fma") &&
                                     __builtin_cpu_supports("bmi2");
#else
inline const bool has_wide_vectors = true;
#endif

template <class Work>
[[ASSAY_WIDE_VECTORS]] auto with_wide_vectors(const Work& work) {
  return work();
}

template <class Work>
[[gnu::noinline]] auto with_any_vectors(const Work& work) {
  return work();
}

/// Runs `work`, and all that can be inlined into it, with the widest vectors that there are.
template <class Work>
auto vectorized(const Work& work) {
  return has_wide_vectors ? with_wide_vectors(work) : with_any_vectors(work);
}

}  // namespace assay::sim
