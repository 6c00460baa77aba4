#include "oracle/oracle.h"

#include <fmt/ranges.h>

#include <mutex>

#include "core/base/error.h"
#include "core/base/integer.h"
#include "core/base/parallel.h"
#include "oracle/reference.h"

namespace assay {
namespace {

using oracle::RowAnswer;

constexpr int64_t kVectorRow = 65536;

oracle::Reference reference_for(const std::string& op) {
  static const Named<oracle::Reference> references = [] {
    Named<oracle::Reference> all = oracle::elementwise_references();
    all.merge(oracle::softmax_references());
    all.merge(oracle::norm_references());
    all.merge(oracle::histogram_references());
    return all;
  }();
  const auto found = references.find(op);
  if (found == references.end()) throw Unavailable("the oracle has no reference for {}", op);
  return found->second;
}

void check_call(const OpCall& call) {
  call.op->check(call.sizes);
  call.op->check(call.scalars);
  for (const BufferSpec& spec : call.op->buffers) {
    if (has_contents(spec.role) && call.buffer(spec.name).shape() != spec.shape(call.sizes)) {
      throw InputError("{} must have shape {}", spec.name, spec.shape(call.sizes));
    }
  }
}

/// Calls visit(first, answer) for each row, from several threads. Only a row at a time is held.
void for_each_answer(const OpCall& call, const Contract& contract,
                     const std::function<void(int64_t, const RowAnswer&)>& visit) {
  check_call(call);
  const Shape shape = call.result_shape();
  const int64_t count = element_count(shape);
  if (count == 0) return;
  const int64_t width = shape.size() > 1 ? shape.back() : kVectorRow;
  const oracle::Reference reference = reference_for(call.op->name);
  const auto model = oracle::ErrorModel::of(contract.accuracy);
  const int64_t depth = std::min(contract.sum_depth.value_or(width), width);
  parallel_ranges(ceil_div(count, width), ceil_div(kVectorRow, width),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t first = begin * width; first < end * width; first += width) {
                      visit(first, reference({call, model, depth, contract.has_two_pass_variance,
                                              first, std::min(width, count - first)}));
                    }
                  });
}

int64_t count_vacuous(const RowAnswer& answer) {
  double largest = 0;
  for (const Allowed& element : answer.elements) {
    if (std::isfinite(element.value)) largest = std::max(largest, std::abs(element.value));
  }
  // Twice the underflow term: only then is it the smaller part of a radius.
  const double limit = std::max(largest / 4, 2 * answer.underflow);
  return std::ranges::count_if(
      answer.elements, [&](const Allowed& a) { return a.is_anything() || a.radius > limit; });
}

/// Elements that are wrong in one way, and the first of them.
struct Offenders {
  int64_t count = 0;
  int64_t first = std::numeric_limits<int64_t>::max();
  Allowed allowed;

  void merge(const Offenders& other) {
    count += other.count;
    if (other.first < first) std::tie(first, allowed) = std::tie(other.first, other.allowed);
  }
};

struct Errors {
  Offenders unwritten;
  Offenders mismatched;

  Errors() = default;
  Errors(const HostTensor& result, bool was_poisoned, int64_t first, const RowAnswer& answer) {
    const Scalar untouched = poison(result.dtype());
    for (int64_t index = first; const Allowed& allowed : answer.elements) {
      const Scalar got = result.at(index);
      if (was_poisoned && got == untouched) {
        unwritten.merge({1, index, allowed});
      } else if (!allowed.admits(got)) {
        mismatched.merge({1, index, allowed});
      }
      ++index;
    }
  }

  std::optional<Finding> finding(const std::string& name, const HostTensor& result) const {
    const bool is_unwritten = unwritten.count > 0;
    const Offenders& worst = is_unwritten ? unwritten : mismatched;
    if (worst.count == 0) return std::nullopt;
    return Finding{
        is_unwritten ? FindingKind::unwritten_output : FindingKind::mismatch,
        fmt::format(
            "{}{}: expected {}, {} ({} of {} elements)", name,
            format_position(result.shape(), worst.first), to_string(worst.allowed),
            is_unwritten ? "but nothing was written" : "got " + to_string(result.at(worst.first)),
            worst.count, result.size())};
  }
};

}  // namespace

oracle::Array oracle::RowProblem::load(std::string_view name) const {
  const HostTensor& buffer = call.buffer(name);
  const bool is_sliced = find_named(call.op->buffers, name)->axes == call.op->result().axes;
  const int64_t start = is_sliced ? first : 0;
  return Array::NullaryExpr(is_sliced ? length : buffer.size(),
                            [&](Eigen::Index i) { return buffer.value(start + i); });
}

std::vector<Allowed> allowed_results(const OpCall& call, const Contract& contract) {
  std::vector<Allowed> all(element_count(call.result_shape()));
  for_each_answer(call, contract, [&](int64_t first, const RowAnswer& answer) {
    std::ranges::copy(answer.elements, all.begin() + first);
  });
  return all;
}

HostTensor true_result(const OpCall& call) {
  HostTensor result(call.result_dtype(), call.result_shape());
  for_each_answer(call, {}, [&](int64_t index, const RowAnswer& answer) {
    for (const Allowed& element : answer.elements) result.set(index++, element.value);
  });
  return result;
}

std::vector<Outcome> judge(const OpCall& call, const Contract& contract,
                           std::span<const HostTensor> results) {
  for (const HostTensor& result : results) {
    if (result.dtype() != call.result_dtype() || result.shape() != call.result_shape()) {
      throw InputError("the result must be {}{}", name_of(call.result_dtype()),
                       call.result_shape());
    }
  }
  if (results.empty()) return {};
  const BufferSpec& spec = call.op->result();
  std::vector<Errors> errors(results.size());
  int64_t vacuous = 0;
  std::mutex mutex;
  for_each_answer(call, contract, [&](int64_t first, const RowAnswer& answer) {
    const int64_t vacuous_here = count_vacuous(answer);
    for (size_t i = 0; i < results.size(); ++i) {
      const Errors row(results[i], spec.role == BufferRole::output, first, answer);
      const std::scoped_lock lock(mutex);
      errors[i].unwritten.merge(row.unwritten);
      errors[i].mismatched.merge(row.mismatched);
      if (i == 0) vacuous += vacuous_here;
    }
  });

  std::vector<Outcome> outcomes;
  for (size_t i = 0; i < results.size(); ++i) {
    if (auto finding = errors[i].finding(spec.name, results[i])) {
      outcomes.push_back(Outcome::failed(std::move(*finding)));
    } else {
      outcomes.push_back({2 * vacuous > results[i].size() ? Verdict::undecided : Verdict::pass});
    }
  }
  return outcomes;
}

}  // namespace assay
