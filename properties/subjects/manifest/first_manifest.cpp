#include "properties/subjects/manifest/first_manifest.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>
#include <set>

#include "core/base/util/text.h"

namespace assay {
namespace {

bool mentions(const std::string& text, std::string_view word) {
  return text.find(word) != std::string::npos;
}

/// TOML's strings are JSON's.
std::string as_string(const std::string& text) { return nlohmann::json(as_utf8(text)).dump(); }

DType guess_dtype(const Declaration& function) {
  for (const Declaration::Parameter& parameter : function.parameters) {
    if (mentions(parameter.type, "bfloat16")) return DType::bf16;
    if (mentions(parameter.type, "half")) return DType::f16;
  }
  return DType::f32;
}

/// Hands out the op's names to the parameters. One that has such a name itself keeps it, and the
/// others take what is left of their kind, in order.
class ArgumentGuesser {
 public:
  ArgumentGuesser(const Declaration& function, const OpSignature* op) : function_(function) {
    if (op == nullptr) return;
    for (const BufferSpec& buffer : op->buffers)
      add(is_result(buffer.role) ? results_ : inputs_, buffer.name);
    for (const ScalarSpec& scalar : op->scalars) add(scalars_, scalar.name);
    for (const SizeSpec& size : op->sizes) add(sizes_, size.name);
  }

  std::string guess(const Declaration::Parameter& parameter) {
    if (mentions(parameter.type, "cudaStream_t")) return "stream";
    std::string name = lower_case(parameter.name);
    if (known_.contains(name)) return name;
    std::deque<std::string>* left = &sizes_;
    if (mentions(parameter.type, "*")) {
      const bool is_input = mentions(parameter.type, "const") || results_.empty() ||
                            name.starts_with("in") || name == "x";
      left = is_input ? &inputs_ : &results_;
    } else if (mentions(parameter.type, "float") || mentions(parameter.type, "double")) {
      left = &scalars_;
    }
    if (left->empty()) return parameter.name;
    std::string taken = std::move(left->front());
    left->pop_front();
    return taken;
  }

 private:
  void add(std::deque<std::string>& left, const std::string& name) {
    known_.insert(name);
    if (std::ranges::none_of(function_.parameters, [&](const Declaration::Parameter& own) {
          return lower_case(own.name) == name;
        }))
      left.push_back(name);
  }

  const Declaration& function_;
  std::set<std::string> known_;
  std::deque<std::string> results_;
  std::deque<std::string> inputs_;
  std::deque<std::string> scalars_;
  std::deque<std::string> sizes_;
};

/// Each number among a template's parameters becomes a knob, which is added to `domain`.
std::string entry_for(const Declaration& function, DType dtype, std::string& domain) {
  std::vector<std::string> arguments;
  for (const auto& [type, name] : function.template_parameters) {
    if (type == "typename" || type == "class") {
      arguments.emplace_back(info_of(dtype).cuda_name);
      continue;
    }
    arguments.push_back("{" + name + "}");
    domain += fmt::format("{} = {}  # A guess.\n", name, type == "bool" ? "[0, 1]" : "[128]");
  }
  return arguments.empty() ? function.name
                           : fmt::format("{}<{}>", function.name, fmt::join(arguments, ", "));
}

/// A block for each row, or a thread for each element.
std::string guess_grid(const OpSignature* op) {
  if (op == nullptr) return "1";
  const auto& axes = op->main_input().axes;
  return axes.size() > 1 ? axes.front() : fmt::format("ceil_div({}, 128)", axes.front());
}

}  // namespace

const OpSignature* guess_op(const Declaration& function) {
  const auto letters = [](const std::string& text) {
    std::string own = lower_case(text);
    std::erase(own, '_');
    return own;
  };
  const std::string name = letters(function.name);
  std::string best = mentions(name, "gemm") ? "matmul" : "";
  for (const std::string& op : op_names()) {
    if (op.size() > best.size() && mentions(name, letters(op))) best = op;
  }
  return best.empty() ? nullptr : &op_named(best);
}

std::string draft_manifest(const Declaration& function, const OpSignature* op,
                           std::optional<DType> dtype, const std::string& source) {
  const DType storage = dtype.value_or(guess_dtype(function));
  std::string domain;
  for (const SizeSpec& size : op ? op->sizes : std::vector<SizeSpec>()) {
    if (!size.default_value) domain += fmt::format("{} = {{ min = 1, max = 4096 }}\n", size.name);
  }
  const std::string entry = entry_for(function, storage, domain);
  ArgumentGuesser guesser(function, op);
  std::vector<std::string> arguments;
  for (const Declaration::Parameter& parameter : function.parameters)
    arguments.push_back(as_string(guesser.guess(parameter)));
  for (const ScalarSpec& scalar : op ? op->scalars : std::vector<ScalarSpec>()) {
    if (std::ranges::count(arguments, as_string(scalar.name)) == 0)
      domain += fmt::format("{} = {}  # A guess at the value that is built in.\n", scalar.name,
                            scalar.default_value.value_or(1));
  }

  const std::string reference = op ? fmt::format("op = \"{}\"\n", op->name)
                                   : "# Name the op that it computes, or give a tensor program as "
                                     "program = \"FILE.tensor\".\nop = \"\"\n";
  const std::string launch =
      function.is_kernel
          ? fmt::format(
                "# A guess. Launch it as your host code does.\ngrid = [\"{}\"]\nblock = [128]\n",
                guess_grid(op))
          : "";
  return fmt::format(R"({}dtype = "{}"
source = {}
entry = {}
# Check these against {}.
args = [{}]
{}
# What it may assume. By default it may assume nothing.
# require = []
# alignment = 16
# values = "finite"
# accuracy = "fast"

[domain]
{})",
                     reference, name_of(storage), as_string(source), as_string(entry),
                     printable(function.spelling()), fmt::join(arguments, ", "), launch, domain);
}

}  // namespace assay
