#include "core/lower/site.h"

#include <numeric>

namespace assay::lower {

Site::Site(const Index& run, std::vector<Digit> digits) : run_(run), digits_(std::move(digits)) {
  std::erase_if(digits_, [](const Digit& digit) { return digit.extent == 1; });
}

Site Site::of_run(const Int& row, int64_t rows, const Index& run, int64_t cols) {
  return {run, {{rows, {row}}, {cols, {run.first, run.lanes > 1 ? 1 : 0, run.lanes}}}};
}

Int Site::expand(const Coordinate& coordinate) const {
  if (coordinate.step == 0) return coordinate.base;
  return coordinate.base + to_i64(coordinate.base.builder().lane_index(lanes())) * coordinate.step;
}

Coordinate Site::combine(std::span<const Digit> digits) const {
  if (digits.empty()) return {run_.first.builder().i64(0), 0, 0};
  Coordinate sum = digits.front().coordinate;
  for (const auto& [extent, next] : digits.subspan(1)) {
    sum = {sum.base * extent + next.base, sum.step * extent + next.step,
           std::gcd(sum.multiple * extent, next.multiple)};
  }
  return sum.base.lanes() > 1 ? Coordinate{expand(sum)} : sum;
}

Coordinate Site::flat() const { return combine(digits_); }

// Digits and axes are taken in the shortest runs whose products agree. Only a run of several axes
// needs dividing up, so a reshape leaves the axes that it does not touch as regular as they were.
Coordinates Site::coordinates(const tensor::Axes& axes) const {
  Coordinates result;
  size_t next_digit = 0;
  for (size_t next_axis = 0; next_axis < axes.size();) {
    const size_t first_digit = next_digit;
    const size_t first_axis = next_axis;
    int64_t covered = 1;
    int64_t wanted = axes[next_axis++].extent;
    while (covered != wanted) {
      if (covered < wanted) {
        covered *= digits_.at(next_digit++).extent;
      } else {
        wanted *= axes.at(next_axis++).extent;
      }
    }
    Coordinate rest = combine(std::span(digits_).subspan(first_digit, next_digit - first_digit));
    for (size_t axis = next_axis - 1; axis > first_axis; --axis) {
      const Int lanewise = expand(rest);
      result.emplace(axes[axis].name, Coordinate{lanewise % axes[axis].extent});
      rest = {lanewise / axes[axis].extent};
    }
    result.emplace(axes[first_axis].name, rest);
  }
  return result;
}

Site Site::moved_to(const tensor::Axes& axes, const Coordinates& coordinates) const {
  std::vector<Digit> digits;
  for (const auto& [name, extent] : axes) {
    if (extent != 1) digits.push_back({extent, coordinates.at(name)});
  }
  return {run_, std::move(digits)};
}

Value Site::load(const Buffer<Value>& buffer) const {
  const Coordinate place = flat();
  const bool is_regular = place.base.lanes() == 1;
  if (is_regular && place.step == 0) return buffer.load(place.base);
  if (is_regular && place.step == 1) {
    return buffer.load(
        {place.base, lanes(), run_.aligned && place.multiple % lanes() == 0, run_.mask});
  }
  return from_lanes(lanes(), [&](int lane) {
    return buffer.load(
        run_.lane(lane, is_regular ? place.base + lane * place.step : slice(place.base, lane)));
  });
}

}  // namespace assay::lower
