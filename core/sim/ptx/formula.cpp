#include "core/sim/ptx/formula.h"

namespace assay::ptx {

Formula identity() {
  return [](const Inputs& in) { return *in.rows[0]; };
}

Formula then(Formula first, Formula after) {
  return [first = std::move(first), after = std::move(after)](const Inputs& in) {
    const Row result = first(in);
    return after({{&result}, in.lanes});
  };
}

Formula prepared(Formula formula, size_t operands, Formula before) {
  return [formula = std::move(formula), operands, before = std::move(before)](Inputs in) {
    std::array<Row, 4> rows;
    for (size_t i = 0; i < operands; ++i) {
      rows[i] = before({{in.rows[i]}, in.lanes});
      in.rows[i] = &rows[i];
    }
    return formula(in);
  };
}

Formula in_halves(Formula formula, size_t operands) {
  Formula high = prepared(formula, operands, dense<1>([](Cell a) { return a >> 16; }));
  return [low = std::move(formula), high = std::move(high)](const Inputs& in) {
    Row out = low(in);
    const Row upper = high(in);
    for (int lane = 0; lane < kWarpSize; ++lane)
      out[lane] = (out[lane] & 0xffff) | upper[lane] << 16;
    return out;
  };
}

}  // namespace assay::ptx
