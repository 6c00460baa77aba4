#include "core/sim/ir/fragments.h"

#include "core/sim/tensor_cores.h"

namespace assay::sim {
namespace {

using namespace fragments;

void spread_taints(const Fragments& left, const Fragments& right, const Fragments& sums,
                   Fragments& result) {
  std::array<Taint, kRows> rows;
  std::array<Taint, kColumns> columns;
  const auto keep = [](Taint& line, Taint taint) { line = taint ? taint : line; };
  for (int step = 0; step < kDepth; ++step) {
    for (int i = 0; i < kRows; ++i) keep(rows[i], left.taint(of_left(i, step)));
    for (int j = 0; j < kColumns; ++j) keep(columns[j], right.taint(of_right(step, j)));
  }
  for (int lane = 0; lane < kSumLanes; ++lane) {
    for (int thread = 0; thread < kWarpSize; ++thread) {
      for (const Taint taint : {columns[column_of_sum(thread, lane)],
                                rows[row_of_sum(thread, lane)], sums.taint({thread, lane})})
        result.set_taint({thread, lane}, taint);
    }
  }
}

/// For each element of a row-major matrix, the place that holds it.
template <int Rows, int Columns>
constexpr auto places_of(Place (*place_of)(int, int)) {
  std::array<Place, static_cast<size_t>(Rows) * Columns> places{};
  for (int i = 0; i < Rows * Columns; ++i) places[i] = place_of(i / Columns, i % Columns);
  return places;
}

/// Two halves to a register.
template <size_t Count>
void pack(const Fragments& matrix, std::array<Row, Count>& registers) {
  for (int i = 0; i < std::ssize(registers); ++i) {
    for (int thread = 0; thread < kWarpSize; ++thread)
      registers[i].low[thread] = (matrix[{thread, 2 * i}] & 0xffff) | matrix[{thread, 2 * i + 1}]
                                                                          << 16;
  }
}

template <size_t Count>
std::array<Row*, Count> pointers_to(std::array<Row, Count>& registers) {
  std::array<Row*, Count> pointers;
  for (size_t i = 0; i < Count; ++i) pointers[i] = &registers[i];
  return pointers;
}

}  // namespace

Fragments multiply_fragments(DType dtype, int capability, const Fragments& left,
                             const Fragments& right, const Fragments& sums) {
  std::array<Row, kLeftLanes / 2> rows;
  std::array<Row, kRightLanes / 2> columns;
  std::array<Row, kSumLanes> totals;
  pack(left, rows);
  pack(right, columns);
  for (int lane = 0; lane < kSumLanes; ++lane) totals[lane].low = sums.elements(lane);
  const Element half = dtype == DType::f16 ? Element::f16 : Element::bf16;
  add_product({half, half, Element::f32, kRows / 8, kColumns / 8, kDepth / 8}, capability,
              pointers_to(rows), pointers_to(columns), pointers_to(totals));
  Fragments result;
  for (int lane = 0; lane < kSumLanes; ++lane) result.elements(lane) = totals[lane].low;
  if (left.has_taints() || right.has_taints() || sums.has_taints())
    spread_taints(left, right, sums, result);
  return result;
}

Fragments distribute_rows(const Fragments& rows, bool transposed) {
  static constexpr auto kPlain = places_of<kLeftLanes, kWarpSize>(
      [](int lane, int thread) { return source_of({thread, lane}, false); });
  static constexpr auto kTransposed = places_of<kLeftLanes, kWarpSize>(
      [](int lane, int thread) { return source_of({thread, lane}, true); });
  const auto& sources = transposed ? kTransposed : kPlain;
  Fragments result;
  for (int lane = 0; lane < kLeftLanes; ++lane) {
    for (int thread = 0; thread < kWarpSize; ++thread)
      result[{thread, lane}] = rows[sources[lane * kWarpSize + thread]];
  }
  for (int i = 0; rows.has_taints() && i < std::ssize(sources); ++i)
    result.set_taint({i % kWarpSize, i / kWarpSize}, rows.taint(sources[i]));
  return result;
}

}  // namespace assay::sim
