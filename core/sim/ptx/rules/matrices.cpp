// Tensor cores, and the asynchronous copies that feed them.

#include "core/sim/ptx/reader.h"

namespace assay::ptx {
namespace {

/// A vote brings the lanes together and, like these instructions, orders no memory.
void gather_warp(Reader& r) {
  r.emit(Collective{Collective::any, r.instruction().spelling(), kPredicate}, {r.temporary(1)},
         {r.constant(sim::kAllLanes), r.constant(0)});
}

void multiply_matrices(Reader& r) {
  const std::string f16 = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";
  const std::string bf16 = "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32";
  const std::string spelling = r.instruction().spelling();
  r.support(spelling == f16 || spelling == bf16);
  r.discard("");
  r.expect_operands(4);
  std::vector<Ref> sources;
  for (const Operand& item : r.items(1, 4)) sources.push_back(r.source(item, kB32));
  for (const Operand& item : r.items(2, 2)) sources.push_back(r.source(item, kB32));
  for (const Operand& item : r.items(3, 4)) sources.push_back(r.source(item, kF32));
  gather_warp(r);
  r.emit(MultiplyMatrices{spelling == f16 ? DType::f16 : DType::bf16}, r.result_list(4, kF32),
         sources);
}

void load_matrices(Reader& r) {
  r.support(r.take("sync") && r.take("aligned") && r.take("m8n8") && r.take("b16"));
  const size_t count = size_t{1} << r.require_one_of({"x1", "x2", "x4"});
  const bool transposed = r.take("trans");
  // A generic address must lead there too.
  r.support(take_space(r).value_or(Space::shared) == Space::shared);
  Load load{{.space = Space::shared, .type = kB32, .elements = 4}};
  r.expect_operands(2);
  const Ref address = read_address(r, 1, load);

  // Eight lanes give the rows of each matrix. The others' addresses mean nothing.
  const Ref has_row = r.compute(
      r.temporary(1), dense32<1>([rows = 8 * static_cast<uint32_t>(count)](uint32_t lane) {
        return lane < rows ? 1 : 0;
      }),
      {*read_special(r, "%laneid")});
  const std::vector<Ref> row{r.temporary(32), r.temporary(32), r.temporary(32), r.temporary(32)};
  gather_warp(r);
  r.emit(load, row, {address});
  if (count < 4) r.last_op().guard = has_row;
  r.emit(DistributeRows{transposed}, r.result_list(count, kB32), row);
}

int64_t literal_operand(const Reader& r, size_t index) {
  if (r.operand(index).kind != Operand::integer) r.fail("expected a number");
  return static_cast<int64_t>(r.operand(index).bits);
}

void start_copy(Reader& r) {
  const bool skips_l1 = r.require_one_of({"ca", "cg"}) == 1;
  r.require_one_of({"shared", "shared::cta"});
  r.support(r.take("global"));
  r.discard("L2::");
  const size_t policies = r.names("L2::cache_hint") ? 1 : 0;
  const bool is_partial = r.operand_count() > 3 + policies;
  r.expect_operands((is_partial ? 4 : 3) + policies);
  const int64_t bytes = literal_operand(r, 2);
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

void copy_asynchronously(Reader& r) {
  r.support(r.take("async"));
  if (r.take("bulk")) {
    copy_in_bulk(r);
  } else if (r.take("wait_group")) {
    r.expect_operands(1);
    r.emit(AwaitCopies{literal_operand(r, 0)});
  } else if (const auto which = r.take_one_of({"commit_group", "wait_all"})) {
    r.expect_operands(0);
    r.emit(AwaitCopies{});
    if (which == 1) r.emit(AwaitCopies{0});
  } else {
    start_copy(r);
  }
}

}  // namespace

const Rules& matrix_rules() {
  static const Rules rules{
      {"mma", multiply_matrices}, {"ldmatrix", load_matrices}, {"cp", copy_asynchronously}};
  return rules;
}

}  // namespace assay::ptx
