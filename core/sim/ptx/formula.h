#pragma once

// What an instruction does to a warp's registers, lane by lane.

#include <array>
#include <functional>
#include <utility>

#include "core/kernel/launch.h"
#include "core/sim/lanes.h"

namespace assay::ptx {

using sim::EachBit;
using sim::Lanes;

/// One lane of a register. Bits beyond the register's width mean nothing.
using Cell = uint64_t;
using Row = std::array<Cell, kWarpSize>;

struct Inputs {
  std::array<const Row*, 4> rows;
  /// Those whose results are wanted.
  Lanes lanes;
};

using Formula = std::function<Row(const Inputs&)>;

/// Which bits of a result an undefined bit of an operand leaves undefined.
enum class Spread : uint8_t {
  whole,
  halves,   ///< Those of its half, in a pair.
  upward,   ///< Its own and all above, as a carry goes.
  bitwise,  ///< Those that change with it.
  copy,     ///< Itself: the result is the one operand.
};

namespace detail {

template <class Rule, size_t... Operand>
[[gnu::always_inline]] inline Row in_every_lane(const Rule& shared, const Inputs& in,
                                                std::index_sequence<Operand...> /*operands*/) {
  const Rule rule = shared;
  const std::array rows{in.rows[Operand]->data()...};
  Row out;
  for (int lane = 0; lane < kWarpSize; ++lane) out[lane] = rule(rows[Operand][lane]...);
  return out;
}

#ifdef __x86_64__
template <size_t Operands, class Rule>
[[gnu::target("avx2,fma"), gnu::flatten]] Row with_avx2(const Rule& rule, const Inputs& in) {
  return in_every_lane(rule, in, std::make_index_sequence<Operands>());
}
#endif

}  // namespace detail

/// For a rule so cheap that idle lanes had better run it too, in the processor's vectors. It must
/// take any bits at all.
template <size_t Operands, class Rule>
Formula dense(Rule rule) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return [=](const Inputs& in) { return detail::with_avx2<Operands>(rule, in); };
#endif
  return [=](const Inputs& in) {
    return detail::in_every_lane(rule, in, std::make_index_sequence<Operands>());
  };
}

/// For any other rule.
template <size_t Operands, class Rule>
Formula sparse(Rule rule) {
  return [=]<size_t... Operand>(std::index_sequence<Operand...>) -> Formula {
    return [=](const Inputs& in) {
      Row out{};
      for (const int lane : EachBit{in.lanes}) out[lane] = rule((*in.rows[Operand])[lane]...);
      return out;
    };
  }(std::make_index_sequence<Operands>());
}

Formula identity();
/// `after`, which has one operand, of the result of `first`.
Formula then(Formula first, Formula after);
/// With each of its first `operands` put through `before`.
Formula prepared(Formula formula, size_t operands, Formula before);
/// For pairs: once over the low halves, and once over the high ones.
Formula in_halves(Formula formula, size_t operands);

}  // namespace assay::ptx
