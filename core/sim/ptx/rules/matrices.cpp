// `mma`, and the instructions that move its matrices.

#include "core/sim/ptx/rules/matrix_forms.h"
#include "core/sim/ptx/rules/reals.h"

namespace assay::ptx {
namespace {

/// `origin` gives the half that a result's half takes, from its register, its lane and its place.
template <class Origin>
void emit_permute(Reader& r, const std::vector<Ref>& results, const std::vector<Ref>& sources,
                  Origin origin) {
  Permute permute;
  for (int i = 0; i < Permute::half_at(static_cast<int>(results.size()), 0, 0); ++i)
    permute.origins.push_back(origin(i / 2 / kWarpSize, i / 2 % kWarpSize, i % 2));
  r.emit(std::move(permute), results, sources);
}

/// Volta's m8n8k4, in which each two quads of lanes have a product of their own. Later GPUs lack
/// it, and this is the f32 arithmetic that ptxas puts in its place.
class QuadPairProduct {
 public:
  QuadPairProduct(Reader& r, bool is_left_by_rows, bool is_right_by_rows, bool is_narrow)
      : r_(r), is_by_lines_{is_left_by_rows, !is_right_by_rows}, is_narrow_(is_narrow) {}

  void emit(bool starts_narrow) const {
    std::vector<Ref> factors;
    std::vector<Ref> sums;
    r_.expect_operands(4);
    r_.add_sources(1, 2, kB32, factors);
    r_.add_sources(2, 2, kB32, factors);
    r_.add_sources(3, starts_narrow ? kSums / 2 : kSums, starts_narrow ? kB32 : kF32, sums);
    if (starts_narrow) sums = widen_sums(r_, is_narrow_ ? sums : laid_out_as_f32(sums));
    for (int index = 0; index < kSums; ++index)
      sums[index] = add_product_to(sums[index], index, factors);
    if (is_narrow_) {
      narrow_sums(r_, sums, r_.result_list(kSums / 2, kB32));
      return;
    }
    for (size_t i = 0; const Ref result : r_.result_list(kSums, kF32))
      r_.compute(result, identity(32), {sums[i++]}, Spread::copy);
  }

 private:
  static constexpr int kSums = 8;

  /// The lane of the same product that stands for this row or column.
  static int lane_of(int lane, int line) { return (lane & 12) | line % 4 | line / 4 * 16; }
  /// The row and the column of one of a lane's sums.
  std::array<int, 2> place_of(int lane, int index) const {
    if (is_narrow_) return {lane % 4 + lane / 16 * 4, index};
    return {(lane & 1) + (index & 2) + lane / 16 * 4, (index & 5) + (lane & 2)};
  }

  std::vector<Ref> laid_out_as_f32(const std::vector<Ref>& pairs) const {
    const std::vector<Ref> moved = make_temporaries(r_, pairs.size());
    emit_permute(r_, moved, pairs, [&](int result, int lane, int half) {
      const auto [row, column] = place_of(lane, 2 * result + half);
      return Permute::half_at(column / 2, lane_of(lane, row), column % 2);
    });
    return moved;
  }

  Ref add_product_to(Ref sum, int index, const std::vector<Ref>& factors) const {
    const std::vector<Ref> lines = make_temporaries(r_, factors.size());
    emit_permute(r_, lines, factors, [&](int result, int lane, int half) {
      const int factor = result / 2;
      const int k = result % 2 * 2 + half;
      const int line = place_of(lane, index)[factor];
      const int element = is_by_lines_[factor] ? k : line % 4;
      return Permute::half_at(2 * factor + element / 2,
                              lane_of(lane, is_by_lines_[factor] ? line : (line & 4) + k),
                              element % 2);
    });
    const auto product = [](Cell a, Cell b, int shift) {
      return static_cast<float>(widen((a >> shift) & 0xffff, kF16) *
                                widen((b >> shift) & 0xffff, kF16));
    };
    const Formula add_each = sparse<3>([=](Cell c, Cell a, Cell b) {
      return bits_of(to_f32(c) + product(a, b, 0) + product(a, b, 16));
    });
    const Formula add_both = sparse<3>([=](Cell c, Cell a, Cell b) {
      return bits_of(to_f32(c) + (product(a, b, 0) + product(a, b, 16)));
    });
    Ref total = is_narrow_ ? sum : r_.constant(0);
    for (const int i : {0, 1}) {
      total = r_.compute(r_.temporary(32), is_narrow_ ? add_both : add_each,
                         {total, lines[i], lines[2 + i]});
      std::get<Compute>(r_.last_op().operation).rounds = true;
    }
    if (is_narrow_) return total;
    return r_.compute(r_.temporary(32),
                      dense32<2>([](Cell a, Cell b) { return bits_of(to_f32(a) + to_f32(b)); }),
                      {sum, total});
  }

