// Finds the kernels in compiled CUDA code, without a driver.

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "core/base/error.h"
#include "core/base/util/text.h"
#include "core/device/toolkit/kernel_signature.h"
#include "core/ptx/lexer.h"

namespace assay {
namespace {

/// CUDA allows 32,764 bytes of them.
constexpr size_t kMostKernelParameters = 32764;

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

KernelParameter parse_ptx_parameter(std::span<const ptx::Token> words) {
  const auto has = [&](std::string_view text) {
    return std::ranges::count(words, text, &ptx::Token::text) > 0;
  };
  if (has("[")) return {"a structure"};
  for (const ptx::Token& word : words) {
    const auto type = ptx::Type::named(word.text.substr(1));
    if (word.kind != ptx::Token::directive || !type) continue;
    const std::string name(word.text);
    if (has(".ptr")) return {name + " .ptr", KernelParameter::pointer, type->bytes()};
    uint8_t kinds = kinds_of_width(type->bytes());
    if (type->kind != ptx::Type::untyped)
      kinds &= type->is_float() ? KernelParameter::real : ~KernelParameter::real;
    return {name, kinds, type->bytes()};
  }
  return {"of an unknown type"};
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

/// Calls visit(attribute, offset) for each attribute in a .nv.info section that has a record.
template <class Visit>
void for_each_attribute(std::string_view attributes, const Visit& visit) {
  struct Header {
    uint8_t format;
    uint8_t attribute;
    uint16_t size;
  };
  constexpr uint8_t kSizedFormat = 4;
  for (size_t at = 0; at < attributes.size();) {
    const auto header = read_record<Header>(attributes, at);
    at += sizeof header;
    if (header.format != kSizedFormat) continue;
    visit(header.attribute, at);
    at += header.size;
  }
}

/// A kernel's own section has an attribute for each parameter.
KernelSignature parameters_in_attributes(std::string_view attributes) {
  struct Parameter {
    uint32_t index;
    uint16_t ordinal;
    uint16_t offset;
    uint32_t fields;
  };
  constexpr uint8_t kParameterAttribute = 0x17;
  constexpr int kSizeField = 18;
  KernelSignature signature;
  for_each_attribute(attributes, [&](uint8_t attribute, size_t at) {
    if (attribute != kParameterAttribute) return;
    const auto parameter = read_record<Parameter>(attributes, at);
    if (parameter.ordinal >= attributes.size() / sizeof parameter)
      throw InputError("the cubin is damaged: a kernel's parameters are misnumbered");
    const int64_t bytes = parameter.fields >> kSizeField;
    signature.resize(std::max<size_t>(signature.size(), parameter.ordinal + 1));
    signature[parameter.ordinal] = {count_of(bytes, "byte"), kinds_of_width(bytes), bytes};
  });
  return signature;
}

/// The text from that offset on. It may have no NUL.
std::string_view text_from(std::string_view table, size_t offset) {
  return table.substr(std::min(offset, table.size()));
}

class Cubin {
 public:
  explicit Cubin(std::string_view bytes) : bytes_(bytes) {
    if (!bytes.starts_with(ELFMAG) || read_record<Elf64_Ehdr>(bytes, 0).e_machine != EM_CUDA)
      throw InputError("it is not a cubin, as `nvcc -cubin` writes");
    header_ = read_record<Elf64_Ehdr>(bytes, 0);
  }

  Elf64_Shdr section(size_t index) const {
    return read_record<Elf64_Shdr>(bytes_, header_.e_shoff + index * sizeof(Elf64_Shdr));
  }
  std::string_view contents(size_t index) const { return contents_of(bytes_, section(index)); }

  /// Calls visit(rest of its name, index) for each section whose name starts so.
  template <class Visit>
  void for_each_section(std::string_view prefix, const Visit& visit) const {
    const std::string_view names = contents(header_.e_shstrndx);
    size_t bytes_read = 0;
    for (size_t i = 0; i < header_.e_shnum; ++i) {
      std::string_view name = text_from(names, section(i).sh_name);
      if (!name.starts_with(prefix)) continue;
      name = name.substr(0, name.find('\0'));
      bytes_read += name.size() + contents(i).size();
      if (bytes_read > bytes_.size())
        throw InputError("the cubin is damaged: its sections overlap");
      visit(name.substr(prefix.size()), i);
    }
  }

 private:
  std::string_view bytes_;
  Elf64_Ehdr header_{};
};

}  // namespace

// It reads no more than the entries' heads, as the driver may know syntax that the parser does not.
std::vector<ModuleKernel> kernels_in_ptx(std::string_view text) {
  const std::vector<ptx::Token> tokens = ptx::tokenize(text);
  if (std::ranges::count(tokens, ".version", &ptx::Token::text) == 0)
    throw InputError("it is not PTX: it has no .version");
  const auto ends_parameter = [](const ptx::Token& token) {
    return token.text == "," || token.text == ")" || token.kind == ptx::Token::end;
  };
  std::vector<ModuleKernel> kernels;
  for (auto at = tokens.begin(); at + 2 < tokens.end(); ++at) {
    if (at->text != ".entry") continue;
    KernelSignature signature;
    auto mark = at + 2;
    while (mark->text == (signature.empty() ? "(" : ",") && mark[1].text != ")") {
      if (signature.size() == kMostKernelParameters)
        throw InputError("a kernel is over the limit of {} parameters", kMostKernelParameters);
      const auto end = std::find_if(mark + 1, tokens.end(), ends_parameter);
      signature.push_back(parse_ptx_parameter({mark + 1, end}));
      mark = end;
    }
    kernels.push_back(named(std::string(at[1].text), std::move(signature)));
    at = mark - 1;
  }
  return kernels;
}

std::vector<ModuleKernel> kernels_in_cubin(std::string_view bytes) {
  const Cubin cubin(bytes);
  std::vector<ModuleKernel> kernels;
  cubin.for_each_section(".nv.info.", [&](std::string_view name, size_t index) {
    kernels.push_back(named(std::string(name), parameters_in_attributes(cubin.contents(index))));
  });
  return kernels;
}

std::map<std::string, int> registers_in_cubin(std::string_view bytes) {
  struct Count {
    uint32_t symbol;
    uint32_t registers;
  };
  constexpr uint8_t kRegistersAttribute = 0x2f;
  constexpr size_t kLongestSymbol = size_t{1} << 16;
  constexpr uint32_t kMostRegisters = 255;
  const Cubin cubin(bytes);
  std::map<std::string, int> registers;
  cubin.for_each_section(".nv.info", [&](std::string_view rest, size_t index) {
    const std::string_view attributes = rest.empty() ? cubin.contents(index) : "";
    const size_t table = cubin.section(index).sh_link;
    for_each_attribute(attributes, [&](uint8_t attribute, size_t at) {
      if (attribute != kRegistersAttribute) return;
      const auto count = read_record<Count>(attributes, at);
      const auto symbol =
          read_record<Elf64_Sym>(cubin.contents(table), count.symbol * sizeof(Elf64_Sym));
      const std::string_view name =
          text_from(cubin.contents(cubin.section(table).sh_link), symbol.st_name)
              .substr(0, kLongestSymbol);
      registers[std::string(name.substr(0, name.find('\0')))] =
          static_cast<int>(std::min(count.registers, kMostRegisters));
    });
  });
  return registers;
}

}  // namespace assay
