#include "core/codegen/compile.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>
#include <llvm/Transforms/Scalar/Scalarizer.h>

#include <mutex>

#include "core/base/error.h"
#include "core/codegen/libdevice.h"
#include "core/codegen/llvm_setup.h"
#include "core/codegen/lowering.h"
#include "core/codegen/ptxas_faults.h"

namespace assay::codegen {
namespace {

struct Target {
  std::string triple;
  std::string processor;
  std::string features;
  std::function<void(const ir::Kernel&, llvm::Module&)> lower;
  /// Whether the kernel may keep vectors only for its loads and stores.
  bool needs_scalar_arithmetic = false;
};

const Target& host_target() {
  static const Target target = [] {
    llvm::SubtargetFeatures features;
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
      features.AddFeature(feature.first(), feature.second);
    }
    return Target{llvm::sys::getProcessTriple(), host_processor(), features.getString(),
                  lower_for_cpu};
  }();
  return target;
}

Target cuda_target(const ir::Kernel& kernel) {
  // LLVM 19 merges a float load of over 16 bytes with its widening, and drops the conversion. Other
  // kernels keep their vectors, since unpacking a load at once stalls the loads after it.
  bool has_wide_load = false;
  bool needs_ampere = false;
  ir::walk(kernel.body, [&](const ir::Instruction& instruction) {
    needs_ampere = needs_ampere || instruction.is<ir::Mma>() ||
                   instruction.is<ir::LoadMatrices>() || instruction.is<ir::StartCopy>() ||
                   instruction.is<ir::AwaitCopies>();
    if (!instruction.is<ir::Load>()) return;
    const ir::Type type = kernel.type_of(instruction.results[0]);
    has_wide_load = has_wide_load || type.lanes * size_of(type.dtype) > 16;
  });
  const auto lower = [=](const ir::Kernel& source, llvm::Module& module) {
    lower_for_cuda(source, module, needs_ampere);
  };
  // Every driver for CUDA 12 takes these versions of PTX, and sm_75 is the oldest GPU in CUDA 13.
  if (needs_ampere) return {"nvptx64-nvidia-cuda", "sm_80", "+ptx75", lower, has_wide_load};
  return {"nvptx64-nvidia-cuda", "sm_75", "+ptx70", lower, has_wide_load};
}

/// A kernel, lowered and optimised.
class Compilation {
 public:
  Compilation(const ir::Kernel& kernel, const Target& target) : module_(kernel.name, context_) {
    create_machine(target);
    module_.setTargetTriple(target.triple);
    module_.setDataLayout(machine_->createDataLayout());
    target.lower(kernel, module_);
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module_, &stream)) {
      throw BuildError("{} was lowered to invalid LLVM IR: {}", kernel.name, problems);
    }
    optimize(target, !machine_->getTargetTriple().isNVPTX() && kernel.launch.block.count() > 1);
    if (machine_->getTargetTriple().isNVPTX()) avoid_ptxas_faults(module_);
  }

  std::string print() const {
    std::string text;
    llvm::raw_string_ostream(text) << module_;
    return text;
  }

  std::string emit(llvm::CodeGenFileType type) {
    llvm::SmallString<0> output;
    llvm::raw_svector_ostream stream(output);
    llvm::legacy::PassManager passes;
    if (machine_->addPassesToEmitFile(passes, stream, nullptr, type)) {
      throw BuildError("LLVM cannot emit code for {}", module_.getTargetTriple());
    }
    passes.run(module_);
    return std::string(output);
  }

 private:
  void create_machine(const Target& target) {
    initialize_llvm();
    std::string error;
    const llvm::Target* found = llvm::TargetRegistry::lookupTarget(target.triple, error);
    if (!found) throw BuildError("LLVM has no target {}: {}", target.triple, error);
    llvm::TargetOptions options;
    // A fused multiply-add would move a histogram's edges.
    options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
    machine_.reset(found->createTargetMachine(target.triple, target.processor, target.features,
                                              options, llvm::Reloc::PIC_));
  }

  /// A GPU's schedule runs on a CPU only to be checked, so there a few passes pay and the rest do
  /// not.
  void optimize(const Target& target, bool is_hasty) {
    // The schedule has already chosen the vectors, and these passes double the time to compile.
    llvm::PipelineTuningOptions tuning;
    tuning.LoopVectorization = false;
    tuning.LoopInterleaving = false;
    tuning.SLPVectorization = false;
    tuning.LoopUnrolling = false;
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager call_graph;
    llvm::ModuleAnalysisManager modules;
    llvm::PassBuilder builder(machine_.get(), tuning);
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(call_graph);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, call_graph, modules);
    llvm::ModulePassManager passes;
    if (is_hasty) {
      llvm::cantFail(builder.parsePassPipeline(
          passes,
          "always-inline,function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,sink)"));
    } else {
      passes = builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2);
    }
    if (target.needs_scalar_arithmetic)
      passes.addPass(llvm::createModuleToFunctionPassAdaptor(llvm::ScalarizerPass()));
    passes.run(module_, modules);
  }

  llvm::LLVMContext context_;
  llvm::Module module_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
}

std::string compile_to_object(const ir::Kernel& kernel) {
  return Compilation(kernel, host_target()).emit(llvm::CodeGenFileType::ObjectFile);
}

std::string compile_to_ptx(const ir::Kernel& kernel) {
  return Compilation(kernel, cuda_target(kernel)).emit(llvm::CodeGenFileType::AssemblyFile);
}

std::string print_cpu_llvm(const ir::Kernel& kernel) {
  return Compilation(kernel, host_target()).print();
}

std::string print_cuda_llvm(const ir::Kernel& kernel) {
  return Compilation(kernel, cuda_target(kernel)).print();
}

bool has_libdevice() { return !libdevice_bitcode().empty(); }

std::string host_processor() { return llvm::sys::getHostCPUName().str(); }

}  // namespace assay::codegen
