// A warp's use of tensor cores.

#include "core/sim/fault.h"
#include "core/sim/ptx/warp.h"

namespace assay::ptx {
namespace {

using sim::kAllLanes;
using sim::MatrixProduct;

constexpr int kLanesOfLine = 4;
constexpr int kLinesOfTile = 8;

/// What an undefined row or column of the factors makes of one lane's sums in one register.
Undefined doubt_from_lines(const MatrixProduct& product, std::span<const Taint> rows,
                           std::span<const Taint> columns, int index, int lane) {
  const int tile = index / product.registers_in_tile();
  const size_t row = tile % product.rows * kLinesOfTile + lane / kLanesOfLine;
  const size_t column = tile / product.rows * kLinesOfTile + lane % kLanesOfLine * 2;
  if (!rows.empty() && rows[row]) return Undefined::wholly(rows[row]);
  if (columns.empty()) return {};
  if (product.sums != sim::Element::f16) return Undefined::wholly(columns[column + index % 2]);
  const Taint low = columns[column];
  const Taint high = columns[column + 1];
  return {(low ? 0xffffU : 0) | (high ? 0xffff0000 : 0), low ? low : high};
}

/// An undefined bit of a sum leaves all of that sum undefined.
Undefined whole_sums(const MatrixProduct& product, const Undefined& doubt) {
  if (product.sums != sim::Element::f16) return Undefined::wholly(doubt.taint);
  const auto all_of = [&](Cell half) { return (doubt.bits & half) != 0 ? half : 0; };
  return {all_of(0xffff) | all_of(0xffff0000), doubt.taint};
}

}  // namespace

void Warp::require_whole_warp(const Group& group) const {
  if (group.lanes == kAllLanes) return;
  throw sim::Fault(
      FindingKind::divergence, "{} reaches a matrix instruction{} without lane {} of its warp",
      describe(sim::first_lane(group.lanes)), at(group), sim::first_lane(~group.lanes));
}

void Warp::read_factor(const Group& group, const MatrixProduct& product, bool is_left,
                       std::span<const Ref> refs, Factor& factor) const {
  factor.rows.clear();
  factor.taints.clear();
  for (const Ref ref : refs) factor.rows.push_back(&(*registers_)[group.place(ref)]);
  if (undefined_among(group, refs) == 0) return;
  const int tiles = is_left ? product.rows : product.columns;
  factor.taints.resize(size_t{kLinesOfTile} * tiles);
  for (int tile = 0; tile < tiles; ++tile) {
    for (int step = 0; step < product.depth; ++step) {
      const Ref ref = refs[is_left ? product.left_at(tile, step) : product.right_at(tile, step)];
      for (const int lane : EachBit{registers_->undefined_lanes(group.place(ref))})
        factor.taints[tile * kLinesOfTile + lane / kLanesOfLine] =
            undefined(group, ref, lane).taint;
    }
  }
}

void Warp::multiply(const Group& group, const MatrixProduct& product, std::span<const Ref> sums) {
  constexpr size_t kMostSums = 128;
  // They are kept apart until the end, since a result may be a factor too.
  static thread_local std::array<Row, kMostSums> totals;
  const std::vector<Ref>& results = group.op().results;
  const bool is_wide = product.sums == sim::Element::f64;
  std::array<Row*, kMostSums> pointers;
  std::vector<std::tuple<size_t, int, Undefined>> doubts;
  for (size_t i = 0; i < results.size(); ++i) {
    pointers[i] = &totals[i];
    if (sums.empty()) {
      totals[i].low = {};
      continue;
    }
    const Row& start = (*registers_)[group.place(sums[i])];
    totals[i].low = start.low;
    if (is_wide) totals[i].high = start.high;
    for (const int lane : EachBit{registers_->undefined_lanes(group.place(sums[i]))})
      doubts.emplace_back(i, lane, whole_sums(product, undefined(group, sums[i], lane)));
  }
  add_product(product, grid_.machine.architecture.capability, left_.rows, right_.rows,
              std::span(pointers).first(results.size()));

  const bool has_doubtful_lines = !left_.taints.empty() || !right_.taints.empty();
  for (size_t i = 0; i < results.size(); ++i) {
    Row& cells = registers_->define(group.place(results[i]), kAllLanes);
    cells.low = totals[i].low;
    if (is_wide) cells.high = totals[i].high;
    for (int lane = 0; has_doubtful_lines && lane < kWarpSize; ++lane) {
      registers_->set_undefined(
          group.place(results[i]), lane,
          doubt_from_lines(product, left_.taints, right_.taints, static_cast<int>(i), lane));
    }
  }
  for (const auto& [i, lane, doubt] : doubts) {
    registers_->set_undefined(group.place(results[i]), lane,
                              {doubt.bits | undefined(group, results[i], lane).bits, doubt.taint});
  }
}

bool Warp::step(const MultiplyMatrices& multiplication, const Op& op, Group& group,
                Lanes /*lanes*/) {
  require_whole_warp(group);
  const MatrixProduct& product = multiplication.product;
  const std::span sources = op.sources;
  read_factor(group, product, true, sources.first(product.left_registers()), left_);
  read_factor(group, product, false,
              sources.subspan(product.left_registers(), product.right_registers()), right_);
  multiply(group, product, sources.last(op.results.size()));
  return true;
}

bool Warp::step(const Permute& permute, const Op& op, Group& group, Lanes /*lanes*/) {
  constexpr size_t kMostOperands = 8;
  constexpr int kHalves = Permute::half_at(1, 0, 0);
  require_whole_warp(group);
  if (grid_.has_mbarriers) block_.order.note_meeting(index_);
  std::array<uint16_t, kMostOperands * kHalves> halves;
  for (size_t i = 0; i < op.sources.size(); ++i)
    std::memcpy(&halves[i * kHalves], source(group, i).low.data(), sizeof(Words));

  std::vector<std::pair<size_t, Taint>> doubts;
  const Lanes doubtful = undefined_among(group, op.sources);
  for (size_t i = 0; doubtful != 0 && i < permute.origins.size(); ++i) {
    const int origin = permute.origins[i];
    const int lane = origin / 2 % kWarpSize;
    if (!sim::has_lane(doubtful, lane)) continue;
    const Undefined doubt = undefined(group, op.sources[origin / kHalves], lane);
    if (((doubt.bits >> (origin % 2 * 16)) & 0xffff) != 0) doubts.emplace_back(i, doubt.taint);
  }

  for (const uint16_t* origin = permute.origins.data(); const Ref result : op.results) {
    for (uint32_t& word : registers_->define(group.place(result), kAllLanes).low) {
      word = halves[origin[0]] | uint32_t{halves[origin[1]]} << 16;
      origin += 2;
    }
  }
  for (const auto& [i, taint] : doubts) {
    const Ref result = op.results[i / kHalves];
    const auto lane = static_cast<int>(i / 2 % kWarpSize);
    registers_->set_undefined(
        group.place(result), lane,
        {undefined(group, result, lane).bits | Cell{0xffff} << (i % 2 * 16), taint});
  }
  return true;
}

bool Warp::step(const RequireAligned& rule, const Op& /*op*/, Group& group, Lanes lanes) {
  for (const int lane : EachBit{lanes}) {
    const uint32_t excess = source(group, 0).low[lane] % rule.bytes;
    if (excess == 0) continue;
    grid_.machine.review.faults.report(FindingKind::misaligned, group.site(), group.site(), [&] {
      throw sim::Fault(FindingKind::misaligned, sim::Halt::none,
                       "{} gives {}{} that is {} past a multiple of {} bytes", describe(lane),
                       rule.what, at(group), excess, rule.bytes);
    });
  }
  return true;
}

}  // namespace assay::ptx
