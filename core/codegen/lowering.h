#pragma once

#include <llvm/IR/Module.h>

#include "core/codegen/arithmetic.h"
#include "core/codegen/butterflies.h"

namespace assay::codegen {

/// Adds the kernel's code to an empty module that already has its target's data layout.
void lower_for_cpu(const ir::Kernel& kernel, llvm::Module& module);
void lower_for_cuda(const ir::Kernel& kernel, llvm::Module& module, bool has_ampere);

/// Turns one thread's view of a kernel into LLVM IR. A target supplies the calling convention and
/// the few operations on which targets differ.
class Lowering {
 public:
  virtual ~Lowering() = default;

 protected:
  using Values = std::vector<llvm::Value*>;

  /// Runs of shuffles that a target emits whole, and not step by step.
  struct WholeButterflies {
    Butterflies runs;
    std::function<llvm::Value*(const Butterfly&, llvm::Value*)> emit;
  };

  Lowering(const ir::Kernel& source, llvm::Module& target, WholeButterflies butterflies = {});

  /// Emits at the builder's position.
  void emit_body() { emit_region(kernel.body); }

  /// A buffer's address, or a scalar as it is in memory.
  virtual llvm::Value* parameter(size_t index) = 0;
  virtual llvm::Value* shared_memory() = 0;
  virtual llvm::Value* launch_id(ir::LaunchId id) = 0;
  /// `function` is an operation's mnemonic.
  virtual llvm::Value* maths(const std::string& function, const Values& operands) = 0;
  virtual llvm::Value* cast(llvm::Value* value, DType from, DType to) {
    return emit_cast(b, value, from, to);
  }
  virtual void prefetch(llvm::Value* address) = 0;
  virtual void barrier() = 0;
  /// Of an i32, with n already below 32.
  virtual llvm::Value* shuffle(ir::Shuffle::Mode mode, llvm::Value* value, llvm::Value* n) = 0;
  /// As ir::Mma, ir::LoadMatrices, ir::StartCopy and ir::AwaitCopies.
  virtual llvm::Value* multiply_matrices(DType dtype, const Values& operands) = 0;
  virtual llvm::Value* load_matrices(llvm::Value* address, bool transposed) = 0;
  virtual void start_copy(llvm::Value* to, llvm::Value* from, int64_t bytes,
                          llvm::Value* exists) = 0;
  virtual void await_copies(int pending) = 0;
  /// Whether a vector access may be unaligned, or have a mask for each lane. If not, those are made
  /// lane by lane here: left to it, LLVM 19 reads 16 unaligned bytes with one aligned instruction.
  virtual bool has_any_vector_access() const = 0;
  /// Whether one processor runs all of a block's threads in turn.
  virtual bool runs_threads_in_turn() const = 0;

  llvm::BasicBlock* new_block(const char* name);
  Values emit_guard(llvm::Value* condition, const std::function<Values()>& body,
                    const std::function<Values()>& otherwise);
  /// Applies `function` to the operands `width` lanes at a time, where 1 means scalars.
  llvm::Value* by_pieces(const Values& operands, int width,
                         const std::function<llvm::Value*(const Values&)>& function);

  const ir::Kernel& kernel;
  llvm::Module& module;
  IrBuilder b;

 private:
  class InstructionEmitter;
  struct Place;

  Values emit_region(const ir::Region& region);
  Values emit_fold(const ir::Region& body, const Values& operands);
  llvm::Value* address_of(ir::BufferRef buffer, llvm::Value* index);
  llvm::Value* emit_load(const Place& place, llvm::Value* mask);
  void emit_store(const Place& place, llvm::Value* value, llvm::Value* mask);
  Values lookup(const std::vector<ir::ValueId>& ids) const;
  void define(const std::vector<ir::ValueId>& ids, const Values& values);

  Values values_;
  WholeButterflies butterflies_;
};

}  // namespace assay::codegen
