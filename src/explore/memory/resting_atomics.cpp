#include "explore/memory/resting_atomics.hpp"

#include <deque>
#include <unordered_map>

#include "explore/memory/access_log.hpp"

namespace lockstep::explore {
namespace {

constexpr std::size_t most_awake = 4096;

struct Resting {
  std::uint64_t value;
  std::uint32_t view;  ///< Where it begins in `Atomics::views`.
  std::uint16_t room;  ///< That it has there.
  std::uint8_t size;
};

struct Atomics {
  std::deque<std::uintptr_t> awake;  ///< By their keys, oldest first.
  std::unordered_map<std::uintptr_t, Resting> resting;
  std::deque<std::uint32_t> views;
};

/// The caller may hold a neighbour of the one that it wakes, to see whether they overlap.
bool is_in_use(std::uintptr_t key, std::uintptr_t woken) {
  return key / Location::block_bytes == woken / Location::block_bytes;
}

bool may_rest(Location& location) {
  const auto is_user = [&](const kernel::Context* thread) {
    return thread->cell == &location.cell ||
           (thread->is_in_wait && thread->wait.guard == &location.cell);
  };
  return location.last_logged < of_execution<AccessLog>().first() && !location.is_mixed() &&
         location.size() <= sizeof(Resting::value) &&
         std::ranges::none_of(scheduler().threads(), is_user);
}

void lay_to_rest(Location& location, std::uintptr_t key, Atomics& all) {
  if (location.kept() == 0) return;
  const std::vector<std::uint32_t> view = location.at(0).released.packed();
  if (view.size() == 1 && !all.resting.contains(key)) return;  // It releases nothing.
  Resting& resting = all.resting[key];
  if (resting.room < view.size()) {
    resting.view = static_cast<std::uint32_t>(all.views.size());
    resting.room = static_cast<std::uint16_t>(std::min<std::size_t>(view.size(), UINT16_MAX));
    all.views.resize(all.views.size() + view.size());
  }
  std::ranges::copy(view, all.views.begin() + resting.view);
  resting.value = static_cast<std::uint64_t>(location.at(0).value);
  resting.size = static_cast<std::uint8_t>(location.size());
}

}  // namespace

void wake_location(Location& location, const volatile void* address) {
  location.is_awake = true;
  if (scheduler().is_systematic() || !execution.options->has_newest_rules) return;
  auto& all = of_execution<Atomics>();
  auto& table = ObjectTable<Location>::of_this_run();
  const std::uintptr_t key = key_of(address);
  if (const auto found = all.resting.find(key); found != all.resting.end()) {
    location.start_with(found->second.value, found->second.size);
    location.at(0).released.unpack(all.views.begin() + found->second.view);
  }
  // Two are looked at for each that is added, so the list shrinks again after a time when none
  // could rest.
  for (int tries = 0; tries < 2 && all.awake.size() > most_awake; ++tries) {
    const std::uintptr_t oldest = all.awake.front();
    all.awake.pop_front();
    if (Location& other = table.at(oldest); !is_in_use(oldest, key) && may_rest(other)) {
      lay_to_rest(other, oldest, all);
      table.erase(oldest);
    } else {
      all.awake.push_back(oldest);
    }
  }
  all.awake.push_back(key);
}

}  // namespace lockstep::explore
