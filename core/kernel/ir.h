#pragma once

// The kernel IR: structured SSA, run by every thread of a launch. Nothing is fused or reassociated
// behind the author's back, and every operation is defined for all operands, so that the back ends
// agree. Unless its comment says otherwise an operation works lane by lane.

#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "core/base/util/enum_names.h"
#include "core/kernel/schedule.h"

namespace assay::ir {

/// A scalar, or a vector of a power of two of lanes that one thread holds.
struct Type {
  DType dtype = DType::i32;
  int lanes = 1;

  bool operator==(const Type&) const = default;
};

/// An index into Kernel::value_types.
using ValueId = uint32_t;

enum class Space : uint8_t { global, shared };

/// An index into Kernel::parameters or Kernel::shared.
struct BufferRef {
  Space space;
  size_t index;
};

/// The same bits in every lane.
struct Constant {
  uint64_t bits;
};

/// The value of a scalar parameter.
struct Argument {
  size_t parameter;
};

/// An i32 that places the thread in its launch.
struct LaunchId {
  enum Kind : uint8_t { thread, block, grid_size } kind;
  Dim dim;
};

/// neg and abs take integers, which wrap, and floats. The rest take f32 or f64; sqrt is correctly
/// rounded, round and floor are exact, tan is within 4 ULP and the others within 2. round takes
/// ties to even.
struct Unary {
  enum Op : uint8_t {
    neg,
    abs,
    sqrt,
    rsqrt,
    exp,
    exp2,
    log,
    tanh,
    sin,
    cos,
    tan,
    erf,
    expm1,
    log1p,
    round,
    floor
  } op;
  static constexpr auto kNames =
      enum_names<Op>("neg", "abs", "sqrt", "rsqrt", "exp", "exp2", "log", "tanh", "sin", "cos",
                     "tan", "erf", "expm1", "log1p", "round", "floor");
};

/// Integers wrap; x / 0 = -1, x % 0 = x, MIN / -1 = MIN; shifts use the count's low bits, and shr
/// keeps the sign. Float min and max ignore one NaN operand; pow is within 4 ULP.
struct Binary {
  enum Op : uint8_t {
    add,
    sub,
    mul,
    div,
    min,
    max,
    pow,
    rem,
    shl,
    shr,
    bit_and,
    bit_or,
    bit_xor
  } op;
  static constexpr auto kNames = enum_names<Op>("add", "sub", "mul", "div", "min", "max", "pow",
                                                "rem", "shl", "shr", "and", "or", "xor");
};

/// a * b + c, rounded once.
struct Fma {};

/// Signed for integers. With a NaN operand only `ne` holds.
struct Compare {
  enum Op : uint8_t { lt, le, gt, ge, eq, ne } op;
};

/// (condition, a, b). A scalar condition picks whole vectors.
struct Select {};

/// To the result's dtype, as Scalar::cast does. A dtype that is only for storage can be cast, moved
/// and selected, but takes no arithmetic.
struct Cast {};

/// A scalar copied into every lane.
struct Splat {};

/// The i32 vector 0, 1, 2, ...
struct LaneIndex {};

/// The result's lanes, taken from the operand starting at `first`.
struct Slice {
  int first;
};

/// Whether the buffer starts where an aligned access of `lanes` elements may.
struct IsAligned {
  BufferRef buffer;
  int lanes;
};

/// (index[, mask]): adjacent elements. The mask is a scalar or has a bit for each lane; lanes that
/// it turns off touch no memory and read 0. `aligned` promises access_alignment().
struct Load {
  BufferRef buffer;
  bool aligned;
};

/// (index, value[, mask])
struct Store {
  BufferRef buffer;
  bool aligned;
  /// A hint that the data will not be read soon, and so need not pass through the cache.
  bool streaming = false;
};

/// (index): a hint that the element will soon be loaded. It is no access, so any index will do.
struct Prefetch {
  BufferRef buffer;
};

/// (index, value): a relaxed scalar update that gives the old element. Floats have only `add`.
struct Atomic {
  BufferRef buffer;
  enum Op : uint8_t { add, min, max } op;
};

/// Every thread of the block must reach it together. Orders their memory accesses.
struct Barrier {};

/// (value, n): the scalar that another lane of the warp holds, as PTX's shfl.sync with the low five
/// bits of n. Every thread of the warp must reach it together. Past either end of the warp a thread
/// keeps its own value; a lane that the block lacks gives an undefined one. Orders no memory.
struct Shuffle {
  enum Mode : uint8_t { index, up, down, butterfly } mode;
};

/// (a, b, c): a × b + c on tensor cores, for 16 × 16 and 16 × 8 matrices of f16 or bf16 and one of
/// f32. They are spread over a whole warp as fragments.h says, and all its threads must reach it
/// together. Products are exact, but their sum may be cut short rather than rounded.
struct Mma {};

/// (index): each thread of a whole warp reads 8 aligned halves of shared memory. Those are the rows
/// of four 8 × 8 matrices, which the result spreads over the warp as fragments.h says.
struct LoadMatrices {
  BufferRef buffer;
  bool transposed;
};

/// (to, from, exists): starts copying 4, 8 or 16 aligned bytes from a global buffer to a shared
/// one, or zeros if they do not exist. The destination is undefined until the thread has awaited
/// it.
struct StartCopy {
  BufferRef buffer;
  BufferRef source;
  int lanes;
};

/// Makes a group of the copies that the thread has started since the last, and waits for all its
/// groups but the latest `pending`. Other threads need a barrier after that.
struct AwaitCopies {
  int pending;
};

/// (condition): runs the first region or the second. The results are what that region yields.
struct Guard {};

/// (begin, end, step, carries...): runs its region for i = begin, begin + step, ... below end. The
/// region takes (i, carries...) and yields the next carries; the results are the last.
struct Fold {};

using Operation =
    std::variant<Constant, Argument, LaunchId, Unary, Binary, Fma, Compare, Select, Cast, Splat,
                 LaneIndex, Slice, IsAligned, Load, Store, Prefetch, Atomic, Barrier, Shuffle, Mma,
                 LoadMatrices, StartCopy, AwaitCopies, Guard, Fold>;

struct Region;

struct Instruction {
  Operation operation;
  std::vector<ValueId> operands;
  std::vector<ValueId> results;
  std::vector<Region> regions;

