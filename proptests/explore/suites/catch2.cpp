#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>

#include "cases.hpp"

// NOLINTBEGIN(bugprone-chained-comparison): how CHECK takes an expression apart
TEST_CASE("Loses, [now] and then", "[tagged]") { CHECK(cases::count_to_two(true) == 2); }
TEST_CASE("Crashes") { cases::crash(); }
TEST_CASE("Refused") { cases::do_what_cannot_be_scheduled(); }
TEST_CASE("Passes", "[tagged]") { CHECK(cases::count_to_two(false) == 2); }
TEST_CASE("Hidden", "[.]") { FAIL(); }
// NOLINTEND(bugprone-chained-comparison)
