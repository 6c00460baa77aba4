#pragma once

#include "core/base/tests/support.h"
#include "core/device/task.h"

namespace assay {

/// Shared by all tests, as is its compile cache. Throws Unavailable.
Device& test_device(const std::string& name);

/// A test that runs once for each back end, and is skipped where that is absent.
class EveryDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  static Device& device() { return test_device(GetParam()); }

  /// The plan's first result. Throws if there is a finding.
  static HostTensor run(const Plan& plan, const std::vector<HostTensor>& contents);
};

#define ASSAY_TEST_ON(Suite, ...)                                 \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), \
                           [](const auto& test) { return test.param; })
#define ASSAY_TEST_ON_EVERY_DEVICE(Suite) ASSAY_TEST_ON(Suite, "sim", "cpu", "cuda")

}  // namespace assay
