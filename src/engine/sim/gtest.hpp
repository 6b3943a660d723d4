// `sim::search` for GoogleTest: EXPECT and ASSERT work inside the body.
#pragma once

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "sim.hpp"

namespace lockstep::sim {

namespace detail {
/// Turns GoogleTest's failures on this thread into failures of the simulated run.
class FailureCatcher : public testing::ScopedFakeTestPartResultReporter {
 public:
  FailureCatcher() : ScopedFakeTestPartResultReporter(INTERCEPT_ONLY_CURRENT_THREAD, nullptr) {}

  void ReportTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    const std::string file = result.file_name() != nullptr ? result.file_name() : "unknown";
    const std::string line = std::to_string(result.line_number());
    require(false, file.substr(file.rfind('/') + 1) + ':' + line + ": " + result.message(), {});
  }
};
}  // namespace detail

/// Like `search`, and counts a failed EXPECT or ASSERT in `body` as a failure of the run.
[[nodiscard]] inline Result search_test(const std::function<void()>& body, Settings settings = {}) {
  if (const auto* test = testing::UnitTest::GetInstance()->current_test_info()) {
    settings.name += std::string(test->test_suite_name()) + '.' + test->name();
  }
  const detail::FailureCatcher catcher;
  return search(body, settings);
}

/// Searches `body`, and fails the current test once, with the shrunk report, if any run fails.
inline void check(const std::function<void()>& body, const Settings& settings = {},
                  detail::Where where = detail::Where::current()) {
  const Result result = search_test(body, settings);
  if (!result) ADD_FAILURE_AT(where.file_name(), static_cast<int>(where.line())) << result.report;
}

}  // namespace lockstep::sim
