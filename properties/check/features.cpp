#include "properties/check/features.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

namespace assay {
namespace {

void add_sizes(const Subject& subject, const Case& test, Features& features) {
  for (const auto& [name, size] : test.sizes) {
    const auto add_remainder = [&, &own = name, length = size](const std::string& divisor,
                                                               int64_t value) {
      features.statements.push_back(
          fmt::format("{} % {} {} 0", own, divisor, length % value == 0 ? "==" : "!="));
    };
    for (int64_t divisor = 2; divisor <= 1024; divisor *= 2)
      add_remainder(fmt::to_string(divisor), divisor);
    for (const auto& [knob, value] : test.knobs) {
      if (value < 2) continue;
      add_remainder(knob, value);
      features.statements.push_back(fmt::format("{} {} {}", name, size > value ? ">" : "<=", knob));
    }
    for (int64_t divisor = 3; divisor <= 16; ++divisor)
      features.statements.push_back(fmt::format("{} % {} == {}", name, divisor, size % divisor));
    features.measures.push_back(
        {name + " >= {}", name + " <= {}", static_cast<double>(size), size <= kLongestScanned});
  }
  if (test.sizes.size() > 1) {
    // No case is made to lie just under such a bound, so it is rounded down to a power of two.
    const auto elements = static_cast<uint64_t>(subject.largest_buffer(test.sizes));
    features.measures.push_back({"a buffer has at least {} elements", "",
                                 static_cast<double>(std::bit_floor(elements)), true});
  }
}

void add_layout(const Subject& subject, const Case& test, Features& features) {
  constexpr int64_t kVectorBytes = 16;
  for (const BufferDesc& buffer : subject.reference().buffers(test.sizes)) {
    if (test.offsets.contains(buffer.name) &&
        test.offsets.at(buffer.name) * size_of(buffer.dtype) % kVectorBytes != 0)
      features.statements.insert(
          features.statements.end(),
          {"a buffer is not aligned to 16 bytes", buffer.name + " is not aligned to 16 bytes"});
    if (test.paddings.contains(buffer.name))
      features.statements.insert(
          features.statements.end(),
          {"rows are padded", fmt::format("the rows of {} are padded", buffer.name)});
  }
  if (test.most_blocks > 0) features.statements.emplace_back("blocks stride over the grid");
  if (test.is_in_place) features.statements.emplace_back("it runs in place");
}

void add_special_values(const std::string& name, const HostTensor& tensor, Features& features) {
  const double smallest_normal = std::ldexp(1.0, format_of(tensor.dtype()).min_exponent());
  std::set<std::string_view> held;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double x = tensor.value(i);
    if (x != 0 && std::abs(x) < smallest_normal) held.insert("a subnormal");
    if (std::isnan(x)) held.insert("NaN");
    if (std::isinf(x)) held.insert(x < 0 ? "-inf" : "+inf");
  }
  for (const std::string_view what : held)
    features.statements.push_back(fmt::format("{} holds {}", name, what));
}

void add_magnitudes(const std::string& name, const HostTensor& tensor, Features& features) {
  const int64_t length = tensor.shape().empty() ? 1 : tensor.shape().back();
  double largest = 0;
  double lowest_peak = HUGE_VAL;
  double furthest_mean = 0;
  bool has_bare_row = false;
  for (int64_t first = 0; first < tensor.size(); first += length) {
    double peak = -HUGE_VAL;
    double mean = 0;
    double squares = 0;
    for (int64_t i = 0, count = 0; i < length; ++i) {
      const double x = tensor.value(first + i);
      if (!std::isfinite(x)) continue;
      largest = std::max(largest, std::abs(x));
      peak = std::max(peak, x);
      const double step = x - mean;
      mean += step / static_cast<double>(++count);
      squares += step * (x - mean);
    }
    if (std::isfinite(peak)) lowest_peak = std::min(lowest_peak, peak);
    has_bare_row = has_bare_row || !std::isfinite(peak);
    if (mean != 0)
      furthest_mean = std::max(furthest_mean,
                               std::abs(mean) / std::sqrt(squares / static_cast<double>(length)));
  }
  features.measures.push_back({name + " holds a magnitude of {} or more",
                               "no finite magnitude in " + name + " is over {}", largest});
  if (tensor.shape().size() < 2) return;
  if (has_bare_row) features.statements.push_back("a row of " + name + " has no finite value");
  // Less than this makes nothing cancel.
  if (furthest_mean < 4) furthest_mean = 0;
  features.measures.push_back({"", "a row of " + name + " has no value over {}", lowest_peak});
  features.measures.push_back(
      {"a row of " + name + " has its mean {} deviations or more from 0", "", furthest_mean});
}

void add_edges(const std::string& name, const HostTensor& tensor, const Bins& bins,
               Features& features) {
  const float upper = bins.lo + static_cast<float>(bins.count) * bins.width;
  bool has_upper = false;
  bool has_edge = false;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double x = tensor.value(i);
    const double edge = bins.lo + std::round((x - bins.lo) / bins.width) * bins.width;
    has_upper = has_upper || x == upper;
    has_edge = has_edge || (x >= bins.lo && x <= upper &&
                            std::abs(x - edge) <= 0x1p-21 * (std::abs(x) + std::abs(bins.lo)));
  }
  if (has_upper) features.statements.push_back(name + " holds the upper edge");
  if (has_edge) features.statements.push_back(name + " holds a value at a bin's edge");
}

}  // namespace

Features features_of(const Subject& subject, const Case& test) {
  const OpSignature& op = subject.op();
  Features features{test.knobs, test.sizes};
  add_layout(subject, test, features);
  add_sizes(subject, test, features);
  for (const auto& [name, value] : test.scalars)
    features.measures.push_back({name + " >= {}", name + " <= {}", value});
  const OpCall call = make_call(op, subject.dtype(), test);
  for (const BufferSpec& spec : op.buffers) {
    if (spec.role != BufferRole::input) continue;
    HostTensor tensor = call.buffer(spec.name);
    const Bins bins = Bins::of(spec, test.sizes, test.scalars);
    if (!spec.indexed_axis.empty()) {
      const auto is_outside = [&](double index) {
        return index < 0 || index >= static_cast<double>(bins.count);
      };
      if (std::ranges::any_of(tensor.values(), is_outside))
        features.statements.push_back(spec.name + " holds an index out of range");
    }
    if (!is_float(tensor.dtype())) continue;
    // A sampled case has one long tile, which stands for its rows.
    if (spec.axes.size() > 1) tensor.reshape(fold_shape(tensor.shape(), 2));
    add_special_values(spec.name, tensor, features);
    add_magnitudes(spec.name, tensor, features);
    if (spec.binning) add_edges(spec.name, tensor, bins, features);
  }
  return features;
}

}  // namespace assay
