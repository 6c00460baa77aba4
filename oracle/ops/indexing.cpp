#include <numeric>

#include "oracle/ops/summation.h"

namespace assay::oracle {
namespace {

/// The first and the last position that an index may stand for, each within one step of the axis.
std::pair<int64_t, int64_t> span_of(const Tile& indices, int64_t i, int64_t extent) {
  const auto clamped = [&](auto index) {
    using Number = decltype(index);
    return static_cast<int64_t>(std::clamp<Number>(index, -1, static_cast<Number>(extent)));
  };
  if (indices[i].radius == 0) return {clamped(indices[i].value), clamped(indices[i].value)};
  const Bounds index = indices.bounds(i);
  return {clamped(std::ceil(index.low)), clamped(std::floor(index.high))};
}

/// For the indices of the updates that may land on one element: whether kernels may differ in which
/// of them count.
bool is_in_doubt(const Tile& indices, bool adds) {
  if (!adds && indices.size() > 1) return true;
  for (int64_t i = 0; i < indices.size(); ++i) {
    if (indices[i].radius != 0) return true;
  }
  return false;
}

/// For each element of a scatter's result, the updates that may land on it.
class Landings {
 public:
  /// `layout` is that of the indices, which may have fewer lines than the updates do.
  Landings(const BoundsTensor& indices, const Indexed& layout)
      : starts_(layout.outer * layout.extent * layout.inner + 1) {
    const auto for_each_landing = [&](const auto& visit) {
      indices.for_each_tile(0, indices.size(), [&](int64_t offset, const Tile& tile) {
        for (int64_t i = 0; i < tile.size(); ++i) {
          const auto [line, inner] = std::div(offset + i, layout.inner);
          const auto [first, last] = span_of(tile, i, layout.extent);
          for (int64_t at = std::max<int64_t>(first, 0); at <= std::min(last, layout.extent - 1);
               ++at)
            visit((line / layout.count * layout.extent + at) * layout.inner + inner,
                  line % layout.count);
        }
      });
    };
    for_each_landing([&](int64_t target, int64_t /*update*/) { ++starts_[target]; });
    std::inclusive_scan(starts_.begin(), starts_.end(), starts_.begin());
    updates_.resize(starts_.back());
    for_each_landing([&](int64_t target, int64_t update) { updates_[--starts_[target]] = update; });
  }

  /// Their positions along the updates' axis, the last first.
  std::span<const int64_t> on(int64_t target) const {
    return {updates_.begin() + starts_[target], updates_.begin() + starts_[target + 1]};
  }

