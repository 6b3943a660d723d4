#define BOOST_TEST_MODULE cases
#include <boost/test/unit_test.hpp>

#include "cases.hpp"

BOOST_AUTO_TEST_SUITE(Suite)
BOOST_AUTO_TEST_CASE(Loses, *boost::unit_test::description("now and then")) {
  BOOST_CHECK(cases::count_to_two(true) == 2);
}
BOOST_AUTO_TEST_CASE(Crashes) { cases::crash(); }
BOOST_AUTO_TEST_CASE(Refused) { cases::do_what_cannot_be_scheduled(); }
BOOST_AUTO_TEST_CASE(Off, *boost::unit_test::disabled()) { BOOST_FAIL("it ran"); }
BOOST_AUTO_TEST_SUITE_END()
BOOST_AUTO_TEST_CASE(Passes) { BOOST_CHECK(cases::count_to_two(false) == 2); }