  Reader& r_;
  /// For each factor: whether a lane has one line of it, or else one step of four lines.
  std::array<bool, 2> is_by_lines_;
  bool is_narrow_;
};

void multiply_matrices(Reader& r) {
  gather_warp(r);
  const MatrixShape shape = MatrixShape::take(r);
  const bool is_left_by_rows = r.require_first_of({"row", "col"}) == 0;
  const bool is_right_by_rows = r.require_first_of({"row", "col"}) == 0;
  const Element sums = require_element(r);
  const Element left = require_element(r);
  const Element right = require_element(r);
  const Element start = require_element(r);
  if (shape == MatrixShape{8, 8, 4} && left == Element::f16 && right == left) {
    r.support(sums == Element::f32 ? start == sums || start == left
                                   : sums == left && start == left);
    QuadPairProduct(r, is_left_by_rows, is_right_by_rows, sums == left).emit(start == left);
    return;
  }
  r.support(is_left_by_rows && !is_right_by_rows && start == sums && shape.n == 8 &&
            (shape.m == 8 || shape.m == 16));
  const MatrixProduct product = take_product(r, shape, left, right, sums);
  r.expect_operands(4);
  std::vector<Ref> sources;
  r.add_sources(1, product.left_registers(), register_type_of(left), sources);
  r.add_sources(2, product.right_registers(), register_type_of(right), sources);
  r.add_sources(3, product.sum_registers(), register_type_of(sums), sources);
  r.emit(MultiplyMatrices{product}, r.result_list(product.sum_registers(), register_type_of(sums)),
         sources);
}

/// Where a warp's registers hold an element of one of their 8 × 8 matrices.
int half_of_element(int matrix, int row, int column) {
  return Permute::half_at(matrix, 4 * row + column / 2, column % 2);
}

/// `ldmatrix` and `stmatrix`. Eight lanes give the addresses of each matrix's rows.
void move_rows(Reader& r) {
  gather_warp(r);
  r.support(r.take("m8n8") && r.take("b16"));
  const size_t count = size_t{1} << r.require_one_of({"x1", "x2", "x4"});
  const bool is_transposed = r.take("trans");
  const bool loads = r.opcode() == "ldmatrix";
  // A generic address must lead there too.
  r.support(take_space(r).value_or(Space::shared) == Space::shared);
  Reach reach{.space = Space::shared,
              .type = kB32,
              .elements = 4,
              .access = loads ? Access::read : Access::write};
  r.expect_operands(2);
  const Ref address = read_address(r, loads ? 1 : 0, reach);
  std::optional<Ref> has_row;
  if (count < 4) {
    has_row = r.compute(r.temporary(1),
                        dense32<1>([=](uint32_t lane) { return lane < 8 * count ? 1 : 0; }),
                        {*read_special(r, "%laneid")});
  }
  const std::vector<Ref> row = make_temporaries(r, reach.elements);
  if (loads) {
    r.emit(Load{reach}, row, {address});
    r.last_op().guard = has_row;
    emit_permute(r, r.result_list(count, kB32), row, [&](int matrix, int lane, int half) {
      std::array place{lane / 4, lane % 4 * 2 + half};
      if (is_transposed) std::swap(place[0], place[1]);
      return Permute::half_at(place[1] / 2, 8 * matrix + place[0], place[1] % 2);
    });
    return;
  }
  std::vector<Ref> matrices;
  r.add_sources(1, count, kB32, matrices);
  emit_permute(r, row, matrices, [&](int word, int lane, int half) {
    const int matrix = lane / 8 % static_cast<int>(count);
    return is_transposed ? half_of_element(matrix, 2 * word + half, lane % 8)
                         : half_of_element(matrix, lane % 8, 2 * word + half);
  });
  r.emit(Store{reach}, {}, {address, row[0], row[1], row[2], row[3]});
  r.last_op().guard = has_row;
}

void transpose_matrix(Reader& r) {
  gather_warp(r);
  r.support(r.take("m8n8") && r.take("trans") && r.take("b16"));
  r.expect_operands(2);
  emit_permute(r, {r.result(0, kB32)}, {r.source(1, kB32)}, [](int matrix, int lane, int half) {
    return half_of_element(matrix, lane % 4 * 2 + half, lane / 4);
  });
}

}  // namespace

const Rules& matrix_rules() {
  static const Rules rules{{"mma", multiply_matrices},
                           {"ldmatrix", move_rows},
                           {"stmatrix", move_rows},
                           {"movmatrix", transpose_matrix}};
  return rules;
}

}  // namespace assay::ptx
