#include "properties/identity.h"

#include <fmt/ranges.h>

#include <cctype>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "properties/case_source.h"
#include "properties/catalog_subject.h"
#include "properties/outside/outside_subject.h"

namespace assay {
namespace {

std::string describe_code(const Subject& subject, const Case& test) {
  std::string text;
  for (const Step& step : subject.plan(test).steps) {
    const auto* outside = std::get_if<OutsideCode>(&step.code);
    text += outside ? (*outside)->fingerprint : step.program().fingerprint();
    text += to_string(step.launch);
  }
  return text;
}

/// Up to the first colon or comma that follows a few words, without numbers or what is in brackets.
std::string leading_words(std::string_view message) {
  constexpr size_t kFewest = 12;
  std::string words;
  int depth = 0;
  for (const char c : message) {
    if (c == '(' || c == '[') ++depth;
    if (depth == 0 && (c == ':' || c == ',' || c == '\n') && words.size() >= kFewest) break;
    if (depth == 0 && std::isalpha(static_cast<unsigned char>(c)) != 0) words += c;
    if (c == ')' || c == ']') --depth;
  }
  return words;
}

}  // namespace

std::string family_name(const Subject& subject) {
  return subject.is_outside() || subject.op().is_program() ? subject.target() : subject.op().name;
}

std::string fingerprint_of(const Subject& subject) {
  const int64_t batches = subject.knobs().empty() ? 1 : 4;
  std::string code;
  for (int64_t batch = 0; batch < batches; ++batch) {
    try {
      // An empty case launches nothing, so the batch's next is tried.
      std::string part;
      for (int64_t i = 0; i < kCasesPerBatch && part.empty(); ++i) {
        if (const auto test = generate_case(subject, {}, batch * kCasesPerBatch + i))
          part = describe_code(subject, *test);
      }
      code += part;
    } catch (const Error& error) {
      code += error.what();
    }
  }
  return digest(code).substr(0, 16);
}

std::string source_digest_of(const Subject& subject) {
  const auto* outside = dynamic_cast<const OutsideSubject*>(&subject);
  return outside ? outside->manifest().source_digest : "";
}

std::string symptom_of(const Finding& finding) {
  std::string symptom(name_of(finding.kind));
  if (finding.kind == FindingKind::unwritten_output || finding.kind == FindingKind::timeout)
    return symptom;
  if (finding.kind != FindingKind::mismatch) return symptom + " " + leading_words(finding.message);
  for (const char* result : {"got nan", "got -nan", "got inf", "got -inf"}) {
    if (finding.message.find(result) != std::string::npos) return symptom + " not finite";
  }
  return symptom;
}

std::string source_of(const Subject& subject, const Case& test) {
  if (const auto* listed = dynamic_cast<const CatalogSubject*>(&subject)) {
    const Instance& instance = listed->instance();
    return fmt::format("{} {} {}", instance.family->category, subject.op().name,
                       instance.schedule.variant);
  }
  std::set<std::string> operations;
  for (const Cell& cell : subject.cells(test)) operations.insert(cell.op);
  return operations.empty() ? subject.target() : fmt::to_string(fmt::join(operations, " "));
}

std::string symptom_id(const Subject& subject, const Case& test, const Finding& finding) {
  return digest(source_of(subject, test) + "\n" + symptom_of(finding)).substr(0, 8);
}

}  // namespace assay
