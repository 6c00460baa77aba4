// What four warps do together.

#include "core/sim/ptx/rules/matrix_forms.h"

namespace assay::ptx {
namespace {

void start_product(Reader& r) {
  constexpr int kRowsOfWarp = 16;
  const auto [m, n, k] = MatrixShape::take(r);
  const Element sums = require_element(r);
  const Element left = require_element(r);
  StartProduct start{take_product(r, {kRowsOfWarp, n, k}, left, require_element(r), sums)};
  MatrixProduct& product = start.product;
  product.instruction = MatrixProduct::wgmma;
  r.support(m == 4 * kRowsOfWarp && n % 8 == 0 && n >= 8 && n <= 256 && product.depth == 2 &&
            left != Element::f64);
  start.has_left_in_registers = r.operand(1).kind == Operand::list;
  start.is_serialized = r.module().is_for_debugging || !r.scopes().is_kernel();

  const bool has_signs = sums != Element::s32;
  const bool has_layouts = bits_in(left) == 16;
  const size_t layouts = start.has_left_in_registers ? 1 : 2;
  r.expect_operands(4 + (has_signs ? 2 : 0) + (has_layouts ? layouts : 0));
  start.negates = has_signs && (r.literal(4) < 0) != (r.literal(5) < 0);
  start.transposes_left = has_layouts && layouts == 2 && r.literal(6) != 0;
  start.transposes_right = has_layouts && r.literal(5 + layouts) != 0;

  std::vector<Ref> sources{r.source(3, kPredicate), r.source(2, kB64)};
  r.add_sources(1, start.has_left_in_registers ? product.left_registers() : 1,
                start.has_left_in_registers ? kB32 : kB64, sources);
  const std::vector<Ref> results = r.result_list(product.sum_registers(), register_type_of(sums));
  sources.insert(sources.end(), results.begin(), results.end());
  r.emit(start, results, sources);
}

void use_warpgroup(Reader& r) {
  gather_warp(r);
  if (r.take("mma_async")) {
    start_product(r);
    return;
  }
  const auto kind =
      static_cast<OrderProducts::Kind>(r.require_one_of({"fence", "commit_group", "wait_group"}));
  r.expect_operands(kind == OrderProducts::wait ? 1 : 0);
  r.emit(OrderProducts{kind, kind == OrderProducts::wait ? r.literal(0) : 0});
}

void set_register_count(Reader& r) {
  gather_warp(r);
  r.require_one_of({"inc", "dec"});
  r.take_type();
  r.expect_operands(1);
  if (r.literal(0) < 24 || r.literal(0) > 256) r.fail("a thread may have from 24 to 256 registers");
  r.emit(SetRegisterCount{r.literal(0)});
}

}  // namespace

const Rules& warpgroup_rules() {
  static const Rules rules{{"wgmma", use_warpgroup}, {"setmaxnreg", set_register_count}};
  return rules;
}

}  // namespace assay::ptx
