// The library's building blocks on the native platform, each small enough to search to the end.
#include <lockstep/detail/queue/plain_queue.hpp>
#include <lockstep/pool.hpp>

#include "../model_tests/plain_platform.hpp"
#include "subjects.hpp"

namespace subjects {
namespace {

namespace detail = lockstep::detail;
using Platform = detail::NativePlatform;

void count_under_the_queues_lock(int threads) {
  detail::NappingMutex mutex;
  int count = 0;
  const auto add_one = [&] {
    mutex.lock({});
    ++count;
    mutex.unlock();
  };
  threads == 2 ? together(add_one, add_one) : together(add_one, add_one, add_one);
  assert(count == threads);
}
CORRECT(the_queues_lock) { count_under_the_queues_lock(2); }
// Two threads then spin on the clock, and each order of their readings is an execution.
CORRECT(the_queues_lock_with_three_threads) { count_under_the_queues_lock(3); }

// No interrupt that is meant for an idle worker reaches a task, and a count that is seen comes
// with the task's writes.
CORRECT(the_workers_lock) {
  detail::BlockedCallers<Platform> nobody(false);
  detail::PlainQueue<Platform> queue({}, nobody);
  detail::Worker<Platform, detail::PlainQueue<Platform>> worker(1, {}, queue);
  int written = 0;
  const auto work = [&] {
    worker.begin();
    worker.lock();
    worker.clear_interrupt();
    written = 1;
    assert(!worker.interrupted.load());
    worker.finish();
  };
  const auto interrupt = [&] { worker.interrupt_if_idle(); };
  together(work, interrupt, [&] { assert(worker.completed() == 0 || written == 1); });
}

// With plain locks, since the tries of the real one multiply the executions into many millions.
CORRECT(a_future_with_a_waiter_and_a_cancel) {
  lockstep::Task task;
  const auto keep = [&](lockstep::Task& made, auto* /*record*/) {
    return task = std::move(made), lockstep::TaskHandle();
  };
  const auto future =
      detail::submit_job<lockstep::PlainPlatform>(nullptr, [] { return 7; }, {}, keep);
  bool is_cancelled = false;
  int result = 0;
  together([&] { task(); }, [&] { is_cancelled = future.cancel(); },
           [&] {
             future.wait();
             if (!future.is_cancelled()) result = future.get();
           });
  assert(result == (is_cancelled ? 0 : 7));
}

// Two callers wait for a place each, and neither misses the room that is made.
CORRECT(the_blocked_callers) {
  detail::BlockedCallers<Platform> callers(true);
  std::atomic<int> room = 0;
  const auto take_room = [&] {
    int seen = room;
    while (seen > 0 && !room.compare_exchange_strong(seen, seen - 1)) {
    }
    return seen > 0;
  };
  const auto call = [&] {
    detail::BlockedCallers<Platform>::Caller caller(callers);
    while (caller.prepare(), !take_room()) caller.wait(detail::never);
  };
  const std::jthread first(call);
  const std::jthread second(call);
  room = 2;
  callers.wake_one();
}

// The destructor shuts it down at any point of the worker's start, and waits.
CORRECT(a_pool_of_one_with_a_shutdown) {
  int runs = 0;
  {
    lockstep::ThreadPoolExecutor pool({.core_pool_size = 1});
    pool.execute([&] { ++runs, std::this_thread::sleep_for(1s); });
  }
  assert(runs == 1);
}

// With a task that takes no time, the shutdown meets the worker's wait for the next one too. That
// has too many executions to search with no bound.
CORRECT(a_pool_of_one_whose_task_is_short) {
  int runs = 0;
  {
    lockstep::ThreadPoolExecutor pool({.core_pool_size = 1});
    pool.execute([&] { ++runs; });
  }
  assert(runs == 1);
}

}  // namespace
}  // namespace subjects
