#pragma once

#include "properties/cases/generate.h"

namespace assay {

/// A case, with the subject that it is for.
struct Trial {
  std::shared_ptr<const Subject> subject;
  Case test;
  /// Whether it was placed at chosen sizes, and not drawn. A device may lack the memory or the time
  /// for such a case, which does not count against the subject.
  bool is_directed = false;
};

/// Where a check gets its cases. Its members may be called from several threads.
class CaseSource {
 public:
  using Fails = std::function<bool(const Trial&)>;

  virtual ~CaseSource() = default;

  virtual std::string target() const = 0;
  /// The subject that all its cases are for. Null if each case has a subject of its own.
  virtual std::shared_ptr<const Subject> subject() const { return nullptr; }

  /// The case passes if all its trials do. There are none if the pins cannot be met.
  virtual std::vector<Trial> draw(const Sampling& sampling, int64_t index) const = 0;

  virtual Trial shrink(const Trial& failing, const Pins& pins, const Fails& still_fails) const = 0;
};

using CaseSources = std::vector<std::shared_ptr<const CaseSource>>;

/// A source for each subject, which gives the cases of generate_case.
CaseSources sources_of(const Subjects& subjects);

/// These cases and no others. They count as directed.
std::shared_ptr<const CaseSource> listed_cases(const std::shared_ptr<const Subject>& subject,
                                               std::vector<Case> cases);

/// For a campaign: generated cases, among which the subject's large cases and those at its edges
/// each come once. The more work one of those is, the later it comes. `most_elements` caps them.
std::shared_ptr<const CaseSource> campaign_cases(const std::shared_ptr<const Subject>& subject,
                                                 Sampling sampling, int64_t most_elements);

}  // namespace assay
