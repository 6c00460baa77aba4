#include "core/kernel/verify.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"

namespace assay::ir {
namespace {

// Names become symbols in PTX and object files.
void check_identifier(const std::string& name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_allowed = [&](char c) {
    return c == '_' || is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  if (name.empty() || is_digit(name.front()) || !std::ranges::all_of(name, is_allowed)) {
    throw BuildError("{:?} is not a name: use letters, digits and underscores", name);
  }
}

void check_names(const Kernel& kernel) {
  check_identifier(kernel.name);
  std::set<std::string> names;
  const auto declare = [&](const std::string& name) {
    check_identifier(name);
    if (!names.insert(name).second) throw BuildError("'{}' is declared twice", name);
  };
  for (const Parameter& parameter : kernel.parameters) declare(parameter.name);
  for (const SharedBuffer& buffer : kernel.shared) declare(buffer.name);
}

void check_shared_layout(const Kernel& kernel) {
  int64_t end = 0;
  for (const SharedBuffer& buffer : kernel.shared) {
    if (buffer.elements < 1 || buffer.offset < end || buffer.offset % kMaxAlignment != 0) {
      throw BuildError("shared buffer '{}' is empty, misaligned or overlaps another", buffer.name);
    }
    end = buffer.offset + buffer.elements * size_of(buffer.dtype);
  }
  if (end > kernel.launch.shared_bytes) throw BuildError("the launch has too little shared memory");
}

class ScopeChecker {
 public:
  ScopeChecker(const Kernel& kernel, const Limits& limits)
      : kernel_(kernel), limits_(limits), states_(kernel.value_types.size(), State::unseen) {}

  void check(const Region& region, size_t depth) {
    check_limit("levels of nesting", depth, limits_.nesting);
    std::vector<ValueId> own;
    define(region.parameters, own);
    for (const Instruction& instruction : region.instructions) {
      use(instruction.operands);
      for (const Region& nested : instruction.regions) check(nested, depth + 1);
      define(instruction.results, own);
      check_types(kernel_, instruction);
    }
    use(region.yields);
    for (const ValueId value : own) states_[value] = State::closed;
  }

 private:
  enum class State : uint8_t { unseen, visible, closed };

  State& state_of(ValueId value) {
    if (value >= states_.size()) throw BuildError("%{} has no type", value);
    return states_[value];
  }

  void define(const std::vector<ValueId>& values, std::vector<ValueId>& own) {
    for (const ValueId value : values) {
      if (state_of(value) != State::unseen) throw BuildError("%{} is defined twice", value);
      states_[value] = State::visible;
      own.push_back(value);
    }
  }

  void use(const std::vector<ValueId>& values) {
    for (const ValueId value : values) {
      const State state = state_of(value);
      if (state == State::unseen) throw BuildError("%{} is used before it is defined", value);
      if (state == State::closed) {
        throw BuildError("%{} is used outside the guard or fold that defines it", value);
      }
    }
  }

  const Kernel& kernel_;
  const Limits& limits_;
  std::vector<State> states_;
};

}  // namespace

void check_limit(std::string_view what, size_t amount, size_t limit) {
  if (amount > limit) throw BuildError("{} {} are over the limit of {}", amount, what, limit);
}

void verify(const Kernel& kernel, const Limits& limits) {
  check_limit("parameters", kernel.parameters.size(), limits.parameters);
  check_limit("values", kernel.value_types.size(), limits.values);
  check_limit("shared bytes", kernel.launch.shared_bytes, limits.shared_bytes);
  check_names(kernel);
  check_shared_layout(kernel);
  if (kernel.launch.passes > 1 && kernel.parameters.back().name != kPassParameter)
    throw BuildError("'{}' must be declared before the passes", kernel.parameters.back().name);
  if (!kernel.body.parameters.empty() || !kernel.body.yields.empty()) {
    throw BuildError("a kernel's body neither takes nor yields values");
  }
  ScopeChecker(kernel, limits).check(kernel.body, 0);
}

}  // namespace assay::ir
