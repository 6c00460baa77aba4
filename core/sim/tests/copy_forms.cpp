// Every form of the bulk copies. Each kernel makes its own tensor map, so that it needs no driver.

#include <fmt/ranges.h>

#include "core/sim/tensor_map.h"
#include "core/sim/tests/patterns.h"
#include "core/sim/tests/tile_forms.h"

namespace assay {
namespace {

using sim::Element;
using sim::TensorMap;

struct Box {
  TensorMap::Type type;
  std::vector<int> sizes;
  std::vector<int> box;
  std::vector<int> corner;
  int swizzle = 0;
  bool fills_with_nan = false;
  /// In every dimension but the first.
  int step = 1;
  /// Of the tile, from an aligned address.
  int offset = 0;

  int element_bytes() const { return TensorMap{.type = type}.element_bytes(); }
  int bytes() const {
    int count = box[0] * element_bytes();
    for (const int extent : std::span(box).subspan(1)) count *= (extent + step - 1) / step;
    return count;
  }
  Element element() const {
    constexpr std::array kOfFloats{Element::f16,  Element::f32, Element::f32, Element::f64,
                                   Element::bf16, Element::f32, Element::f32};
    return type < TensorMap::f16 ? Element::s32 : kOfFloats.at(type - TensorMap::f16);
  }
  std::string name() const {
    return fmt::format("type {}, sizes {}, box {} at {}, swizzle {}, fill {}, step {}, offset {}",
                       int{type}, sizes, box, corner, swizzle, fills_with_nan, step, offset);
  }
  std::string operand() const { return fmt::format("[map, {{{}}}]", fmt::join(corner, ", ")); }

