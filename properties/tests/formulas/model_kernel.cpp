#include "properties/tests/formulas/model_kernel.h"

#include <cmath>

namespace assay::trials {
namespace {

using Values = std::vector<double>;

double pushed(double exact, int ulps) {
  auto value = static_cast<float>(exact);
  if (value == exact || value == 0 || std::abs(value) == 1 || !std::isnormal(value)) return value;
  for (int i = 0; i < std::abs(ulps); ++i) value = std::nextafter(value, ulps < 0 ? 0 : 2 * value);
  return value;
}

double sum_of(std::span<const double> terms, const Habit& habit) {
  const auto add = [&](double a, double b) {
    return round_to(habit.accumulator, round_to(DType::f32, a + b));
  };
  if (habit.order == Habit::pairwise && terms.size() > 2)
    return add(sum_of(terms.first(terms.size() / 2), habit),
               sum_of(terms.subspan(terms.size() / 2), habit));
  std::array<double, 32> lanes{};
  const size_t used = habit.order == Habit::lanes ? lanes.size() : 1;
  for (size_t i = 0; i < terms.size(); ++i) {
    double& lane = lanes.at(i % used);
    lane = add(lane, terms[habit.order == Habit::backwards ? terms.size() - 1 - i : i]);
  }
  for (size_t half = used / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) lanes.at(i) = add(lanes.at(i), lanes.at(i + half));
  }
  return lanes[0];
}

double function_at(tensor::Unary::Op op, double x) {
  using tensor::Unary;
  switch (op) {
    case Unary::neg: return -x;
    case Unary::abs: return std::abs(x);
    case Unary::exp: return std::exp(x);
    case Unary::exp2: return std::exp2(x);
    case Unary::log: return std::log(x);
    case Unary::log1p: return std::log1p(x);
    case Unary::sqrt: return std::sqrt(x);
    case Unary::rsqrt: return 1 / std::sqrt(x);
    case Unary::tanh: return std::tanh(x);
    case Unary::erf: return std::erf(x);
    case Unary::sin: return std::sin(x);
    case Unary::round: return std::nearbyint(x);
    case Unary::floor: return std::floor(x);
    default: throw std::logic_error("the model kernel lacks this function");
  }
}

/// Each overload gives one operation's values.
struct ModelStep {
  const tensor::Program& program;
  tensor::ValueId value;
  const Habit& habit;
  const std::vector<Values>& earlier;
  std::span<const HostTensor> inputs;

  const Values& in(size_t i) const { return earlier[program.operation_of(value).operands[i]]; }
  const tensor::Type& type(size_t i) const { return program.operand_type(value, i); }
  const tensor::Type& result() const { return program.type_of(value); }

  /// An operand over these axes, by name, with one of them starting late.
  Values over(size_t i, std::initializer_list<tensor::Axes> groups, std::string_view late = "",
              int64_t start = 0) const {
    const Shape strides = strides_of(type(i).shape());
    std::vector<int64_t> places{0};
    for (const tensor::Axes& group : groups) {
      for (const auto& [name, extent] : group) {
        const int64_t stride = type(i).has(name) ? strides[type(i).position_of(name)] : 0;
        std::vector<int64_t> finer;
        for (const int64_t place : places) {
          for (int64_t j = 0; j < extent; ++j)
            finer.push_back(place + (j + (name == late ? start : 0)) * stride);
        }
        places = std::move(finer);
      }
    }
    Values values;
    for (const int64_t place : places) values.push_back(in(i)[place]);
    return values;
  }

  Values each(const auto& element) const {
    Values values(result().elements());
    for (size_t i = 0; i < values.size(); ++i) values[i] = element(i);
    return values;
  }

  Values operator()(const auto& /*other*/) const {
    throw std::logic_error("the model kernel lacks this operation");
  }
  Values operator()(const tensor::Parameter& op) const { return inputs[op.index].values(); }
  Values operator()(const tensor::Constant& op) const { return op.payload().values(); }
  Values operator()(const tensor::BroadcastInDim& /*op*/) const {
    return over(0, {result().axes()});
  }
  Values operator()(const tensor::Transpose& /*op*/) const { return over(0, {result().axes()}); }
  Values operator()(const tensor::Slice& op) const {
    return over(0, {result().axes()}, op.axis, op.start.value_or(0));
  }

  Values operator()(const tensor::Concat& op) const {
    const auto axes = std::span(result().axes()).first(result().position_of(op.axis));
    const int64_t rows = tensor::product_of({axes.begin(), axes.end()});
    Values values;
    for (int64_t row = 0; row < rows; ++row) {
      for (const size_t part : {0, 1}) {
        const int64_t width = std::ssize(in(part)) / rows;
        std::copy_n(in(part).begin() + row * width, width, std::back_inserter(values));
      }
    }
    return values;
  }

  Values operator()(const tensor::Unary& op) const {
    return each([&](size_t i) {
      return pushed(function_at(op.op, round_to(DType::f32, in(0)[i])), habit.ulps);
    });
  }

  Values operator()(const tensor::Binary& op) const {
    return each([&](size_t i) {
      const double a = in(0)[i];
      const double b = in(1)[i];
      switch (op.op) {
        case tensor::Binary::add: return round_to(DType::f32, a + b);
        case tensor::Binary::sub: return round_to(DType::f32, a - b);
        case tensor::Binary::mul: return product(a, b);
        case tensor::Binary::div:
          return pushed(round_to(DType::f32, a) / round_to(DType::f32, b), habit.ulps);
        case tensor::Binary::max: return round_to(DType::f32, std::fmax(a, b));
        default: throw std::logic_error("the model kernel lacks this operation");
      }
    });
  }

