#include <fmt/format.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/TargetParser/Host.h>

#include "core/base/util/integer.h"
#include "core/codegen/lowering.h"
#include "core/codegen/warp_matrices.h"
#include "core/kernel/block_abi.h"

namespace assay::codegen {
namespace {

using llvm::Value;

constexpr int64_t kFrameAlignment = 8;
constexpr int32_t kFinished = -1;

class CpuLowering final : public Lowering {
 public:
  CpuLowering(const ir::Kernel& source, llvm::Module& target)
      : Lowering(source, target,
                 {find_butterflies(source), std::bind_front(&CpuLowering::butterfly, this)}) {}

  void lower() {
    auto* frame_bytes = llvm::cast<llvm::GlobalVariable>(
        module.getOrInsertGlobal(frame_bytes_symbol(kernel.name), b.getInt64Ty()));
    frame_bytes->setConstant(true);
    llvm::Function* thread = emit_thread(frame_bytes);
    frame_bytes->setInitializer(
        b.getInt64(resume_->getNumCases() > 1 ? spill_across_stops(*thread) : 0));
    emit_thread_loop(thread);
  }

 private:
  llvm::Function* begin_function(const std::string& name, llvm::GlobalValue::LinkageTypes linkage,
                                 size_t integers) {
    std::vector<llvm::Type*> parameters(1 + integers, b.getInt32Ty());
    parameters[0] = b.getPtrTy();
    auto* function = llvm::Function::Create(
        llvm::FunctionType::get(b.getInt32Ty(), parameters, false), linkage, name, module);
    function->setDoesNotThrow();
    function->addParamAttr(0, llvm::Attribute::NoAlias);
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "entry", function));
    return function;
  }

  /// The entry block runs again at each resumption, so nothing that it defines needs saving.
  llvm::Function* emit_thread(llvm::GlobalVariable* frame_bytes) {
    llvm::Function* function =
        begin_function(kernel.name + ".thread", llvm::Function::InternalLinkage, 1);
    function->addFnAttr(llvm::Attribute::AlwaysInline);
    context_ = function->getArg(0);
    thread_ = function->getArg(1);
    Value* arguments = field(b.getPtrTy(), offsetof(BlockContext, arguments));
    for (const ir::Parameter& declared : kernel.parameters) {
      llvm::Type* type = declared.is_buffer ? b.getPtrTy() : memory_type(b, {declared.dtype});
      parameters_.push_back(
          b.CreateLoad(type, b.CreateConstGEP1_64(b.getInt64Ty(), arguments, parameters_.size())));
    }
    shared_ = field(b.getPtrTy(), offsetof(BlockContext, shared));
    Value* frame_offset = b.CreateMul(b.CreateZExt(thread_, b.getInt64Ty()),
                                      b.CreateLoad(b.getInt64Ty(), frame_bytes));
    frame_ = b.CreateGEP(b.getInt8Ty(), field(b.getPtrTy(), offsetof(BlockContext, frames)),
                         frame_offset);

    llvm::BasicBlock* start = new_block("start");
    llvm::BasicBlock* finished = new_block("finished");
    resume_ = b.CreateSwitch(b.getInt32(0), finished);
    resume_->addCase(b.getInt32(0), start);
    b.SetInsertPoint(start);
    emit_body();
    if (resume_->getNumCases() > 1) {
      b.CreateStore(b.getInt32(kFinished), frame_);
      resume_->setCondition(IrBuilder(resume_).CreateLoad(b.getInt32Ty(), frame_));
    }
    b.CreateBr(finished);
    b.SetInsertPoint(finished);
    b.CreateRet(b.getInt32(0));
    return function;
  }

  void emit_thread_loop(llvm::Function* thread) {
    llvm::Function* function = begin_function(kernel.name, llvm::Function::ExternalLinkage, 2);
    if (kernel.launch.block.count() == 1) {
      b.CreateRet(b.CreateCall(thread, {function->getArg(0), b.getInt32(0)}));
      return;
    }
    llvm::BasicBlock* loop = new_block("threads");
    llvm::BasicBlock* done = new_block("done");
    llvm::BasicBlock* entry = b.CreateBr(loop)->getParent();
    b.SetInsertPoint(loop);
    llvm::PHINode* index = b.CreatePHI(b.getInt32Ty(), 2);
    llvm::PHINode* earlier_stops = b.CreatePHI(b.getInt32Ty(), 2);
    Value* stops = b.CreateOr(earlier_stops, b.CreateCall(thread, {function->getArg(0), index}));
    Value* next = b.CreateAdd(index, b.getInt32(1));
    index->addIncoming(function->getArg(1), entry);
    index->addIncoming(next, loop);
    earlier_stops->addIncoming(b.getInt32(0), entry);
    earlier_stops->addIncoming(stops, loop);
    b.CreateCondBr(b.CreateICmpSLT(next, function->getArg(2)), loop, done);
    b.SetInsertPoint(done);
    b.CreateRet(stops);
  }

