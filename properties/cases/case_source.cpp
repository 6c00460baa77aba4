#include "properties/cases/case_source.h"

#include <algorithm>
#include <mutex>

#include "properties/cases/placement.h"
#include "properties/cases/shrink.h"
#include "properties/cases/special_cases.h"

namespace assay {
namespace {

class GeneratedCases : public CaseSource {
 public:
  explicit GeneratedCases(std::shared_ptr<const Subject> subject) : subject_(std::move(subject)) {}

  std::string target() const override { return subject_->target(); }
  std::shared_ptr<const Subject> subject() const override { return subject_; }

  std::vector<Trial> draw(const Sampling& sampling, int64_t index) const override {
    std::optional<Case> test = generate_case(*subject_, sampling, index);
    if (!test) return {};
    if (subject_->usage().samples_drawn_cases && !is_judgeable_whole(*subject_, test->sizes))
      sample_if_large(*subject_, *test);
    return {{subject_, std::move(*test)}};
  }

  Trial shrink(const Trial& failing, const Pins& pins, const Fails& still_fails) const override {
    const auto fails = [&](const Case& test) { return still_fails({subject_, test}); };
    return {subject_, assay::shrink(*subject_, failing.test, pins, fails)};
  }

 private:
  std::shared_ptr<const Subject> subject_;
};

class ListedCases final : public GeneratedCases {
 public:
  ListedCases(std::shared_ptr<const Subject> subject, std::vector<Case> cases)
      : GeneratedCases(std::move(subject)), cases_(std::move(cases)) {}

  std::vector<Trial> draw(const Sampling& /*sampling*/, int64_t index) const override {
    if (index >= std::ssize(cases_)) return {};
    return {{subject(), cases_[index], true}};
  }

 private:
  std::vector<Case> cases_;
};

class CampaignCases final : public GeneratedCases {
 public:
  CampaignCases(std::shared_ptr<const Subject> subject, Sampling sampling, int64_t most_elements)
      : GeneratedCases(std::move(subject)),
        sampling_(std::move(sampling)),
        most_elements_(most_elements) {}

  std::vector<Trial> draw(const Sampling& sampling, int64_t index) const override {
    if (index >= kCasesPerBatch) {
      std::call_once(is_placed_, [this] { place(); });
      if (directed_.contains(index)) return {{subject(), directed_.at(index), true}};
    }
    return GeneratedCases::draw(sampling, index);
  }

 private:
  /// Spaces them so that they take a small share of the time.
  void place() const {
    constexpr int64_t kLeastGap = 4;
    // About what a CPU does in the time of one generated case.
    constexpr double kStepsPerCase = 0x1p15;
    const Subject& own = *subject();
    // On a GPU, and as a sample in the simulator, even the largest are quick.
    const auto gap_before = [&](const Case& test) {
      if (own.usage().only_on == Processor::gpu) return kLeastGap;
      return kLeastGap + static_cast<int64_t>(std::min(run_steps(own, test) / kStepsPerCase, 1e9));
    };
    std::vector<Case> cases = large_cases(own, sampling_);
    if (own.domain().is_stated()) {
      for (const Edge& edge : edges_of(own, sampling_).all)
        cases.push_back(case_at(own, sampling_, edge));
    }
    std::ranges::stable_sort(cases, {}, gap_before);
    int64_t index = kCasesPerBatch;
    for (Case& test : cases) {
      if (own.largest_buffer(test.sizes) > most_elements_) continue;
      index += gap_before(test);
      directed_[index] = std::move(test);
    }
  }

  Sampling sampling_;
  int64_t most_elements_;
  mutable std::once_flag is_placed_;
  mutable std::map<int64_t, Case> directed_;
};

}  // namespace

CaseSources sources_of(const Subjects& subjects) {
  CaseSources sources;
  for (const auto& subject : subjects) sources.push_back(std::make_shared<GeneratedCases>(subject));
  return sources;
}

std::shared_ptr<const CaseSource> listed_cases(const std::shared_ptr<const Subject>& subject,
                                               std::vector<Case> cases) {
  return std::make_shared<ListedCases>(subject, std::move(cases));
}

std::shared_ptr<const CaseSource> campaign_cases(const std::shared_ptr<const Subject>& subject,
                                                 Sampling sampling, int64_t most_elements) {
  return std::make_shared<CampaignCases>(subject, std::move(sampling), most_elements);
}

}  // namespace assay
