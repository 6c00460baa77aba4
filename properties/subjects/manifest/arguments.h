#pragma once

#include "core/device/toolkit/kernel_signature.h"
#include "core/kernel/plan.h"
#include "properties/subjects/manifest/expression.h"

namespace assay {

/// One item of a manifest's `args`.
struct Argument {
  /// `stream` and `null` are both null pointers: the first is CUDA's default stream.
  enum Kind : uint8_t { buffer, scalar, constant, integer, null };

  Kind kind = null;
  /// Without any stated type.
  std::string name;
  Origin origin;
  std::optional<DType> stated;
  std::optional<Expression> expression;
  double number = 0;

  /// `names` are those that an expression may use. Throws InputError.
  static Argument read(const Setting& item, const std::vector<BufferDesc>& buffers,
                       const std::vector<ScalarSpec>& scalars,
                       const std::vector<std::string>& names);

  /// How it is passed to this parameter, or to a library's function, whose parameters are unknown.
  ir::Parameter passed_as(const KernelParameter* parameter) const;
  std::variant<BufferSlot, Scalar> value(DType dtype, const Plan& plan, const Bindings& bindings,
                                         const Scalars& scalars) const;
};

/// Why the kernel cannot take these arguments with these values, if it cannot.
std::optional<std::string> find_mismatch(const std::vector<Argument>& arguments,
                                         const ModuleKernel& kernel,
                                         const std::vector<BufferDesc>& buffers,
                                         const Bindings& bindings);

/// "softmax(float*, float const*, int, int)"
std::string declaration_of(const ModuleKernel& kernel);

}  // namespace assay