  /// A use that its definition does not dominate is reached by resuming, so the value must wait in
  /// the frame. Gives the frame's size.
  int64_t spill_across_stops(llvm::Function& function) {
    const llvm::DominatorTree dominators(function);
    std::vector<std::pair<llvm::Instruction*, std::vector<llvm::Use*>>> spills;
    for (llvm::Instruction& definition : llvm::instructions(function)) {
      std::vector<llvm::Use*> uses;
      for (llvm::Use& use : definition.uses()) {
        if (!dominators.dominates(&definition, use)) uses.push_back(&use);
      }
      if (!uses.empty()) spills.emplace_back(&definition, std::move(uses));
    }

    int64_t offset = kFrameAlignment;
    const llvm::Align alignment(kFrameAlignment);
    for (const auto& [definition, uses] : spills) {
      b.SetInsertPoint(resume_);
      Value* slot = b.CreateConstGEP1_64(b.getInt8Ty(), frame_, offset);
      const auto bytes =
          module.getDataLayout().getTypeStoreSize(definition->getType()).getFixedValue();
      offset += round_up(static_cast<int64_t>(bytes), kFrameAlignment);
      b.SetInsertPoint(*definition->getInsertionPointAfterDef());
      b.CreateAlignedStore(definition, slot, alignment);
      for (llvm::Use* use : uses) {
        auto* user = llvm::cast<llvm::Instruction>(use->getUser());
        auto* phi = llvm::dyn_cast<llvm::PHINode>(user);
        b.SetInsertPoint(phi ? phi->getIncomingBlock(*use)->getTerminator() : user);
        use->set(b.CreateAlignedLoad(definition->getType(), slot, alignment));
      }
    }
    return offset;
  }

  Value* field(llvm::Type* type, size_t offset) {
    return b.CreateLoad(type, b.CreateConstGEP1_64(b.getInt8Ty(), context_, offset));
  }

  void stop(uint32_t reason) {
    llvm::ConstantInt* point = b.getInt32(resume_->getNumCases());
    b.CreateStore(point, frame_);
    b.CreateRet(b.getInt32(reason));
    b.SetInsertPoint(new_block("resume"));
    resume_->addCase(point, b.GetInsertBlock());
  }

  Value* parameter(size_t index) override { return parameters_[index]; }
  Value* shared_memory() override { return shared_; }
  bool has_any_vector_access() const override { return true; }
  bool runs_threads_in_turn() const override { return true; }

  Value* launch_id(ir::LaunchId id) override {
    const IrBuilder::InsertPointGuard restore(b);
    b.SetInsertPoint(resume_);
    const auto dim = static_cast<size_t>(id.dim);
    if (id.kind != ir::LaunchId::thread) {
      const size_t triple = id.kind == ir::LaunchId::block ? offsetof(BlockContext, block)
                                                           : offsetof(BlockContext, grid);
      return field(b.getInt32Ty(), triple + dim * sizeof(int32_t));
    }
    const Dim3& shape = kernel.launch.block;
    const std::array strides{int64_t{1}, shape.x, shape.x * shape.y};
    return b.CreateURem(b.CreateUDiv(thread_, b.getInt32(strides.at(dim))),
                        b.getInt32(shape[id.dim]));
  }

  // SLEEF's 128-bit functions exist on every processor that it supports.
  Value* maths(const std::string& function, const Values& operands) override {
    static const bool has_avx512 = llvm::sys::getHostCPUFeatures().lookup("avx512f");
    if (Value* result = emit_inline_maths(b, function, operands[0], has_avx512)) return result;
    llvm::Type* type = operands[0]->getType();
    const bool is_single = type->getScalarType()->isFloatTy();
    const int width = type->getPrimitiveSizeInBits() < 128
                          ? 1
                          : 128 / static_cast<int>(type->getScalarSizeInBits());
    const std::string symbol =
        width == 1 ? fmt::format("Sleef_{}{}_u10", function, is_single ? "f" : "")
                   : fmt::format("Sleef_{}{}{}_u10", function, is_single ? "f" : "d", width);
    Value* result = by_pieces(operands, width, [&](const Values& pieces) {
      llvm::Type* piece = pieces[0]->getType();
      const std::vector types(pieces.size(), piece);
      return b.CreateCall(
          module.getOrInsertFunction(symbol, llvm::FunctionType::get(piece, types, false)), pieces);
    });
    if (function != "log1p") return result;
    // SLEEF's log1p overflows near the largest number, where adding 1 changes nothing.
    Value* is_large = b.CreateFCmpOGT(operands[0], llvm::ConstantFP::get(type, 0x1p100));
    return b.CreateSelect(is_large, maths("log", operands), result);
  }

