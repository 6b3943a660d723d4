// Faults at the limits of an exhaustive search: of its memory model, its bounds and its conflicts.
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <utility>

#include "subjects.hpp"

namespace subjects {
namespace {

/// The fix publishes it with a release, and the fault with no order.
struct Flag {
  void raise() { value.store(1, fixed ? memory_order_release : memory_order_relaxed); }
  [[nodiscard]] bool is_up() const { return value.load(memory_order_acquire) != 0; }
  const bool fixed;
  std::atomic<int> value{};
};

BUG(stores_take_effect_in_another_order, "assertion") {
  std::atomic<int> x;
  std::atomic<int> y;
  const auto order = fixed ? memory_order_seq_cst : memory_order_release;
  together([&] { x.store(1, order), y.store(2, order); },
           [&] { y.store(1, order), x.store(2, order); });
  assert(x + y != 2);
}

BUG(a_stale_value_is_forty_stores_old, "assertion") {
  std::atomic<int> count;
  Flag done{fixed};
  const auto count_up = [&] {
    for (int i = 0; i < 40; ++i) count.fetch_add(1, memory_order_relaxed);
    done.raise();
  };
  together(count_up, [&] { assert(!done.is_up() || count.load(memory_order_relaxed) != 0); });
}

BUG(a_value_is_stale_after_a_sleep, "assertion") {
  std::atomic<int> data;
  Flag done{fixed};
  together([&] { data.store(1, memory_order_relaxed), done.raise(); },
           [&] { usleep(1000), assert(done.is_up() && data.load(memory_order_relaxed) == 1); });
}

BUG(a_swap_fails_on_a_stale_value, "assertion") {
  std::atomic<int> slot;
  Flag armed{fixed};
  int expected = 1;
  together(
      [&] { slot.store(1, memory_order_relaxed), armed.raise(); },
      [&] {
        assert(!armed.is_up() || slot.compare_exchange_strong(expected, 2, memory_order_relaxed));
      });
}

BUG(a_value_is_stale_in_ten_tries, "assertion") {
  std::atomic<int> data;
  Flag done{fixed};
  const auto read = [&] {
    int tries = 0;
    while (done.is_up() && data.load(memory_order_relaxed) == 0) assert(++tries < 10);
  };
  together([&] { data.store(1, memory_order_relaxed), done.raise(); }, read);
}

BUG(halves_are_stale_behind_a_flag, "assertion") {
  alignas(8) std::array<std::uint32_t, 2> halves{};
  Flag done{fixed};
  const auto whole = [&] {
    return __atomic_load_n(reinterpret_cast<std::uint64_t*>(halves.data()), __ATOMIC_RELAXED);
  };
  together([&] { __atomic_store_n(&halves[1], 1, __ATOMIC_RELAXED), done.raise(); },
           [&] { assert(!done.is_up() || whole() != 0); });
}

BUG(a_loop_is_stopped_in_its_sixth_round, "assertion") {
  std::atomic<bool> stop;
  const auto work = [&] {
    int round = 0;
    while (round < 8 && !stop) ++round;
    assert(fixed || round != 6);
  };
  together(work, [&] { stop = true; });
}

BUG(three_waits_all_end_for_no_reason, "assertion") {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_ready = false;
  const auto await = [&] {
    std::unique_lock lock(mutex);
    if (fixed) return changed.wait(lock, [&] { return is_ready; });
    for (int tries = 0; !is_ready; changed.wait(lock)) assert(++tries <= 3);
  };
  together(await, [&] { std::scoped_lock{mutex}, is_ready = true, changed.notify_all(); });
}

BUG(a_weak_swap_fails_twice, "assertion") {
  std::atomic<int> word;
  int expected = 0;
  const bool has_swapped =
      word.compare_exchange_weak(expected, 1) || word.compare_exchange_weak(expected, 1);
  assert(fixed || has_swapped);
}

BUG(a_time_is_read_before_the_lock, "assertion") {
  std::mutex mutex;
  std::chrono::steady_clock::time_point last;
  const auto log = [&] {
    const auto early = std::chrono::steady_clock::now();
    const std::scoped_lock lock(mutex);
    const auto time = fixed ? std::chrono::steady_clock::now() : early;
    assert(std::exchange(last, time) <= time);
  };
  together(log, log);
}

BUG(two_threads_print_to_one_stream, "assertion") {
  std::array<char, 8> text{};
  FILE* stream = fmemopen(text.data(), text.size(), "w");
  together([&] { std::fprintf(stream, "%d", 1); }, [&] { std::fputc('2', stream); });
  std::fclose(stream);
  assert(fixed || text[0] == '1');
}

BUG(exit_handlers_are_added_at_once, "assertion") {
  static bool has_run = fixed;
  together([] { std::atexit([] { assert(has_run); }); },
           [] { std::atexit([] { has_run = true; }); });
}

BUG(a_key_is_deleted_before_its_destructor_runs, "assertion") {
  static std::atomic<bool> has_run;
  pthread_key_t key = 0;
  pthread_key_create(&key, [](void*) { has_run = true; });
  std::atomic<bool> is_set;
  std::thread thread([&] { pthread_setspecific(key, &key), is_set = true; });
  if (!fixed && is_set) pthread_key_delete(key);
  thread.join();
  assert(has_run);
}

BUG(a_value_at_thread_exit_is_late, "assertion") {
  std::promise<int> promise;
  const std::future<int> future = promise.get_future();
  std::atomic<bool> is_set;
  std::thread thread([&] { promise.set_value_at_thread_exit(1), is_set = true; });
  if (is_set)
    assert(fixed || future.wait_for(std::chrono::seconds(0)) == std::future_status::ready);
  thread.join();
}

BUG(a_handler_runs_between_two_writes, "assertion") {
  static std::array<volatile std::sig_atomic_t, 2> pair{};
  std::signal(SIGUSR1, fixed ? +[](int) {} : +[](int) { assert(pair[0] == pair[1]); });
  std::atomic<int> turns;
  std::thread sender([&turns, first = pthread_self()] { ++turns, pthread_kill(first, SIGUSR1); });
  ++turns;
  pair[0] = 1;
  pair[1] = 1;
  sender.join();
}

BUG(a_race_is_behind_three_other_fields, "data-race") {
  alignas(8) std::array<volatile bool, 4> fields{};
  std::atomic<int> ends;
  const auto write = [&] {
    for (volatile bool& field : fields) field = true;
    ++ends;
  };
  together(write, [&] { (fixed && ends == 0) || fields[0] ? ++ends : --ends; });
}

BUG(a_block_is_used_before_its_allocation, "data-race") {
  std::atomic<int*> spare;
  together([&] { spare.store(new int, fixed ? memory_order_release : memory_order_relaxed); },
           [&] {
             if (int* block = spare.load(memory_order_acquire)) *block = 1;
           });
  delete spare.load();
}

BUG(a_new_block_has_the_old_address, "assertion") {
  std::mutex mutex;
  auto current = std::make_unique<int>(1);
  const auto look = [&] { return std::scoped_lock{mutex}, std::pair{current.get(), *current}; };
  const auto compare = [&] {
    const auto first = look();
    const auto second = look();
    assert(fixed || first.first != second.first || first.second == second.second);
  };
  together(compare,
           [&] { std::scoped_lock{mutex}, current.reset(), current = std::make_unique<int>(2); });
}

BUG(ignored_race_with_a_free, "use-after-free") {
  const volatile long* block = new long(1);
  std::atomic<int> ends;
  together([&] { ends += static_cast<int>(*block); },
           [&] {
             if (!fixed || ends != 0) delete block;
             ++ends;
           });
}

// No search of these four can finish.

CORRECT(a_spin_counts_for_ever) {
  std::atomic<bool> stop;
  const auto count = [&] {
    for (volatile long tries = 0; !stop;) tries = tries + 1;
  };
  together(count, [&] { stop = true; });
}

CORRECT(a_wait_counts_its_wake_ups) {
  std::mutex mutex;
  std::condition_variable changed;
  bool is_ready = false;
  int wake_ups = 0;
  const auto await = [&] {
    for (std::unique_lock lock(mutex); !is_ready; ++wake_ups) changed.wait(lock);
  };
  together(await, [&] { std::scoped_lock{mutex}, is_ready = true, changed.notify_all(); });
}

CORRECT(a_swap_counts_its_failures) {
  std::atomic<int> word;
  std::atomic<int> failures;
  for (int expected = 0; !word.compare_exchange_weak(expected, 1);) ++failures;
}

[[gnu::no_sanitize_thread]] bool is_first_call() {
  static bool was_called = false;
  const bool is_first = !was_called;
  was_called = true;
  return is_first;
}

CORRECT(a_library_keeps_state_unseen) {
  std::atomic<int> turns;
  std::atomic<int> other;
  together([&] { ++turns, is_first_call(); },
           [&] { other = 1, is_first_call() ? other = 2 : ++other, ++turns; });
}

}  // namespace
}  // namespace subjects
