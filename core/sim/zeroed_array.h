#pragma once

#include <cstdint>
#include <memory>
#include <optional>

namespace assay::sim {

struct ReleaseZeroed {
  /// Unset for memory that is only borrowed.
  std::optional<size_t> bytes;

  void operator()(void* memory) const;
};

/// Throws Unavailable if there is no room.
void* allocate_zeroed(size_t bytes);

/// Items that start as zero bytes. A large array takes memory only where it is touched, so it may
/// be far larger than the machine's.
template <class Item>
class ZeroedArray {
 public:
  ZeroedArray() = default;
  explicit ZeroedArray(int64_t count)
      // NOLINTNEXTLINE(bugprone-sizeof-expression): an item may well be a pointer.
      : items_(static_cast<Item*>(allocate_zeroed(count * sizeof(Item))), {count * sizeof(Item)}) {}

  /// The same items, for as long as this array has them.
  ZeroedArray borrow() const {
    ZeroedArray other;
    other.items_.reset(data());
    return other;
  }

  explicit operator bool() const { return items_ != nullptr; }
  Item* data() const { return items_.get(); }
  Item& operator[](int64_t index) const { return items_.get()[index]; }

 private:
  std::unique_ptr<Item, ReleaseZeroed> items_;
};

}  // namespace assay::sim