 private:
  std::vector<int64_t> starts_;
  std::vector<int64_t> updates_;
};

/// Sets tile[i] to what it may hold after being overwritten by any one of the updates.
void overwrite(Tile& tile, int64_t i, int64_t position, const Tile& indices, const Tile& updates) {
  std::optional<Bounds> any;
  std::optional<Real> truth;
  bool is_certain = false;
  for (int64_t j = 0; j < updates.size(); ++j) {
    const Bounds update = updates.bounds(j);
    if (any) any->include(update);
    if (!any) any = update;
    is_certain = is_certain || indices[j].radius == 0;
    if (!truth && indices[j].value == static_cast<double>(position)) truth = update.value;
  }
  if (!is_certain) any->include(tile.bounds(i));
  any->value = truth.value_or(tile.bounds(i).value);
  tile.set(i, *any);
}

/// Sets tile[i] to its sum with the updates.
void add_updates(const Step& step, Tile& tile, int64_t i, int64_t position, const Tile& indices,
                 Tile updates) {
  const Bounds here = Bounds::exactly(static_cast<Real>(position));
  for (int64_t j = 0; j < updates.size(); ++j) {
    if (indices[j].radius == 0) continue;
    updates.set(j, select(compare(tensor::Compare::eq, indices.bounds(j), here), updates.bounds(j),
                          Bounds::exactly(0)));
  }
  Summation sum(step);
  sum.start_at(tile, i);
  sum.add(updates, 0, updates.size());
  sum.total(tile, i);
}

}  // namespace

BoundsTensor gather(const Step& step, const BoundsTensor& x, const BoundsTensor& indices,
                    const Indexed& layout) {
  if (layout.extent == 0) return BoundsTensor::uniform(indices.size(), Bounds::exactly(0));
  return BoundsTensor::derived(indices.size(), {x, indices}, [=](const Positions& wanted) {
    const Tile chosen = indices.read(wanted);
    const auto source_of = [&](int64_t i, int64_t index) {
      const auto [line, inner] = std::div(wanted[i], layout.inner);
      const int64_t at = std::clamp<int64_t>(index, 0, layout.extent - 1);
      return (line / layout.count * layout.extent + at) * layout.inner + inner;
    };
    std::vector<int64_t> positions(wanted.size());
    for (int64_t i = 0; i < wanted.size(); ++i)
      positions[i] = source_of(i, static_cast<int64_t>(std::clamp(chosen[i].value, -1.0, 0x1p62)));
    Tile tile = x.read(Positions(positions));
    // An index that is in doubt may pick any element within its bounds.
    for (int64_t i = 0; i < wanted.size(); ++i) {
      const auto [first, last] = span_of(chosen, i, layout.extent);
      if (first == last) continue;
      positions.clear();
      for (int64_t index = first; index <= last; ++index) positions.push_back(source_of(i, index));
      const Tile others = x.read(Positions(positions));
      Bounds any = tile.bounds(i);
      for (int64_t j = 0; j < others.size(); ++j) any.include(others.bounds(j));
      tile.set(i, step.noting(any, true));
    }
    return tile;
  });
}

BoundsTensor scatter(const Step& step, bool adds, const BoundsTensor& x,
                     const BoundsTensor& indices, const BoundsTensor& updates,
                     const Indexed& layout) {
  if (x.size() == 0 || updates.size() == 0) return x;
  // Mostly all lines share one list of indices.
  const bool is_shared = indices.size() == layout.count;
  const Indexed own = is_shared ? Indexed{1, layout.extent, 1, layout.count} : layout;
  const auto landings = std::make_shared<const Landings>(indices, own);
  const BoundsTensor held = indices.kept();
  return BoundsTensor::derived(x.size(), {x, updates, updates}, [=](const Positions& wanted) {
    Tile tile = x.read(wanted);
    std::vector<int64_t> in_updates;
    std::vector<int64_t> in_indices;
    for (int64_t i = 0; i < tile.size(); ++i) {
      const auto [line, inner] = std::div(wanted[i], layout.inner);
      const auto [outer, position] = std::div(line, layout.extent);
      in_updates.clear();
      in_indices.clear();
      for (const int64_t update : landings->on(is_shared ? position : wanted[i])) {
        in_updates.push_back((outer * layout.count + update) * layout.inner + inner);
        in_indices.push_back(update);
      }
      if (in_updates.empty()) continue;
      const Tile chosen = held.read(Positions(is_shared ? in_indices : in_updates));
      if (adds) {
        add_updates(step, tile, i, position, chosen, updates.read(Positions(in_updates)));
      } else {
        overwrite(tile, i, position, chosen, updates.read(Positions(in_updates)));
      }
      if (is_in_doubt(chosen, adds)) tile.set(i, step.noting(tile.bounds(i), true));
    }
    return tile;
  });
}

BoundsTensor concat(const std::vector<BoundsTensor>& parts, int64_t outer) {
  int64_t size = 0;
  for (const BoundsTensor& part : parts) size += part.size();
  return BoundsTensor::derived(size, parts, [=](const Positions& wanted) {
    Tile tile(wanted.size());
    int64_t start = 0;
    for (const BoundsTensor& part : parts) {
      const int64_t width = part.size() / outer;
      std::vector<int64_t> places;
      std::vector<int64_t> positions;
      for (int64_t i = 0; i < wanted.size(); ++i) {
        const auto [row, column] = std::div(wanted[i], size / outer);
        if (column < start || column >= start + width) continue;
        places.push_back(i);
        positions.push_back(row * width + column - start);
      }
      start += width;
      if (places.empty()) continue;
      const Tile own = part.read(Positions(positions));
      for (int64_t i = 0; i < own.size(); ++i) tile.copy(places[i], own, i);
    }
    return tile;
  });
}

}  // namespace assay::oracle
