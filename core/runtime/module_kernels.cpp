// Finds the kernels in compiled CUDA code, without a driver.

#include <elf.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/runtime/kernel_signature.h"

namespace assay {
namespace {

/// Of a parameter whose width is all that is known.
uint8_t kinds_of_width(int64_t bytes) {
  using enum KernelParameter::Kind;
  if (bytes == 8) return pointer | integer | real;
  if (bytes == 4) return integer | real;
  return bytes < 4 ? integer : 0;
}

/// A mangled name knows more of the parameters than the code does, unless they are of a template's
/// types.
ModuleKernel named(std::string symbol, KernelSignature signature) {
  const std::string declaration = demangled(symbol);
  const size_t open = declaration.rfind('(');
  if (open == std::string::npos || !declaration.ends_with(')'))
    return {symbol, symbol, std::move(signature)};
  std::string name = declaration.substr(0, open);
  if (name.starts_with("void ")) name.erase(0, name.find(' ') + 1);
  KernelSignature typed =
      parse_cpp_parameters(declaration.substr(open + 1, declaration.size() - open - 2));
  for (size_t i = 0; typed.size() == signature.size() && i < typed.size(); ++i) {
    if (typed[i].bytes == signature[i].bytes) signature[i] = typed[i];
  }
  return {std::move(symbol), name, std::move(signature)};
}

std::string without_comments(std::string_view text) {
  std::string code;
  while (!text.empty()) {
    size_t skipped = 0;
    if (text.starts_with("//")) skipped = text.find('\n');
    if (text.starts_with("/*")) skipped = std::min(text.find("*/"), text.size()) + 2;
    if (text.starts_with('"')) skipped = std::min(text.find('"', 1), text.size()) + 1;
    code += skipped > 0 ? ' ' : text.front();
    text.remove_prefix(std::clamp<size_t>(skipped, 1, text.size()));
  }
  return code;
}

KernelParameter parse_ptx_parameter(std::string_view declaration) {
  if (declaration.find('[') != std::string_view::npos) return {"a structure"};
  for (const char letter : {'u', 's', 'b', 'f'}) {
    for (const int64_t bytes : {1, 2, 4, 8}) {
      const std::string type = fmt::format(".{}{}", letter, 8 * bytes);
      if (declaration.find(type) == std::string_view::npos) continue;
      uint8_t kinds = kinds_of_width(bytes);
      if (letter != 'b') kinds &= letter == 'f' ? KernelParameter::real : ~KernelParameter::real;
      if (declaration.find(".ptr") == std::string_view::npos) return {type, kinds, bytes};
      return {type + " .ptr", KernelParameter::pointer, bytes};
    }
  }
  return {std::string(trimmed(declaration))};
}

template <class Record>
Record read_record(std::string_view bytes, uint64_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Record))
    throw InputError("the cubin is cut short");
  Record record;
  std::memcpy(&record, bytes.data() + offset, sizeof record);
  return record;
}

std::string_view contents_of(std::string_view bytes, const Elf64_Shdr& section) {
  if (section.sh_offset > bytes.size() || bytes.size() - section.sh_offset < section.sh_size)
    throw InputError("the cubin is cut short");
  return bytes.substr(section.sh_offset, section.sh_size);
}

/// A kernel's .nv.info section is a list of attributes, one of them for each parameter.
KernelSignature parameters_in_attributes(std::string_view attributes) {
  struct Header {
    uint8_t format;
    uint8_t attribute;
    uint16_t size;
  };
  struct Parameter {
    uint32_t index;
    uint16_t ordinal;
    uint16_t offset;
    uint32_t fields;
  };
  constexpr uint8_t kSizedFormat = 4;
  constexpr uint8_t kParameterAttribute = 0x17;
  constexpr int kSizeField = 18;
  KernelSignature signature;
  for (size_t at = 0; at < attributes.size();) {
    const auto header = read_record<Header>(attributes, at);
    at += sizeof header;
    if (header.format != kSizedFormat) continue;
    if (header.attribute == kParameterAttribute) {
      const auto parameter = read_record<Parameter>(attributes, at);
      const int64_t bytes = parameter.fields >> kSizeField;
      signature.resize(std::max<size_t>(signature.size(), parameter.ordinal + 1));
      signature[parameter.ordinal] = {count_of(bytes, "byte"), kinds_of_width(bytes), bytes};
    }
    at += header.size;
  }
  return signature;
}

}  // namespace

std::vector<ModuleKernel> kernels_in_ptx(std::string_view text) {
  constexpr std::string_view kEntry = ".entry";
  const std::string code = without_comments(text);
  if (code.find(".version") == std::string::npos)
    throw InputError("it is not PTX: it has no .version");
  std::vector<ModuleKernel> kernels;
  for (size_t at = code.find(kEntry); at != std::string::npos; at = code.find(kEntry, at + 1)) {
    const std::string_view rest = std::string_view(code).substr(at + kEntry.size());
    const size_t open = rest.find_first_of("({.");
    if (open == std::string_view::npos) break;
    KernelSignature signature;
    const std::string_view list =
        rest[open] == '(' ? trimmed(rest.substr(open + 1, rest.find(')') - open - 1)) : "";
    for (const std::string_view declaration : split(list, ',')) {
      if (!list.empty()) signature.push_back(parse_ptx_parameter(declaration));
    }
    kernels.push_back(named(std::string(trimmed(rest.substr(0, open))), std::move(signature)));
  }
  return kernels;
}

std::vector<ModuleKernel> kernels_in_cubin(std::string_view bytes) {
  constexpr std::string_view kPrefix = ".nv.info.";
  if (!bytes.starts_with(ELFMAG) || read_record<Elf64_Ehdr>(bytes, 0).e_machine != EM_CUDA)
    throw InputError("it is not a cubin, as `nvcc -cubin` writes");
  const auto header = read_record<Elf64_Ehdr>(bytes, 0);
  const auto section = [&](size_t index) {
    return read_record<Elf64_Shdr>(bytes, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const std::string_view names = contents_of(bytes, section(header.e_shstrndx));
  std::vector<ModuleKernel> kernels;
  for (size_t i = 0; i < header.e_shnum; ++i) {
    std::string_view name = names.substr(std::min<size_t>(section(i).sh_name, names.size()));
    name = name.substr(0, name.find('\0'));
    if (name.starts_with(kPrefix)) {
      kernels.push_back(named(std::string(name.substr(kPrefix.size())),
                              parameters_in_attributes(contents_of(bytes, section(i)))));
    }
  }
  return kernels;
}

}  // namespace assay