  void prefetch(Value* address) override {
    Value* for_reading = b.getInt32(0);
    Value* into_second_level = b.getInt32(2);
    Value* as_data = b.getInt32(1);
    b.CreateIntrinsic(llvm::Intrinsic::prefetch, {b.getPtrTy()},
                      {address, for_reading, into_second_level, as_data});
  }

  void barrier() override {
    if (kernel.launch.block.count() > 1) stop(kAtBarrier);
  }

  Value* shuffle(ir::Shuffle::Mode mode, Value* value, Value* n) override {
    Value* inbox = exchange({value}, 1);
    Value* lane = own_lane();
    const std::array sources{n, b.CreateSub(lane, n), b.CreateAdd(lane, n), b.CreateXor(lane, n)};
    Value* source = b.CreateSelect(b.CreateICmpULT(sources.at(mode), b.getInt32(kWarpSize)),
                                   sources.at(mode), lane);
    return b.CreateLoad(b.getInt32Ty(), b.CreateGEP(b.getInt32Ty(), inbox, source));
  }

  Value* own_lane() { return b.CreateAnd(thread_, kWarpSize - 1); }

  /// Posts these values, back to back in a box of so many words, and waits for the warp. Gives all
  /// the boxes.
  Value* exchange(const Values& values, int words = kBoxWords) {
    Value* place = b.CreateGEP(b.getInt32Ty(), field(b.getPtrTy(), offsetof(BlockContext, outbox)),
                               b.CreateMul(own_lane(), b.getInt32(words)));
    for (Value* value : values) {
      b.CreateAlignedStore(value, place, llvm::Align(sizeof(uint32_t)));
      place = b.CreateConstGEP1_32(value->getType(), place, 1);
    }
    stop(kAtShuffle);
    return field(b.getPtrTy(), offsetof(BlockContext, inbox));
  }

  // One stop in place of one for each step. The first lane goes on first, and works for them all.
  Value* butterfly(const Butterfly& steps, Value* value) {
    Value* inbox = exchange({value}, 1);
    const llvm::Align alignment(sizeof(uint32_t));
    const auto reduce = [&] {
      Value* all = b.CreateAlignedLoad(llvm::FixedVectorType::get(value->getType(), kWarpSize),
                                       inbox, alignment);
      for (const int distance : steps.distances) {
        std::array<int, kWarpSize> partners{};
        for (int lane = 0; lane < kWarpSize; ++lane) partners[lane] = lane ^ distance;
        all = emit_binary(b, steps.op, all, b.CreateShuffleVector(all, partners));
      }
      b.CreateAlignedStore(all, inbox, alignment);
      return Values{};
    };
    emit_guard(b.CreateIsNull(own_lane()), reduce, {});
    return b.CreateLoad(value->getType(), b.CreateGEP(value->getType(), inbox, own_lane()));
  }

  Value* multiply_matrices(DType dtype, const Values& operands) override {
    Value* inbox = exchange({operands[0], operands[1]});
    return b.CreateCall(matrix_multiplier(module, dtype), {inbox, own_lane(), operands[2]});
  }

  Value* load_matrices(Value* address, bool transposed) override {
    Value* inbox = exchange({b.CreateLoad(register_type(b, {DType::f16, 8}), address)});
    return b.CreateCall(matrix_distributor(module, transposed), {inbox, own_lane()});
  }

  void start_copy(Value* to, Value* from, int64_t bytes, Value* exists) override {
    llvm::Type* type = b.getIntNTy(8 * bytes);
    const Values loaded = emit_guard(
        exists, [&] { return Values{b.CreateLoad(type, from)}; },
        [&] { return Values{llvm::Constant::getNullValue(type)}; });
    b.CreateStore(loaded[0], to);
  }

  void await_copies(int /*pending*/) override {}

  Value* context_ = nullptr;
  Value* thread_ = nullptr;
  Value* shared_ = nullptr;
  Value* frame_ = nullptr;
  Values parameters_;
  /// Ends the entry block, and jumps to where the thread last stopped.
  llvm::SwitchInst* resume_ = nullptr;
};

}  // namespace

void lower_for_cpu(const ir::Kernel& kernel, llvm::Module& module) {
  CpuLowering(kernel, module).lower();
}

}  // namespace assay::codegen