  template <class Op>
  bool is() const {
    return std::holds_alternative<Op>(operation);
  }
};

struct Region {
  std::vector<ValueId> parameters;
  std::vector<Instruction> instructions;
  std::vector<ValueId> yields;
};

struct Parameter {
  std::string name;
  DType dtype;
  bool is_buffer;

  bool operator==(const Parameter&) const = default;
};

struct SharedBuffer {
  std::string name;
  DType dtype;
  int64_t elements;
  /// Bytes from the start of the block's shared memory; a multiple of kMaxAlignment.
  int64_t offset;
};

struct Kernel {
  /// Also its symbol in compiled code.
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<SharedBuffer> shared;
  std::vector<Type> value_types;
  Region body;
  LaunchRule launch;
  /// The schedule that was applied to the body. An authored kernel has none.
  std::optional<Schedule> snapshot;

  Type type_of(ValueId value) const { return value_types.at(value); }
  /// All but those that its passes add.
  std::span<const Parameter> op_parameters() const {
    return std::span(parameters).first(parameters.size() - launch.pass_parameters());
  }
  DType dtype_of(BufferRef buffer) const;
  const std::string& name_of(BufferRef buffer) const;
};

/// The widest access that any processor makes, in bytes.
inline constexpr int64_t kMaxAlignment = 64;

/// The bytes to which an aligned access of this type must be aligned: its size, up to that.
int64_t access_alignment(Type type);

/// Visits every instruction, each before those nested in it.
void walk(const Region& region, const std::function<void(const Instruction&)>& visit);

}  // namespace assay::ir
