#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Linker/Linker.h>

#include "core/base/error.h"
#include "core/codegen/libdevice.h"
#include "core/codegen/lowering.h"

namespace assay::codegen {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

class CudaLowering final : public Lowering {
 public:
  CudaLowering(const ir::Kernel& source, llvm::Module& target) : Lowering(source, target) {}

  void lower() {
    std::vector<llvm::Type*> types;
    for (const ir::Parameter& declared : kernel.parameters) {
      types.push_back(declared.is_buffer ? b.getPtrTy(kGlobalSpace)
                                         : memory_type(b, {declared.dtype}));
    }
    function_ = llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), types, false),
                                       llvm::Function::ExternalLinkage, kernel.name, module);
    function_->setConvergent();
    function_->setDoesNotThrow();
    annotate("kernel", 1);
    // Holds the compiler to as many registers as a block of this size can have.
    annotate("maxntidx", kernel.launch.block.x);
    annotate("maxntidy", kernel.launch.block.y);
    annotate("maxntidz", kernel.launch.block.z);
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "entry", function_));
    emit_body();
    b.CreateRetVoid();
    if (uses_libdevice_) link_libdevice();
  }

 private:
  void annotate(const char* key, int64_t value) {
    llvm::LLVMContext& context = b.getContext();
    module.getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(llvm::MDNode::get(
            context, {llvm::ValueAsMetadata::get(function_), llvm::MDString::get(context, key),
                      llvm::ValueAsMetadata::get(b.getInt32(value))}));
  }

  void link_libdevice() {
    auto library = llvm::getLazyBitcodeModule({libdevice_bitcode(), "libdevice"}, b.getContext());
    if (!library) throw BuildError("cannot read libdevice: {}", toString(library.takeError()));
    (*library)->setTargetTriple(module.getTargetTriple());
    (*library)->setDataLayout(module.getDataLayout());
    if (llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded)) {
      throw BuildError("cannot link libdevice");
    }
    for (llvm::Function& function : module) {
      if (&function != function_ && !function.isDeclaration()) {
        function.setLinkage(llvm::Function::InternalLinkage);
      }
    }
  }

  Value* parameter(size_t index) override { return function_->getArg(index); }
  bool has_any_vector_access() const override { return false; }
  bool runs_threads_in_turn() const override { return false; }

  // Dynamic, since static shared memory stops at 48 KB.
  Value* shared_memory() override {
    constexpr const char* kName = "assay_shared_memory";
    llvm::Type* type = llvm::ArrayType::get(b.getInt8Ty(), 0);
    return module.getOrInsertGlobal(kName, type, [&] {
      auto* memory =
          new llvm::GlobalVariable(module, type, false, llvm::GlobalValue::ExternalLinkage, nullptr,
                                   kName, nullptr, llvm::GlobalValue::NotThreadLocal, kSharedSpace);
      memory->setAlignment(llvm::Align(ir::kMaxAlignment));
      return memory;
    });
  }

  Value* launch_id(ir::LaunchId id) override {
    using Triple = std::array<intrinsic::ID, 3>;
    constexpr std::array kRegisters{
        Triple{intrinsic::nvvm_read_ptx_sreg_tid_x, intrinsic::nvvm_read_ptx_sreg_tid_y,
               intrinsic::nvvm_read_ptx_sreg_tid_z},
        Triple{intrinsic::nvvm_read_ptx_sreg_ctaid_x, intrinsic::nvvm_read_ptx_sreg_ctaid_y,
               intrinsic::nvvm_read_ptx_sreg_ctaid_z},
        Triple{intrinsic::nvvm_read_ptx_sreg_nctaid_x, intrinsic::nvvm_read_ptx_sreg_nctaid_y,
               intrinsic::nvvm_read_ptx_sreg_nctaid_z}};
    if (id.kind == ir::LaunchId::thread && kernel.launch.block[id.dim] == 1) return b.getInt32(0);
    return b.CreateIntrinsic(kRegisters.at(id.kind).at(static_cast<size_t>(id.dim)), {}, {});
  }

  Value* maths(const std::string& function, const Values& operands) override {
    if (libdevice_bitcode().empty()) {
      if (Value* result = emit_inline_maths(b, function, operands[0])) return result;
      throw BuildError("'{}' needs libdevice, and assay was built without the CUDA toolkit",
                       function);
    }
    uses_libdevice_ = true;
    llvm::Type* type = operands[0]->getType()->getScalarType();
    const llvm::FunctionCallee callee = module.getOrInsertFunction(
        fmt::format("__nv_{}{}", function, type->isFloatTy() ? "f" : ""),
        llvm::FunctionType::get(type, std::vector(operands.size(), type), false));
    return by_pieces(operands, 1, [&](const Values& lanes) { return b.CreateCall(callee, lanes); });
  }

  // A GPU hides latency with its other warps.
  void prefetch(Value* /*address*/) override {}

  void barrier() override { b.CreateIntrinsic(intrinsic::nvvm_barrier0, {}, {}); }

  Value* shuffle(ir::Shuffle::Mode mode, Value* value, Value* n) override {
    constexpr std::array kModes{intrinsic::nvvm_shfl_sync_idx_i32, intrinsic::nvvm_shfl_sync_up_i32,
                                intrinsic::nvvm_shfl_sync_down_i32,
                                intrinsic::nvvm_shfl_sync_bfly_i32};
    Value* every_lane = b.getInt32(~0U);
    Value* last_source = b.getInt32(mode == ir::Shuffle::up ? 0 : kWarpSize - 1);
    return b.CreateIntrinsic(kModes.at(mode), {}, {every_lane, value, n, last_source});
  }

  llvm::Function* function_ = nullptr;
  bool uses_libdevice_ = false;
};

}  // namespace

void lower_for_cuda(const ir::Kernel& kernel, llvm::Module& module) {
  CudaLowering(kernel, module).lower();
}

}  // namespace assay::codegen
