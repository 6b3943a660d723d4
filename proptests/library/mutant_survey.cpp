// In a survey, prints a line for each test and each mutant that would have changed what it did.
#include <gtest/gtest.h>

#include <iostream>
#include <utility>

#include "faults/mutants/switch.hpp"

namespace lockstep::mutants {
namespace {

class PrintReached : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& test) override {
    for (std::size_t number = 0; number < would_differ.size(); ++number) {
      if (!std::exchange(would_differ[number], false)) continue;
      std::cout << "reached " << number << ' ' << test.test_suite_name() << '.' << test.name()
                << '\n';
    }
    std::cout.flush();  // The next test may fork.
  }
};

[[maybe_unused]] const bool is_surveying = [] {
  if (active == survey) testing::UnitTest::GetInstance()->listeners().Append(new PrintReached);
  return active == survey;
}();

}  // namespace
}  // namespace lockstep::mutants
