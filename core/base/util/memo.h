#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace assay {

/// A bounded cache for values that are slow to make. Threads that want the same key wait for one
/// of them to make it; others are not held up. The oldest entry goes first.
template <class Key, class Value>
class Memo {
 public:
  explicit Memo(size_t capacity) : capacity_(capacity) {}

  /// If `make` throws, nothing is remembered.
  template <class Make>
  Value get(const Key& key, const Make& make) {
    const std::shared_ptr<Slot> slot = find_or_add(key);
    const std::scoped_lock lock(slot->mutex);
    if (!slot->value) slot->value.emplace(make());
    return *slot->value;
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    slots_.clear();
    ages_.clear();
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::optional<Value> value;
  };

  std::shared_ptr<Slot> find_or_add(const Key& key) {
    // Declared first, so that a slow destructor runs after the lock is released.
    std::shared_ptr<Slot> evicted;
    const std::scoped_lock lock(mutex_);
    if (const auto found = slots_.find(key); found != slots_.end()) return found->second;
    if (slots_.size() == capacity_) {
      evicted = std::move(slots_.extract(ages_.front()).mapped());
      ages_.pop_front();
    }
    ages_.push_back(key);
    return slots_[key] = std::make_shared<Slot>();
  }

  size_t capacity_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Slot>> slots_;
  std::deque<Key> ages_;
};

}  // namespace assay
