#pragma once

#include "core/sim/machine.h"
#include "core/sim/ptx/reductions.h"
#include "core/sim/tensor_map.h"

namespace assay::ptx {

/// The bytes of one bulk copy: where they lie at each end, and what is done to them on the way.
/// One end is a tile in shared memory. The other is a box of a tensor, or as many bytes in a row.
class Transfer {
 public:
  /// The element that a reduction combines, and whether it flushes subnormals.
  struct Arithmetic {
    Reduction reduction;
    Type type;
    bool flushes;
  };

  Transfer(sim::Pointer start, int bytes) : start_(start), bytes_(bytes) {}
  /// `start` is where the map's address leads.
  Transfer(sim::Pointer start, const sim::TensorMap& map, const sim::TensorMap::Corner& corner)
      : start_(start),
        bytes_(static_cast<int>(map.rows()) * map.row_bytes()),
        map_(map),
        corner_(corner) {}

  /// What it counts for on an mbarrier, including any that lie outside the tensor.
  int bytes() const { return bytes_; }
  const std::optional<sim::TensorMap>& map() const { return map_; }

  // These throw Fault.

  void read_source(const sim::Actor& actor);
  void write_tile(sim::Pointer tile, const sim::Actor& actor) const;
  void read_tile(sim::Pointer tile, const sim::Actor& actor);
  void write_destination(const sim::Actor& actor) const;

  std::optional<Arithmetic> arithmetic;

 private:
  /// Calls visit(offset in the tile's buffer, bytes, place in the payload) for each piece.
  template <class Visit>
  void for_each_piece(sim::Pointer tile, Visit visit) const;
  int64_t offset_of(const sim::TensorMap::BoxRow& row) const {
    return start_.offset + static_cast<int64_t>(row.address - map_->address) + row.begin;
  }
  void write(sim::ShadowBuffer& buffer, int64_t offset, int bytes, int64_t at,
             const sim::Actor& actor) const;

  sim::Pointer start_;
  int bytes_;
  std::optional<sim::TensorMap> map_;
  sim::TensorMap::Corner corner_{};
  sim::Payload payload_;
};

/// Combines some of a payload with memory, one atomic element at a time. Throws Fault.
void reduce_range(sim::ShadowBuffer& buffer, int64_t offset, int bytes, const sim::Actor& actor,
                  const sim::Payload& payload, int64_t at, const Transfer::Arithmetic& arithmetic);

}  // namespace assay::ptx
