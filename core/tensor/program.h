#pragma once

#include <deque>
#include <functional>

#include "core/tensor/operation.h"

namespace assay::tensor {

/// How large a program is, with the bodies of its scans.
struct Census {
  int64_t operations = 0;
  /// A body's operations count once for each trip. Saturates.
  int64_t executed = 0;
  /// Of scans within scans.
  int64_t nesting = 0;

  bool operator==(const Census&) const = default;
};

/// Operations in SSA order, each well typed. Only a Recorder makes one.
class Program {
 public:
  const std::string& name() const { return name_; }
  const ValueIds& parameters() const { return parameters_; }
  const ValueIds& outputs() const { return outputs_; }

  /// Neither counts what is inside scans. Ids run from 0 to below this.
  ValueId value_count() const { return static_cast<ValueId>(types_.size()); }
  size_t operation_count() const { return operations_.size(); }
  const Census& census() const { return census_; }
  bool contains_scan() const { return census_.nesting > 0; }

  /// These throw TypeError for an id that the program lacks. References stay valid as it grows.
  const Type& type_of(ValueId value) const;
  const Operation& operation_of(ValueId value) const;
  const Type& operand_type(ValueId value, size_t operand) const;
  const std::string& parameter_name(size_t index) const;

  /// Nothing if the value is no constant.
  std::optional<HostTensor> constant_payload(ValueId value) const;
  bool is_zero_constant(ValueId value) const;
  /// The one value that all its elements have, if it is such a constant.
  std::optional<Scalar> uniform_constant(ValueId value) const;

  /// A copy shares the bodies of its scans. A clone shares nothing.
  Program clone() const;

  bool operator==(const Program&) const = default;

 private:
  friend class Recorder;
  explicit Program(std::string name) : name_(std::move(name)) {}

  std::string name_;
  std::deque<Type> types_;
  std::deque<Operation> operations_;
  ValueIds parameters_;
  ValueIds outputs_;
  Census census_;
};

/// The buffer that holds an output: "dst", then "dst1", "dst2" and so on.
std::string output_name(size_t index);

/// The result's type, if the operation were added to the program. Throws TypeError.
Type infer_type(const Program& program, const Operation& operation);

/// Visits every value of the program and of the bodies within it.
void walk(const Program& program, const std::function<void(const Program&, ValueId)>& visit);

}  // namespace assay::tensor
