#pragma once

#include "core/base/tests/support.h"
#include "core/tensor/parse.h"

namespace assay::tensor {

/// From its statements, with ';' for a line end.
inline std::string program_text(std::string statements) {
  for (char& c : statements) c = c == ';' ? '\n' : c;
  return "program test\n" + statements + "\n";
}

inline Program program_of(const std::string& statements) {
  return parse_program(program_text(statements)).program;
}

/// Of all but the parameters, bodies included, in order.
inline std::vector<std::string_view> mnemonics_of(const Program& program) {
  std::vector<std::string_view> names;
  walk(program, [&](const Program& owner, ValueId value) {
    if (!owner.operation_of(value).is<Parameter>())
      names.push_back(mnemonic(owner.operation_of(value)));
  });
  return names;
}

}  // namespace assay::tensor
