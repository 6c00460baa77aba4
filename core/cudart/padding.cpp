#include "core/cudart/padding.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "core/cudart/debug_file.h"

namespace assay::cudart {
namespace {

using Holes = DebugFile::Holes;

constexpr Dwarf_Word kLargestStructure = 1 << 16;
/// It is shorter than the widest alignment that is usual.
constexpr int kLongestPadding = 63;

/// 0 if it has none.
Dwarf_Word number_in(Dwarf_Die& owner, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&owner, name, &attribute), &number);
  return number;
}

bool is_structure(int tag) {
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

Holes holes_of(Dwarf_Die type);

/// Of a member, or of an array's element.
Holes holes_in_type_of(Dwarf_Die& owner) {
  Dwarf_Die type;
  return find_type(owner, type) ? holes_of(type) : Holes();
}

/// A union may be unwritten beyond its smallest member.
Holes holes_of_structure(Dwarf_Die& type, size_t bytes) {
  std::vector<int> covers(bytes);
  int members = 0;
  for (Dwarf_Die& member : children_of(type)) {
    if ((dwarf_tag(&member) != DW_TAG_member && dwarf_tag(&member) != DW_TAG_inheritance) ||
        dwarf_hasattr(&member, DW_AT_declaration) != 0)
      continue;
    const int bits = dwarf_bitsize(&member);
    const Dwarf_Word first_bit = number_in(member, DW_AT_data_bit_offset);
    const Dwarf_Word offset = number_in(member, DW_AT_data_member_location) + first_bit / 8;
    const Holes own = bits > 0 ? Holes((first_bit % 8 + bits + 7) / 8) : holes_in_type_of(member);
    for (size_t i = 0; i < own.size() && offset + i < bytes; ++i)
      covers[offset + i] += own[i] ? 0 : 1;
    ++members;
  }
  const int needed = dwarf_tag(&type) == DW_TAG_union_type ? members : 1;
  Holes holes;
  for (const int count : covers) holes.push_back(count < needed);
  return holes;
}

Holes holes_of(Dwarf_Die type) {
  Dwarf_Word bytes = 0;
  if (dwarf_peel_type(&type, &type) != 0 || dwarf_aggregate_size(&type, &bytes) != 0 ||
      bytes > kLargestStructure)
    return {};
  if (is_structure(dwarf_tag(&type))) return holes_of_structure(type, bytes);
  Holes holes(bytes);
  const Holes element = dwarf_tag(&type) == DW_TAG_array_type ? holes_in_type_of(type) : Holes();
  for (size_t i = 0; !element.empty() && i < bytes; ++i) holes[i] = element[i % element.size()];
  return holes;
}

/// The libraries have thousands of other structures, among which any gaps would find a match.
bool may_hold_data(Dwarf_Die& type) {
  constexpr std::array kRecords{"pair<", "tuple<", "optional<", "variant<", "KeyValuePair<"};
  const std::string_view name = dwarf_diename(&type) != nullptr ? dwarf_diename(&type) : "";
  if (std::ranges::any_of(kRecords, [&](const char* own) { return name.starts_with(own); }))
    return true;
  const char* file = dwarf_decl_file(&type);
  return file != nullptr && !is_machinery(file) && !name.starts_with("cuda") &&
         !name.starts_with("CU") && !name.starts_with('_');
}

void add_padded_structures(Dwarf_Die& scope, std::set<Holes>& all) {
  for (Dwarf_Die& child : children_of(scope)) {
    if (is_structure(dwarf_tag(&child)) && may_hold_data(child)) {
      const Holes holes = holes_of(child);
      // A functor or a tag has nothing else.
      if (std::set<bool>(holes.begin(), holes.end()).size() == 2) all.insert(holes);
    }
    add_padded_structures(child, all);
  }
}

bool fits(const std::vector<bool>& is_gap, const Holes& holes) {
  if (is_gap.size() % holes.size() != 0) return false;
  for (size_t at = 0; at < is_gap.size(); ++at) {
    if (is_gap[at] && !holes[at % holes.size()]) return false;
  }
  return true;
}

}  // namespace

bool DebugFile::has_types_at(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  Dwarf_Die unit;
  return dwarf_ != nullptr && dwarf_addrdie(dwarf_, address, &unit) != nullptr &&
         std::ranges::any_of(children_of(unit),
                             [](Dwarf_Die own) { return dwarf_tag(&own) == DW_TAG_base_type; });
}

const std::set<Holes>& DebugFile::padded_structures() {
  const std::scoped_lock lock(mutex_);
  if (padded_structures_) return *padded_structures_;
  std::set<Holes>& all = padded_structures_.emplace();
  Dwarf_Die root;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf_, unit, &unit, nullptr, nullptr, &root, nullptr) == 0;)
    add_padded_structures(root, all);
  return all;
}

IsPadding judge_gaps(const std::vector<bool>& is_gap, const std::vector<CodeAddress>& callers) {
  bool has_types = false;
  for (const auto& [name, offset] : callers) {
    const std::shared_ptr<DebugFile> file = DebugFile::of(name);
    if (!file->has_types_at(offset)) continue;
    has_types = true;
    if (std::ranges::any_of(file->padded_structures(),
                            [&](const Holes& holes) { return fits(is_gap, holes); }))
      return IsPadding::yes;
  }
  const bool is_too_long =
      std::search_n(is_gap.begin(), is_gap.end(), kLongestPadding + 1, true) != is_gap.end();
  return has_types || is_gap.front() || is_too_long ? IsPadding::no : IsPadding::unknown;
}

}  // namespace assay::cudart
