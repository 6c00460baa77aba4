#include <fmt/ranges.h>
#include <algorithm>
#include <atomic>
#include <mutex>

#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"
#include "oracle/bounds/arithmetic.h"
#include "oracle/offenders.h"
#include "oracle/program.h"
#include "oracle/sharpness.h"

namespace assay {
namespace {

using Row = std::vector<Bounds>;

/// Calls visit(first, row) for each row, from several threads. Only a row at a time is held.
void for_each_row(const BoundsTensor& bounds, const Shape& shape,
                  const std::function<void(int64_t, const Row&)>& visit) {
  constexpr int64_t kElementsPerTask = int64_t{1} << 14;
  if (bounds.size() == 0) return;
  const int64_t width = shape.size() > 1 ? shape.back() : oracle::kVectorRow;
  parallel_ranges(ceil_div(bounds.size(), width), ceil_div(kElementsPerTask, width),
                  [&](int64_t begin, int64_t end) {
                    Row row;
                    for (int64_t first = begin * width; first < end * width; first += width) {
                      row.resize(std::min(width, bounds.size() - first));
                      for (int64_t i = 0; i < std::ssize(row); ++i) row[i] = bounds[first + i];
                      visit(first, row);
                    }
                  });
}

int64_t count_vacuous(const Row& row, DType dtype) {
  // Below this a radius is that of underflow: a thousand flushed terms, or the dtype's last digit.
  Real limit = 0;
  if (is_float(dtype)) {
    limit = std::max<Real>(2048 * oracle::Arithmetic(dtype).smallest_normal(),
                           2 * format_of(dtype).smallest_subnormal());
  }
  for (const Bounds& x : row) {
    if (std::isfinite(x.value)) limit = std::max(limit, std::abs(x.value) / 4);
  }
  return std::ranges::count_if(row, [&](const Bounds& x) {
    const bool is_narrow = x.high - x.value <= limit && x.value - x.low <= limit;
    if (is_narrow || !x.has_numbers()) return false;
    const Bounds stored = x.stored(dtype);
    return stored.low != stored.high;
  });
}

oracle::Sharpness sharpness_of(const Row& row, DType dtype) {
  oracle::Sharpness sharpness(dtype);
  sharpness.vacuous = count_vacuous(row, dtype);
  for (const Bounds& x : row) {
    if (x.is_finite())
      sharpness.see(static_cast<double>(x.value),
                    static_cast<double>(std::max(x.high - x.value, x.value - x.low)));
  }
  return sharpness;
}

}  // namespace

int64_t count_vacuous(const BoundsTensor& bounds, const tensor::Type& type) {
  std::atomic<int64_t> vacuous = 0;
  for_each_row(bounds, type.shape(), [&](int64_t /*first*/, const Row& row) {
    vacuous += count_vacuous(row, type.dtype());
  });
  return vacuous;
}

std::vector<Outcome> judge(std::span<const BufferDesc> buffers, const Results& outputs,
                           std::span<const std::vector<HostTensor>> candidates) {
  std::vector<Outcome> outcomes(candidates.size(), Outcome::of_nothing());
  std::mutex mutex;
  for (size_t output = 0; output < outputs.size(); ++output) {
    const BufferDesc& buffer = buffers[output];
    const DType dtype = buffer.dtype;
    for (const std::vector<HostTensor>& results : candidates) {
      if (output >= results.size() || results[output].dtype() != dtype ||
          results[output].shape() != buffer.shape) {
        throw InputError("{} must be {}{}", buffer.name, name_of(dtype), buffer.shape);
      }
    }
    std::vector<oracle::Offenders> offenders(candidates.size());
    oracle::Sharpness sharpness(dtype);
    for_each_row(outputs[output], buffer.shape, [&](int64_t first, const Row& row) {
      const oracle::Sharpness here = sharpness_of(row, dtype);
      for (size_t i = 0; i < candidates.size(); ++i) {
        const oracle::Offenders found(candidates[i][output], true, first, row);
        const std::scoped_lock lock(mutex);
        offenders[i].merge(found);
        if (i == 0) sharpness.merge(here);
      }
    });
    for (size_t i = 0; i < candidates.size(); ++i) {
      outcomes[i].merge(
          oracle::outcome_of(offenders[i], buffer.name, candidates[i][output], sharpness));
    }
  }
  return outcomes;
}

std::vector<Outcome> judge(const tensor::Program& program, const Results& outputs,
                           std::span<const std::vector<HostTensor>> candidates) {
  std::vector<BufferDesc> buffers;
  for (const tensor::ValueId output : program.outputs()) {
    const tensor::Type& type = program.type_of(output);
    buffers.push_back(
        {tensor::output_name(buffers.size()), type.dtype(), type.shape(), BufferRole::output});
  }
  return judge(buffers, outputs, candidates);
}

}  // namespace assay
