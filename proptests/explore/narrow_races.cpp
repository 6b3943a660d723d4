// Calls that go wrong only if another thread comes between two of their steps. Each needs hundreds
// of schedules, so they are apart from the library's tests, which are slow to start under
// `explore`.
#undef NDEBUG
#include <array>
#include <cassert>
#include <cstdio>
#include <latch>
#include <lockstep/detail/queue/plain_queue.hpp>
#include <lockstep/lockstep.hpp>

#include "narrow_races.hpp"
#include "narrow_races_of_work.hpp"
#include "pick.hpp"

namespace lockstep {
namespace {

void sleep_for_long() { std::this_thread::sleep_for(1h); }

/// `wait` is given a token. It must end before `sleep_for_long` does, which would hide a lost
/// wake-up.
void stop_races(const auto& wait) {
  std::this_thread::sleep_for(1ms);
  const auto start = std::chrono::steady_clock::now();
  std::stop_source stop;
  together([&] { stop.request_stop(); }, [&] { wait(stop.get_token()); });
  assert(std::chrono::steady_clock::now() - start < 30min);
}

void a_stop_ends_a_take() {
  ThreadPoolExecutor pool({.core_pool_size = 1});
  CompletionQueue<void> queue;
  queue.add(pool.submit(sleep_for_long));
  stop_races([&](const std::stop_token& stop) { queue.take(stop); });
}

void a_stop_ends_a_groups_wait() {
  ThreadPoolExecutor pool({.core_pool_size = 1});
  TaskGroup group(pool);
  group.run(sleep_for_long);
  stop_races([&](const std::stop_token& stop) { group.wait(stop); });
}

void an_invoke_any_that_fails_has_released_its_tasks() {
  ThreadPoolExecutor pool({.core_pool_size = 2});
  const auto captured = std::make_shared<int>();
  std::vector<std::function<void()>> tasks(2, [captured] { throw std::runtime_error("no"); });
  assert(detail::attempt([&] { pool.invoke_any(tasks); }));
  assert(captured.use_count() == 3);
}

void a_stop_ends_await_termination() {
  ThreadPoolExecutor pool({.core_pool_size = 1});
  stop_races([&](const std::stop_token& stop) { assert(!pool.await_termination(stop)); });
}

void a_value_is_moved_out_once_or_else_shared() {
  ThreadPoolExecutor pool({.core_pool_size = 1});
  const std::string text(40, 'x');
  const auto copy = [&] { return std::string(text); };
  const auto got_twice = pool.submit(copy);
  const auto got_and_read = pool.submit(copy);
  pool.wait_idle();
  std::atomic<int> got = 0;
  twice([&] { got += detail::attempt([&] { got_twice.get(); }) ? 0 : 1; });
  assert(got == 1);
  together([&] { detail::attempt([&] { assert(got_and_read.read() == text); }); },
           [&] { assert(got_and_read.get() == text); });
}

void each_rejection_is_counted() {
  ThreadPoolExecutor pool({.core_pool_size = 1});
  pool.shutdown();
  twice([&] { assert(!pool.try_execute([] {})); });
  assert(pool.rejected_task_count() == 2);
}

void each_discarded_task_is_counted() {
  ThreadPoolExecutor pool(
      {.core_pool_size = 1, .queue_capacity = 2, .rejection_handler = policy::discard_oldest()});
  std::atomic<std::uint64_t> ran = 0;
  pool.execute(sleep_for_long);
  for (int i = 0; i < 2; ++i) pool.execute([&] { ++ran; });
  twice([&] { pool.execute([&] { ++ran; }); });
  pool.wait_idle();
  assert(ran + pool.rejected_task_count() == 4);
}

void each_failure_is_counted_and_each_thread_has_its_own_number() {
  std::array<int, 2> made{};
  const auto factory = [&](std::uint64_t number) {
    ++made.at(number - 1);
    return ThreadSetup();
  };
  ThreadPoolExecutor pool({.core_pool_size = 2, .thread_factory = factory});
  std::latch both(2);
  twice([&] { pool.submit([&] { both.arrive_and_wait(), throw 1; }); });
  pool.wait_idle();
  assert(pool.failed_task_count() == 2 && made[0] == 1);
}

void pools_differ_and_do_not_share_a_queue() {
  std::array<detail::PoolId, 2> ids{};
  together([&] { ids[0] = detail::PoolId::next(); }, [&] { ids[1] = detail::PoolId::next(); });
  assert(!(ids[0] == ids[1]));
  const Options options{.core_pool_size = 1, .queue = std::make_shared<PriorityQueue>()};
  std::array<std::optional<ThreadPoolExecutor>, 2> pools;
  const auto make = [&](std::size_t i) { detail::attempt([&] { pools.at(i).emplace(options); }); };
  together([&] { make(0); }, [&] { make(1); });
  assert(pools[0].has_value() != pools[1].has_value());
}

void setters_take_turns() {
  ThreadPoolExecutor pool({.core_pool_size = 1, .maximum_pool_size = 3});
  together([&] { pool.set_core_pool_size(2); }, [&] { pool.set_maximum_pool_size(4); });
  assert(pool.core_pool_size() == 2 && pool.maximum_pool_size() == 4);
  together([&] { pool.set_thread_factory(named_threads("other")); }, [&] { pool.execute([] {}); });
}

template <class Pool>
void purge_meets_execute(Options options) {
  Pool pool(std::move(options));
  pool.execute(sleep_for_long);
  together([&] { pool.purge(); }, [&] { pool.execute([] {}); });
}

void purge_meets_execute_in_each_queue() {
  using detail::NativePlatform;
  purge_meets_execute<ThreadPoolExecutor>({.core_pool_size = 1});
  purge_meets_execute<ThreadPoolExecutor>(
      {.core_pool_size = 1, .queue = std::make_shared<PriorityQueue>()});
  purge_meets_execute<BasicThreadPoolExecutor<NativePlatform, detail::PlainQueue<NativePlatform>>>(
      {.core_pool_size = 1});
  purge_meets_execute<ScheduledThreadPoolExecutor>({.core_pool_size = 1});
}

void a_lookup_meets_a_new_block() {
  detail::BlockDirectory<detail::NativePlatform> blocks;
  together([&] { blocks.from(0); }, [&] { blocks.open(0); });
}

void blocked_callers_give_up_together() {
  ThreadPoolExecutor pool({.core_pool_size = 1, .queue_capacity = 0});
  pool.execute(sleep_for_long);
  const auto deadline = std::chrono::steady_clock::now() + 1s;
  twice([&] { assert(!pool.try_execute([] {}, deadline)); });
}

void the_last_free_worker_leaves() {
  ThreadPoolExecutor pool(
      {.core_pool_size = 2, .queue_capacity = 1, .rejection_handler = policy::block()});
  pool.execute([] { std::this_thread::sleep_for(2ms); });
  pool.execute([&] {
    pool.set_pool_sizes(1, 1);
    for (int i = 0; i < 2; ++i) pool.execute([] {});
  });
  pool.wait_idle();
}

void a_queues_size_is_one_that_it_had() {
  detail::FifoStore<detail::NativePlatform> store(2);
  const auto push_and_pop = [&] {
    for (int i = 0; i < 2; ++i) {
      Task task([] {});
      store.push(task, {});
      store.pop(detail::EventKind::remove, {});
    }
  };
  together(push_and_pop, [&] { assert(store.exact_size() <= 1); });
}

void the_short_lock_excludes() {
  detail::NativePlatform::ShortMutex mutex;
  int count = 0;
  twice([&] {
    for (int i = 0; i < 3; ++i) {
      mutex.lock({});
      ++count;
      mutex.unlock();
    }
  });
  assert(count == 6);
}

void a_wake_up_for_no_reason_stops_no_subtask() {
  ThreadPoolExecutor pool({.core_pool_size = 1});
  pool.shutdown();
  TaskGroup group(pool);
  group.run([](const std::stop_token& stop) {
    for (int i = 0; i < 3; ++i) std::this_thread::sleep_for(1ms), assert(!stop.stop_requested());
  });
  assert(group.wait(1h));
}

/// It is here because only the clock of `explore` keeps to an upper bound.
void a_late_timer_skips_no_more_than_it_must() {
  ScheduledThreadPoolExecutor pool({.core_pool_size = 1, .error_handler = [](const auto&) {}});
  const auto task = [runs = 0]() mutable {
    ++runs == 1 ? std::this_thread::sleep_for(15min) : throw 1;
  };
  assert(pool.schedule_at_fixed_rate(task, 0s, 10min, MissedRuns::skip).wait(25min));
}

/// A delay queue with one timer, which is due in an hour.
struct FarTimer {
  using Platform = detail::NativePlatform;
  detail::BlockedCallers<Platform> callers{/*any_may_wait=*/false};
  detail::DelayQueue<Platform> queue{{}, callers};
  std::array<detail::InterruptFlag<Platform>, 2> workers;

