// What threads do together, and what they know of their place.

#include "core/sim/ptx/reader.h"

namespace assay::ptx {
namespace {

void emit_collective(Reader& r, Collective collective, std::vector<Ref> results,
                     std::vector<Ref> operands) {
  collective.spelling = r.instruction().spelling();
  operands.insert(operands.begin(), r.source(r.operand_count() - 1, kB32));
  r.emit(std::move(collective), std::move(results), std::move(operands));
}

void barrier(Reader& r) {
  if (r.opcode() == "bar" && r.take("warp")) {
    r.support(r.take("sync"));
    r.expect_operands(1);
    emit_collective(r, {Collective::sync}, {}, {});
    return;
  }
  if (r.take("cluster")) {
    use_cluster_barrier(r);
    return;
  }
  r.take("cta");
  const bool is_aligned = r.opcode() == "bar" || r.take("aligned");
  const bool reduces = r.take("red");
  const auto kind =
      static_cast<Barrier::Kind>(reduces ? Barrier::count + r.require_one_of({"popc", "and", "or"})
                                         : r.require_one_of({"sync", "arrive"}));
  const std::vector<Ref> results =
      reduces ? std::vector{r.result(0, r.take_type())} : std::vector<Ref>{};
  const size_t first = results.size();
  const bool has_count = kind == Barrier::arrive || r.operand_count() > 2 * first + 1;
  r.expect_operands(2 * first + (has_count ? 2 : 1));
  r.emit(Barrier{kind, is_aligned}, results,
         {r.source(first, kB32), has_count ? r.source(first + 1, kB32) : r.constant(0),
          reduces ? r.source(r.operand_count() - 1, kPredicate) : r.constant(0)});
}

void shuffle(Reader& r) {
  const auto kind = static_cast<Collective::Kind>(Collective::shuffle_up +
                                                  r.require_one_of({"up", "down", "bfly", "idx"}));
  r.support(r.take("sync") && r.take_type() == kB32);
  r.expect_operands(5);
  emit_collective(r, {kind}, r.results(kB32),
                  {r.source(1, kB32), r.source(2, kB32), r.source(3, kB32)});
}

void vote(Reader& r) {
  const auto kind = static_cast<Collective::Kind>(
      Collective::ballot + r.require_one_of({"ballot", "all", "any", "uni"}));
  r.support(r.take("sync"));
  const Type type = r.take_type();
  r.expect_operands(3);
  emit_collective(r, {.kind = kind, .type = kPredicate}, {r.result(0, type)},
                  {r.source(1, kPredicate)});
}

void match(Reader& r) {
  const auto kind =
      static_cast<Collective::Kind>(Collective::match_any + r.require_one_of({"any", "all"}));
  r.support(r.take("sync"));
  const Type type = r.take_type();
  r.expect_operands(3);
  emit_collective(r, {.kind = kind, .type = type}, r.results(kB32), {r.source(1, type)});
}

void reduce_lanes(Reader& r) {
  r.support(r.take("sync"));
  const Type type = r.take_type();
  Collective collective{.kind = Collective::reduce, .type = type};
  Ref value = r.source(1, type);
  if (type == kF32) {
    if (r.take("abs"))
      value =
          r.compute(r.temporary(32), dense32<1>([](uint32_t a) { return a & INT32_MAX; }), {value});
    const bool is_max = r.require_one_of({"min", "max"}) == 1;
    collective.combine = [formula = take_float_extremum(r, type, is_max)](Cell a, Cell b) {
      const Row first = Row::of(a);
      const Row second = Row::of(b);
      return formula({{&first, &second}, 1})[0];
    };
  } else {
    collective.combine = take_combination(r, type);
  }
  r.expect_operands(3);
  emit_collective(r, std::move(collective), {r.result(0, type)}, {value});
}

void elect(Reader& r) {
  r.support(r.take("sync"));
  r.expect_operands(2);
  emit_collective(r, {Collective::elect}, r.results(kB32), {});
}

void active_mask(Reader& r) {
  const Type type = r.take_type();
  r.expect_operands(1);
  r.emit(ReadSpecial{ReadSpecial::active_lanes}, {r.result(0, type)});
}

const std::map<std::string_view, ReadSpecial::Kind>& special_vectors() {
  using enum ReadSpecial::Kind;
  static const std::map<std::string_view, ReadSpecial::Kind> vectors{
      {"%tid", thread},
      {"%ntid", threads},
      {"%ctaid", block},
      {"%nctaid", blocks},
      {"%clusterid", cluster},
      {"%nclusterid", clusters},
      {"%cluster_ctaid", block_in_cluster},
      {"%cluster_nctaid", blocks_in_cluster}};
  return vectors;
}

std::optional<ReadSpecial> special_named(std::string_view name) {
  using enum ReadSpecial::Kind;
  static const std::map<std::string_view, ReadSpecial::Kind> scalars{
      {"%laneid", lane},
      {"%warpid", warp},
      {"%nwarpid", warps_per_processor},
      {"%smid", processor},
      {"%nsmid", processors},
      {"%cluster_ctarank", rank_in_cluster},
      {"%cluster_nctarank", cluster_size},
      {"%is_explicit_cluster", is_explicit_cluster},
      {"%clock", clock},
      {"%clock64", clock},
      {"%globaltimer", clock},
      {"%globaltimer_lo", clock},
      {"%dynamic_smem_size", dynamic_bytes},
      {"%total_smem_size", shared_bytes}};
  if (const auto found = scalars.find(name); found != scalars.end())
    return ReadSpecial{found->second};
  // Cooperative groups find their grid's barrier through these.
  if (name == "%envreg1" || name == "%envreg2") return ReadSpecial{grid_barrier, name.back() - '0'};
  const size_t dot = name.find('.');
  const auto found = special_vectors().find(name.substr(0, dot));
  const std::optional<int> dim = component_named(name.substr(dot + 1));
  if (found == special_vectors().end() || !dim) return std::nullopt;
  return ReadSpecial{found->second, *dim};
}

/// From the lane's own bit.
Formula lane_mask_formula(std::string_view relation) {
  const Cell own = relation == "eq" || relation.ends_with('e') ? ~Cell{0} : 0;
  const Cell below = relation.starts_with('l') ? ~Cell{0} : 0;
  const Cell above = relation.starts_with('g') ? ~Cell{0} : 0;
  return dense<1>([=](Cell lane) {
    const Cell bit = Cell{1} << (lane % kWarpSize);
    return (bit & own) | ((bit - 1) & below) | (-(2 * bit) & above);
  });
}

}  // namespace

bool is_special_vector(std::string_view name) { return special_vectors().contains(name); }

std::optional<Ref> read_special(Reader& reader, std::string_view name) {
  if (const std::optional<ReadSpecial> special = special_named(name)) {
    // The fourth component is only padding.
    if (special->index == 3) return reader.constant(0);
    const Ref value = reader.temporary();
    reader.emit(*special, {value});
    return value;
  }
  constexpr std::string_view kMask = "%lanemask_";
  if (name.starts_with(kMask) && name.size() == kMask.size() + 2)
    return reader.compute(reader.temporary(), lane_mask_formula(name.substr(kMask.size())),
                          {*read_special(reader, "%laneid")});
  // Cooperative groups keep their own scratch there.
  if (name == "%reserved_smem_offset_1")
    return reader.constant(near_address(Space::shared, kReservedSlot));
  for (const std::string_view other : {"%envreg", "%gridid", "%pm", "%clock_", "%globaltimer_",
                                       "%reserved_smem", "%aggr_smem", "%current_graph"}) {
    if (name.starts_with(other) && !reader.scopes().find(std::string(name)))
      reader.fail_lacking("the register " + std::string(name));
  }
  return std::nullopt;
}

const Rules& thread_rules() {
  static const Rules rules{{"bar", barrier}, {"barrier", barrier},       {"shfl", shuffle},
                           {"vote", vote},   {"match", match},           {"redux", reduce_lanes},
                           {"elect", elect}, {"activemask", active_mask}};
  return rules;
}

}  // namespace assay::ptx
