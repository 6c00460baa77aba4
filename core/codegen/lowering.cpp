#include "core/codegen/lowering.h"

#include <llvm/Analysis/VectorUtils.h>

#include "core/kernel/print.h"

namespace assay::codegen {

using llvm::Value;

/// Where a load or store goes.
struct Lowering::Place {
  Value* address;
  llvm::Type* type;
  llvm::Align alignment;
  bool is_streaming = false;

  Place lane(IrBuilder& builder, unsigned index) const {
    llvm::Type* element = type->getScalarType();
    return {builder.CreateConstGEP1_32(element, address, index), element,
            llvm::Align(element->getScalarSizeInBits() / 8)};
  }
  bool is_unaligned_vector() const {
    return type->isVectorTy() && alignment.value() * 8 == type->getScalarSizeInBits();
  }
  unsigned lanes() const { return llvm::cast<llvm::FixedVectorType>(type)->getNumElements(); }
};

/// Each overload gives the instruction's results.
class Lowering::InstructionEmitter {
 public:
  InstructionEmitter(Lowering& lowering, const ir::Instruction& instruction)
      : l_(lowering),
        b_(lowering.b),
        instruction_(instruction),
        in_(lowering.lookup(instruction.operands)) {}

  Values operator()(const ir::Constant& op) { return {emit_constant(b_, result_type(), op.bits)}; }
  Values operator()(const ir::Argument& op) {
    return {from_memory(b_, l_.parameter(op.parameter), result_type())};
  }
  Values operator()(const ir::LaunchId& op) { return {l_.launch_id(op)}; }
  Values operator()(const ir::Unary& op) { return or_maths(emit_unary(b_, op.op, in_[0])); }
  Values operator()(const ir::Binary& op) {
    return or_maths(emit_binary(b_, op.op, in_[0], in_[1]));
  }
  Values operator()(const ir::Fma& /*op*/) {
    return {b_.CreateIntrinsic(llvm::Intrinsic::fma, {in_[0]->getType()}, in_)};
  }
  Values operator()(const ir::Compare& op) { return {emit_compare(b_, op.op, in_[0], in_[1])}; }
  Values operator()(const ir::Select& /*op*/) { return {b_.CreateSelect(in_[0], in_[1], in_[2])}; }
  Values operator()(const ir::Cast& /*op*/) {
    return {l_.cast(in_[0], operand_type(0).dtype, result_type().dtype)};
  }
  Values operator()(const ir::Splat& /*op*/) {
    const int lanes = result_type().lanes;
    return {lanes == 1 ? in_[0] : b_.CreateVectorSplat(lanes, in_[0])};
  }
  Values operator()(const ir::LaneIndex& /*op*/) {
    if (result_type().lanes == 1) return {b_.getInt32(0)};
    return {b_.CreateStepVector(register_type(b_, result_type()))};
  }
  Values operator()(const ir::Slice& op) {
    const int lanes = result_type().lanes;
    if (lanes == operand_type(0).lanes) return {in_[0]};
    if (lanes == 1) return {b_.CreateExtractElement(in_[0], op.first)};
    return {b_.CreateShuffleVector(in_[0], llvm::createSequentialMask(op.first, lanes, 0))};
  }

  Values operator()(const ir::IsAligned& op) {
    const int64_t bytes = ir::access_alignment({l_.kernel.dtype_of(op.buffer), op.lanes});
    Value* address = b_.CreatePtrToInt(l_.address_of(op.buffer, b_.getInt64(0)), b_.getInt64Ty());
    return {b_.CreateIsNull(b_.CreateAnd(address, bytes - 1))};
  }
  Values operator()(const ir::Load& op) {
    Value* loaded = l_.emit_load(place(op, result_type()), in_.size() > 1 ? in_[1] : nullptr);
    return {from_memory(b_, loaded, result_type())};
  }
  Values operator()(const ir::Store& op) {
    Place target = place(op, operand_type(1));
    target.is_streaming = op.streaming;
    l_.emit_store(target, to_memory(b_, in_[1], operand_type(1)),
                  in_.size() > 2 ? in_[2] : nullptr);
    return {};
  }
  Values operator()(const ir::Prefetch& op) {
    l_.prefetch(l_.address_of(op.buffer, in_[0]));
    return {};
  }
  Values operator()(const ir::Atomic& op) {
    using Rmw = llvm::AtomicRMWInst;
    Value* address = l_.address_of(op.buffer, in_[0]);
    if (op.buffer.space == ir::Space::shared && l_.runs_threads_in_turn()) {
      constexpr std::array kUpdates{ir::Binary::add, ir::Binary::min, ir::Binary::max};
      Value* old = b_.CreateLoad(in_[1]->getType(), address);
      b_.CreateStore(emit_binary(b_, kUpdates.at(op.op), old, in_[1]), address);
      return {old};
    }
    const std::array updates{is_float(result_type().dtype) ? Rmw::FAdd : Rmw::Add, Rmw::Min,
                             Rmw::Max};
    return {b_.CreateAtomicRMW(updates.at(op.op), address, in_[1], {},
                               llvm::AtomicOrdering::Monotonic)};
  }

