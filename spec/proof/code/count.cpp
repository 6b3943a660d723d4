#include "spec/proof/code/count.hpp"

#include <algorithm>
#include <utility>

#include "spec/proof/code/search.hpp"

namespace lockstep::proof::code {
namespace {

using table::Value;

bool decide(std::uint8_t& possible, unsigned asked) {
  const bool holds = (possible & asked) != 0 && ((possible & ~asked) == 0 || choose(2) == 1);
  possible &= static_cast<std::uint8_t>(holds ? asked : ~asked);
  return holds;
}

/// The count is 0, 1 or more. Of how much more, nothing is kept.
bool count_is(unsigned orders, std::size_t constant) {
  std::uint8_t& with_one = readings().orders[table::count];
  const auto if_asked = [&](Order order, unsigned classes) {
    return (orders & order) != 0 ? classes : 0U;
  };
  if (constant == 0) return decide(with_one, if_asked(same, below) | if_asked(above, same | above));
  if (constant == 1) return decide(with_one, orders);
  return decide(with_one, above) ? choose(2) == 1 : (orders & below) != 0;
}

unsigned reversed(unsigned orders) {
  return (orders & same) | (orders & below) << 2U | (orders & above) >> 2U;
}

}  // namespace

void Readings::forget(Value value) {
  for (Reading& reading : all) {
    if (reading.latest_of == value) reading.latest_of = 0;
  }
  orders[value] = any_order;
  if (value == table::count) std::fill(orders.begin(), orders.begin() + old_core, any_order);
  if (value == table::minimum) minimum_is_zero = false;
}

bool Readings::holds(const table::Comparison& comparison) {
  constexpr std::array<unsigned, 5> by_sign{below, below | same, same, same | above, above};
  const unsigned asked = by_sign[comparison.sign];
  if (comparison.left != table::count)
    refuse("the table compares a size, where the search can only compare the count");
  if (!comparison.right) return count_is(asked, static_cast<std::size_t>(comparison.number));
  if (comparison.right == table::minimum && minimum_is_zero) return count_is(asked, 0);
  return decide(orders[comparison.right.value_or(table::count)], asked);
}

Count::Count(const Count& other) : constant_(other.constant_), reading_(other.reading_) {
  if (reading_ != 0) ++readings().all[reading_].copies;
}

Count& Count::operator=(const Count& other) {
  Count copy(other);
  std::swap(constant_, copy.constant_);
  std::swap(reading_, copy.reading_);
  return *this;
}

// A dead count is wiped, so that it makes no two states differ.
Count::~Count() {
  if (reading_ != 0 && --readings().all[reading_].copies == 0) readings().all[reading_] = {};
  static_cast<volatile std::size_t&>(reading_) = 0;
}

Count Count::unknown() {
  auto& all = readings().all;
  auto* const unused = std::ranges::find(all.begin() + 1, all.end(), 0, &Readings::Reading::copies);
  if (unused == all.end()) refuse("it keeps more readings than the search has room for");
  unused->copies = 1;
  Count count;
  count.reading_ = static_cast<std::size_t>(unused - all.begin());
  return count;
}

Count Count::read(Value value) {
  readings().forget(value);
  Count count = unknown();
  readings().all[count.reading_].latest_of = value;
  return count;
}

bool Count::is_latest(Value value) const { return readings().all[reading_].latest_of == value; }

bool Count::is_above(const Count& other) const {
  const bool holds = is(above, other);
  if (is_latest(Value{}) && other.reading_ == 0 && other.constant_ == 0)
    readings().left = holds ? Left::some : Left::none;
  return holds;
}

bool Count::is(unsigned orders, const Count& other) const {
  if (reading_ == other.reading_) {
    const Order order = constant_ < other.constant_   ? below
                        : constant_ > other.constant_ ? above
                                                      : same;
    return (orders & order) != 0;
  }
  if (other.is_latest(table::count)) return other.is(reversed(orders), *this);
  const auto with = static_cast<Value>(readings().all[other.reading_].latest_of);
  if (is_latest(table::count) && other.reading_ == 0) return count_is(orders, other.constant_);
  const bool is_kept = (is_latest(table::count) && with != 0 && with < Readings::old_core) ||
                       (is_latest(table::new_core) && with == Readings::old_core) ||
                       (is_latest(table::new_max) && with == Readings::old_max);
  return is_kept ? decide(readings().orders[with], orders) : choose(2) == 1;
}

}  // namespace lockstep::proof::code
