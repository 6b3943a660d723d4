// Results as JUnit XML, which CI services read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lockstep::check {

struct JunitCase {
  enum class Result : std::uint8_t { passed, failed, error, skipped };

  std::string group;
  std::string name;
  Result result = Result::passed;
  std::string message{};
  std::string text{};  ///< For a failure.
};

std::string junit_xml(const std::string& suite, const std::vector<JunitCase>& cases,
                      double seconds);

}  // namespace lockstep::check