  FarTimer() {
    Task task = [] {};
    queue.add(task, {Platform::now() + 1h});
  }
};

void an_interrupt_reaches_the_timekeeper() {
  FarTimer timer;
  auto& worker = timer.workers[0];
  together([&] { assert(!timer.queue.take(worker, Timeout::forever()).task); },
           [&] { worker.interrupted.store(true), timer.queue.wake(worker); });
}

void a_timekeeper_with_a_keep_alive_is_replaced_and_times_out() {
  FarTimer timer;
  const auto start = std::chrono::steady_clock::now();
  together(
      [&] {
        std::this_thread::sleep_for(1ms), timer.queue.take(timer.workers[0], Timeout::forever());
      },
      [&] {
        assert(timer.queue.take(timer.workers[1], 10min).timed_out);
        assert(std::chrono::steady_clock::now() - start < 30min);
      });
}

constexpr std::array races{RACE(a_stop_ends_a_take),
                           RACE(a_stop_ends_a_groups_wait),
                           RACE(an_invoke_any_that_fails_has_released_its_tasks),
                           RACE(a_stop_ends_await_termination),
                           RACE(a_value_is_moved_out_once_or_else_shared),
                           RACE(each_rejection_is_counted),
                           RACE(each_discarded_task_is_counted),
                           RACE(each_failure_is_counted_and_each_thread_has_its_own_number),
                           RACE(pools_differ_and_do_not_share_a_queue),
                           RACE(setters_take_turns),
                           RACE(purge_meets_execute_in_each_queue),
                           RACE(a_lookup_meets_a_new_block),
                           RACE(blocked_callers_give_up_together),
                           RACE(the_last_free_worker_leaves),
                           RACE(a_queues_size_is_one_that_it_had),
                           RACE(the_short_lock_excludes),
                           RACE(an_interrupt_reaches_the_timekeeper),
                           RACE(a_timekeeper_with_a_keep_alive_is_replaced_and_times_out),
                           RACE(a_wake_up_for_no_reason_stops_no_subtask),
                           RACE(a_late_timer_skips_no_more_than_it_must)};

}  // namespace
}  // namespace lockstep

int main() {
  using lockstep::races, lockstep::races_of_work;
  const std::size_t pick = lockstep::tests::pick_seed() % (races.size() + races_of_work.size());
  const auto [name, race] =
      pick < races.size() ? races.at(pick) : races_of_work.at(pick - races.size());
  std::puts(name);  // Shown only for a run that fails.
  race();
}
