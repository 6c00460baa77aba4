// A warp's part in the products of its warpgroup. It computes its 16 rows at once, and the checks
// see to it that no thread can tell.

#include <ranges>

#include "core/sim/ptx/matrix_descriptor.h"
#include "core/sim/ptx/warp.h"

namespace assay::ptx {
namespace {

constexpr int kChunksInCore = 8;
constexpr int kCoreChunkBytes = sim::TensorMap::kChunkBytes;
/// A product counts as so many steps for each eight columns.
constexpr int64_t kStepsInTile = 64;

/// The cores of the factors that are not taken straight from registers.
std::span<Row> cores_of(bool is_left) {
  constexpr size_t kOfLeft = 4;
  static thread_local std::array<Row, kOfLeft + 64> cores;
  return is_left ? std::span<Row>(cores).first(kOfLeft) : std::span<Row>(cores).subspan(kOfLeft);
}

void transpose_halves(Words& core) {
  using Square = std::array<std::array<uint16_t, kChunksInCore>, kChunksInCore>;
  const auto before = std::bit_cast<Square>(core);
  Square after;
  for (int i = 0; i < kChunksInCore; ++i) {
    for (int j = 0; j < kChunksInCore; ++j) after[i][j] = before[j][i];
  }
  core = std::bit_cast<Words>(after);
}

void negate(sim::Element element, std::span<const Row*> factor) {
  uint32_t signs = 0;
  for (int bit = bits_in(element); bit <= 32; bit += bits_in(element)) signs |= 1U << (bit - 1);
  for (size_t i = 0; i < factor.size(); ++i) {
    Row& own = cores_of(true)[i];
    for (int lane = 0; lane < kWarpSize; ++lane) own.low[lane] = factor[i]->low[lane] ^ signs;
    factor[i] = &own;
  }
}

/// Adds what is undefined in a core to the taints of its eight lines.
void add_taints(const sim::Payload& core, bool is_transposed, std::span<Taint> lines) {
  for (size_t byte = 0; byte < core.taints.size(); ++byte) {
    if (core.taints[byte])
      lines[is_transposed ? byte % kCoreChunkBytes / 2 : byte / kCoreChunkBytes] =
          core.taints[byte];
  }
}

}  // namespace

void Warp::read_shared_factor(const Group& group, bool is_left, const sim::Actor& actor) {
  const auto& start = std::get<StartProduct>(group.op().operation);
  const sim::MatrixProduct& product = start.product;
  const MatrixDescriptor descriptor(
      defined_source(group, is_left ? StartProduct::kFirstOfLeft : 1, 0, "a matrix descriptor"));
  if (descriptor.has_stray_bits())
    throw Unsupported(describe(0) + at(group),
                      "a matrix descriptor whose address is not cut to 18 bits");
  const bool is_transposed = is_left ? start.transposes_left : start.transposes_right;
  const int tiles = is_left ? product.rows : product.columns;
  const int first_tile = is_left ? index_ % Warpgroup::kWarps * tiles : 0;
  Factor& factor = is_left ? left_ : right_;
  factor.rows.resize(size_t{1} * tiles * product.depth);
  factor.taints.clear();
  Region region;
  sim::Payload core;
  core.reset(sizeof(Words));
  for (int i = 0; i < tiles * product.depth; ++i) {
    const int tile = i / product.depth;
    const int step = i % product.depth;
    for (int chunk = 0; chunk < kChunksInCore; ++chunk) {
      const uint64_t address = descriptor.address_of(is_transposed, first_tile + tile, step, chunk);
      if (region.buffer == nullptr ||
          std::cmp_greater_equal(address - region.start, region.buffer->size()))
        region = block_.memory.region_at_true_address(address);
      if (region.buffer == nullptr) {
        throw sim::Fault(FindingKind::out_of_bounds,
                         "a wgmma by {} reads shared memory at {:#x}{}, where its block has none",
                         describe(0), address, at(group));
      }
      region.buffer->read_range(static_cast<int64_t>(address - region.start), kCoreChunkBytes,
                                actor, core, int64_t{chunk} * kCoreChunkBytes);
    }
    const int index = is_left ? product.left_at(tile, step) : product.right_at(tile, step);
    Row& own = cores_of(is_left)[index];
    factor.rows[index] = &own;
    own.low = sim::word_at<Words>(core.bytes.data());
    if (is_transposed) transpose_halves(own.low);
    if (core.taints.empty()) continue;
    factor.taints.resize(size_t{kChunksInCore} * tiles);
    add_taints(core, is_transposed, std::span(factor.taints).subspan(size_t{kChunksInCore} * tile));
    core.taints.clear();
  }
}

void Warp::note_touch(const Group& group) { unfenced_.insert(group.next); }

void Warp::check_fenced(const StartProduct& start, const Group& group) {
  sim::FaultLog& faults = grid_.machine.review.faults;
  if (!std::exchange(has_fenced_products_, true)) {
    faults.report(FindingKind::race, group.site(), group.site(), [&] {
      throw sim::Fault(FindingKind::race, "{} starts a wgmma{} with no wgmma.fence before it",
                       describe(0), at(group));
    });
  }
  for (const int index : start.touches) {
    if (unfenced_.erase(index) == 0) continue;
    const Group touch{group.lanes, group.frame, index};
    faults.report(FindingKind::race, touch.site(), group.site(), [&] {
      throw sim::Fault(FindingKind::race,
                       "{} uses a register{} and then a wgmma uses it{}, with no wgmma.fence "
                       "between them",
                       describe(0), at(touch), at(group));
    });
  }
}

bool Warp::step(const StartProduct& start, const Op& op, Group& group, Lanes /*lanes*/) {
  require_whole_warp(group);
  check_fenced(start, group);
  const sim::MatrixProduct& product = start.product;
  const int64_t number = warpgroup().open_group(index_);
  block_.order.synchronise(index_, sim::kAllLanes);
  const sim::Completion::Id completion = warpgroup().start(block_.order, index_);
  const sim::Actor actor = actor_of(group, 0).through(sim::Agent::product, completion);
  ++grid_.signals;
  grid_.steps += kStepsInTile * product.columns;

  if (start.has_left_in_registers) {
    const auto refs =
        std::span(op.sources).subspan(StartProduct::kFirstOfLeft, product.left_registers());
    read_factor(group, product, true, refs, left_);
    for (size_t i = 0; i < refs.size() && !start.is_serialized; ++i)
      lent_.push_back({group, number, refs[i], left_.rows[i]->low});
  } else {
    read_shared_factor(group, true, actor);
  }
  if (start.negates) negate(product.left, left_.rows);
  read_shared_factor(group, false, actor);

  // Products that add to the same sums do so in order.
  for (const Ref result : op.results) registers_->release(group.place(result));
  const bool keeps_sums = (defined_source(group, 0, 0, "the scale of a wgmma's sums") & 1) != 0;
  multiply(group, product, keeps_sums ? std::span(op.results) : std::span<const Ref>());
  for (const Ref result : op.results) {
    if (!start.is_serialized)
      registers_->hold(group.place(result), {sim::kAllLanes, number, group.site()});
  }
  return true;
}

void Warp::take_back(const Lent& lent) {
  const Group& group = lent.group;
  const Words& words = (*registers_)[group.place(lent.ref)].low;
  if (words == lent.words) return;
  const auto lane = static_cast<int>(std::ranges::mismatch(words, lent.words).in1 - words.begin());
  Site writer = group.site();
  for (const Op& op : group.frame->routine->ops) {
    if (op.site != 0 && std::ranges::count(op.results, lent.ref) > 0)
      writer = group.frame->first_site + op.site;
  }
  grid_.machine.review.faults.report(FindingKind::race, writer, group.site(), [&] {
    throw sim::Fault(FindingKind::race,
                     "{} writes a register{} and a wgmma reads it{}, and no wait for that wgmma "
                     "comes between them",
                     describe(lane), grid_.machine.timeline.at(writer), at(group));
  });
}

bool Warp::step(const OrderProducts& order, const Op& /*op*/, Group& group, Lanes /*lanes*/) {
  require_whole_warp(group);
  if (order.kind == OrderProducts::fence) {
    has_fenced_products_ = true;
    unfenced_.clear();
  }
  if (order.kind == OrderProducts::commit) warpgroup().commit(index_);
  if (order.kind != OrderProducts::wait) return true;
  const int64_t end = warpgroup().open_group(index_) - order.pending;
  if (!warpgroup().try_await(block_.order, index_, end)) return stall(group);
  registers_->release_groups_before(end);
  for (; !lent_.empty() && lent_.front().product_group < end; lent_.pop_front())
    take_back(lent_.front());
  return true;
}

bool Warp::step(const SetRegisterCount& change, const Op& /*op*/, Group& group, Lanes /*lanes*/) {
  if (!grid_.code.most_registers) return true;
  if (change.count - register_count_ > block_.spare_registers) return stall(group);
  block_.spare_registers += std::exchange(register_count_, change.count) - change.count;
  ++grid_.signals;
  return true;
}

}  // namespace assay::ptx
