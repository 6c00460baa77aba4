#include "core/tensor/operation.h"

#include <algorithm>
#include <cmath>

#include <unordered_map>
#include "core/tensor/composite.h"
#include "core/tensor/program.h"

namespace assay::tensor {
namespace {

/// Adds each operation of one kind.
template <class Kind>
void add_operations(std::vector<Operation>& all) {
  if constexpr (std::is_same_v<Kind, Composite>) {
    for (const Definition& definition : all_definitions()) all.push_back({Kind{{}, &definition}});
  } else if constexpr (requires { Kind::kNames; }) {
    for (size_t op = 0; op < Kind::kNames.names.size(); ++op)
      all.push_back({Kind{static_cast<Kind::Op>(op)}});
  } else {
    all.push_back({Kind{}});
  }
}

Axes free_axes(const Type& type, Names paired, const Names& more) {
  paired.insert(paired.end(), more.begin(), more.end());
  return type.axes_without(paired);
}

}  // namespace

Constant::Constant(Type type, std::span<const std::byte> bytes) : type_(std::move(type)) {
  if (std::ssize(bytes) != type_.bytes()) {
    throw TypeError(TypeError::bad_attribute, "{} takes {} bytes, not {}", to_string(type_),
                    type_.bytes(), bytes.size());
  }
  const auto width = static_cast<size_t>(size_of(type_.dtype()));
  bytes_.assign(bytes.begin(), bytes.end());
  if (type_.dtype() == DType::i1) {
    for (std::byte& byte : bytes_) byte = std::min(byte, std::byte{1});
  }
  if (bytes_.empty() || std::ranges::equal(std::span(bytes_).subspan(width),
                                           std::span(bytes_).first(bytes_.size() - width))) {
    bytes_.resize(width);
  }
}

Constant::Constant(Axes axes, Scalar value)
    : type_(value.dtype, std::move(axes)), bytes_(size_of(value.dtype)) {
  if (value.dtype == DType::i1) value = value.cast(DType::i1);
  if (type_.elements() > 0) write_element(bytes_.data(), 0, value);
}

std::optional<Scalar> Constant::uniform() const {
  if (std::ssize(bytes_) != size_of(type_.dtype())) return std::nullopt;
  return read_element(bytes_.data(), type_.dtype(), 0);
}

HostTensor Constant::payload() const {
  HostTensor tensor(type_.dtype(), type_.shape());
  if (const std::optional<Scalar> value = uniform()) {
    fill_elements(tensor.bytes(), *value);
  } else {
    std::ranges::copy(bytes_, tensor.bytes().begin());
  }
  return tensor;
}

bool Constant::is_all_zero_bytes() const { return uniform() == Scalar{type_.dtype(), 0}; }

Scalar Reduce::identity(Op op, DType dtype) {
  if (op == sum || (op == max && dtype == DType::i1)) return {dtype, 0};
  return Scalar::from_double(dtype, op == max ? -HUGE_VAL : HUGE_VAL);
}

Axes DotGeneral::left_free(const Type& a) const { return free_axes(a, batch.left, contract.left); }

Axes DotGeneral::right_free(const Type& b) const {
  return free_axes(b, batch.right, contract.right);
}

bool Scan::operator==(const Scan& other) const {
  return length == other.length && *body == *other.body;
}

std::string_view mnemonic(const Operation& operation) {
  return std::visit(
      []<class Kind>(const Kind& kind) {
        if constexpr (std::is_same_v<Kind, Composite>) {
          return kind.definition->name;
        } else if constexpr (requires { Kind::kNames; }) {
          return Kind::kNames[kind.op];
        } else {
          return Kind::kName;
        }
      },
      operation.attributes);
}

const std::vector<Operation>& all_operations() {
  static const auto all = []<class... Kinds>(const std::variant<Kinds...>& /*attributes*/) {
    std::vector<Operation> found;
    (add_operations<Kinds>(found), ...);
    return found;
  }(Attributes());
  return all;
}

const Operation* find_operation(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operation*> found;
    for (const Operation& operation : all_operations()) found[mnemonic(operation)] = &operation;
    return found;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

Takes dtypes_taken(const Operation& operation) {
  return std::visit(
      []<class Kind>(const Kind& kind) {
        if constexpr (std::is_same_v<Kind, Composite>) {
          return kind.definition->dtypes;
        } else if constexpr (requires { kind.takes(); }) {
          return kind.takes();
        } else {
          return Takes::anything;
        }
      },
      operation.attributes);
}

bool includes(Takes takes, DType dtype) {
  if (is_storage_only(dtype)) return takes == Takes::anything;
  switch (takes) {
    case Takes::numbers: return dtype != DType::i1;
    case Takes::floats: return is_float(dtype);
    case Takes::integers: return is_integer(dtype);
    case Takes::bits: return !is_float(dtype);
    default: return true;
  }
}

bool accepts(std::string_view mnemonic, DType dtype) {
  return includes(dtypes_taken(*find_operation(mnemonic)), dtype);
}

std::vector<size_t> destinations(const Operation& operation, const Type& operand,
                                 const Type& result) {
  const auto* mapped = operation.as<BroadcastInDim>();
  return result.positions_of(mapped ? mapped->mapping : operand.names());
}

}  // namespace assay::tensor
