#pragma once

#include "properties/subjects/subject.h"

namespace assay {

/// The inputs of a case that is too large for the host, and the windows of its results that are
/// judged: their corners, and a few at random. Each input repeats a tile whose length is prime, so
/// an index that wraps at a power of two reads other values.
class Sample {
 public:
  /// Whether every result has parts that are small enough to judge by themselves.
  static bool is_possible(const Reference& reference, const Sizes& sizes);

  /// The subject must outlive it.
  Sample(const Subject& subject, const Case& test);

  Contents tiles() const { return whole_.buffers; }
  const std::vector<BufferWindow>& windows() const { return windows_; }
  /// As a Task has them.
  std::vector<BufferWindow> sources() const;
  /// The results that have no windows, because no part of them is small enough.
  const std::set<std::string>& unjudged() const { return unjudged_; }

  /// A smaller problem whose one result is the window.
  struct Problem {
    std::shared_ptr<const Reference> reference;
    OpCall call;
  };
  /// The window has the shape of one of windows(), and may lie anywhere. Nothing if it cannot be
  /// worked out by itself there. `read` has the contents of sources().
  std::optional<Problem> problem_for(const BufferWindow& window,
                                     const std::map<BufferWindow, HostTensor>& read = {}) const;

 private:
  void add_windows(size_t buffer, const Shape& shape, double steps_each);

  const Reference& reference_;
  std::vector<BufferDesc> buffers_;
  /// Its buffers are the tiles.
  OpCall whole_;
  std::vector<BufferWindow> windows_;
  std::set<std::string> unjudged_;
};

}  // namespace assay
