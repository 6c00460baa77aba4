// Loads, stores, atomics and fences.

#include <fmt/format.h>

#include "core/sim/ptx/rules/reals.h"

namespace assay::ptx {
namespace {

/// Takes all that the three kinds of access share, and emits the fence that a release implies.
Reach take_reach(Reader& r, Access plain, Access strong) {
  Reach reach{.space = take_space(r)};
  const bool does_both = r.take("acq_rel");
  const bool releases = does_both || r.take("release");
  reach.acquires = does_both || r.take("acquire");
  const bool is_strong = r.take("relaxed") || releases || reach.acquires;
  reach.scope = take_scope(r).value_or(Scope::device);
  reach.access = is_strong ? strong : plain;
  if (reach.access >= Access::atomic_read && reach.scope < Scope::device)
    reach.access = is_write(reach.access) ? Access::block_atomic : Access::block_atomic_read;
  // To the manual `.cv` is only a hint, but it fetches again each time, as a volatile load does.
  reach.is_volatile = r.take("volatile") || r.take("cv");
  r.take_one_of({"weak", "ca", "cg", "cs", "lu", "wb", "wt"});
  reach.is_noncoherent = r.take("nc") || r.opcode() == "ldu";
  r.discard("L1::");
  r.discard("L2::");
  if (const auto width = r.take_one_of({"v2", "v4", "v8"})) reach.elements = 2 << *width;
  reach.type = r.take_type();
  r.support(reach.type != kPredicate);
  if (releases) r.emit(Fence{reach.scope});
  return reach;
}

/// A cache policy comes last, and changes no result.
void expect_operands_and_policy(const Reader& r, size_t count) {
  r.expect_operands(count + (r.names("L2::cache_hint") ? 1 : 0));
}

const Operand& bracketed(const Reader& r, size_t index) {
  const Operand& operand = r.operand(index);
  if (operand.kind != Operand::address || !operand.items.empty())
    r.fail("expected an address in brackets");
  return operand;
}

/// Parameters are kept in registers. Calls move(item, register, first bit) for each element.
void access_parameter(Reader& r, size_t address_at,
                      const std::function<void(const Operand&, Type, Ref, int)>& move) {
  const Reach reach = take_reach(r, Access::read, Access::read);
  r.expect_operands(2);
  const Operand& address = bracketed(r, address_at);
  const Symbol parameter = r.symbol(address);
  const Cell bytes = reach.type.bytes();
  if (address.bits % bytes != 0 || address.bits > kLargestNear ||
      std::cmp_greater(address.bits + bytes * reach.elements, parameter.bytes))
    r.fail_lacking(
        fmt::format("an access that is misaligned or outside the parameter {}", address.text));
  for (Cell offset = address.bits; const Operand& item : r.items(1 - address_at, reach.elements)) {
    move(item, reach.type, parameter.word(static_cast<int64_t>(offset / 8)),
         static_cast<int>(offset % 8 * 8));
    offset += bytes;
  }
}

bool take_parameter_space(Reader& r) {
  return r.take_one_of({"param", "param::entry", "param::func"}).has_value();
}

bool names_parameter(Reader& r, size_t address_at) {
  return r.symbol(bracketed(r, address_at)).kind == Symbol::parameter;
}

void load(Reader& r) {
  const bool is_of_parameter = take_parameter_space(r);
  if (is_of_parameter && names_parameter(r, 1)) {
    access_parameter(r, 1, [&](const Operand& item, Type type, Ref row, int shift) {
      const Ref result = r.result(item, type);
      const bool is_whole = shift == 0 && r.bits_of(result) == type.bits;
      r.compute(result, is_whole ? identity(type.bits) : dense<1>([=](Cell a) {
                  return type.extend(a >> shift);
                }),
                {row}, Spread::bitwise);
    });
    return;
  }
  Load load{take_reach(r, Access::read, Access::atomic_read)};
  expect_operands_and_policy(r, 2);
  if (is_of_parameter) load.space = Space::constant;
  Ref address = read_address(r, 1, load);
  // A function may be handed the address of its kernel's parameter, or take that of its own.
  if (is_of_parameter && !r.scopes().is_kernel()) {
    address = r.compute(r.temporary(), dense<1>([](Cell a) { return to_generic(a); }), {address});
    load.space.reset();
  }
  r.emit(load, r.result_list(load.elements, load.type), {address});
}

void store(Reader& r) {
  if (r.take("async")) {
    store_asynchronously(r);
    return;
  }
  const bool is_of_parameter = take_parameter_space(r);
  if (is_of_parameter && names_parameter(r, 0)) {
    access_parameter(r, 0, [&](const Operand& item, Type type, Ref row, int shift) {
      if (row < 0) r.fail("a kernel's parameter cannot be written");
      r.compute(row, dense<2>([=](Cell old, Cell a) {
                  return (old & ~(type.mask() << shift)) | (a & type.mask()) << shift;
                }),
                {row, r.source(item, type)}, Spread::bitwise);
    });
    return;
  }
  Store store{take_reach(r, Access::write, Access::atomic)};
  expect_operands_and_policy(r, 2);
  if (is_of_parameter) store.space = Space::local;
  std::vector<Ref> sources{read_address(r, 0, store)};
  r.add_sources(1, store.elements, store.type, sources);
  r.emit(store, {}, sources);
}

Cell add_atomically(Cell a, Cell b, Type type, Space space) {
  // Which NaN it is, and whether quiet, is as on an H100.
  if (type == kF64 && space == Space::shared && (std::isnan(to_f64(a)) || std::isnan(to_f64(b))))
    return quiet_nan(std::isnan(to_f64(a)) ? a : b, type, type);
  // Only the adder in global memory flushes.
  return reduce(Reduction::add, type, a, b, space == Space::global);
}

void take_update(Reader& r, Atomic& atomic) {
  const Type type = atomic.type;
  if (type.is_float()) {
    if (type.is_half()) r.take("noftz");
    r.support(r.take("add"));
    atomic.update = [=](Cell old, Cell b, Cell, Space space) {
      return add_atomically(old, b, type, space);
    };
  } else if (!type.is_pair && r.take("add")) {
    atomic.kind = Atomic::sum;
    atomic.update = [](Cell old, Cell b, Cell, Space) { return old + b; };
  } else if (r.take("exch")) {
    atomic.kind = Atomic::exchange;
    atomic.update = [](Cell, Cell b, Cell, Space) { return b; };
  } else if (r.take("cas")) {
    atomic.kind = Atomic::compare;
    atomic.update = [=](Cell old, Cell b, Cell c, Space) {
      return old == (b & type.mask()) ? c : old;
    };
  } else {
    if (r.names("min") || r.names("max")) atomic.kind = Atomic::extremum;
    if (r.names("and") || r.names("or") || r.names("xor")) atomic.kind = Atomic::bitwise;
    atomic.update = [combine = take_combination(r, type)](Cell old, Cell b, Cell, Space) {
      return combine(old, b);
    };
  }
}

void update_atomically(Reader& r) {
  if (r.opcode() == "red" && r.take("async")) {
    store_asynchronously(r);
    return;
  }
  Atomic atomic{take_reach(r, Access::atomic, Access::atomic)};
  take_update(r, atomic);
  const size_t first = r.opcode() == "atom" ? 1 : 0;
  expect_operands_and_policy(r, first + (atomic.kind == Atomic::compare ? 3 : 2));
  std::vector<Ref> sources{read_address(r, first, atomic)};
  r.add_sources(first + 1, atomic.elements, atomic.type, sources);
  if (atomic.kind == Atomic::compare) sources.push_back(r.source(first + 2, atomic.type));
  std::vector<Ref> results;
  for (size_t i = 0; first > 0 && std::cmp_less(i, atomic.elements); ++i)
    results.push_back(r.result(r.items(0, atomic.elements)[i], atomic.type));
  r.emit(std::move(atomic), results, sources);
}

void fence_proxy(Reader& r) {
  using Proxies = sim::SyncGraph::Proxies;
  const std::optional<size_t> direction = r.take_one_of({"release", "acquire"});
  take_scope(r);
  if (r.take("tensormap::generic")) {
    r.support(direction.has_value());
    r.expect_operands(direction == 0 ? 0 : 2);
    if (direction == 0) {
      r.emit(FenceProxy{&Proxies::maps});
    } else {
      Reach map;
      const Ref address = read_address(r, 0, map);
      r.emit(AcquireTensorMap{map.offset}, {}, {address});
    }
    return;
  }
  const size_t kind = r.require_one_of({"async", "async::generic", "alias"});
  const std::optional<Space> space = kind == 1 ? Space::shared : take_space(r);
  r.discard("sync_restrict::");
  r.expect_operands(0);
  // No two addresses here lead to one place.
  if (kind == 2) return;
  if (space != Space::global) r.emit(FenceProxy{&Proxies::shared});
  if (space != Space::shared) r.emit(FenceProxy{&Proxies::global});
}

void fence(Reader& r) {
  if (r.take("proxy")) {
    fence_proxy(r);
    return;
  }
  // A fence for some accesses counts as one for all.
  r.take("mbarrier_init");
  r.discard("sync_restrict::");
  const bool only_acquires = r.take_one_of({"acquire", "sc", "acq_rel", "release"}) == 0;
  const std::optional<Scope> scope = take_scope(r);
  r.support(scope.has_value());
  r.expect_operands(0);
  if (!only_acquires) r.emit(Fence{*scope});
}

void prefetch(Reader& r) {
  take_space(r);
  r.take("param");
  r.take("tensormap");
  r.discard("L");
  r.expect_operands(1);
  Reach ignored{.space = Space::shared};
  read_address(r, 0, ignored);
}

void create_policy(Reader& r) {
  r.take_one_of({"fractional", "range", "cvt"});
  take_space(r);
  r.discard("L2");
  r.compute(r.result(0, r.take_type()), identity(), {r.constant(0)});
}

}  // namespace

Ref read_address(Reader& r, size_t index, Reach& reach) {
  const Operand& operand = bracketed(r, index);
  reach.offset = static_cast<int64_t>(operand.bits);
  reach.may_reach_peers = r.names("shared::cluster");
  if (operand.text.empty()) return r.constant(0);
  Symbol symbol = r.symbol(operand);
  if (symbol.kind == Symbol::parameter) symbol = r.scopes().memory_of(symbol).value_or(symbol);
  if (symbol.kind == Symbol::memory && !reach.space) reach.space = symbol.space;
  const bool is_near = reach.space && reach.space != Space::global;
  if (r.width_of(operand) == 16) r.fail_lacking("an address of 16 bits");
  return r.source({Operand::name, operand.text}, is_near ? kB32 : kB64);
}

std::optional<Space> take_space(Reader& reader) {
  constexpr std::array kSpaces{Space::global, Space::constant, Space::local,
                               Space::shared, Space::shared,   Space::shared};
  const std::optional<size_t> index =
      reader.take_one_of({"global", "const", "local", "shared", "shared::cta", "shared::cluster"});
  return index ? std::optional(kSpaces[*index]) : std::nullopt;
}

std::optional<Scope> take_scope(Reader& r) {
  if (r.take("cta")) return Scope::block;
  if (r.take("cluster")) return Scope::cluster;
  if (r.take_one_of({"gpu", "sys", "gl"})) return Scope::device;
  return std::nullopt;
}

Reduction take_reduction(Reader& reader) {
  return static_cast<Reduction>(
      reader.require_one_of({"add", "and", "or", "xor", "min", "max", "inc", "dec"}));
}

std::function<Cell(Cell, Cell)> take_combination(Reader& reader, Type type) {
  reader.support(!type.is_float() && !type.is_pair);
  return [=, reduction = take_reduction(reader)](Cell a, Cell b) {
    return reduce(reduction, type, a, b);
  };
}

const Rules& memory_rules() {
  static const Rules rules{{"ld", load},
                           {"ldu", load},
                           {"st", store},
                           {"atom", update_atomically},
                           {"red", update_atomically},
                           {"fence", fence},
                           {"membar", fence},
                           {"prefetch", prefetch},
                           {"prefetchu", prefetch},
                           {"createpolicy", create_policy}};
  return rules;
}

}  // namespace assay::ptx
