#include <algorithm>

#include "core/base/error.h"
#include "core/catalog/catalog.h"
#include "core/catalog/families.h"

namespace assay {
namespace {

std::deque<Family>& family_table() {
  static std::deque<Family> families = [] {
    std::deque<Family> all;
    for (std::vector<Family>& file : families_by_file())
      std::ranges::move(file, std::back_inserter(all));
    const std::vector<std::string> ops = op_names();
    std::ranges::sort(all, {}, [&](const Family& family) {
      return std::ranges::find(ops, family.signature().name);
    });
    return all;
  }();
  return families;
}

}  // namespace

const std::deque<Family>& all_families() { return family_table(); }

const Family& family_of(std::string_view op) {
  const auto family = std::ranges::find(all_families(), op, &Family::op);
  if (family == all_families().end()) throw InputError("the catalog has no op named '{}'", op);
  return *family;
}

void put_family(Family family) {
  std::deque<Family>& all = family_table();
  if (const auto old = std::ranges::find(all, family.op, &Family::op); old != all.end()) {
    *old = std::move(family);
  } else {
    all.push_back(std::move(family));
  }
}

}  // namespace assay
