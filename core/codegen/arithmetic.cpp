#include "core/codegen/arithmetic.h"

#include <cmath>
#include "core/base/minifloat.h"

namespace assay::codegen {
namespace {

using ir::Binary;
using llvm::Value;

Value* integer_like(Value* like, int64_t number) {
  return llvm::ConstantInt::get(like->getType(), number, true);
}
Value* float_like(Value* like, double number) {
  return llvm::ConstantFP::get(like->getType(), number);
}

/// The type with `like`'s lanes.
llvm::Type* lanes_of(Value* like, llvm::Type* element) {
  return like->getType()->getWithNewType(element);
}

Value* widen_half(IrBuilder& b, Value* bits, DType from) {
  llvm::Type* f32 = lanes_of(bits, b.getFloatTy());
  if (from == DType::f16)
    return b.CreateFPExt(b.CreateBitCast(bits, lanes_of(bits, b.getHalfTy())), f32);
  return b.CreateBitCast(b.CreateShl(b.CreateZExt(bits, lanes_of(bits, b.getInt32Ty())), 16), f32);
}

Value* narrow_f32(IrBuilder& b, Value* x, DType to) {
  llvm::Type* i16 = lanes_of(x, b.getInt16Ty());
  if (to == DType::f16) return b.CreateBitCast(b.CreateFPTrunc(x, lanes_of(x, b.getHalfTy())), i16);
  // By hand, because LLVM calls a routine for this that older C runtimes lack.
  Value* bits = b.CreateBitCast(x, lanes_of(x, b.getInt32Ty()));
  Value* bias = b.CreateAdd(b.CreateAnd(b.CreateLShr(bits, 16), 1), integer_like(bits, 0x7fff));
  Value* rounded = b.CreateLShr(b.CreateAdd(bits, bias), 16);
  return b.CreateTrunc(b.CreateSelect(b.CreateFCmpUNO(x, x), integer_like(bits, 0x7fc0), rounded),
                       i16);
}

// Rounding to odd keeps a trace of what was dropped, so that narrowing again rounds as if once.
Value* f64_to_odd_f32(IrBuilder& b, Value* x) {
  Value* nearest = b.CreateFPTrunc(x, lanes_of(x, b.getFloatTy()));
  Value* back = b.CreateFPExt(nearest, x->getType());
  const auto magnitude = [&](Value* v) { return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, v); };
  llvm::Type* i32 = lanes_of(x, b.getInt32Ty());
  Value* went_up = b.CreateZExt(b.CreateFCmpOGT(magnitude(back), magnitude(x)), i32);
  Value* inexact = b.CreateZExt(b.CreateFCmpONE(back, x), i32);
  Value* bits = b.CreateOr(b.CreateSub(b.CreateBitCast(nearest, i32), went_up), inexact);
  return b.CreateBitCast(bits, nearest->getType());
}

Value* i64_to_odd_f64(IrBuilder& b, Value* x) {
  Value* sticky = b.CreateAdd(b.CreateAnd(x, 0x7ff), integer_like(x, 0x7ff));
  Value* coarse = b.CreateAnd(b.CreateOr(x, sticky), ~uint64_t{0x7ff});
  Value* is_exact = b.CreateICmpULT(b.CreateAdd(x, integer_like(x, int64_t{1} << 53)),
                                    integer_like(x, int64_t{1} << 54));
  return b.CreateSIToFP(b.CreateSelect(is_exact, x, coarse), lanes_of(x, b.getDoubleTy()));
}

// llvm.fptosi.sat means the same, but is lowered one lane at a time.
Value* saturate(IrBuilder& b, Value* x, llvm::Type* type) {
  const unsigned width = type->getScalarSizeInBits();
  const double limit = std::ldexp(1.0, static_cast<int>(width) - 1);
  Value* clamped =
      b.CreateSelect(b.CreateFCmpOLT(x, float_like(x, -limit)), float_like(x, -limit), x);
  Value* in_range =
      b.CreateSelect(b.CreateFCmpOLT(x, float_like(x, limit)), clamped, float_like(x, 0));
  return b.CreateSelect(b.CreateFCmpOGE(x, float_like(x, limit)),
                        llvm::ConstantInt::get(type, llvm::APInt::getSignedMaxValue(width)),
                        b.CreateFPToSI(in_range, type));
}

Value* cast_to_half(IrBuilder& b, Value* value, DType from, DType to) {
  if (from == DType::f32) return narrow_f32(b, value, to);
  Value* wide =
      from == DType::i64 ? i64_to_odd_f64(b, value) : emit_cast(b, value, from, DType::f64);
  return narrow_f32(b, f64_to_odd_f32(b, wide), to);
}

// An fp8's bits, moved up to an f16's places, are its value but for the bias of the exponent.
Value* widen_fp8(IrBuilder& b, Value* bits, DType from) {
  const FloatFormat format = format_of(from);
  Value* wide = b.CreateZExt(bits, lanes_of(bits, b.getInt16Ty()));
  Value* magnitude = b.CreateAnd(wide, 0x7f);
  Value* half = b.CreateOr(b.CreateShl(magnitude, 10 - format.fraction_bits),
                           b.CreateShl(b.CreateAnd(wide, 0x80), 8));
  Value* x = widen_half(b, half, DType::f16);
  x = b.CreateFMul(x, float_like(x, std::ldexp(1.0, 14 + format.min_exponent())));
  if (format.has_infinity) return x;
  return b.CreateSelect(b.CreateICmpEQ(magnitude, integer_like(magnitude, 0x7f)),
                        float_like(x, NAN), x);
}

/// `x` is an f32.
Value* narrow_to_fp8(IrBuilder& b, Value* x, DType to) {
  const FloatFormat format = format_of(to);
  const int dropped = 23 - format.fraction_bits;
  Value* magnitude = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
  llvm::Type* i32 = lanes_of(x, b.getInt32Ty());
  Value* bits = b.CreateBitCast(magnitude, i32);
  Value* bias = b.CreateAdd(b.CreateAnd(b.CreateLShr(bits, dropped), 1),
                            integer_like(bits, (1 << (dropped - 1)) - 1));
  Value* normal =
      b.CreateSub(b.CreateLShr(b.CreateAdd(bits, bias), dropped),
                  integer_like(bits, (126 + format.min_exponent()) << format.fraction_bits));
  // Adding this rounds to a count of the smallest subnormal, which is left in the low bits.
  Value* magic = float_like(x, format.smallest_subnormal() * 0x1p23);
  Value* subnormal = b.CreateBitCast(b.CreateFAdd(magnitude, magic), i32);
  Value* top = integer_like(bits, static_cast<int64_t>(minifloat_top(to)));
  Value* code = b.CreateSelect(
      b.CreateFCmpOLT(magnitude, float_like(x, std::ldexp(1.0, format.min_exponent()))),
      b.CreateAnd(subnormal, 0x7f), b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, normal, top));
  code = b.CreateOr(code, b.CreateAnd(b.CreateLShr(b.CreateBitCast(x, i32), 24), 0x80));
  Value* nan = integer_like(bits, static_cast<int64_t>(narrow_to_minifloat(NAN, to)));
  return b.CreateTrunc(b.CreateSelect(b.CreateFCmpUNO(x, x), nan, code),
                       lanes_of(x, b.getInt8Ty()));
}

