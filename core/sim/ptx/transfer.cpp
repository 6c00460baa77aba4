// NVIDIA documents little of what a tensor copy does at the edges. This is what an H100 does.

#include "core/sim/ptx/transfer.h"

#include "core/base/util/integer.h"

namespace assay::ptx {
namespace {

using sim::TensorMap;

/// It is a NaN in every floating-point type, once it is repeated.
constexpr uint16_t kFillOfNan = 0x7ff7;

void round_to_tf32(std::span<std::byte> bytes) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint32_t)) {
    auto word = sim::word_at<uint32_t>(&bytes[at]);
    const bool is_nan = (word & INT32_MAX) > 0x7f800000;
    word = (is_nan ? INT32_MAX : word + 0xfff + ((word >> 13) & 1)) >> 13 << 13;
    std::memcpy(&bytes[at], &word, sizeof word);
  }
}

}  // namespace

template <class Visit>
void Transfer::for_each_piece(sim::Pointer tile, Visit visit) const {
  if (!map_ || map_->swizzle == 0) {
    if (bytes_ > 0) visit(tile.offset, bytes_, 0);
    return;
  }
  const int64_t start = tile.buffer->spec().offset;
  const int row_bytes = map_->row_bytes();
  for (int at = 0, row = 0; at < bytes_; row += map_->pitch()) {
    for (int byte = 0; byte < row_bytes;
         byte += TensorMap::kChunkBytes, at += TensorMap::kChunkBytes) {
      const uint64_t address = sim::swizzled(start + tile.offset + row + byte, map_->swizzle);
      visit(static_cast<int64_t>(address) - start, TensorMap::kChunkBytes, at);
    }
  }
}

void Transfer::read_source(const sim::Actor& actor) {
  if (!map_) {
    if (bytes_ == 0) return;
    start_.buffer->require_range(sim::Access::read, start_.offset, bytes_, actor);
    payload_.reset(bytes_);
    start_.buffer->read_range(start_.offset, bytes_, actor, payload_, 0);
    return;
  }
  payload_.reset(bytes_);
  for (int at = 0; map_->fills_with_nan != 0 && at < bytes_; at += sizeof kFillOfNan)
    std::memcpy(&payload_.bytes[at], &kFillOfNan, sizeof kFillOfNan);
  for (int64_t index = 0, rows = map_->rows(); index < rows; ++index) {
    const TensorMap::BoxRow row = map_->row_of(corner_, index);
    if (row.begin >= row.end) continue;
    const int64_t at = index * map_->row_bytes() + row.begin;
    start_.buffer->read_range(offset_of(row), row.end - row.begin, actor, payload_, at);
    if (map_->type >= TensorMap::tf32)
      round_to_tf32(std::span(payload_.bytes).subspan(at, row.end - row.begin));
  }
}

void Transfer::write_tile(sim::Pointer tile, const sim::Actor& actor) const {
  for_each_piece(tile, [&](int64_t offset, int bytes, int64_t at) {
    write(*tile.buffer, offset, bytes, at, actor);
  });
}

void Transfer::read_tile(sim::Pointer tile, const sim::Actor& actor) {
  if (!map_ && bytes_ > 0)
    tile.buffer->require_range(sim::Access::read, tile.offset, bytes_, actor);
  payload_.reset(bytes_);
  for_each_piece(tile, [&](int64_t offset, int bytes, int64_t at) {
    tile.buffer->read_range(offset, bytes, actor, payload_, at);
  });
}

void Transfer::write_destination(const sim::Actor& actor) const {
  if (!map_) {
    if (bytes_ > 0) write(*start_.buffer, start_.offset, bytes_, 0, actor);
    return;
  }
  for (int64_t index = 0, rows = map_->rows(); index < rows; ++index) {
    const TensorMap::BoxRow row = map_->row_of(corner_, index);
    // The last chunk of a row is written whole, even where the tensor ends within it.
    const auto bytes = static_cast<int>(round_up(row.end - row.begin, TensorMap::kChunkBytes));
    if (bytes > 0)
      write(*start_.buffer, offset_of(row), bytes, index * map_->row_bytes() + row.begin, actor);
  }
}

void Transfer::write(sim::ShadowBuffer& buffer, int64_t offset, int bytes, int64_t at,
                     const sim::Actor& actor) const {
  if (arithmetic) {
    reduce_range(buffer, offset, bytes, actor, payload_, at, *arithmetic);
  } else {
    buffer.write_range(offset, bytes, actor, payload_, at);
  }
}

void reduce_range(sim::ShadowBuffer& buffer, int64_t offset, int bytes, const sim::Actor& actor,
                  const sim::Payload& payload, int64_t at, const Transfer::Arithmetic& arithmetic) {
  const auto [reduction, type, flushes] = arithmetic;
  sim::Payload sums;
  sums.reset(bytes);
  buffer.read_range(offset, bytes, actor, sums, 0, sim::Access::atomic);
  const DType dtype = sim::dtype_of_width(type.bytes());
  for (int i = 0; i < bytes; i += type.bytes()) {
    const sim::Cell old = read_element(&sums.bytes[i], dtype, 0).bits;
    const sim::Cell given = read_element(&payload.bytes[at + i], dtype, 0).bits;
    write_element(&sums.bytes[i], 0,
                  {dtype, reduce(reduction, type, old, given, flushes) & type.mask()});
    sim::Taint taint = sums.taint_in(i, type.bytes());
    if (!taint) taint = payload.taint_in(at + i, type.bytes());
    if (!taint) continue;
    sums.taints.resize(bytes);
    std::fill_n(&sums.taints[i], type.bytes(), taint);
  }
  buffer.put_range(offset, bytes, sums, 0);
}

}  // namespace assay::ptx