  Values operator()(const ir::Barrier& /*op*/) {
    l_.barrier();
    return {};
  }
  // Hardware shuffles 32 bits at a time.
  Values operator()(const ir::Shuffle& op) {
    llvm::Type* type = in_[0]->getType();
    llvm::Type* integer = b_.getIntNTy(type->getScalarSizeInBits());
    Value* n = b_.CreateAnd(in_[1], kWarpSize - 1);
    const auto move_word = [&](Value* bits) {
      Value* moved = l_.shuffle(op.mode, b_.CreateZExtOrTrunc(bits, b_.getInt32Ty()), n);
      return b_.CreateZExtOrTrunc(moved, integer);
    };
    Value* bits = b_.CreateBitCast(in_[0], integer);
    Value* result = move_word(bits);
    if (type->getScalarSizeInBits() > 32) {
      result = b_.CreateOr(result, b_.CreateShl(move_word(b_.CreateLShr(bits, 32)), 32));
    }
    return {b_.CreateBitCast(result, type)};
  }

  Values operator()(const ir::Mma& /*op*/) {
    return {l_.multiply_matrices(operand_type(0).dtype, in_)};
  }
  Values operator()(const ir::LoadMatrices& op) {
    return {l_.load_matrices(l_.address_of(op.buffer, in_[0]), op.transposed)};
  }
  Values operator()(const ir::StartCopy& op) {
    l_.start_copy(l_.address_of(op.buffer, in_[0]), l_.address_of(op.source, in_[1]),
                  op.lanes * size_of(l_.kernel.dtype_of(op.buffer)), in_[2]);
    return {};
  }
  Values operator()(const ir::AwaitCopies& op) {
    l_.await_copies(op.pending);
    return {};
  }

  Values operator()(const ir::Guard& /*op*/) {
    return l_.emit_guard(
        in_[0], [&] { return l_.emit_region(instruction_.regions[0]); },
        [&] { return l_.emit_region(instruction_.regions[1]); });
  }
  Values operator()(const ir::Fold& /*op*/) { return l_.emit_fold(instruction_.regions[0], in_); }

 private:
  ir::Type result_type() const { return l_.kernel.type_of(instruction_.results[0]); }
  ir::Type operand_type(size_t i) const { return l_.kernel.type_of(instruction_.operands[i]); }

  Values or_maths(Value* plain) {
    return {plain ? plain : l_.maths(ir::mnemonic(instruction_.operation), in_)};
  }

  template <class Access>
  Place place(const Access& op, ir::Type type) {
    return {l_.address_of(op.buffer, in_[0]), memory_type(b_, type),
            llvm::Align(op.aligned ? ir::access_alignment(type) : size_of(type.dtype))};
  }