Value* cast_to_storage(IrBuilder& b, Value* value, DType from, DType to) {
  if (is_float(to)) {
    // An integer that an f32 cannot hold is far beyond an fp8's range.
    return narrow_to_fp8(
        b, from == DType::f64 ? f64_to_odd_f32(b, value) : emit_cast(b, value, from, DType::f32),
        to);
  }
  Value* wide = emit_cast(b, value, from, DType::i64);
  if (is_float(from)) {
    wide =
        b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, wide, integer_like(wide, range_of(to).min));
    wide =
        b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, wide, integer_like(wide, range_of(to).max));
  }
  return b.CreateTrunc(wide, lanes_of(value, register_type(b, {to})));
}

Value* divide(IrBuilder& b, Binary::Op op, Value* x, Value* y) {
  Value* by_zero = b.CreateICmpEQ(y, integer_like(y, 0));
  Value* by_minus_one = b.CreateICmpEQ(y, integer_like(y, -1));
  Value* safe = b.CreateSelect(b.CreateOr(by_zero, by_minus_one), integer_like(y, 1), y);
  if (op == Binary::rem) return b.CreateSelect(by_zero, x, b.CreateSRem(x, safe));
  return b.CreateSelect(by_zero, integer_like(x, -1),
                        b.CreateSelect(by_minus_one, b.CreateNeg(x), b.CreateSDiv(x, safe)));
}

Value* integer_binary(IrBuilder& b, Binary::Op op, Value* x, Value* y) {
  const auto count = [&] { return b.CreateAnd(y, y->getType()->getScalarSizeInBits() - 1); };
  switch (op) {
    case Binary::add: return b.CreateAdd(x, y);
    case Binary::sub: return b.CreateSub(x, y);
    case Binary::mul: return b.CreateMul(x, y);
    case Binary::min: return b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, x, y);
    case Binary::max: return b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, x, y);
    case Binary::shl: return b.CreateShl(x, count());
    case Binary::shr: return b.CreateAShr(x, count());
    case Binary::bit_and: return b.CreateAnd(x, y);
    case Binary::bit_or: return b.CreateOr(x, y);
    case Binary::bit_xor: return b.CreateXor(x, y);
    default: return divide(b, op, x, y);
  }
}

Value* float_binary(IrBuilder& b, Binary::Op op, Value* x, Value* y) {
  switch (op) {
    case Binary::add: return b.CreateFAdd(x, y);
    case Binary::sub: return b.CreateFSub(x, y);
    case Binary::mul: return b.CreateFMul(x, y);
    case Binary::div: return b.CreateFDiv(x, y);
    case Binary::min: return b.CreateMinNum(x, y);
    case Binary::max: return b.CreateMaxNum(x, y);
    default: return nullptr;
  }
}

