#include "core/kernel/print.h"

#include <fmt/ranges.h>

#include <cmath>

#include "core/base/util/enum_names.h"
#include "core/base/util/hash.h"

namespace assay::ir {
namespace {

struct Mnemonic {
  using Text = std::string;

  Text operator()(const LaunchId& op) const {
    constexpr auto kNames = enum_names<LaunchId::Kind>("thread_id", "block_id", "grid_size");
    return fmt::format("{}.{}", kNames[op.kind], name_of(op.dim));
  }
  Text operator()(const Unary& op) const { return Text(Unary::kNames[op.op]); }
  Text operator()(const Binary& op) const { return Text(Binary::kNames[op.op]); }
  Text operator()(const Compare& op) const {
    return Text(enum_names<Compare::Op>("lt", "le", "gt", "ge", "eq", "ne")[op.op]);
  }
  Text operator()(const Atomic& op) const {
    return fmt::format("atomic.{}", enum_names<Atomic::Op>("add", "min", "max")[op.op]);
  }
  Text operator()(const Shuffle& op) const {
    constexpr auto kNames = enum_names<Shuffle::Mode>("index", "up", "down", "butterfly");
    return fmt::format("shuffle.{}", kNames[op.mode]);
  }
  Text operator()(const Load& op) const { return op.aligned ? "load.aligned" : "load"; }
  Text operator()(const Store& op) const {
    return Text(op.aligned ? "store.aligned" : "store") + (op.streaming ? ".streaming" : "");
  }
  Text operator()(const LoadMatrices& op) const {
    return op.transposed ? "load_matrices.transposed" : "load_matrices";
  }
  Text operator()(const StartCopy& op) const { return fmt::format("start_copy.{}", op.lanes); }
  Text operator()(const AwaitCopies& op) const {
    return fmt::format("await_copies.{}", op.pending);
  }
  Text operator()(const Mma& /*op*/) const { return "mma"; }
  Text operator()(const Slice& op) const { return fmt::format("slice.{}", op.first); }
  Text operator()(const IsAligned& op) const { return fmt::format("is_aligned.{}", op.lanes); }
  Text operator()(const Constant& /*op*/) const { return "constant"; }
  Text operator()(const Argument& /*op*/) const { return "argument"; }
  Text operator()(const Fma& /*op*/) const { return "fma"; }
  Text operator()(const Select& /*op*/) const { return "select"; }
  Text operator()(const Cast& /*op*/) const { return "cast"; }
  Text operator()(const Splat& /*op*/) const { return "splat"; }
  Text operator()(const LaneIndex& /*op*/) const { return "lane_index"; }
  Text operator()(const Prefetch& /*op*/) const { return "prefetch"; }
  Text operator()(const Barrier& /*op*/) const { return "barrier"; }
  Text operator()(const Guard& /*op*/) const { return "guard"; }
  Text operator()(const Fold& /*op*/) const { return "fold"; }
};

std::string format_constant(Scalar value) {
  // NaNs differ in their bits, and the fingerprint must see that.
  return std::isnan(value.to_double()) ? fmt::format("nan({:#x})", value.bits) : to_string(value);
}

std::string format_grid(const GridRule& rule) {
  std::string text = rule.axis;
  if (rule.extent) text += fmt::format("{}{}", text.empty() ? "" : "=", *rule.extent);
  if (rule.per_block != 1) text = fmt::format("ceil_div({}, {})", text, rule.per_block);
  if (rule.min_blocks > 0) text = fmt::format("max({}, {})", text, rule.min_blocks);
  return rule.max_blocks ? fmt::format("min({}, {})", text, *rule.max_blocks) : text;
}

class Printer {
 public:
  explicit Printer(const Kernel& kernel) : kernel_(kernel) {}

  std::string print() {
    print_interface();
    text_ += "{\n";
    print_region(kernel_.body, 1);
    return text_ + "}\n";
  }

