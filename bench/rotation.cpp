#include "bench/rotation.h"

#include <algorithm>

#include "core/base/util/integer.h"

namespace assay {
namespace {

/// Takes `repeats` further runs back out of an integer accumulator, which every run has added to.
void discount(HostTensor& result, const OpCall& call, int64_t repeats) {
  const HostTensor& start = call.buffers.front();
  const HostTensor once = true_result(call);
  for (int64_t i = 0; i < result.size(); ++i) {
    const int64_t surplus = repeats * (once.at(i).to_integer() - start.at(i).to_integer());
    result.put(i, Scalar::from_integer(result.dtype(), result.at(i).to_integer() - surplus));
  }
}

}  // namespace

Rotation::Rotation(Hardware& device, const Plan& plan, const OpCall& call, bool is_cached)
    : call_(call),
      layout_(plan.buffers),
      image_(layout_.initial_image(call.buffers)),
      cold_bytes_(3 * device.cache_bytes()) {
  for (const BufferDesc& buffer : plan.buffers) {
    if (buffer.role != BufferRole::scratch) traffic_ += buffer.bytes();
    footprint_ += buffer.bytes();
  }
  // Where guard bands outweigh the data, the launch is what takes the time, and not the memory.
  if (!is_cached && 2 * footprint_ >= layout_.bytes())
    copies_ = std::max<int64_t>(1, ceil_div(cold_bytes_, footprint_));
  // One more copy is never run on, and keeps the presets.
  const bool has_presets = std::ranges::any_of(
      plan.buffers, [](const BufferDesc& one) { return one.preset.has_value(); });
  memory_ = device.allocate_bytes((copies_ + (has_presets ? 1 : 0)) * layout_.bytes());
  memory_->write(0, image_);
  replicate(*memory_, layout_.bytes(), memory_->size());
}

uint64_t Rotation::next() {
  const int64_t start = turns_++ % copies_ * layout_.bytes();
  for (size_t slot = 0; const BufferDesc& buffer : layout_.buffers()) {
    const int64_t offset = layout_.start_of(slot++);
    if (buffer.preset)
      memory_->copy(start + offset, copies_ * layout_.bytes() + offset, buffer.storage_bytes());
  }
  return memory_->address() + start;
}

bool Rotation::restore_if_updated() {
  const auto is_update = [](const BufferDesc& buffer) { return buffer.overwrites.has_value(); };
  if (std::ranges::none_of(layout_.buffers(), is_update)) return false;
  memory_->write(turns_ % copies_ * layout_.bytes(), image_);
  return true;
}

void Rotation::copy_instead() {
  const auto start = static_cast<int64_t>(next() - memory_->address());
  const int64_t half = round_up(traffic_ / 2, kDeviceAlignment);
  memory_->copy(start, start + layout_.bytes() - half, traffic_ / 2);
}

Outcome Rotation::verify(
    const std::function<Outcome(const std::vector<HostTensor>&)>& judge) const {
  const int64_t latest = turns_ - 1;
  std::vector<std::byte> after(image_.size());
  memory_->read(latest % copies_ * layout_.bytes(), after);
  Execution execution = layout_.inspect(image_, after);
  if (execution.finding) return Outcome::failed(std::move(*execution.finding));
  if (layout_.buffers().front().role == BufferRole::accumulator) {
    // One that only ever starts from zero may store its counts instead of adding them.
    const bool starts_from_zero = std::ranges::all_of(
        call_.buffers.front().bytes(), [](std::byte b) { return b == std::byte{0}; });
    if (starts_from_zero) {
      if (Outcome as_stored = judge(execution.results); !as_stored.finding) return as_stored;
    }
    discount(execution.results.front(), call_, latest / copies_);
  }
  return judge(execution.results);
}

}  // namespace assay
