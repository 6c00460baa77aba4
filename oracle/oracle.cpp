#include "oracle/oracle.h"

#include <fmt/ranges.h>

#include <mutex>

#include "core/base/error.h"
#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"
#include "oracle/bounds/definitions.h"
#include "oracle/bounds/tensor_ops.h"
#include "oracle/offenders.h"
#include "oracle/reference.h"
#include "oracle/sharpness.h"

namespace assay {
namespace {

using oracle::kVectorRow;
using oracle::RowAnswer;
using oracle::RowProblem;

using Piece = std::vector<Allowed>;

void check_call(const OpCall& call) {
  call.op->check(call.sizes);
  call.op->check(call.scalars);
  for (const BufferSpec& spec : call.op->buffers) {
    if (has_contents(spec.role) && call.buffer(spec.name).shape() != spec.shape(call.sizes)) {
      throw InputError("{} must have shape {}", spec.name, spec.shape(call.sizes));
    }
  }
}

Allowed to_allowed(const Bounds& x) {
  const auto value = static_cast<double>(x.value);
  Allowed allowed{value, 0, static_cast<uint8_t>(x.may_be_nan ? Allowed::kNan : 0)};
  if (x.is_one_number()) {
    allowed.flags |= std::isinf(x.low) ? Allowed::infinity_like(static_cast<double>(x.low))
                                       : Allowed::kSignedZero;
  } else if (x.has_numbers()) {
    allowed.radius = static_cast<double>(std::max(x.high - x.value, x.value - x.low));
    if (!std::isfinite(allowed.radius)) return Allowed::anything(value);
  }
  return allowed;
}

using RowOracle = std::function<void(const RowProblem&)>;

RowOracle from_definition(const OpCall& call, const Contract& contract) {
  const oracle::Definition definition = oracle::find_definition(call.op->name);
  if (!definition) throw Unavailable("the oracle has no reference for {}", call.op->name);
  oracle::BoundsCall exact{oracle::Arithmetic(DType::f32, contract), call.sizes, call.scalars};
  int64_t most_terms = 0;
  for (const HostTensor& input : std::span(call.buffers).subspan(1)) {
    exact.inputs.push_back(oracle::operand(input, contract));
    most_terms = std::max(most_terms, input.size());
  }
  const double underflow = 2 * static_cast<double>(most_terms) * oracle::kSmallestNormal;
  return [underflow, result = definition(exact)](const RowProblem& row) {
    row.answer_each(underflow, [&](int64_t i) { return to_allowed(result[row.first + i]); });
  };
}

/// Visits each row from one of several threads, which each hold only a row at a time.
void for_each_answer(const OpCall& call, const Contract& contract,
                     const std::function<void(const RowProblem&, RowAnswer&)>& visit) {
  check_call(call);
  const Shape shape = call.result_shape();
  const int64_t count = element_count(shape);
  if (count == 0) return;
  const int64_t width = shape.size() > 1 ? shape.back() : kVectorRow;
  RowOracle reference = oracle::find_reference(call.op->name);
  if (!reference) reference = from_definition(call, contract);
  const auto model = oracle::ErrorModel::of(contract.accuracy);
  const int64_t depth = std::min(contract.sum_depth.value_or(width), width);
  parallel_ranges(
      ceil_div(count, width), ceil_div(kVectorRow, width), [&](int64_t begin, int64_t end) {
        for (int64_t first = begin * width; first < end * width; first += width) {
          reference({call, model, depth, contract.has_two_pass_variance, contract.propagates_nan,
                     first, std::min(width, count - first), visit});
        }
      });
}

/// Also shows each piece to `visit`, to save working it out again.
oracle::Sharpness sharpness_of(RowAnswer& answer, DType dtype, const auto& visit) {
  oracle::Sharpness sharpness(dtype);
  double largest = 0;
  Allowed widest;
  answer.read([&](int64_t start, const Piece& piece) {
    visit(start, piece);
    for (const Allowed& element : piece) {
      widest.radius = std::max(widest.radius, element.radius);
      if (!std::isfinite(element.value)) continue;
      largest = std::max(largest, std::abs(element.value));
      sharpness.see(element.value, element.radius);
    }
  });
  // Twice the underflow term: only then is it the smaller part of a radius.
  const double limit = std::max(largest / 4, 2 * answer.underflow());
  const auto is_vacuous = [&](const Allowed& a) { return a.is_anything() || a.radius > limit; };
  if (!is_vacuous(widest)) return sharpness;
  answer.read([&](int64_t /*start*/, const Piece& piece) {
    sharpness.vacuous += std::ranges::count_if(piece, is_vacuous);
  });
  return sharpness;
}

}  // namespace

oracle::Reference oracle::find_reference(std::string_view op) {
  static const Named<Reference> references = [] {
    Named<Reference> all = elementwise_references();
    all.merge(softmax_references());
    all.merge(norm_references());
    all.merge(histogram_references());
    all.merge(maths_references());
    return all;
  }();
  const auto found = references.find(op);
  return found == references.end() ? nullptr : found->second;
}

oracle::Array oracle::RowProblem::load(std::string_view name) const {
  const HostTensor& buffer = call.buffer(name);
  const bool is_sliced = find_named(call.op->buffers, name)->axes == call.op->result().axes;
  const int64_t start = is_sliced ? first : 0;
  Array values(is_sliced ? length : buffer.size());
  buffer.get(start, {values.data(), static_cast<size_t>(values.size())});
  return values;
}

std::vector<Allowed> allowed_results(const OpCall& call, const Contract& contract) {
  std::vector<Allowed> all(element_count(call.result_shape()));
  for_each_answer(call, contract, [&](const RowProblem& row, RowAnswer& answer) {
    answer.read([&](int64_t start, const Piece& piece) {
      std::ranges::copy(piece, all.begin() + row.first + start);
    });
  });
  return all;
}

HostTensor true_result(const OpCall& call, const Contract& contract) {
  HostTensor result(call.result_dtype(), call.result_shape());
  for_each_answer(call, contract, [&](const RowProblem& row, RowAnswer& answer) {
    answer.read([&](int64_t start, const Piece& piece) {
      for (const Allowed& element : piece) result.set(row.first + start++, element.value);
    });
  });
  return result;
}

std::vector<Outcome> judge(const OpCall& call, const Contract& contract,
                           const std::vector<const HostTensor*>& results) {
  for (const HostTensor* result : results) {
    if (result->dtype() != call.result_dtype() || result->shape() != call.result_shape()) {
      throw InputError("the result must be {}{}", name_of(call.result_dtype()),
                       call.result_shape());
    }
  }
  if (results.empty()) return {};
  const BufferSpec& spec = call.op->result();
  std::vector<oracle::Offenders> errors(results.size());
  oracle::Sharpness sharpness(call.result_dtype());
  std::mutex mutex;
  for_each_answer(call, contract, [&](const RowProblem& row, RowAnswer& answer) {
    const auto compare = [&](int64_t start, const Piece& piece) {
      for (size_t i = 0; i < results.size(); ++i) {
        const oracle::Offenders own(*results[i], spec.role == BufferRole::output, row.first + start,
                                    piece);
        const std::scoped_lock lock(mutex);
        errors[i].merge(own);
      }
    };
    const oracle::Sharpness here = sharpness_of(answer, call.result_dtype(), compare);
    const std::scoped_lock lock(mutex);
    sharpness.merge(here);
  });

  std::vector<Outcome> outcomes;
  for (size_t i = 0; i < results.size(); ++i) {
    outcomes.push_back(oracle::outcome_of(errors[i], spec.name, *results[i], sharpness));
  }
  return outcomes;
}

}  // namespace assay
