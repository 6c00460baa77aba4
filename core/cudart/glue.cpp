#include "core/cudart/glue.h"

#include <fmt/ranges.h>

#include "core/cudart/protocol.h"
#include "core/cudart/stand_in.h"

namespace assay::cudart {
namespace {

// A word holds its value in its low bytes.
constexpr const char* kPrelude = R"(#include <exception>
typedef unsigned long Word;
template <class T> static T from_word(Word word) { T value; __builtin_memcpy(&value, &word, sizeof value); return value; }
template <class T> static Word to_word(T value) { Word word = 0; __builtin_memcpy(&word, &value, sizeof value); return word; }
static const char* kept(const char* text) { static char copy[1024]; __builtin_strncpy(copy, text, sizeof copy - 1); return copy; }
)";

std::string type_of(const KernelParameter& parameter) {
  return parameter.may_be(KernelParameter::pointer) ? "void*" : parameter.type;
}

std::string thunk_for(const HostFunction& function, size_t number) {
  std::vector<std::string> parameters;
  std::vector<std::string> names;
  std::vector<std::string> arguments;
  for (const KernelParameter& parameter : function.parameters) {
    const size_t i = names.size();
    parameters.push_back(
        fmt::format("{} {}", type_of(parameter), names.emplace_back(fmt::format("a{}", i))));
    arguments.push_back(fmt::format("from_word<{}>(words[{}])", type_of(parameter), i));
  }
  // A label keeps the user's name from clashing with anything here.
  const bool is_entry = function.name == kEntryPointer;
  const std::string own = fmt::format("function{}", number);
  const std::string result = type_of(function.result);
  std::string text = fmt::format("extern {} ({}{})({}) asm(\"{}\");\n", result, is_entry ? "*" : "",
                                 own, fmt::join(parameters, ", "), function.name);
  if (is_entry) {
    text += fmt::format("extern \"C\" void {}({}) {{ {}({}); }}\n", kEntryFunction,
                        fmt::join(parameters, ", "), own, fmt::join(names, ", "));
  }
  const std::string call = fmt::format("{}({})", own, fmt::join(arguments, ", "));
  return text + fmt::format(R"(extern "C" const char* {}{}(const Word* words, Word* result) try {{
  {};
  return nullptr;
}} catch (const std::exception& error) {{
  return kept(error.what());
}} catch (...) {{
  return "one that is no std::exception";
}}
)",
                            kThunkPrefix, is_entry ? kEntryFunction : function.name,
                            result == "void" ? call : fmt::format("*result = to_word({})", call));
}

}  // namespace

std::string thunks_for(const std::vector<HostFunction>& functions) {
  std::string text = kPrelude;
  for (size_t i = 0; i < functions.size(); ++i) {
    if (functions[i].can_be_called()) text += thunk_for(functions[i], i);
  }
  return text;
}

std::string stand_ins_for(std::set<std::string> undefined) {
  // Relocatable device code is not linked here. Each file's is registered by itself.
  std::string text = "extern \"C\" {\nvoid** __cudaRegisterFatBinary(void*);\n";
  std::erase_if(undefined, [&](const std::string& symbol) {
    if (!symbol.starts_with("__cudaRegisterLinkedBinary")) return false;
    text += fmt::format(
        "void {}(void (*add)(void**), void* fatbin) {{ add(__cudaRegisterFatBinary(fatbin)); }}\n",
        symbol);
    return true;
  });
  return text + stubs_for(lacking_among(undefined)) + "}\n";
}

}  // namespace assay::cudart
