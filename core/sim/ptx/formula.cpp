#include "core/sim/ptx/formula.h"

namespace assay::ptx {

Formula identity(int bits) {
  if (bits <= 32) return dense32<1>([](uint32_t a) { return a; });
  return dense<1, Halves>([](Halves a) { return a; });
}

Formula then(const Formula& first, const Formula& after) {
  return {first.is_narrow() || after.is_narrow(), [=](const Inputs& in, Row& out) {
            first(in, out);
            after({{&out}, in.lanes}, out);
          }};
}

Formula prepared(const Formula& formula, size_t operands, const Formula& before) {
  return {formula.is_narrow(), [=](Inputs in, Row& out) {
            std::array<Row, 4> rows;
            for (size_t i = 0; i < operands; ++i) {
              before({{in.rows[i]}, in.lanes}, rows[i]);
              in.rows[i] = &rows[i];
            }
            formula(in, out);
          }};
}

Formula in_halves(const Formula& formula, size_t operands) {
  const Formula high = prepared(formula, operands, dense32<1>([](uint32_t a) { return a >> 16; }));
  const Formula join = dense32<2>([](uint32_t a, uint32_t b) { return (a & 0xffff) | b << 16; });
  return {true, [=](const Inputs& in, Row& out) {
            Row upper;
            high(in, upper);
            formula(in, out);
            join({{&out, &upper}, in.lanes}, out);
          }};
}

Formula widened(const Formula& formula) {
  return {false, [=](const Inputs& in, Row& out) {
            formula(in, out);
            out.high.fill(0);
          }};
}

}  // namespace assay::ptx
