#include "app/matching.h"

#include <fnmatch.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/target_prefix.h"
#include "properties/catalog_subject.h"

namespace assay {
namespace {

bool matches(const std::string& word, const Subject& subject) {
  const auto fits = [&](std::string_view target) {
    return fnmatch(word.c_str(), std::string(target).c_str(), 0) == 0;
  };
  return word == subject.op().name || fits(subject.target()) ||
         fits(short_target(subject.target()));
}

}  // namespace

Subjects match_subjects(const std::vector<std::string>& words, const Subjects& known) {
  if (words.empty()) return known;
  Subjects matched;
  for (const std::string& word : words) {
    Subjects found;
    std::ranges::copy_if(known, std::back_inserter(found),
                         [&](const auto& subject) { return matches(word, *subject); });
    if (found.empty()) found.push_back(find_subject(word, known));
    if (!found.front())
      throw Unavailable("{:?} matches no op or target; `assay list` shows them", word);
    for (const auto& subject : found) {
      if (std::ranges::count(matched, subject->target(), &Subject::target) == 0)
        matched.push_back(subject);
    }
  }
  return matched;
}

std::shared_ptr<const Subject> find_subject(std::string_view target, const Subjects& known) {
  for (const auto& subject : known) {
    if (short_target(subject->target()) == short_target(target)) return subject;
  }
  return find_catalog_subject(target);
}

}  // namespace assay
