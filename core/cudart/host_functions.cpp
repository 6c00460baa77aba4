#include "core/cudart/host_functions.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "core/base/error.h"
#include "core/base/util/text.h"
#include "core/cudart/debug_file.h"

namespace assay::cudart {
namespace {

std::string name_of_number(Dwarf_Die& type) {
  Dwarf_Attribute attribute;
  Dwarf_Word encoding = DW_ATE_signed;
  dwarf_formudata(dwarf_attr(&type, DW_AT_encoding, &attribute), &encoding);
  const int bytes = dwarf_bytesize(&type);
  const bool is_unsigned = encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char;
  const bool is_integer =
      is_unsigned || encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
  if (!is_integer || bytes < 1 || bytes > 8)
    return dwarf_diename(&type) ? dwarf_diename(&type) : "?";
  constexpr std::array kNames{"char", "short", "int", "long"};
  return std::string(is_unsigned ? "unsigned " : "") +
         kNames.at(std::countr_zero(static_cast<unsigned>(bytes)));
}

/// The type that a parameter or a function has, as the demangler would spell it.
std::string spell_type_of(Dwarf_Die owner, bool keeps_const = false) {
  Dwarf_Die type;
  if (!find_type(owner, type)) return "void";
  switch (dwarf_tag(&type)) {
    case DW_TAG_const_type: return spell_type_of(type) + (keeps_const ? " const" : "");
    case DW_TAG_typedef:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type: return spell_type_of(type, keeps_const);
    case DW_TAG_reference_type: return spell_type_of(type, true) + "&";
    case DW_TAG_pointer_type: return spell_type_of(type, true) + "*";
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type: return name_of_number(type);
    default: return dwarf_diename(&type) ? dwarf_diename(&type) : "struct";
  }
}

KernelParameter parameter_of(const Dwarf_Die& owner) {
  return parse_cpp_parameters(spell_type_of(owner)).front();
}

HostFunction read_function(std::string name, Dwarf_Die function) {
  HostFunction own{std::move(name), {}, parameter_of(function)};
  for (Dwarf_Die& child : children_of(function)) {
    if (dwarf_tag(&child) == DW_TAG_formal_parameter) {
      own.parameters.push_back(parameter_of(child));
      own.names.emplace_back(dwarf_diename(&child) ? dwarf_diename(&child) : "");
    }
    if (dwarf_tag(&child) == DW_TAG_unspecified_parameters) own.parameters.push_back({"..."});
  }
  return own;
}

void add_functions(Dwarf_Die& scope, ObjectFile& object) {
  for (Dwarf_Die& child : children_of(scope)) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_namespace) add_functions(child, object);
    const char* name = dwarf_diename(&child);
    if (name == nullptr || !object.defined.contains(name) ||
        dwarf_hasattr(&child, DW_AT_external) == 0 ||
        dwarf_hasattr(&child, DW_AT_linkage_name) != 0 ||
        std::ranges::count(object.functions, name, &HostFunction::name) > 0)
      continue;
    if (tag == DW_TAG_subprogram && std::string_view(name) != "main")
      object.functions.push_back(read_function(name, child));
    Dwarf_Die type;
    if (std::string_view(name) == kEntryPointer && find_type(child, type) &&
        dwarf_peel_type(&type, &type) == 0 && find_type(type, type) &&
        dwarf_tag(&type) == DW_TAG_subroutine_type)
      object.functions.push_back(read_function(name, type));
  }
}

bool is_writable(const GElf_Sym& symbol, Elf* elf, GElf_Word section) {
  const int type = GELF_ST_TYPE(symbol.st_info);
  GElf_Shdr header;
  return (type == STT_OBJECT || type == STT_TLS) &&
         gelf_getshdr(elf_getscn(elf, section), &header) != nullptr &&
         (header.sh_flags & SHF_WRITE) != 0;
}

/// To take a variable for the user's wrongly costs only time.
bool is_users(const std::string& symbol) {
  constexpr std::array kOthers{
      "std::",   "cuda::",       "cub::",          "thrust::",
      "nvtx3::", "nvtxGlobals_", "nvtxInitialize", "InitializeInjectionNvtx",
      "DW.ref.", kEntryPointer};
  std::string name = demangled(symbol);
  if (name.empty()) name = symbol;
  const std::string_view own = std::string_view(name).substr(name.rfind(':') + 1);
  const auto starts = [&](const char* start) { return name.starts_with(start); };
  return !own.starts_with("__") && name.find(" for ") == std::string::npos &&
         std::ranges::none_of(kOthers, starts);
}

}  // namespace

bool HostFunction::can_be_called() const {
  return (result.kinds != 0 || result.type == "void") &&
         std::ranges::count(parameters, 0, &KernelParameter::kinds) == 0;
}

ObjectFile ObjectFile::read(const std::filesystem::path& file) {
  // Debug information is taken from the file itself, and sought nowhere else.
  static const Dwfl_Callbacks callbacks{
      .find_debuginfo = [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                           GElf_Word, char**) { return -1; },
      .section_address = dwfl_offline_section_address};
  const std::unique_ptr<Dwfl, void (*)(Dwfl*)> session(dwfl_begin(&callbacks), dwfl_end);
  Dwfl_Module* module = dwfl_report_offline(session.get(), "", file.c_str(), -1);
  if (module == nullptr || dwfl_report_end(session.get(), nullptr, nullptr) != 0)
    throw Unavailable("cannot read {}: {}", file.string(), dwfl_errmsg(-1));

  ObjectFile object;
  for (int i = 0; i < dwfl_module_getsymtab(module); ++i) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    GElf_Word section = 0;
    Elf* elf = nullptr;
    const char* name =
        dwfl_module_getsym_info(module, i, &symbol, &address, &section, &elf, nullptr);
    if (name == nullptr) continue;
    if (GELF_ST_BIND(symbol.st_info) != STB_LOCAL)
      (symbol.st_shndx == SHN_UNDEF ? object.undefined : object.defined).insert(name);
    object.has_statics =
        object.has_statics || (is_writable(symbol, elf, section) && is_users(name));
  }
  Dwarf_Addr bias = 0;
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;)
    add_functions(*unit, object);
  return object;
}

}  // namespace assay::cudart
