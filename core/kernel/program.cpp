#include "core/kernel/program.h"

#include "core/kernel/print.h"

namespace assay {

Program::Program(ir::Kernel kernel, const ir::Limits& limits)
    : kernel_(std::make_shared<const ir::Kernel>(std::move(kernel))) {
  ir::verify(*kernel_, limits);
  fingerprint_ = ir::fingerprint(*kernel_);
}

Program LogicalProgram::apply(const Schedule& schedule, const ir::Limits& limits) const {
  Builder builder(name, schedule, limits);
  body(builder);
  return Program(std::move(builder).finish(), limits);
}

Program AuthoredProgram::build(const ir::Limits& limits) const {
  Builder builder(name, grid, block, limits);
  body(builder);
  return Program(std::move(builder).finish(), limits);
}

}  // namespace assay
