// Memory that nothing has written, on its way to the host. It is a fault only if the host uses it.
// Where that cannot be followed, all that a copy takes there counts as used, except for padding.

#include <algorithm>

#include "core/cudart/padding.h"
#include "core/cudart/runtime.h"

namespace assay::cudart {
namespace {

using sim::Gap;

bool is_tainted(const Gap& gap) { return gap.undefined.bits != 0; }

/// A byte with some defined bits is not among them.
std::vector<bool> bytes_in_gaps(const std::vector<Gap>& gaps, int64_t bytes) {
  std::vector<bool> is_gap(bytes);
  for (const Gap& gap : gaps) {
    for (int64_t at = gap.begin; at < gap.end; ++at) is_gap[at] = gap.undefined_bits(at) == 0xff;
  }
  return is_gap;
}

/// Leaves only the gaps that are too short for the host to know by a whole kUnwrittenWord.
std::vector<bool> without_long_gaps(std::vector<bool> is_gap, uint64_t address) {
  for (auto end = is_gap.begin(); end != is_gap.end();) {
    const auto begin = std::find(end, is_gap.end(), true);
    end = std::find(begin, is_gap.end(), false);
    const uint64_t to_word = -(address + (begin - is_gap.begin())) % sizeof kUnwrittenWord;
    if (std::cmp_greater_equal(end - begin, to_word + sizeof kUnwrittenWord))
      std::fill(begin, end, false);
  }
  return is_gap;
}

}  // namespace

bool Runtime::may_be_copying_padding(sim::ShadowBuffer& buffer) const {
  constexpr int kLongestPadding = 15;
  if (arrays_of_numbers_.contains(buffer.id()) || buffer.size() >= sim::ShadowBuffer::kHugeBytes)
    return false;
  std::vector<std::byte> bytes(buffer.size());
  std::vector<Gap> gaps = buffer.read_from_host(0, bytes);
  std::erase_if(gaps, std::not_fn(is_tainted));
  const std::vector<bool> is_gap = bytes_in_gaps(gaps, buffer.size());
  return std::search_n(is_gap.begin(), is_gap.end(), kLongestPadding + 1, true) == is_gap.end();
}

sim::Fault Runtime::fault_of_gaps(const End& from, const std::vector<Gap>& gaps,
                                  int64_t bytes) const {
  if (const auto tainted = std::ranges::find_if(gaps, is_tainted); tainted != gaps.end()) {
    const int64_t at = tainted->begin + std::countr_zero(tainted->undefined.bits) / 8;
    return machine_.fault_of_undefined(
        fmt::format("what {} copies from {}", call(), from.buffer->describe(from.offset + at)),
        tainted->undefined.taint);
  }
  int64_t count = 0;
  for (const Gap& gap : gaps) count += gap.end - gap.begin;
  return {FindingKind::uninitialized_read,
          "{} copies {} to the host before anything wrote it ({} of its {} bytes)",
          call(),
          from.buffer->describe(from.offset + gaps.front().begin),
          count,
          bytes};
}

void Runtime::check_gaps(const End& to, const End& from, const std::vector<Gap>& gaps,
                         int64_t bytes) {
  const sim::Fault fault = fault_of_gaps(from, gaps, bytes);
  const bool has_numbers = arrays_of_numbers_.contains(from.buffer->id());
  std::vector<bool> is_gap = bytes_in_gaps(gaps, bytes);
  IsPadding is_padding = judge_gaps(is_gap, callers_);
  constexpr size_t kMostKept = 1024;
  if (deliveries_.size() == kMostKept) deliveries_.pop_back();
  deliveries_.push_front({to.address, to.address + bytes, fault.finding(),
                          is_padding == IsPadding::yes && !has_numbers});
  const bool is_computed = has_numbers && std::ranges::any_of(gaps, is_tainted);
  if (is_instrumented_ && !is_computed) {
    is_gap = without_long_gaps(std::move(is_gap), to.address);
    if (std::ranges::find(is_gap, true) == is_gap.end()) return;
    is_padding = judge_gaps(is_gap, callers_);
  }
  if (is_padding == IsPadding::no) {
    report(fault);
  } else if (is_padding == IsPadding::unknown || has_numbers) {
    leave_undecided(fmt::format(
        "{}; that may be the padding of a structure: {}", fault.what(),
        is_padding == IsPadding::unknown
            ? "build the host code with -g to tell"
            : "a kernel takes that memory for plain numbers, so clear it first if it is not"));
  }
}

Nothing Runtime::handle(const UnwrittenRead& read) {
  auto delivery = std::ranges::find_if(deliveries_, [&](const Delivery& own) {
    return own.begin <= read.address && read.address < own.end;
  });
  if (const End end = end_at(read.address);
      delivery == deliveries_.end() && end.buffer != nullptr) {
    if (!read.may_take_padding || arrays_of_numbers_.contains(end.buffer->id()))
      report_unwritten(end);
    return {};
  }
  if (delivery == deliveries_.end()) delivery = deliveries_.begin();
  if (delivery == deliveries_.end() || (read.may_take_padding && delivery->is_padding)) return {};
  // The host may have moved the bytes, even to where a structure once lay.
  if (const auto other = std::ranges::find(deliveries_, false, &Delivery::is_padding);
      delivery->is_padding && other < delivery)
    delivery = other;
  report({delivery->finding.kind, "{}; the host uses it{}", delivery->finding.message, place_});
  return {};
}

void Runtime::report_unwritten(const End& end) {
  report({FindingKind::uninitialized_read, "the host{} reads {} before anything wrote it", place_,
          end.buffer->describe(end.offset)});
}

}  // namespace assay::cudart
