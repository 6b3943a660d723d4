// Loops that wait, loops that work and loops that never end.
#include <array>
#include <barrier>
#include <future>
#include <shared_mutex>

#include "subjects.hpp"

namespace subjects {
namespace {

using Steady = std::chrono::steady_clock;

BUG(a_scan_is_no_spin, "assertion") {
  std::array<std::atomic<int>, 100> slots{};
  std::atomic<int> data = 0;
  std::atomic<bool> ready = false;
  together(
      [&] {
        data.store(1, memory_order_relaxed),
            ready.store(true, fixed ? memory_order_release : memory_order_relaxed);
      },
      [&] {
        for (const auto& slot : slots) assert(slot + slot == 0);
        assert(!ready.load(memory_order_acquire) || data.load(memory_order_relaxed) == 1);
      });
}

CORRECT(spinners_do_not_starve_the_thread_that_they_wait_for) {
  std::atomic<int> tickets = 0;
  std::atomic<int> serving = 0;
  const auto work = [&] {
    for (int turn = 0; turn < 3; ++turn) {
      for (const int mine = tickets++; serving != mine;) {
      }
      ++serving;
    }
  };
  together(work, work, work, work, work);
}

CORRECT(a_poller_does_not_keep_the_lock_to_itself) {
  std::mutex mutex;
  std::shared_mutex shared;
  std::atomic<int> stage = 0;
  const auto poll_under = [&](auto& lock, int wanted) {
    for (bool is_done = false; !is_done;) {
      const std::scoped_lock held(lock);
      is_done = stage >= wanted;
    }
  };
  together([&] { poll_under(mutex, 1), poll_under(shared, 2); },
           [&] { std::scoped_lock{mutex}, ++stage, std::scoped_lock{shared}, ++stage; });
}

CORRECT(threads_that_retry_two_locks_get_them) {
  std::mutex a;
  std::mutex b;
  const auto both = [](std::mutex& first, std::mutex& second) {
    for (first.lock(); !second.try_lock(); first.lock()) first.unlock();
    first.unlock();
    second.unlock();
  };
  together([&] { both(a, b); }, [&] { both(b, a); });
}

CORRECT(time_passes_for_threads_that_only_wait) {
  std::atomic<int> stage = 0;
  std::atomic_flag is_locked;
  together(
      [&] {
        while (stage < 1) std::this_thread::yield();
        for (bool is_done = false; !is_done; is_locked.clear())
          is_done = !is_locked.test_and_set() && stage >= 2;
        while (stage < 3) std::this_thread::sleep_for(1ms);
        for (int tries = 0; stage < 4;) ++tries;
      },
      [&] {
        for (const auto nap : {3'600'000ms, 3'600'000ms, 60'000ms, 2ms})
          std::this_thread::sleep_for(nap), ++stage;
      });
}

CORRECT(time_stands_still_for_threads_that_work) {
  std::mutex mutex;
  std::atomic<bool> stop = false;
  int sum = 0;
  auto done = std::async(std::launch::async, [&] {
    for (int i = 0; i < 500; ++i) std::scoped_lock{mutex}, ++sum;
    for (int i = 0; i < 2000 && !stop; ++i) {
    }
  });
  assert(done.wait_for(1s) == std::future_status::ready);
}

CORRECT(many_readings_of_the_clock_take_little_time) {
  const auto start = Steady::now();
  for (int i = 0; i < 5000; ++i) assert(Steady::now() - start < 20ms);
}

BUG(a_spin_on_a_flag_that_nobody_sets, "step-limit") {
  std::atomic<bool> is_open = fixed;
  const auto await = [&] {
    while (!is_open) std::this_thread::yield();
  };
  together(await, await);
}

BUG(a_poll_with_naps_that_never_ends, "step-limit") {
  std::mutex mutex;
  const bool is_open = fixed;
  together([&] {
    while (std::scoped_lock{mutex}, !is_open) std::this_thread::sleep_for(1ms);
  });
}

BUG(a_spin_on_a_plain_flag, "step-limit") {
  static volatile bool is_open = fixed;
  while (!is_open) {
  }
}

BUG(a_lost_update_after_a_barrier, "assertion") {
  std::barrier meet(5);
  std::atomic<int> count = 0;
  const auto add = [&] { meet.arrive_and_wait(), fixed ? ++count : count = count + 1; };
  together(add, add, add, add, add);
  assert(count == 5);
}

// The rest take very many steps or switches, so tests name them one by one.

void every_turn_must_alternate(bool /*fixed*/) {
  std::atomic<int> last = 0;
  std::atomic<int> changes = 0;
  const auto take_turns = [&](int self) {
    for (int turn = 0; turn < 200; ++turn) changes += last.exchange(self) != self ? 1 : 0;
  };
  together([&] { take_turns(1); }, [&] { take_turns(2); });
  assert(changes < 60);
}
const Program alternates("every_turn_must_alternate", every_turn_must_alternate);

void a_spin_that_counts(bool /*fixed*/) {
  const std::atomic<bool> is_open = false;
  for (unsigned tries = 0; !is_open;) ++tries;
}
const Program counts("a_spin_that_counts", a_spin_that_counts);

void a_long_run(bool /*fixed*/) {
  std::atomic<int> count = 0;
  const std::atomic<bool> stop = false;
  while (++count < 1'200'000) {
  }
  for (int i = 0; i < 1'200'000 && !stop; ++i) {
  }
}
const Program long_run("a_long_run", a_long_run);

void a_hang_beside_a_heartbeat(bool /*fixed*/) {
  std::atomic<int> beats = 0;
  std::mutex mutex;
  const std::scoped_lock held(mutex);
  together([&] { const std::scoped_lock never(mutex); },
           [&] {
             while (++beats != 0) std::this_thread::sleep_for(1ms);
           });
}
const Program heartbeat("a_hang_beside_a_heartbeat", a_hang_beside_a_heartbeat);

void a_lost_update_in_a_long_run(bool /*fixed*/) {
  std::mutex mutex;
  long work = 0;
  static std::atomic<int> lost = 0;
  const auto body = [&] {
    for (int i = 0; i < 5000; ++i) {
      std::scoped_lock{mutex}, ++work;
      if (i == 2500) lost = lost + 1;
    }
  };
  together(body, body);
  assert(lost == 2);
}
const Program lost_update("a_lost_update_in_a_long_run", a_lost_update_in_a_long_run);

}  // namespace
}  // namespace subjects
