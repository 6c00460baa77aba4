#include "core/codegen/warp_matrices.h"

#include <fmt/format.h>

#include "core/codegen/arithmetic.h"
#include "core/kernel/block_abi.h"
#include "core/kernel/fragments.h"

namespace assay::codegen {
namespace {

using llvm::Value;

/// A place among the boxes, in halves.
uint16_t position_of(fragments::Place place) { return place.thread * 2 * kBoxWords + place.lane; }

/// The body of such a function. Layouts are tables, so that fragments.h alone states them.
class BoxReader {
 public:
  using Source = std::function<fragments::Place(fragments::Place)>;

  BoxReader(llvm::Module& module, const std::string& name, ir::Type result, bool takes_result)
      : b(module.getContext()), module_(module), lanes_(result.lanes) {
    std::vector<llvm::Type*> parameters{b.getPtrTy(), b.getInt32Ty()};
    if (takes_result) parameters.push_back(register_type(b, result));
    function =
        llvm::Function::Create(llvm::FunctionType::get(register_type(b, result), parameters, false),
                               llvm::Function::InternalLinkage, name, module);
    function->addFnAttr(llvm::Attribute::NoInline);
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "entry", function));
  }

  /// For each lane of the thread's result, the half at `source` of that place, `skip` halves on.
  Value* gather(const Source& source, int skip = 0) {
    std::vector<uint16_t> positions;
    for (int thread = 0; thread < kWarpSize; ++thread) {
      for (int lane = 0; lane < lanes_; ++lane)
        positions.push_back(position_of(source({thread, lane})) + skip);
    }
    llvm::Constant* contents = llvm::ConstantDataArray::get(b.getContext(), positions);
    auto* table = llvm::cast<llvm::GlobalVariable>(module_.getOrInsertGlobal(
        fmt::format("{}.{}", function->getName().str(), tables_++), contents->getType()));
    table->setInitializer(contents);
    table->setConstant(true);
    table->setLinkage(llvm::GlobalValue::PrivateLinkage);

    llvm::Type* half = b.getInt16Ty();
    Value* own = b.CreateGEP(half, table, b.CreateMul(function->getArg(1), b.getInt32(lanes_)));
    Value* halves = llvm::PoisonValue::get(register_type(b, {DType::f16, lanes_}));
    for (int lane = 0; lane < lanes_; ++lane) {
      Value* position = b.CreateLoad(half, b.CreateConstGEP1_32(half, own, lane));
      halves = b.CreateInsertElement(
          halves, b.CreateLoad(half, b.CreateGEP(half, function->getArg(0), position)), lane);
    }
    return halves;
  }

  IrBuilder b;
  llvm::Function* function;

 private:
  llvm::Module& module_;
  int lanes_;
  int tables_ = 0;
};

}  // namespace

llvm::Function* matrix_multiplier(llvm::Module& module, DType dtype) {
  using namespace fragments;
  const std::string name = fmt::format("multiply.{}", name_of(dtype));
  if (llvm::Function* known = module.getFunction(name)) return known;
  BoxReader reader(module, name, {DType::f32, kSumLanes}, true);
  IrBuilder& b = reader.b;
  Value* sums = reader.function->getArg(2);
  for (int step = 0; step < kDepth; ++step) {
    Value* left =
        reader.gather([=](Place own) { return of_left(row_of_sum(own.thread, own.lane), step); });
    Value* right = reader.gather(
        [=](Place own) { return of_right(step, column_of_sum(own.thread, own.lane)); }, kLeftLanes);
    sums = b.CreateIntrinsic(
        llvm::Intrinsic::fma, {sums->getType()},
        {emit_cast(b, left, dtype, DType::f32), emit_cast(b, right, dtype, DType::f32), sums});
  }
  b.CreateRet(sums);
  return reader.function;
}

llvm::Function* matrix_distributor(llvm::Module& module, bool transposed) {
  const std::string name = transposed ? "distribute.transposed" : "distribute.plain";
  if (llvm::Function* known = module.getFunction(name)) return known;
  BoxReader reader(module, name, {DType::f16, fragments::kLeftLanes}, false);
  reader.b.CreateRet(
      reader.gather([=](fragments::Place own) { return fragments::source_of(own, transposed); }));
  return reader.function;
}

}  // namespace assay::codegen
