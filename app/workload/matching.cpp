#include "app/workload/matching.h"

#include <fnmatch.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/target_prefix.h"
#include "core/base/util/files.h"
#include "core/base/util/text.h"
#include "properties/subjects/catalog/catalog_subject.h"
#include "properties/subjects/catalog/maths_subject.h"
#include "properties/subjects/manifest/manifest_subject.h"
#include "properties/subjects/program/program_subject.h"

namespace assay {
namespace {

bool matches(const std::string& word, const Subject& subject) {
  return word == subject.op().name || glob_matches(word, subject.target());
}

std::string hint_for(const std::string& word, const Subjects& known) {
  std::vector<std::string> names = op_names();
  for (const auto& subject : known) names.emplace_back(short_target(subject->target()));
  const std::string hint = suggestion(short_target(word), names);
  return hint.ends_with('?') ? hint : "; `assay list` shows them";
}

bool is_source_file(const std::filesystem::path& path) {
  constexpr std::array kEndings{".cu", ".ptx", ".cubin", ".so"};
  return std::ranges::count(kEndings, lower_case(path.extension().string())) > 0;
}

Subjects load_program(const std::string& file, const Subjects& others) {
  const std::string text = read_text(file, tensor::kMaxTextBytes >> 20);
  Subjects subjects;
  try {
    for (const Tuning tuning : {Tuning::gpu, Tuning::cpu, Tuning::any})
      subjects.push_back(std::make_shared<ProgramSubject>(text, tuning));
  } catch (const tensor::ParseError& error) {
    throw InputError("{}:{}", file, error.what());
  }
  for (const auto& other : others) {
    if (other->target() == subjects.front()->target() && other->info().program_text != text)
      throw InputError("{}: another file's program is also named {:?}", file, other->op().name);
  }
  return subjects;
}

}  // namespace

bool glob_matches(const std::string& glob, const std::string& target) {
  return glob == target || fnmatch(glob.c_str(), target.c_str(), 0) == 0 ||
         fnmatch(glob.c_str(), std::string(short_target(target)).c_str(), 0) == 0;
}

bool is_program_file(const std::filesystem::path& path) {
  return fnmatch("*.tensor", path.c_str(), FNM_CASEFOLD) == 0;
}

Subjects match_subjects(const std::vector<std::string>& words, const Subjects& known) {
  Subjects matched;
  for (const std::string& word : words) {
    Subjects found = is_program_file(word) ? load_program(word, matched) : Subjects{};
    if (is_manifest_file(word)) found.push_back(manifest_subject(read_manifest(word)));
    if (found.empty() && is_source_file(word))
      throw InputError(
          "{0} needs a manifest, which `assay validate --init {0}` drafts; if it has a main, "
          "`assay sanitize {0}` needs none",
          word);
    std::ranges::copy_if(known, std::back_inserter(found),
                         [&](const auto& subject) { return matches(word, *subject); });
    if (found.empty()) found.push_back(find_subject(word, known));
    if (!found.front())
      throw Unavailable("{:?} matches no op or target{}", word, hint_for(word, known));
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
  if (auto subject = find_maths_subject(target)) return subject;
  return find_catalog_subject(target);
}

}  // namespace assay
