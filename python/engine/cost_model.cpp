#include "python/engine/cost_model.h"

#include <algorithm>
#include <cmath>

namespace assay::python {
namespace {

double at_least_one(int64_t size) { return static_cast<double>(std::max<int64_t>(size, 1)); }

double steps_of(const tensor::Program& program, tensor::ValueId value) {
  // Both the oracle and a kernel do about this many products in the time of one other operation.
  constexpr double kProductsPerStep = 16;
  const tensor::Operation& operation = program.operation_of(value);
  if (operation.is_view() || operation.is<tensor::Constant>()) return 0;
  if (const auto* composite = operation.as<tensor::Composite>())
    return python::steps_of(*composite->body);
  const auto elements = static_cast<double>(program.type_of(value).elements());
  double read = 0;
  for (const tensor::ValueId operand : operation.operands)
    read = std::max(read, static_cast<double>(program.type_of(operand).elements()));
  const auto* dot = operation.as<tensor::DotGeneral>();
  if (dot == nullptr) return std::max(elements, read);
  const int64_t terms = product_of(program.operand_type(value, 0).axes_named(dot->contract.left));
  return read + elements * (1 + static_cast<double>(terms) / kProductsPerStep);
}

}  // namespace

double steps_of(const tensor::Program& program) {
  double total = 0;
  for (tensor::ValueId value = 0; value < program.value_count(); ++value)
    total += steps_of(program, value);
  return total;
}

CostModel::CostModel(const Sizes& base, const Sizes& others, const ProgramAt& program_at)
    : base_(base), others_(others) {
  const std::shared_ptr<const tensor::Program> first = program_at(base);
  Named<std::shared_ptr<const tensor::Program>> programs;
  // A loop in the reference gives more steps at some sizes, and then only their totals compare.
  bool has_same_steps = true;
  for (const auto& [name, value] : others) {
    Sizes sizes = base;
    sizes[name] = value;
    programs[name] = program_at(sizes);
    has_same_steps &= steps_in(*programs[name], true).size() == steps_in(*first, true).size();
  }
  Named<Measures> steps;
  Named<Measures> buffers;
  for (const auto& [name, program] : programs) {
    steps[name] = steps_in(*program, has_same_steps);
    buffers[name] = buffers_in(*program);
  }
  steps_ = fit(steps_in(*first, has_same_steps), steps);
  buffers_ = fit(buffers_in(*first), buffers);
}

CostModel::Measures CostModel::steps_in(const tensor::Program& program, bool tells_repeats_apart) {
  Measures measures;
  Named<int64_t> seen;
  for (tensor::ValueId value = 0; value < program.value_count(); ++value) {
    const tensor::Operation& operation = program.operation_of(value);
    if (operation.is_view() || operation.is<tensor::Constant>()) continue;
    const std::string name(mnemonic(operation));
    measures[{name, tells_repeats_apart ? seen[name]++ : 0}] += steps_of(program, value);
  }
  return measures;
}

CostModel::Measures CostModel::buffers_in(const tensor::Program& program) {
  Measures measures;
  for (const tensor::ValueIds* values : {&program.outputs(), &program.parameters()}) {
    for (const tensor::ValueId value : *values)
      measures.emplace(std::pair("", std::ssize(measures)), program.type_of(value).elements());
  }
  return measures;
}

std::vector<CostModel::Term> CostModel::fit(const Measures& at_base,
                                            const Named<Measures>& at_others) const {
  std::vector<Term> terms;
  for (const auto& [key, amount] : at_base) {
    Term term{amount};
    for (const auto& [name, measures] : at_others) {
      const double growth = std::log(at_least_one(others_.at(name)) / at_least_one(base_.at(name)));
      if (!measures.contains(key) || amount == 0 || measures.at(key) == 0 || growth == 0) continue;
      // Padding and windows make a power look a little off.
      const double power = std::round(2 * std::log(measures.at(key) / amount) / growth) / 2;
      if (power != 0) term.powers[name] = power;
    }
    terms.push_back(std::move(term));
  }
  return terms;
}

double CostModel::value_of(const Term& term, const Sizes& sizes) const {
  double value = term.at_base;
  for (const auto& [name, power] : term.powers)
    value *= std::pow(at_least_one(sizes.at(name)) / at_least_one(base_.at(name)), power);
  return value;
}

double CostModel::steps(const Sizes& sizes) const {
  double total = 0;
  for (const Term& term : steps_) total += value_of(term, sizes);
  return total;
}

double CostModel::largest_buffer(const Sizes& sizes) const {
  double largest = 0;
  for (const Term& term : buffers_) largest = std::max(largest, value_of(term, sizes));
  return largest;
}

}  // namespace assay::python
