#include "core/sim/ptx/grid.h"

#include "core/base/error.h"
#include "core/base/util/integer.h"

namespace assay::ptx {
namespace {

using sim::BufferLayout;

/// The narrowest access that the code may make to this space, in bytes.
int grain_of(const Code& code, Space space) {
  int grain = 8;
  for (const Routine& routine : code.routines) {
    for (const Op& op : routine.ops) {
      if (const Reach* reach = reach_of(op); reach && reach->space.value_or(space) == space)
        grain = std::min(grain, reach->type.bytes());
      if (std::holds_alternative<StartCopy>(op.operation) ||
          std::holds_alternative<StartStore>(op.operation))
        grain = std::min(grain, 4);
    }
  }
  return grain;
}

}  // namespace

void check_directives(const Code& code, const Dim3& block) {
  if (code.most_threads && block.count() > *code.most_threads) {
    throw LaunchError("block {} has {} threads, but the kernel's launch bounds allow {}",
                      to_string(block), block.count(), *code.most_threads);
  }
  if (code.required_block && block != code.required_block) {
    throw LaunchError("the block is {}, but the kernel requires {}", to_string(block),
                      to_string(*code.required_block));
  }
}

Dim3 cluster_for(const Code& code, const Dim3& grid, const LaunchAttributes& attributes,
                 const sim::Architecture& gpu) {
  const std::optional<Dim3> named = attributes.cluster ? attributes.cluster : code.required_cluster;
  if (!named) {
    if (code.needs_cluster)
      throw LaunchError("the kernel needs clusters, but is given no size for them");
    return {};
  }
  const Dim3& cluster = *named;
  if (code.required_cluster && cluster != code.required_cluster) {
    throw LaunchError("the cluster is {}, but the kernel requires {}", to_string(cluster),
                      to_string(*code.required_cluster));
  }
  for (const Dim dim : kDims) {
    if (cluster[dim] < 1 || grid[dim] % cluster[dim] != 0) {
      throw LaunchError("the grid of {} blocks is not made of whole clusters of {}",
                        to_string(grid), to_string(cluster));
    }
  }
  const int64_t blocks = cluster.count();
  if (blocks > gpu.most_cluster_blocks(true)) {
    throw LaunchError("a cluster has {} blocks, and sm_{} allows at most {}", blocks,
                      gpu.capability, gpu.most_cluster_blocks(true));
  }
  if (blocks > gpu.most_cluster_blocks(attributes.allows_large_clusters)) {
    throw LaunchError(
        "a cluster has {} blocks, which takes cudaFuncAttributeNonPortableClusterSizeAllowed",
        blocks);
  }
  if (blocks > code.most_cluster_blocks.value_or(blocks)) {
    throw LaunchError("a cluster has {} blocks, but the kernel's launch bounds allow {}", blocks,
                      *code.most_cluster_blocks);
  }
  return cluster;
}

ShadowBuffer& make_variable(sim::Machine& machine, const Storage& storage, Space space) {
  return machine.module_variable(
      storage.number, BufferLayout::raw(storage.name, storage.bytes, space), storage.initial);
}

Grid::Grid(const Code& kernel, const Launch& shape, std::span<const uint64_t> words,
           const LaunchAttributes& given, sim::Machine& owner)
    : code(kernel),
      launch(shape),
      arguments(words),
      attributes(given),
      machine(owner),
      cluster(cluster_for(kernel, shape.grid, given, owner.architecture)),
      has_cluster_barrier(kernel.has<ClusterBarrier>(kAny)),
      has_mbarriers(kernel.has<UseMbarrier>(kAny)),
      habits(kernel.reaches),
      kernel_frame_{&kernel.routines.front()} {
  machine.begin_launch({launch.grid, launch.block, shared_bytes()});
  kernel_frame_.first_site = machine.timeline.number_sites(code.sites);
  for (const Requirement& requirement : code.requirements) requirement.check(machine.architecture);
  check_directives(code, launch.block);
  if (cluster.count() > 1 && code.shared.size() >= kPeerSlots)
    throw Unavailable("sim does not support so many shared variables in a cluster");
  if (attributes.is_cooperative) barrier_address = machine.make_grid_barrier();
  const std::vector<Ref>& parameters = kernel_frame_.routine->parameters;
  if (parameters.size() != arguments.size())
    throw LaunchError("the kernel takes {} arguments, not {}", parameters.size(), arguments.size());

  thread_positions_.resize(ceil_div(launch.block.count(), kWarpSize));
  std::array<uint32_t, 3> at{};
  for (int64_t thread = 0; thread < launch.block.count(); ++thread) {
    for (size_t axis = 0; axis < at.size(); ++axis)
      thread_positions_[thread / kWarpSize][axis][thread % kWarpSize] = at[axis];
    for (size_t axis = 0; axis < at.size() && ++at[axis] == launch.block[static_cast<Dim>(axis)];
         ++axis)
      at[axis] = 0;
  }
  for (size_t space = 0; space < grains_.size(); ++space)
    grains_[space] = grain_of(code, static_cast<Space>(space));
  // A constant has an address in global memory too.
  int& constant_grain = grains_[static_cast<size_t>(Space::constant)];
  constant_grain = std::min(constant_grain, grains_[static_cast<size_t>(Space::global)]);
  place_locals(*kernel_frame_.routine, 0);

  for (const Cell value : code.constants) constants_.push_back(Row::of(value));
  for (size_t i = 0; i < arguments.size(); ++i) constants_[~parameters[i]] = Row::of(arguments[i]);
  for (const Storage& storage : code.globals) make_variable(machine, storage, Space::global);
  for (const Storage& storage : code.constant_memory) {
    constant_memory_.resize(std::max(constant_memory_.size(), storage.slot + 1));
    constant_memory_[storage.slot] = {storage.words.empty()
                                          ? &make_variable(machine, storage, Space::constant)
                                          : &make_parameter(storage),
                                      &storage};
  }
}

int64_t Grid::block_of(int64_t cluster_index, int rank) const {
  const Dim3& blocks = launch.grid;
  if (cluster.count() == 1) return cluster_index;
  const Dim3 outer =
      Dim3{blocks.x / cluster.x, blocks.y / cluster.y, blocks.z / cluster.z}.position(
          cluster_index);
  const Dim3 inner = cluster.position(rank);
  const auto along = [&](Dim dim) { return outer[dim] * cluster[dim] + inner[dim]; };
  return (along(Dim::z) * blocks.y + along(Dim::y)) * blocks.x + along(Dim::x);
}

ShadowBuffer& Grid::make_parameter(const Storage& storage) {
  std::vector<Cell>& words = parameters_.emplace_back();
  for (const Ref word : storage.words) words.push_back(constants_[~word][0]);
  ShadowBuffer& buffer =
      machine.variable(BufferLayout::raw(storage.name, storage.bytes, Space::constant));
  buffer.fill(std::as_bytes(std::span(words)));
  return buffer;
}

const Frame* Grid::frame_for(const Frame* caller, int call, const Routine& callee) {
  const auto [found, is_new] = frames_.try_emplace({caller, call, &callee});
  if (is_new) {
    found->second = {&callee,
                     caller,
                     call,
                     caller->depth + 1,
                     caller->first_register + static_cast<Ref>(caller->routine->registers.size()),
                     place_locals(callee, caller->depth + 1),
                     machine.timeline.number_sites(
                         code.sites, caller->first_site + caller->routine->ops[call].site)};
  }
  return &found->second;
}

size_t Grid::place_locals(const Routine& routine, int depth) {
  const auto [found, is_new] = first_locals_.try_emplace({&routine, depth}, locals_.size());
  for (size_t i = 0; is_new && i < routine.locals.size(); ++i)
    locals_.push_back(&routine.locals[i]);
  if (locals_.size() > kNearSlots) throw Unavailable("sim does not support so many local arrays");
  return found->second;
}

std::vector<ShadowBuffer*> Grid::make_shared(size_t resident) const {
  std::vector<ShadowBuffer*> all;
  for (const Storage& storage : code.shared) {
    BufferLayout layout = BufferLayout::raw(
        storage.name, storage.bytes + (all.size() == kDynamicSlot ? launch.shared_bytes : 0),
        Space::shared, grains_[static_cast<size_t>(Space::shared)]);
    layout.spec.offset = storage.start;
    all.push_back(
        reach(&machine.variable(layout, resident * kNearSlots + all.size()), Space::shared));
  }
  return all;
}

ShadowBuffer* Grid::make_local(size_t slot, size_t resident) const {
  if (slot >= locals_.size()) return nullptr;
  BufferLayout layout = BufferLayout::raw(locals_[slot]->name, locals_[slot]->bytes, Space::local,
                                          grains_[static_cast<size_t>(Space::local)]);
  layout.copies = static_cast<int>(launch.block.count());
  return &machine.variable(layout, resident * kNearSlots + slot);
}

std::unique_ptr<WarpRegisters> Grid::borrow_registers() {
  if (spare_.empty()) return std::make_unique<WarpRegisters>(constants_);
  std::unique_ptr<WarpRegisters> registers = std::move(spare_.back());
  spare_.pop_back();
  return registers;
}

}  // namespace assay::ptx
