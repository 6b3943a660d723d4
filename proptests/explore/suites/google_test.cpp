#include <gtest/gtest.h>

#include "cases.hpp"

TEST(Suite, Loses) { EXPECT_EQ(cases::count_to_two(true), 2); }
TEST(Suite, Crashes) { cases::crash(); }
TEST(Suite, Refused) { cases::do_what_cannot_be_scheduled(); }
TEST(Suite, Passes) { EXPECT_EQ(cases::count_to_two(false), 2); }

TEST(More, Skips) { GTEST_SKIP(); }
TEST(More, DISABLED_Off) { FAIL(); }
TEST(MoreDeathTest, Dies) {
  EXPECT_DEATH((std::fputs("last words", stderr), std::abort()), "last words");
}
TEST(MoreDeathTest, Lives) { EXPECT_DEATH(cases::count_to_two(false), ""); }

template <class T>
struct MoreTyped : testing::Test {};
struct OddName {
  template <class T>
  static std::string GetName(int /*index*/) {  // NOLINT(readability-identifier-naming)
    return "std::a-b c";
  }
};
TYPED_TEST_SUITE(MoreTyped, testing::Types<int>, OddName);
TYPED_TEST(MoreTyped, Fails) { FAIL(); }
