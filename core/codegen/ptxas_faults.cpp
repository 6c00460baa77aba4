#include "core/codegen/ptxas_faults.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

namespace assay::codegen {
namespace {

/// The same value, by a permutation of bytes that moves none. ptxas does not see through it.
llvm::Value* hidden(llvm::IRBuilder<>& b, llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  if (!vector)
    return b.CreateIntrinsic(llvm::Intrinsic::nvvm_prmt, {},
                             {value, b.getInt32(0), b.getInt32(0x3210)});
  llvm::Value* result = value;
  for (uint64_t lane = 0; lane < vector->getNumElements(); ++lane)
    result = b.CreateInsertElement(result, hidden(b, b.CreateExtractElement(value, lane)), lane);
  return result;
}

}  // namespace

// For sm_90 and later, ptxas 13.0 fuses two signed 32-bit minima or maxima into one instruction,
// and drops a negation or an abs from an operand. Its own folding can make a negation of any sum.
void avoid_ptxas_faults(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* extremum = llvm::dyn_cast<llvm::MinMaxIntrinsic>(&instruction);
      if (extremum == nullptr || !extremum->isSigned() ||
          !extremum->getType()->isIntOrIntVectorTy(32))
        continue;
      llvm::IRBuilder<> b(extremum);
      for (llvm::Use& operand : extremum->args()) {
        if (!llvm::isa<llvm::Constant, llvm::Argument, llvm::LoadInst, llvm::MinMaxIntrinsic>(
                operand.get()))
          operand.set(hidden(b, operand));
      }
    }
  }
}

}  // namespace assay::codegen
