// Asynchronous copies and stores, and the tensor maps that steer some of them.

#include "core/sim/ptx/reader.h"
#include "core/sim/tensor_map.h"

namespace assay::ptx {
namespace {

using sim::TensorMap;

void start_copy(Reader& r) {
  const bool skips_l1 = r.require_one_of({"ca", "cg"}) == 1;
  r.require_one_of({"shared", "shared::cta"});
  r.support(r.take("global"));
  r.discard("L2::");
  const size_t policies = r.names("L2::cache_hint") ? 1 : 0;
  const bool is_partial = r.operand_count() > 3 + policies;
  r.expect_operands((is_partial ? 4 : 3) + policies);
  const int64_t bytes = r.literal(2);
  if (skips_l1 && bytes != 16) r.fail("it copies 16 bytes");
  if (bytes != 4 && bytes != 8 && bytes != 16) r.fail("it copies 4, 8 or 16 bytes");

  Ref read_bytes = r.constant(bytes);
  if (is_partial && r.is_predicate(r.operand(3))) {
    read_bytes =
        r.compute(r.temporary(32),
                  dense<1>([=](Cell ignores) -> Cell { return (ignores & 1) != 0 ? 0 : bytes; }),
                  {r.source(3, kPredicate)});
  } else if (is_partial) {
    read_bytes = r.source(3, kB32);
  }
  Reach to{.space = Space::shared};
  Reach from{.space = Space::global};
  const std::vector<Ref> sources{read_address(r, 0, to), read_address(r, 1, from), read_bytes};
  r.emit(StartCopy{static_cast<int>(bytes), {to.offset, from.offset}}, {}, sources);
}

/// For `[map, {x, y}]`: gives the map's generic address, and adds the coordinates.
Ref read_tensor(Reader& r, size_t index, Reach& reach, int dimensions, std::vector<Ref>& sources) {
  const Operand& operand = r.operand(index);
  if (operand.kind != Operand::address || operand.items.size() != 1)
    r.fail("expected a tensor map and its coordinates in brackets");
  const Operand& list = operand.items.front();
  const auto coordinates = list.kind == Operand::list ? std::span(list.items) : std::span(&list, 1);
  if (std::ssize(coordinates) != dimensions)
    r.fail(fmt::format("it takes {} coordinates", dimensions));
  for (const Operand& item : coordinates) sources.push_back(r.source(item, kB32));
  reach.offset = static_cast<int64_t>(operand.bits);
  const Ref address = r.source({Operand::name, operand.text}, kB64);
  if (const Symbol symbol = r.symbol(operand);
      symbol.kind == Symbol::reg ||
      (symbol.kind == Symbol::memory && symbol.space == Space::global))
    return address;
  return r.compute(r.temporary(), dense<1>([](Cell a) { return to_generic(a); }), {address});
}

int take_dimensions(Reader& r) {
  if (!r.take("tensor")) return 0;
  r.take("tile");
  r.take("cta_group::1");
  return 1 + static_cast<int>(r.require_one_of({"1d", "2d", "3d", "4d", "5d"}));
}

void copy_in_bulk(Reader& r, bool reduces) {
  StartBulkCopy copy{.to = {.access = Access::write}, .dimensions = take_dimensions(r)};
  for (Reach* end : {&copy.to, &copy.from}) {
    const size_t space = r.require_first_of({"global", "shared::cta", "shared", "shared::cluster"});
    end->space = space == 0 ? Space::global : Space::shared;
  }
  r.support(copy.to.space == Space::shared
                ? r.take("mbarrier::complete_tx::bytes")
                : copy.from.space == Space::shared && r.take("bulk_group"));
  copy.multicasts = r.take("multicast::cluster");
  r.discard("L2::");
  if (reduces) {
    copy.reduction = take_reduction(r);
    r.take("noftz");
    if (copy.dimensions == 0) copy.type = r.take_type();
    r.support(copy.dimensions > 0 || can_reduce_in_bulk(*copy.reduction, copy.type));
  }
  const bool has_barrier = copy.to.space == Space::shared;
  size_t next = 2;
  r.expect_operands(next +
                    std::ranges::count(std::array{copy.dimensions == 0, has_barrier,
                                                  copy.multicasts, r.names("L2::cache_hint")},
                                       true));
  std::vector<Ref> sources(StartBulkCopy::first_coordinate, r.constant(0));
  for (size_t index = 0; Reach * end : {&copy.to, &copy.from}) {
    const Ref address = copy.dimensions > 0 && end->space == Space::global
                            ? read_tensor(r, index, *end, copy.dimensions, sources)
                            : read_address(r, index, *end);
    sources[index++] = address;
  }
  copy.from.may_reach_peers = false;
  if (copy.dimensions == 0) sources[StartBulkCopy::size] = r.source(next++, kB32);
  if (has_barrier) {
    copy.barrier = {.space = Space::shared, .access = Access::atomic};
    sources[StartBulkCopy::barrier_address] = read_address(r, next++, *copy.barrier);
  }
  if (copy.multicasts) sources[StartBulkCopy::blocks] = r.source(next, {.bits = 16});
  r.emit(copy, {}, sources);
}

template <class Await>
bool try_group(Reader& r, Await await) {
  const std::optional<size_t> which = r.take_one_of({"commit_group", "wait_group", "wait_all"});
  if (!which) return false;
  r.expect_operands(which == 1 ? 1 : 0);
  if (which != 1) r.emit(await);
  await.pending = which == 1 ? r.literal(0) : 0;
  if (which != 0) r.emit(await);
  return true;
}

void copy_asynchronously(Reader& r) {
  r.support(r.take("async"));
  if (r.take("mbarrier")) {
    track_copies(r);
  } else if (!r.take("bulk")) {
    if (!try_group(r, AwaitCopies{})) start_copy(r);
  } else if (r.take("prefetch")) {
    r.discard("");
  } else if (!try_group(r, AwaitBulkCopies{.only_reads = r.take("read")})) {
    copy_in_bulk(r, r.take("reduce"));
  }
}

void replace_field(Reader& r) {
  struct Field {
    size_t offset;
    int bytes;
    bool is_array = false;
  };
  static constexpr std::array<Field, 10> kFields{{{offsetof(TensorMap, address), 8},
                                                  {offsetof(TensorMap, strides), 8, true},
                                                  {offsetof(TensorMap, sizes), 8, true},
                                                  {offsetof(TensorMap, box), 4, true},
                                                  {offsetof(TensorMap, steps), 1, true},
                                                  {offsetof(TensorMap, last_dimension), 1},
                                                  {offsetof(TensorMap, type), 1},
                                                  {offsetof(TensorMap, interleave), 1},
                                                  {offsetof(TensorMap, swizzle), 1},
                                                  {offsetof(TensorMap, fills_with_nan), 1}}};
  const auto [offset, bytes, is_array] = kFields.at(r.require_one_of(
      {"global_address", "global_stride", "global_dim", "box_dim", "element_stride", "rank",
       "elemtype", "interleave_layout", "swizzle_mode", "fill_mode"}));
  r.support(r.take("tile") && r.take("b1024"));
  ChangeTensorMap change{
      {.space = take_space(r), .access = Access::write}, static_cast<int>(offset), bytes};
  const Type type = r.take_type();
  r.expect_operands(is_array ? 3 : 2);
  if (is_array) {
    const uint64_t dimension = r.literal(1);
    if (dimension >= TensorMap::kMostRank) r.fail("a tensor map has no such dimension");
    change.offset += static_cast<int>(dimension) * bytes;
  }
  const Ref address = read_address(r, 0, change.map);
  const Ref value = r.compute(r.temporary(), dense<1>([=](Cell a) { return a & type.mask(); }),
                              {r.source(r.operand_count() - 1, type)});
  r.emit(change, {}, {address, value});
}

/// Each lane copies a word of the map.
void publish_tensor_map(Reader& r) {
  r.support(r.take("global") && r.take("shared::cta") && r.take("tensormap::generic") &&
            r.take("release") && r.take("sync") && r.take("aligned"));
  const std::optional<Scope> scope = take_scope(r);
  r.support(scope.has_value());
  r.expect_operands(3);
  if (r.literal(2) != TensorMap::kBytes) r.fail("it copies 128 bytes");
  const auto own_word = [&](size_t index, Reach& reach) {
    return r.compute(r.temporary(),
                     dense<2>([](Cell start, Cell lane) { return start + 4 * lane; }),
                     {read_address(r, index, reach), *read_special(r, "%laneid")});
  };
  const Collective meeting{Collective::sync, r.instruction().spelling()};
  Load load{{.space = Space::shared, .type = kB32}};
  Store store{{.space = Space::global, .type = kB32, .access = Access::write}};
  const Ref from = own_word(1, load);
  const Ref to = own_word(0, store);
  const Ref word = r.temporary(32);
  r.emit(meeting, {}, {r.constant(sim::kAllLanes)});
  r.emit(load, {word}, {from});
  r.emit(store, {}, {to, word});
  r.emit(meeting, {}, {r.constant(sim::kAllLanes)});
  r.emit(FenceProxy{&sim::SyncGraph::Proxies::maps});
  r.emit(Fence{*scope});
}

void use_tensor_map(Reader& r) {
  (r.require_one_of({"replace", "cp_fenceproxy"}) == 0 ? replace_field : publish_tensor_map)(r);
}

}  // namespace

void store_asynchronously(Reader& r) {
  r.support(r.take("mbarrier::complete_tx::bytes"));
  r.take_one_of({"weak", "relaxed"});
  r.take("cluster");
  const std::optional<Space> space = take_space(r);
  StartStore store{{.space = space, .access = Access::write},
                   {.space = space, .access = Access::atomic}};
  if (r.opcode() == "red") store.reduction = take_reduction(r);
  if (const auto width = r.take_one_of({"v2", "v4"})) store.to.elements = 2 << *width;
  store.to.type = r.take_type();
  r.support(store.to.type.bits >= 32);
  r.expect_operands(3);
  std::vector<Ref> sources{read_address(r, 0, store.to), read_address(r, 2, store.barrier)};
  r.add_sources(1, store.to.elements, store.to.type, sources);
  r.emit(store, {}, sources);
}

const Rules& copy_rules() {
  static const Rules rules{{"cp", copy_asynchronously}, {"tensormap", use_tensor_map}};
  return rules;
}

}  // namespace assay::ptx
