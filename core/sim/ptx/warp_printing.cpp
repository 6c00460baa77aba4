// The two functions that the driver gives every kernel: `printf`, and what a failed `assert` calls.

#include "core/base/util/integer.h"
#include "core/base/util/text.h"
#include "core/sim/fault.h"
#include "core/sim/ptx/printing.h"
#include "core/sim/ptx/warp.h"

namespace assay::ptx {

void Warp::read_for_driver(const Group& group, int lane, uint64_t address,
                           std::span<std::byte> bytes) {
  const Region region = find_region({}, group, address, lane);
  ShadowBuffer& buffer = *region.buffer;
  const auto offset = static_cast<int64_t>(address - region.start);
  const sim::Actor actor = block_.order.actor(thread_of(lane), group.site());
  if (!buffer.is_within(offset, std::ssize(bytes))) buffer.fail_bounds(Access::read, offset, actor);
  const int64_t first =
      offset + (buffer.space() == Space::local ? actor.thread * buffer.copy_bytes() : 0);
  for (int64_t at = first; std::byte & byte : bytes) {
    if (const Undefined doubt = buffer.undefined_in_byte(at, actor)) {
      grid_.machine.report_undefined(
          [&] { return fmt::format("what {} prints{}", describe(lane), this->at(group)); },
          doubt.taint);
    }
    byte = static_cast<std::byte>(buffer.get(at++, 1));
  }
}

std::string Warp::read_text(const Group& group, int lane, uint64_t address, size_t most) {
  std::string text;
  for (std::byte letter{}; text.size() < most; text += static_cast<char>(letter)) {
    read_for_driver(group, lane, address + text.size(), {&letter, 1});
    if (letter == std::byte{}) break;
  }
  return text;
}

bool Warp::step(const Print& /*print*/, const Op& op, Group& group, Lanes lanes) {
  // A GPU's buffer holds 1 MiB of arguments by default, and loses the rest.
  constexpr size_t kMostPrinted = size_t{1} << 24;
  std::string& printed = grid_.machine.printed;
  for (const Ref operand : op.sources) require_defined(group, operand, lanes, "an address");
  Words counts{};
  for (const int lane : EachBit{printed.size() < kMostPrinted ? lanes : 0}) {
    auto cursor = static_cast<int64_t>(source(group, 1)[lane]);
    const auto next = [&](int bytes) {
      uint64_t value = 0;
      cursor = round_up(cursor, bytes) + bytes;
      read_for_driver(group, lane, cursor - bytes,
                      std::as_writable_bytes(std::span(&value, 1)).first(bytes));
      ++counts[lane];
      return value;
    };
    const auto text_at = [&](uint64_t address, size_t most) {
      return read_text(group, lane, address, most);
    };
    printed += format_as_printf(text_at(source(group, 0)[lane], SIZE_MAX), {next, text_at});
  }
  for (const Ref result : op.results) assign(group.place(result), counts, lanes);
  return true;
}

bool Warp::step(const Trap& /*trap*/, const Op& op, Group& group, Lanes lanes) {
  constexpr size_t kLongestCondition = 200;
  const int lane = sim::first_lane(lanes);
  if (op.sources.empty()) {
    const auto is_grid_barrier = [](const ReadSpecial& read) {
      return read.kind == ReadSpecial::grid_barrier;
    };
    std::string why;
    if (!grid_.attributes.is_cooperative && grid_.code.has<ReadSpecial>(is_grid_barrier)) {
      why = ", as grid.sync() does if the launch is not cooperative";
    } else if (block_.delays.has_any()) {
      why = fmt::format("; if it gave up a wait for an mbarrier, note that one may take {} µs",
                        Delays::kNanoseconds / 1000);
    }
    throw sim::Fault(FindingKind::crash, "{} traps{}{}", describe(lane), at(group), why);
  }
  throw sim::Fault(FindingKind::crash, sim::Halt::assertion, "{} fails an assertion{}: {}",
                   describe(lane), at(group),
                   printable(read_text(group, lane, source(group, 0)[lane], kLongestCondition)));
}

}  // namespace assay::ptx
