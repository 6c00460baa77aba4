#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Linker/Linker.h>

#include "core/base/error.h"
#include "core/codegen/libdevice.h"
#include "core/codegen/lowering.h"
#include "core/kernel/fragments.h"

namespace assay::codegen {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;

/// Whether any region loads more at once than the usual share of registers could hold.
bool holds_much(const ir::Kernel& kernel, const ir::Region& region) {
  constexpr int kManyValues = 64;
  int loaded = 0;
  for (const ir::Instruction& instruction : region.instructions) {
    if (instruction.is<ir::Load>()) loaded += kernel.type_of(instruction.results[0]).lanes;
    for (const ir::Region& nested : instruction.regions) {
      if (holds_much(kernel, nested)) return true;
    }
  }
  return loaded > kManyValues;
}

class CudaLowering final : public Lowering {
 public:
  CudaLowering(const ir::Kernel& source, llvm::Module& target, bool has_ampere)
      : Lowering(source, target), has_ampere_(has_ampere) {}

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
    // Left to guess, ptxas would sooner spill such a kernel than run one block at a time.
    if (holds_much(kernel, kernel.body)) annotate("minctasm", 1);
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

  Value* cast(Value* value, DType from, DType to) override {
    if (has_ampere_ && from == DType::f32 && to == DType::bf16) {
      llvm::Type* type = value->getType();
      return b.CreateBitCast(b.CreateFPTrunc(value, type->getWithNewType(b.getBFloatTy())),
                             type->getWithNewType(b.getInt16Ty()));
    }
    // The hardware saturates as the IR does. LLVM takes its intrinsic for a conversion that does
    // not.
    if (from != DType::f32 || to != DType::i32) return Lowering::cast(value, from, to);
    auto* type = llvm::FunctionType::get(b.getInt32Ty(), {b.getFloatTy()}, false);
    Value* bits = b.CreateBitCast(value, value->getType()->getWithNewType(b.getInt32Ty()));
    return by_pieces({bits}, 1, [&](const Values& lane) {
      llvm::CallInst* call =
          b.CreateCall(llvm::InlineAsm::get(type, "cvt.rzi.s32.f32 $0, $1;", "=r,f", false),
                       {b.CreateBitCast(lane[0], b.getFloatTy())});
      call->setDoesNotAccessMemory();
      call->setDoesNotThrow();
      return call;
    });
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

  /// A vector as a list of `piece`s.
  Values split(Value* vector, llvm::Type* piece) {
    const uint64_t count = vector->getType()->getPrimitiveSizeInBits() / 32;
    llvm::Type* word = piece->isVectorTy() ? b.getInt32Ty() : piece;
    Value* words = b.CreateBitCast(vector, llvm::FixedVectorType::get(word, count));
    Values pieces;
    for (uint64_t i = 0; i < count; ++i)
      pieces.push_back(b.CreateBitCast(b.CreateExtractElement(words, i), piece));
    return pieces;
  }

  /// A structure of like members as a vector.
  Value* joined(Value* members) {
    const unsigned count = members->getType()->getStructNumElements();
    Value* vector = llvm::PoisonValue::get(
        llvm::FixedVectorType::get(members->getType()->getStructElementType(0), count));
    for (unsigned i = 0; i < count; ++i)
      vector = b.CreateInsertElement(vector, b.CreateExtractValue(members, i), i);
    return vector;
  }

  Value* multiply_matrices(DType dtype, const Values& operands) override {
    const bool is_f16 = dtype == DType::f16;
    llvm::Type* pair = b.getInt32Ty();
    if (is_f16) pair = llvm::FixedVectorType::get(b.getHalfTy(), 2);
    Values words = split(operands[0], pair);
    std::ranges::copy(split(operands[1], pair), std::back_inserter(words));
    std::ranges::copy(split(operands[2], b.getFloatTy()), std::back_inserter(words));
    return joined(b.CreateIntrinsic(is_f16 ? intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32
                                           : intrinsic::nvvm_mma_m16n8k16_row_col_bf16,
                                    {}, words));
  }

  Value* load_matrices(Value* address, bool transposed) override {
    Value* words =
        b.CreateIntrinsic(transposed ? intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16
                                     : intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16,
                          {address->getType()}, {address});
    return b.CreateBitCast(joined(words), register_type(b, {DType::f16, fragments::kLeftLanes}));
  }

  // LLVM has only the form with a count of bytes to read, which costs arithmetic on the address.
  void start_copy(Value* to, Value* from, int64_t bytes, Value* exists) override {
    const Values operands{b.CreatePtrToInt(to, b.getInt32Ty()), from, b.CreateNot(exists)};
    auto* type = llvm::FunctionType::get(b.getVoidTy(),
                                         {b.getInt32Ty(), from->getType(), b.getInt1Ty()}, false);
    const std::string text = fmt::format("cp.async.{}.shared.global.L2::128B [$0], [$1], {}, $2;",
                                         bytes == 16 ? "cg" : "ca", bytes);
    b.CreateCall(llvm::InlineAsm::get(type, text, "r,l,b,~{memory}", true), operands);
  }

  void await_copies(int pending) override {
    b.CreateIntrinsic(intrinsic::nvvm_cp_async_commit_group, {}, {});
    b.CreateIntrinsic(intrinsic::nvvm_cp_async_wait_group, {}, {b.getInt32(pending)});
  }

  llvm::Function* function_ = nullptr;
  bool uses_libdevice_ = false;
  bool has_ampere_;
};

}  // namespace

void lower_for_cuda(const ir::Kernel& kernel, llvm::Module& module, bool has_ampere) {
  CudaLowering(kernel, module, has_ampere).lower();
}

}  // namespace assay::codegen
