#include "properties/check/identity.h"

#include <fmt/ranges.h>

#include <cctype>

#include "core/base/error.h"
#include "core/base/util/hash.h"
#include "core/device/recording_device.h"
#include "properties/cases/case_source.h"
#include "properties/subjects/program/program_subject.h"

namespace assay {
namespace {

std::string describe_code(const Subject& subject, const Case& test) {
  std::string text;
  const Recording recording = record(task_for(subject, test));
  for (const Step& step : recording.plan.steps)
    text += fingerprint_of(step.code) + to_string(step.launch);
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
  return subject.info().family.empty() ? subject.target() : subject.info().family;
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
  if (!subject.info().source.empty()) return subject.info().source;
  std::set<std::string> operations;
  for (const Cell& cell : lowered_cells(subject, test)) operations.insert(cell.op);
  return operations.empty() ? subject.target() : fmt::to_string(fmt::join(operations, " "));
}

std::string symptom_id(const Subject& subject, const Case& test, const Finding& finding) {
  return digest(source_of(subject, test) + "\n" + symptom_of(finding)).substr(0, 8);
}

}  // namespace assay
