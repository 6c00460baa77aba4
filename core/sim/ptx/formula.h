#pragma once

// What an instruction does to a warp's registers, lane by lane.

#include <memory>
#include <utility>

#include "core/sim/row.h"
#include "core/sim/vectors.h"

namespace assay::ptx {

using sim::Cell;
using sim::EachBit;
using sim::Halves;
using sim::Lanes;
using sim::Row;
using sim::Words;

struct Inputs {
  std::array<const Row*, 4> rows;
  /// Those whose results are wanted.
  Lanes lanes;
};

/// Gives a row from some others. It may write any lane of its result, which may be an operand too.
class Formula {
 public:
  using Call = void (*)(const void* work, const Inputs& in, Row& out);

  Formula() = default;
  /// `work` takes the Inputs and the result. A narrow formula sets only the result's low words.
  template <class Work>
  Formula(bool is_narrow, Work work)
      : call_(&call_plainly<Work>),
        work_(std::make_shared<const Work>(std::move(work))),
        is_narrow_(is_narrow) {}

  /// For work that is a loop over all lanes.
  template <class Work>
  static Formula vectorized(bool is_narrow, const Work& work) {
    Formula formula(is_narrow, work);
    if (sim::has_wide_vectors) formula.call_ = &call_widely<Work>;
    return formula;
  }

  explicit operator bool() const { return call_ != nullptr; }
  bool is_narrow() const { return is_narrow_; }
  /// For a caller that keeps the two parts by itself, while the formula lasts.
  std::pair<Call, const void*> parts() const { return {call_, work_.get()}; }

  void operator()(const Inputs& in, Row& out) const { call_(work_.get(), in, out); }
  Row operator()(const Inputs& in) const {
    Row out{};
    (*this)(in, out);
    return out;
  }

 private:
  template <class Work>
  static void call_plainly(const void* work, const Inputs& in, Row& out) {
    (*static_cast<const Work*>(work))(in, out);
  }
  template <class Work>
  [[ASSAY_WIDE_VECTORS]] static void call_widely(const void* work, const Inputs& in, Row& out) {
    (*static_cast<const Work*>(work))(in, out);
  }

  Call call_ = nullptr;
  std::shared_ptr<const void> work_;
  bool is_narrow_ = false;
};

/// Which bits of a result an undefined bit of an operand leaves undefined.
enum class Spread : uint8_t {
  whole,
  halves,   ///< Those of its half, in a pair.
  upward,   ///< Its own and all above, as a carry goes.
  bitwise,  ///< Those that change with it.
  copy,     ///< Itself: the result is the one operand.
};

namespace detail {

template <class In, class Out, class Rule, class... Rows>
void in_every_lane(const Rule& shared, Row& out, const Rows&... rows) {
  // A copy stays in registers, whatever the loop stores.
  const Rule rule = shared;
  ASSAY_INDEPENDENT_TRIPS
  for (int lane = 0; lane < kWarpSize; ++lane)
    out.put(lane, static_cast<Out>(rule(rows.template get<In>(lane)...)));
}

template <class In, class Out, class Rule, size_t... Operand>
Formula dense(Rule rule, std::index_sequence<Operand...> /*operands*/) {
  return Formula::vectorized(sizeof(Out) < sizeof(Cell), [rule](const Inputs& in, Row& out) {
    in_every_lane<In, Out>(rule, out, *in.rows[Operand]...);
  });
}

template <class Rule, size_t... Operand>
Formula sparse(const Rule& rule, std::index_sequence<Operand...> /*operands*/) {
  return {false, [rule](const Inputs& in, Row& out) {
            for (const int lane : EachBit{in.lanes})
              out.set(lane, static_cast<Cell>(rule((*in.rows[Operand])[lane]...)));
          }};
}

}  // namespace detail

/// For a rule so cheap that idle lanes had better run it too, in the processor's vectors. It must
/// take any bits at all. Its operands are read as `In`, and its result is kept as `Out`.
template <size_t Operands, class In = Cell, class Out = In, class Rule>
Formula dense(Rule rule) {
  return detail::dense<In, Out>(rule, std::make_index_sequence<Operands>());
}

/// The same where no operand and no result has more than 32 bits.
template <size_t Operands, class Rule>
Formula dense32(Rule rule) {
  return dense<Operands, uint32_t>(rule);
}

/// One of those two, for values of at most so many bits.
template <size_t Operands, class Rule>
Formula dense_for(int bits, Rule rule) {
  return bits <= 32 ? dense32<Operands>(rule) : dense<Operands>(rule);
}

/// For any other rule.
template <size_t Operands, class Rule>
Formula sparse(const Rule& rule) {
  return detail::sparse(rule, std::make_index_sequence<Operands>());
}

/// For a value of at most so many bits.
Formula identity(int bits = 64);
/// `after`, which has one operand, of the result of `first`.
Formula then(const Formula& first, const Formula& after);
/// With each of its first `operands` put through `before`.
Formula prepared(const Formula& formula, size_t operands, const Formula& before);
/// For pairs: once over the low halves, and once over the high ones.
Formula in_halves(const Formula& formula, size_t operands);
/// A narrow formula, for a result whose high words are to be zeros.
Formula widened(const Formula& formula);

}  // namespace assay::ptx
