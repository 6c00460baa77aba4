#include "core/tensor/operation.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/program.h"

namespace assay::tensor {
namespace {

/// In the order of Attributes. A kind with several operations has none.
constexpr std::array<std::string_view, std::variant_size_v<Attributes>> kKindNames{
    "parameter",
    "constant",
    "",
    "",
    "",
    "select",
    "iota",
    "broadcast",
    "broadcast_in_dim",
    "reshape",
    "transpose",
    "",
    "gather",
    "scatter_add",
    "sparse_cross_entropy",
    "dot_general",
    "custom_call",
    "scan",
    "projection"};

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
      [&]<class Kind>(const Kind& kind) {
        if constexpr (requires { Kind::kNames; }) {
          return Kind::kNames[kind.op];
        } else {
          return kKindNames.at(operation.attributes.index());
        }
      },
      operation.attributes);
}

std::vector<std::string_view> all_mnemonics() {
  std::vector<std::string_view> all;
  const auto append = [&](const auto& names) {
    std::ranges::copy_if(names, std::back_inserter(all), [](auto name) { return !name.empty(); });
  };
  append(Unary::kNames.names);
  append(Binary::kNames.names);
  append(Compare::kNames.names);
  append(Reduce::kNames.names);
  append(kKindNames);
  return all;
}

bool accepts(std::string_view mnemonic, DType dtype) {
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, mnemonic) > 0;
  };
  if (is_among({"exp", "log", "sqrt", "tanh", "sin", "cos", "tan", "pow", "sparse_cross_entropy"}))
    return is_float(dtype);
  return dtype != DType::i1 || !is_among({"neg", "abs", "add", "sub", "mul", "div", "iota",
                                          "reduce_sum", "scatter_add", "dot_general"});
}

std::vector<size_t> destinations(const Operation& operation, const Type& operand,
                                 const Type& result) {
  const auto* mapped = operation.as<BroadcastInDim>();
  return result.positions_of(mapped ? mapped->mapping : operand.names());
}

}  // namespace assay::tensor