  /// Its only comparison is >.
  Values operator()(const tensor::Compare& /*op*/) const {
    return each([&](size_t i) { return in(0)[i] > in(1)[i] ? 1 : 0; });
  }
  Values operator()(const tensor::Select& /*op*/) const {
    return each([&](size_t i) { return in(0)[i] != 0 ? in(1)[i] : in(2)[i]; });
  }

  /// It saturates, and rounds a float that becomes an integer toward zero.
  Values operator()(const tensor::Convert& op) const {
    return each([&](size_t i) {
      const double x = round_to(DType::f32, in(0)[i]);
      if (is_float(op.to)) {
        const double largest = format_of(op.to).largest();
        return round_to(op.to, op.saturates ? std::clamp(x, -largest, largest) : x);
      }
      const auto [min, max] = range_of(op.to);
      return std::isnan(x)
                 ? 0
                 : std::clamp(std::trunc(x), static_cast<double>(min), static_cast<double>(max));
    });
  }

  /// It sums along the last axis.
  Values operator()(const tensor::Cumulative& /*op*/) const {
    const auto length = static_cast<size_t>(result().axes().back().extent);
    double sum = 0;
    return each([&](size_t i) {
      return sum = round_to(DType::f32, (i % length == 0 ? 0 : sum) + in(0)[i]);
    });
  }

  double product(double a, double b) const {
    const double exact = round_to(DType::f32, a) * round_to(DType::f32, b);
    return habit.is_fused ? exact : round_to(DType::f32, exact);
  }

  Values operator()(const tensor::Reduce& op) const {
    const tensor::Axes reduced = type(0).axes_named(op.axes);
    const Values terms = over(0, {result().axes(), reduced});
    const auto length = static_cast<size_t>(tensor::product_of(reduced));
    return each([&](size_t i) {
      const auto row = std::span(terms).subspan(i * length, length);
      if (op.op == tensor::Reduce::sum) return sum_of(row, habit);
      double most = in(1)[0];
      for (const double term : row) most = std::fmax(most, round_to(DType::f32, term));
      return most;
    });
  }

  /// It has no batch axes.
  Values operator()(const tensor::DotGeneral& op) const {
    const tensor::Axes summed = type(0).axes_named(op.contract.left);
    const Values left = over(0, {op.left_free(type(0)), summed});
    const Values right = over(1, {op.right_free(type(1)), summed});
    const auto columns = static_cast<size_t>(tensor::product_of(op.right_free(type(1))));
    Values terms(tensor::product_of(summed));
    return each([&](size_t i) {
      for (size_t k = 0; k < terms.size(); ++k)
        terms[k] =
            product(left[i / columns * terms.size() + k], right[i % columns * terms.size() + k]);
      return sum_of(terms, habit);
    });
  }
};

Usage usage_with(bool has_finite_values) {
  Usage usage;
  usage.has_positive_epsilon = true;
  usage.values = has_finite_values ? ValueSet::finite : ValueSet::any;
  return usage;
}

Sizes least_of(const SizeRanges& ranges) {
  Sizes sizes;
  for (const auto& [name, range] : ranges) sizes[name] = range.min;
  return sizes;
}

std::shared_ptr<const Domain> box_for(const Reference& reference, SizeRanges ranges) {
  std::erase_if(ranges, [&](const auto& range) {
    return !find_named(reference.signature().sizes, range.first);
  });
  return std::make_shared<BoxDomain>(Domain::stated, std::move(ranges));
}

}  // namespace

std::vector<HostTensor> run_model(const tensor::Program& program, std::span<const Habit> habits,
                                  std::span<const HostTensor> inputs, DType dtype) {
  std::vector<Values> values;
  for (tensor::ValueId value = 0; value < program.value_count(); ++value) {
    const Habit& habit = habits[value];
    values.push_back(std::visit(ModelStep{program, value, habit, values, inputs},
                                program.operation_of(value).attributes));
    for (double& each : values.back()) {
      if (habit.avoids_overflow && std::abs(each) > format_of(habit.result).largest()) continue;
      if (habit.result != DType::f32) each = round_to(habit.result, round_to(DType::f32, each));
    }
  }
  std::vector<HostTensor> results;
  for (const tensor::ValueId output : program.outputs()) {
    const tensor::Type& type = program.type_of(output);
    results.push_back(HostTensor(DType::f32, type.shape(), values[output])
                          .cast(type.dtype() == DType::f32 ? dtype : type.dtype()));
  }
  return results;
}

FormulaSubject::FormulaSubject(const std::string& text, DType dtype, const SizeRanges& ranges,
                               bool has_finite_values)
    : FormulaSubject(Reference::of_program(text, {dtype}, least_of(ranges)), ranges,
                     has_finite_values) {}

FormulaSubject::FormulaSubject(const std::shared_ptr<const Reference>& reference,
                               const SizeRanges& ranges, bool has_finite_values)
    : Subject({"formula." + reference->signature().name}, reference, box_for(*reference, ranges),
              usage_with(has_finite_values)) {}

}  // namespace assay::trials