  Lowering& l_;
  IrBuilder& b_;
  const ir::Instruction& instruction_;
  Values in_;
};

Lowering::Lowering(const ir::Kernel& source, llvm::Module& target, WholeButterflies butterflies)
    : kernel(source),
      module(target),
      b(target.getContext()),
      values_(source.value_types.size()),
      butterflies_(std::move(butterflies)) {}

llvm::BasicBlock* Lowering::new_block(const char* name) {
  return llvm::BasicBlock::Create(b.getContext(), name, b.GetInsertBlock()->getParent());
}

Value* Lowering::by_pieces(const Values& operands, int width,
                           const std::function<Value*(const Values&)>& function) {
  llvm::Type* type = operands[0]->getType();
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  if (!vector) return function(operands);
  Value* result = llvm::PoisonValue::get(type);
  for (unsigned first = 0; first < vector->getNumElements(); first += width) {
    Values pieces;
    for (Value* operand : operands) {
      pieces.push_back(
          width == 1 ? b.CreateExtractElement(operand, first)
                     : b.CreateShuffleVector(operand, llvm::createSequentialMask(first, width, 0)));
    }
    Value* piece = function(pieces);
    result = width == 1 ? b.CreateInsertElement(result, piece, first)
                        : b.CreateInsertVector(type, result, piece, b.getInt64(first));
  }
  return result;
}

Lowering::Values Lowering::emit_region(const ir::Region& region) {
  for (size_t i = 0; i < region.instructions.size(); ++i) {
    const ir::Instruction& instruction = region.instructions[i];
    if (const auto run = butterflies_.runs.find(&instruction); run != butterflies_.runs.end()) {
      i += 2 * run->second.distances.size() - 1;
      define(region.instructions[i].results,
             {butterflies_.emit(run->second, values_[instruction.operands[0]])});
      continue;
    }
    define(instruction.results,
           std::visit(InstructionEmitter(*this, instruction), instruction.operation));
  }
  return lookup(region.yields);
}

Lowering::Values Lowering::emit_guard(Value* condition, const std::function<Values()>& body,
                                      const std::function<Values()>& otherwise) {
  llvm::BasicBlock* taken = new_block("then");
  llvm::BasicBlock* skipped = new_block("else");
  llvm::BasicBlock* joined = new_block("join");
  b.CreateCondBr(condition, taken, skipped);
  const auto emit_side = [&](llvm::BasicBlock* block, const std::function<Values()>& emit) {
    b.SetInsertPoint(block);
    Values yields = emit ? emit() : Values{};
    return std::pair{std::move(yields), b.CreateBr(joined)->getParent()};
  };
  const auto [if_taken, taken_end] = emit_side(taken, body);
  const auto [if_skipped, skipped_end] = emit_side(skipped, otherwise);
  b.SetInsertPoint(joined);
  Values results;
  for (size_t i = 0; i < if_taken.size(); ++i) {
    llvm::PHINode* phi = b.CreatePHI(if_taken[i]->getType(), 2);
    phi->addIncoming(if_taken[i], taken_end);
    phi->addIncoming(if_skipped[i], skipped_end);
    results.push_back(phi);
  }
  return results;
}

Lowering::Values Lowering::emit_fold(const ir::Region& body, const Values& operands) {
  llvm::BasicBlock* header = new_block("fold");
  llvm::BasicBlock* trip = new_block("trip");
  llvm::BasicBlock* done = new_block("done");
  llvm::BasicBlock* before = b.CreateBr(header)->getParent();

  Values initial{operands[0]};
  initial.insert(initial.end(), operands.begin() + 3, operands.end());
  b.SetInsertPoint(header);
  Values state;
  for (Value* value : initial) state.push_back(b.CreatePHI(value->getType(), 2));
  b.CreateCondBr(b.CreateICmpSLT(state[0], operands[1]), trip, done);

  b.SetInsertPoint(trip);
  define(body.parameters, state);
  Values next = emit_region(body);
  next.insert(next.begin(), b.CreateAdd(state[0], operands[2]));
  llvm::BasicBlock* latch = b.CreateBr(header)->getParent();
  for (size_t i = 0; i < state.size(); ++i) {
    auto* phi = llvm::cast<llvm::PHINode>(state[i]);
    phi->addIncoming(initial[i], before);
    phi->addIncoming(next[i], latch);
  }
  b.SetInsertPoint(done);
  return {state.begin() + 1, state.end()};
}

Value* Lowering::address_of(ir::BufferRef buffer, Value* index) {
  Value* base = buffer.space == ir::Space::global
                    ? parameter(buffer.index)
                    : b.CreateConstGEP1_64(b.getInt8Ty(), shared_memory(),
                                           kernel.shared[buffer.index].offset);
  return b.CreateGEP(memory_type(b, {kernel.dtype_of(buffer)}), base,
                     b.CreateSExt(index, b.getInt64Ty()));
}

Value* Lowering::emit_load(const Place& place, Value* mask) {
  Value* zero = llvm::Constant::getNullValue(place.type);
  if (mask && !mask->getType()->isVectorTy()) {
    return emit_guard(
        mask, [&] { return Values{emit_load(place, nullptr)}; }, [&] { return Values{zero}; })[0];
  }
  if (!has_any_vector_access() && (mask || place.is_unaligned_vector())) {
    Value* result = zero;
    for (unsigned lane = 0; lane < place.lanes(); ++lane) {
      Value* element =
          emit_load(place.lane(b, lane), mask ? b.CreateExtractElement(mask, lane) : nullptr);
      result = b.CreateInsertElement(result, element, lane);
    }
    return result;
  }
  if (mask) return b.CreateMaskedLoad(place.type, place.address, place.alignment, mask, zero);
  return b.CreateAlignedLoad(place.type, place.address, place.alignment);
}

void Lowering::emit_store(const Place& place, Value* value, Value* mask) {
  if (mask && !mask->getType()->isVectorTy()) {
    const auto store = [&] {
      emit_store(place, value, nullptr);
      return Values{};
    };
    emit_guard(mask, store, {});
  } else if (!has_any_vector_access() && (mask || place.is_unaligned_vector())) {
    for (unsigned lane = 0; lane < place.lanes(); ++lane) {
      emit_store(place.lane(b, lane), b.CreateExtractElement(value, lane),
                 mask ? b.CreateExtractElement(mask, lane) : nullptr);
    }
  } else if (mask) {
    b.CreateMaskedStore(value, place.address, place.alignment, mask);
  } else {
    llvm::StoreInst* store = b.CreateAlignedStore(value, place.address, place.alignment);
    if (place.is_streaming) {
      store->setMetadata(
          llvm::LLVMContext::MD_nontemporal,
          llvm::MDNode::get(b.getContext(), llvm::ValueAsMetadata::get(b.getInt32(1))));
    }
  }
}

Lowering::Values Lowering::lookup(const std::vector<ir::ValueId>& ids) const {
  Values found;
  for (const ir::ValueId id : ids) found.push_back(values_[id]);
  return found;
}

void Lowering::define(const std::vector<ir::ValueId>& ids, const Values& values) {
  for (size_t i = 0; i < ids.size(); ++i) values_[ids[i]] = values[i];
}

}  // namespace assay::codegen
