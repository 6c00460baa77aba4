// NVIDIA does not document the container. These fields are read from what nvcc 12 and 13 write.

#include "core/cudart/fatbin.h"

#include <elf.h>
#include <fmt/ranges.h>
#include <lz4.h>
#include <zstd.h>

#include <array>
#include <charconv>
#include <cstring>
#include <optional>
#include <set>

#include "core/base/error.h"

namespace assay::cudart {
namespace {

struct FatbinHeader {
  static constexpr uint32_t kMagic = 0xba55ed50;

  uint32_t magic;
  uint16_t version;
  uint16_t header_bytes;
  uint64_t bytes;
};

struct EntryHeader {
  static constexpr uint16_t kPtx = 1;
  static constexpr uint16_t kCubin = 2;
  static constexpr uint64_t kLz4 = 0x2000;
  static constexpr uint64_t kZstd = 0x8000;
  /// For sm_90a, which no other GPU runs, and for sm_100f, which only its family does.
  static constexpr uint64_t kOneArchitecture = 0x100000;
  static constexpr uint64_t kOneFamily = 0x200000;

  uint16_t kind;
  uint16_t version;
  uint32_t header_bytes;
  uint64_t bytes;
  uint32_t compressed_bytes;
  std::array<uint32_t, 2> unknown;
  int32_t capability;
  std::array<uint32_t, 2> name;
  uint64_t flags;
  uint64_t reserved;
  uint64_t expanded_bytes;

  bool runs_on(int gpu) const {
    if ((flags & kOneArchitecture) != 0) return capability == gpu;
    const bool is_for_family = kind == kCubin || (flags & kOneFamily) != 0;
    return capability <= gpu && (!is_for_family || capability / 10 == gpu / 10);
  }
};

struct Entry {
  EntryHeader header;
  std::string_view payload;
};

[[noreturn]] void fail_damaged() { throw InputError("the program's device code is damaged"); }

std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) fail_damaged();
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

/// Reads a header, and gives what it heads.
template <class Header>
std::string_view take_payload(std::string_view& bytes, Header& header) {
  if (bytes.size() < sizeof header) fail_damaged();
  bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  if (header.header_bytes < sizeof header) fail_damaged();
  take(bytes, header.header_bytes);
  return take(bytes, header.bytes);
}

std::string expanded(const Entry& entry) {
  constexpr uint64_t kLimitMib = 512;
  const auto& [header, payload] = entry;
  if ((header.flags & (EntryHeader::kLz4 | EntryHeader::kZstd)) == 0) return std::string(payload);
  if (header.compressed_bytes > payload.size() || header.compressed_bytes > INT32_MAX)
    fail_damaged();
  const std::span<const char> packed(payload.substr(0, header.compressed_bytes));
  if (header.expanded_bytes > kLimitMib << 20)
    throw InputError("the program's device code is over the limit of {} MiB", kLimitMib);
  std::string text(header.expanded_bytes, '\0');
  const size_t count =
      (header.flags & EntryHeader::kZstd) != 0
          ? ZSTD_decompress(text.data(), text.size(), packed.data(), packed.size())
          : LZ4_decompress_safe(packed.data(), text.data(), static_cast<int>(packed.size()),
                                static_cast<int>(text.size()));
  if (count != text.size()) fail_damaged();
  return text;
}

std::string up_to_nul(std::string text) {
  text.resize(std::strlen(text.c_str()));
  return text;
}

int target_of(std::string_view ptx) {
  constexpr std::string_view kTarget = ".target sm_";
  int capability = 0;
  if (const size_t at = ptx.find(kTarget); at != std::string_view::npos)
    std::from_chars(ptx.data() + at + kTarget.size(), ptx.data() + ptx.size(), capability);
  return capability;
}

[[noreturn]] void fail_lacking_ptx(int capability, const std::set<int>& others) {
  throw Unavailable(
      "the program has no PTX that sm_{0} can run, and the simulator cannot run machine code: "
      "build it with -arch=sm_{0}{1}",
      capability, others.empty() ? "" : fmt::format(", or pass --arch sm_{}", *others.begin()));
}

}  // namespace

DeviceCode read_fatbin(std::string_view bytes, int capability) {
  if (bytes.starts_with(ELFMAG)) fail_lacking_ptx(capability, {});
  FatbinHeader outer{};
  bytes.copy(reinterpret_cast<char*>(&outer), sizeof outer);
  if (outer.magic != FatbinHeader::kMagic) return {up_to_nul(std::string(bytes)), target_of(bytes)};

  std::optional<Entry> ptx;
  std::optional<Entry> cubin;
  std::set<int> others;
  for (std::string_view entries = take_payload(bytes, outer); !entries.empty();) {
    Entry entry{};
    entry.payload = take_payload(entries, entry.header);
    const EntryHeader& header = entry.header;
    if (header.kind == EntryHeader::kPtx) others.insert(header.capability);
    if (header.kind > EntryHeader::kCubin || !header.runs_on(capability)) continue;
    std::optional<Entry>& best = header.kind == EntryHeader::kPtx ? ptx : cubin;
    const auto rank = [](const EntryHeader& one) {
      return std::pair(one.capability, one.flags >> 20);
    };
    if (!best || rank(header) > rank(best->header)) best = entry;
  }
  if (!ptx) fail_lacking_ptx(capability, others);
  // Machine code of other PTX would have other registers.
  const bool is_alike = cubin && cubin->header.capability == ptx->header.capability;
  return {up_to_nul(expanded(*ptx)), ptx->header.capability, is_alike ? expanded(*cubin) : ""};
}

}  // namespace assay::cudart
