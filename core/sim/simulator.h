#pragma once

#include "core/base/memo.h"
#include "core/kernel/backend.h"

namespace assay {

namespace ptx {
struct Kernel;
}

struct SimulatorOptions {
  /// If set, a program in the kernel IR is run twice: as that, and as the PTX that this makes of
  /// it.
  std::function<std::string(const ir::Kernel&)> compile_to_ptx;
  /// Whether hardware runs outside code after it. Then an instruction that the simulator lacks is
  /// a shortfall, rather than Unavailable.
  bool is_screening = false;
};

/// The checking interpreter, of the kernel IR and of PTX. It reports what hardware lets pass by
/// luck: stray and misaligned accesses, undefined values, races, divergence, endless loops and
/// launches a GPU would refuse.
class Simulator final : public Backend {
 public:
  explicit Simulator(SimulatorOptions options = {}) : options_(std::move(options)) {}

  std::string_view name() const override { return "sim"; }
  Execution execute(const Plan& plan, Contents contents) override;
  /// For outside code.
  Execution sample(const Plan& plan, Contents tiles, const std::vector<Window>& windows) override;

 private:
  using Kernels = std::vector<std::shared_ptr<const ptx::Kernel>>;

  /// Why it could not be decoded is worth remembering too.
  using Decoded = std::variant<std::shared_ptr<const ptx::Kernel>, std::exception_ptr>;

  /// Decodes the PTX of each step, and hands it to `run`.
  Execution with_ptx(const Plan& plan, const std::function<Execution(const Kernels&)>& run);
  std::shared_ptr<const ptx::Kernel> kernel_for(const Step& step);
  ptx::Kernel decode(const Step& step) const;

  SimulatorOptions options_;
  Memo<std::string, Decoded> kernels_{256};
};

}  // namespace assay
