#pragma once

#include "core/base/op.h"
#include "core/tensor/program.h"

namespace assay::python {

/// Roughly the elements that its operations step over. Views and constants cost nothing.
double steps_of(const tensor::Program& program);

/// Estimates the size of a reference's program at any sizes, from a few traces. The generators
/// weigh many more sizes than they choose, and could not afford a trace of each. No verdict depends
/// on an estimate.
class CostModel {
 public:
  using ProgramAt = std::function<std::shared_ptr<const tensor::Program>(const Sizes&)>;

  /// `others` has a second value for each size that varies.
  CostModel(const Sizes& base, const Sizes& others, const ProgramAt& program_at);

  /// As steps_of() has them, and the elements in its largest parameter or output.
  double steps(const Sizes& sizes) const;
  double largest_buffer(const Sizes& sizes) const;

 private:
  /// A quantity that is a power of each size.
  struct Term {
    double at_base;
    Named<double> powers;
  };
  /// Quantities of one program. The same key means the same step at other sizes.
  using Measures = std::map<std::pair<std::string, int64_t>, double>;

  static Measures steps_in(const tensor::Program& program, bool tells_repeats_apart);
  static Measures buffers_in(const tensor::Program& program);
  std::vector<Term> fit(const Measures& at_base, const Named<Measures>& at_others) const;
  double value_of(const Term& term, const Sizes& sizes) const;

  Sizes base_;
  Sizes others_;
  std::vector<Term> steps_;
  std::vector<Term> buffers_;
};

}  // namespace assay::python