  /// Statements by which the first warp makes the map of a tensor at this address.
  std::string make_map(const std::string& address) const {
    std::string fields;
    const auto replace = [&](const std::string& field, int bits, const std::string& value) {
      fields += fmt::format("@p tensormap.replace.tile.{}.shared::cta.b1024.b{} [draft], {};\n",
                            field, bits, value);
    };
    replace("global_address", 64, address);
    replace("rank", 32, std::to_string(sizes.size() - 1));
    int stride = (sizes[0] * element_bytes() + 31) / 16 * 16;
    for (size_t i = 0; i < sizes.size(); ++i) {
      replace("box_dim", 32, fmt::format("{}, {}", i, box[i]));
      replace("global_dim", 32, fmt::format("{}, {}", i, sizes[i]));
      replace("element_stride", 32, fmt::format("{}, {}", i, i == 0 ? 1 : step));
      if (i > 0)
        replace("global_stride", 64,
                fmt::format("{}, {}", i - 1, std::exchange(stride, stride * sizes[i])));
    }
    replace("elemtype", 32, std::to_string(type));
    replace("interleave_layout", 32, "0");
    replace("swizzle_mode", 32, std::to_string(swizzle));
    replace("fill_mode", 32, fills_with_nan ? "1" : "0");
    return fmt::format(R"(.shared .align 128 .b8 draft[128];
  setp.ne.u32 p, w, 0; @p bra made;
  mov.u32 i, draft; mad.lo.u32 i, t, 4, i; st.shared.b32 [i], 0; bar.warp.sync -1;
  setp.eq.u32 p, t, 0; {}
  tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [map], [draft], 128;
  fence.proxy.tensormap::generic.acquire.gpu [map], 128;
made:
)",
                       fields);
  }
};

TileForm load_form(std::string name, Element element, const std::string& before,
                   const std::string& copy, int bytes) {
  return {
      std::move(name),
      {element, element, element},
      before + ".shared .b64 full; setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [full], 1;\n" +
          TileForm::fill_shared("left", "b") +
          fmt::format("setp.eq.u32 p, t, 0; @p mbarrier.arrive.expect_tx.shared.b64 _, [full], {}; "
                      "@p {}, [full];\n"
                      "mov.u32 j, 0; wait: add.u32 j, j, 1; setp.gt.u32 p, j, 100000; @p trap;\n"
                      "mbarrier.try_wait.parity.shared.b64 p, [full], 0; @!p bra wait;\n",
                      bytes, copy) +
          TileForm::copy_words("d", "y")};
}

TileForm store_form(std::string name, Element element, const std::string& before,
                    const std::string& copy) {
  return {std::move(name),
          {element, element, element},
          before + TileForm::copy_words("d", "a") + TileForm::fill_shared("left", "b") +
              fmt::format("setp.eq.u32 p, t, 0; @p {}; cp.async.bulk.commit_group; "
                          "cp.async.bulk.wait_group 0;\n",
                          copy)};
}

TileForm tensor_load(const Box& box) {
  return load_form(box.name(), box.element(), box.make_map("a"),
                   fmt::format("cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_"
                               "tx::bytes [left + {}], {}",
                               box.sizes.size(), box.offset, box.operand()),
                   box.bytes());
}

TileForm tensor_store(const Box& box, const std::string& reduction = "") {
  return store_form(
      box.name() + reduction, box.element(), box.make_map("d"),
      fmt::format("cp{}.async.bulk.tensor.{}d.global.shared::cta{}.bulk_group {}, [left + {}]",
                  reduction.empty() ? "" : ".reduce", box.sizes.size(), reduction, box.operand(),
                  box.offset));
}

std::vector<Box> boxes() {
  using enum TensorMap::Type;
  std::vector<Box> all{{u8, {1001}, {256}, {800}},
                       {f16, {37, 11, 5}, {24, 4, 3}, {16, 9, 3}},
                       {f64, {5, 4, 3, 6}, {4, 2, 2, 4}, {2, 1, 2, 3}},
                       {u32, {9, 3, 4, 3, 4}, {8, 2, 3, 2, 2}, {4, 2, 0, 1, 3}},
                       {u16, {64, 30, 3}, {16, 11, 3}, {8, 22, 0}, 0, false, 3}};
  for (int swizzle = 0; swizzle <= 3; ++swizzle) {
    all.push_back({bf16, {100, 50}, {8 << swizzle, 21}, {56, 33}, swizzle});
    all.push_back({s32, {50, 40}, {4, 19}, {12, 2}, swizzle, false, 1, 384});
  }
  for (int type = u8; type <= tf32_ftz; ++type) {
    Box& box =
        all.emplace_back(Box{static_cast<TensorMap::Type>(type), {29, 40}, {32, 48}, {0, 0}});
    box.fills_with_nan = type >= f16;
  }
  return all;
}

TileFamily tensor_reductions() {
  using enum TensorMap::Type;
  TileFamily family{"tensor_reductions"};
  const auto add = [&](std::initializer_list<TensorMap::Type> types, const std::string& pattern) {
    for (const TensorMap::Type type : types) {
      for (const std::string& reduction : of({0}, {pattern}))
        family.forms.push_back(tensor_store({type, {29, 40}, {32, 48}, {0, 0}}, reduction));
    }
  };
  add({u32, s32, u64, f16, f32, f32_ftz, f64, bf16, tf32, tf32_ftz}, ".add");
  add({u32, s32, u64, s64, f16, bf16}, ".<min|max>");
  add({u32}, ".<inc|dec|and|or|xor>");
  return family;
}

TileFamily linear_copies() {
  TileFamily family{"linear_copies"};
  family.forms = {
      load_form("load", Element::u8, "",
                "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [left + 48], [a + "
                "16], 1008",
                1008),
      store_form("store", Element::u8, "",
                 "cp.async.bulk.global.shared::cta.bulk_group [d + 32], [left + 16], 4000")};
  const auto add = [&](Element element, const std::string& pattern) {
    for (const std::string& reduction : of({0}, {pattern})) {
      family.forms.push_back(store_form(
          reduction, element, "",
          fmt::format("cp.reduce.async.bulk.global.shared::cta.bulk_group.{} [d], [left], 16000",
                      reduction)));
    }
  };
  add(Element::s32, "<add.u32|add.s32|add.u64|inc.u32|dec.u32>");
  add(Element::s32, "<min|max>.<u|s><32|64>");
  add(Element::s32, "<and|or|xor>.b<32|64>");
  add(Element::f16, "<add.noftz|min|max>.f16");
  add(Element::bf16, "<add.noftz|min|max>.bf16");
  add(Element::f32, "add.f32");
  add(Element::f64, "add.f64");
  return family;
}

}  // namespace

std::vector<TileFamily> copy_families() {
  TileFamily loads{"tensor_loads"};
  TileFamily stores{"tensor_stores"};
  for (Box box : boxes()) {
    loads.forms.push_back(tensor_load(box));
    stores.forms.push_back(tensor_store(box));
    std::ranges::fill(box.corner, -1);
    box.corner[0] = -16 / box.element_bytes();
    loads.forms.push_back(tensor_load(box));
  }
  return {loads, stores, tensor_reductions(), linear_copies()};
}

}  // namespace assay