llvm::Type* with_lanes(llvm::Type* element, int lanes) {
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

}  // namespace

llvm::Type* register_type(IrBuilder& b, ir::Type type) {
  return type.dtype == DType::i1 ? with_lanes(b.getInt1Ty(), type.lanes) : memory_type(b, type);
}

llvm::Type* memory_type(IrBuilder& b, ir::Type type) {
  if (type.dtype == DType::f32) return with_lanes(b.getFloatTy(), type.lanes);
  if (type.dtype == DType::f64) return with_lanes(b.getDoubleTy(), type.lanes);
  return with_lanes(b.getIntNTy(8 * size_of(type.dtype)), type.lanes);
}

Value* to_memory(IrBuilder& b, Value* value, ir::Type type) {
  return type.dtype == DType::i1 ? b.CreateZExt(value, memory_type(b, type)) : value;
}

Value* from_memory(IrBuilder& b, Value* value, ir::Type type) {
  return type.dtype == DType::i1 ? b.CreateIsNotNull(value) : value;
}

Value* emit_constant(IrBuilder& b, ir::Type type, uint64_t bits) {
  llvm::Type* result = register_type(b, type);
  llvm::Type* integers = result->getWithNewType(b.getIntNTy(result->getScalarSizeInBits()));
  return b.CreateBitCast(llvm::ConstantInt::get(integers, bits), result);
}

Value* emit_cast(IrBuilder& b, Value* value, DType from, DType to) {
  if (from == to) return value;
  if (is_storage_only(from)) {
    if (is_float(from)) return emit_cast(b, widen_fp8(b, value, from), DType::f32, to);
    Value* wide = b.CreateIntCast(value, lanes_of(value, b.getInt64Ty()), !is_unsigned(from));
    return emit_cast(b, wide, DType::i64, to);
  }
  if (is_storage_only(to)) return cast_to_storage(b, value, from, to);
  if (is_half(from)) return emit_cast(b, widen_half(b, value, from), DType::f32, to);
  if (is_half(to)) return cast_to_half(b, value, from, to);
  if (to == DType::i1) {
    return is_float(from) ? b.CreateFCmpUNE(value, float_like(value, 0)) : b.CreateIsNotNull(value);
  }
  llvm::Type* type = lanes_of(value, register_type(b, {to}));
  if (is_float(from)) return is_float(to) ? b.CreateFPCast(value, type) : saturate(b, value, type);
  if (from == DType::i1)
    return is_float(to) ? b.CreateUIToFP(value, type) : b.CreateZExt(value, type);
  return is_float(to) ? b.CreateSIToFP(value, type) : b.CreateSExtOrTrunc(value, type);
}

Value* emit_compare(IrBuilder& b, ir::Compare::Op op, Value* x, Value* y) {
  using Cmp = llvm::CmpInst;
  constexpr std::array kFloat{Cmp::FCMP_OLT, Cmp::FCMP_OLE, Cmp::FCMP_OGT,
                              Cmp::FCMP_OGE, Cmp::FCMP_OEQ, Cmp::FCMP_UNE};
  constexpr std::array kInteger{Cmp::ICMP_SLT, Cmp::ICMP_SLE, Cmp::ICMP_SGT,
                                Cmp::ICMP_SGE, Cmp::ICMP_EQ,  Cmp::ICMP_NE};
  return b.CreateCmp((x->getType()->isFPOrFPVectorTy() ? kFloat : kInteger).at(op), x, y);
}

Value* emit_unary(IrBuilder& b, ir::Unary::Op op, Value* x) {
  if (x->getType()->isIntOrIntVectorTy()) {
    if (op == ir::Unary::neg) return b.CreateNeg(x);
    return b.CreateBinaryIntrinsic(llvm::Intrinsic::abs, x, b.getFalse());
  }
  switch (op) {
    case ir::Unary::neg: return b.CreateFNeg(x);
    case ir::Unary::abs: return b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x);
    // Not libdevice's, which is approximate.
    case ir::Unary::sqrt: return b.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, x);
    case ir::Unary::round: return b.CreateUnaryIntrinsic(llvm::Intrinsic::rint, x);
    case ir::Unary::floor: return b.CreateUnaryIntrinsic(llvm::Intrinsic::floor, x);
    case ir::Unary::rsqrt: return b.CreateFDiv(float_like(x, 1), emit_unary(b, ir::Unary::sqrt, x));
    default: return nullptr;
  }
}

Value* emit_binary(IrBuilder& b, Binary::Op op, Value* x, Value* y) {
  return x->getType()->isFPOrFPVectorTy() ? float_binary(b, op, x, y) : integer_binary(b, op, x, y);
}

}  // namespace assay::codegen
