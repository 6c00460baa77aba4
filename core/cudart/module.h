#pragma once

#include <functional>
#include <memory>

#include "core/base/util/memo.h"
#include "core/cudart/fatbin.h"
#include "core/cudart/protocol.h"
#include "core/sim/machine.h"
#include "core/sim/ptx/decode.h"

namespace assay::cudart {

/// The device code of one source file. It may be shared by threads.
class Module {
 public:
  struct Kernel {
    /// Without its namespaces and its template's arguments.
    std::string name;
    /// It has no handle.
    KernelInfo info;
    /// Null if the simulator cannot run it, which matters only if it is launched.
    std::shared_ptr<const ptx::Kernel> code;
    std::exception_ptr error;
    /// Whether it lets the next launch start before it has ended.
    bool triggers_dependents = false;
    /// Whether it has atomics or fences that hold for the host too.
    bool has_system_scope = false;
    /// Whether it is one of CUB's or thrust's, with no source lines to show which code is theirs.
    bool hides_idioms = false;
    /// Those among the words of its arguments that its name shows to be pointers to numbers.
    std::vector<size_t> arrays_of_numbers;
  };

  /// Each case of a check starts its program afresh, so the latest modules are remembered. `read`
  /// gives the image's bytes. Throws InputError or Unavailable.
  static std::shared_ptr<const Module> of(const Image& image, int capability,
                                          const std::function<std::string()>& read);

  explicit Module(const DeviceCode& code);

  /// Null if it has none of that name.
  std::shared_ptr<const Kernel> kernel(const std::string& symbol) const;
  /// Makes a variable on the machine, unless it is there. Gives its address, or 0 if the module has
  /// none of that name.
  uint64_t place_variable(const std::string& symbol, sim::Machine& machine) const;

 private:
  Kernel decode(const ptx::Function& function) const;

  ptx::Module syntax_;
  int ptx_capability_;
  std::map<std::string, int> registers_;
  mutable Memo<std::string, std::shared_ptr<const Kernel>> kernels_{4096};
};

}  // namespace assay::cudart