 private:
  void print_interface() {
    std::vector<std::string> parameters;
    for (const Parameter& parameter : kernel_.parameters) {
      parameters.push_back(fmt::format("{}: {}{}", parameter.name, name_of(parameter.dtype),
                                       parameter.is_buffer ? "[]" : ""));
    }
    text_ += fmt::format("kernel {}({})\n", kernel_.name, fmt::join(parameters, ", "));
    const LaunchRule& launch = kernel_.launch;
    text_ += fmt::format("  grid {}, {}, {}\n  block {}\n", format_grid(launch.grid[0]),
                         format_grid(launch.grid[1]), format_grid(launch.grid[2]),
                         to_string(launch.block));
    if (launch.passes > 1)
      text_ +=
          fmt::format("  passes {}, with {} partials a tile\n", launch.passes, launch.partials);
    for (const SizeBound& size : launch.sizes) {
      text_ += fmt::format("  size {} <= {}\n", size.name, size.max);
    }
    for (const SharedBuffer& buffer : kernel_.shared) {
      text_ += fmt::format("  shared {}: {}[{}] at byte {}\n", buffer.name, name_of(buffer.dtype),
                           buffer.elements, buffer.offset);
    }
  }

  void print_region(const Region& region, size_t depth) {
    const std::string indent(2 * depth, ' ');
    for (const Instruction& instruction : region.instructions) {
      text_ += indent;
      if (!instruction.results.empty()) text_ += definitions(instruction.results) + " = ";
      text_ += mnemonic(instruction.operation) + subject(instruction) + uses(instruction.operands);
      print_nested(instruction, depth);
      text_ += '\n';
    }
    if (!region.yields.empty()) text_ += fmt::format("{}yield{}\n", indent, uses(region.yields));
  }

  void print_nested(const Instruction& instruction, size_t depth) {
    for (const Region& region : instruction.regions) {
      if (&region != &instruction.regions.front()) {
        if (region.instructions.empty() && region.yields.empty()) continue;
        text_ += " else";
      }
      if (!region.parameters.empty()) text_ += fmt::format(" ({})", definitions(region.parameters));
      text_ += " {\n";
      print_region(region, depth + 1);
      text_ += std::string(2 * depth, ' ') + "}";
    }
  }

  /// The constant, parameter or buffer that the instruction names.
  std::string subject(const Instruction& instruction) const {
    return std::visit(
        [&]<class Op>(const Op& op) -> std::string {
          if constexpr (std::is_same_v<Op, Constant>) {
            return " " + format_constant({kernel_.type_of(instruction.results[0]).dtype, op.bits});
          } else if constexpr (std::is_same_v<Op, Argument>) {
            return " " + kernel_.parameters.at(op.parameter).name;
          } else if constexpr (std::is_same_v<Op, StartCopy>) {
            return fmt::format(" {} from {}", kernel_.name_of(op.buffer),
                               kernel_.name_of(op.source));
          } else if constexpr (requires { op.buffer; }) {
            return " " + kernel_.name_of(op.buffer);
          } else {
            return "";
          }
        },
        instruction.operation);
  }

  std::string definitions(const std::vector<ValueId>& values) const {
    std::string text;
    for (const ValueId value : values) {
      text += fmt::format("{}%{}: {}", text.empty() ? "" : ", ", value,
                          to_string(kernel_.type_of(value)));
    }
    return text;
  }

  static std::string uses(const std::vector<ValueId>& values) {
    return values.empty() ? "" : fmt::format(" %{}", fmt::join(values, ", %"));
  }

  const Kernel& kernel_;
  std::string text_;
};

}  // namespace

std::string to_string(Type type) {
  if (type.lanes == 1) return std::string(name_of(type.dtype));
  return fmt::format("{}x{}", name_of(type.dtype), type.lanes);
}

std::string mnemonic(const Operation& operation) { return std::visit(Mnemonic(), operation); }

std::string to_string(const Kernel& kernel) { return Printer(kernel).print(); }

std::string fingerprint(const Kernel& kernel) { return digest(to_string(kernel)); }

}  // namespace assay::ir
