#pragma once

#include "core/kernel/builder.h"
#include "core/tensor/program.h"

namespace assay::lower {

/// An i64 for each lane: base + lane * step. What is known of it when the kernel is built decides
/// whether a load can be one vector.
struct Coordinate {
  /// A vector where the lanes follow no rule. The step is then 0.
  Int base;
  int64_t step = 0;
  /// Divides the base.
  int64_t multiple = 1;
};

using Coordinates = Named<Coordinate>;

/// Where in a tensor a thread's lanes are. That is a place in row-major order, so a site serves
/// every shape that has as many elements.
class Site {
 public:
  /// `run` has the lanes, their mask, and whether they are aligned. It lies along the last axis.
  static Site of_run(const Int& row, int64_t rows, const Index& run, int64_t cols);
  /// One element.
  static Site at(const Int& index, int64_t elements) { return of_run(index, 1, index, elements); }

  int lanes() const { return run_.lanes; }

  /// For each of these axes, whose extents multiply to the site's elements.
  Coordinates coordinates(const tensor::Axes& axes) const;
  /// The same lanes in another tensor. An axis of extent 1 needs no coordinate.
  Site moved_to(const tensor::Axes& axes, const Coordinates& coordinates) const;

  /// A vector, unless all lanes agree.
  Int expand(const Coordinate& coordinate) const;
  Coordinate flat() const;
  Value load(const Buffer<Value>& buffer) const;

  /// The values that have been computed here.
  std::map<tensor::ValueId, Value> known;

 private:
  /// One of the factors that the place is a mixed-radix number of.
  struct Digit {
    int64_t extent;
    Coordinate coordinate;
  };

  Site(const Index& run, std::vector<Digit> digits);
  Coordinate combine(std::span<const Digit> digits) const;

  Index run_;
  std::vector<Digit> digits_;
};

}  // namespace assay::lower
