// What the table says of a worker's wait, a hand-off and a timer that is not yet due. Each program
// is small enough to search to the end. A wake-up that is lost shows as a deadlock, or as a wait
// that ends late.
#include <lockstep/detail/queue/delay_queue.hpp>
#include <lockstep/detail/queue/plain_queue.hpp>
#include <lockstep/detail/queue/tuned_queue.hpp>

#include "../model_tests/plain_platform.hpp"
#include "subjects.hpp"

namespace subjects::waits {
namespace {

using lockstep::Task, lockstep::Timeout, lockstep::detail::Instant, lockstep::detail::Taken;

struct TimedPlatform : lockstep::PlainPlatform {
  struct Condition : PlainPlatform::Condition {
    bool wait_until(Mutex& mutex, Instant deadline, lockstep::detail::Where where) {
      if (deadline == lockstep::detail::never)
        return PlainPlatform::Condition::wait_until(mutex, deadline, where);
      std::unique_lock lock(mutex.native, std::adopt_lock);
      const auto status = native.wait_for(lock, deadline - now());
      return lock.release(), status == std::cv_status::no_timeout;
    }
  };
};

using Plain = lockstep::detail::PlainQueue<TimedPlatform>;
using Tuned = lockstep::detail::TunedQueue<TimedPlatform>;
using Delay = lockstep::detail::DelayQueue<TimedPlatform>;

template <class Queue>
struct Pool {
  using Waiter = Queue::Waiter;

  Taken take(std::size_t worker, Timeout patience = Timeout::forever()) {
    return queue.take(*workers[worker], patience);
  }
  void offer(Task task = [] {}) { assert(queue.offer(task) && !task); }
  void interrupt(std::size_t worker) {
    workers[worker]->interrupted.store(true);
    queue.wake(*workers[worker]);
  }
  [[nodiscard]] bool has_flag(std::size_t worker) const {
    return workers[worker]->interrupted.load();
  }
  /// In whole seconds, since each reading of explore's clock moves it a little.
  [[nodiscard]] auto seconds() const { return (TimedPlatform::now() - start + 100ms) / 1s; }

  lockstep::detail::BlockedCallers<TimedPlatform> nobody{false};
  Queue queue{{}, nobody};
  std::array<std::shared_ptr<Waiter>, 2> workers{std::make_shared<Waiter>(),
                                                 std::make_shared<Waiter>()};
  Instant start = TimedPlatform::now();
};

template <class Queue>
void two_tasks_wake_two_workers() {
  Pool<Queue> pool;
  const std::jthread first([&] { assert(pool.take(0).task); });
  const std::jthread second([&] { assert(pool.take(1).task); });
  pool.offer();
  pool.offer();
}

/// The answer is `found` or `interrupted`, and only the second clears the flag.
template <class Queue>
void a_task_races_an_interrupt() {
  Pool<Queue> pool;
  Taken taken;
  together([&] { taken = pool.take(0); }, [&] { pool.interrupt(0); }, [&] { pool.offer(); });
  assert(!taken.timed_out && pool.has_flag(0) == static_cast<bool>(taken.task));
  assert(pool.queue.size() == (taken.task ? 0U : 1U));
}

template <class Queue>
void an_interrupt_ends_a_wait() {
  Pool<Queue> pool;
  const std::jthread worker([&] { assert(!pool.take(0).task && !pool.has_flag(0)); });
  pool.interrupt(0);
}

/// A task that comes at the deadline is taken or left. One that came before it is taken.
template <class Queue>
void a_task_races_a_timeout() {
  for (const auto comes_after : {1s, 2s}) {
    Pool<Queue> pool;
    Taken taken;
    together([&] { taken = pool.take(0, 2s), assert(taken.task || pool.seconds() == 2); },
             [&] { std::this_thread::sleep_for(comes_after), pool.offer(); });
    assert(taken.timed_out == !taken.task && (taken.task || comes_after == 2s));
    assert(pool.queue.size() == (taken.task ? 0U : 1U));
  }
}

/// The worker has the task exactly if the caller was told so, however else its wait is ending.
template <class Queue>
void a_hand_off_races(bool with_interrupt) {
  Pool<Queue> pool;
  Task task = [] {};
  Taken taken;
  bool handed = false;
  together([&] { taken = pool.take(0, with_interrupt ? Timeout::forever() : Timeout(0s)); },
           [&] { handed = pool.queue.hand_off(task); },
           [&] {
             if (with_interrupt) pool.interrupt(0);
           });
  assert(handed == static_cast<bool>(taken.task) && handed == !task && pool.queue.size() == 0);
}

template <class Queue>
void a_hand_off_races() {
  a_hand_off_races<Queue>(/*with_interrupt=*/true);
}

template <class Queue>
void a_hand_off_races_a_timeout() {
  a_hand_off_races<Queue>(/*with_interrupt=*/false);
}

lockstep::Ticket add_timer(auto& pool, std::uint32_t due_in_seconds) {
  Task task([] {}, {.tag = due_in_seconds});
  return pool.queue.add(task, {pool.start + std::chrono::seconds(due_in_seconds)});
}

void take_on_time(auto& pool, std::size_t worker) {
  const Taken taken = pool.take(worker);
  assert(taken.task.tag() == pool.seconds());
}

/// The earlier one comes second, when the timekeeper may be asleep until the later.
template <class Queue>
void two_timers_start_on_time() {
  Pool<Queue> pool;
  const std::jthread first([&] { take_on_time(pool, 0); });
  const std::jthread second([&] { take_on_time(pool, 1); });
  add_timer(pool, 2);
  add_timer(pool, 1);
}

template <class Queue>
void the_first_timer_is_removed() {
  Pool<Queue> pool;
  const lockstep::Ticket ticket = add_timer(pool, 1);
  add_timer(pool, 2);
  const std::jthread worker([&] { take_on_time(pool, 0); });
  assert(pool.queue.remove(ticket));
}

template <class Queue>
void the_timekeeper_is_interrupted() {
  Pool<Queue> pool;
  add_timer(pool, 1);
  const std::jthread leaves([&] { assert(!pool.take(0).task); });
  const std::jthread stays([&] { take_on_time(pool, 1); });
  pool.interrupt(0);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `program` names a template
#define HOLDS(program, Queue) \
  CORRECT(program##_##Queue) { program<Queue>(); }
// NOLINTEND(bugprone-macro-parentheses)
// NOLINTBEGIN(readability-identifier-naming): each name ends in its queue's
HOLDS(two_tasks_wake_two_workers, Plain)
HOLDS(a_task_races_an_interrupt, Plain)
HOLDS(a_task_races_an_interrupt, Tuned)
HOLDS(a_task_races_an_interrupt, Delay)
HOLDS(an_interrupt_ends_a_wait, Plain)
HOLDS(an_interrupt_ends_a_wait, Tuned)
HOLDS(an_interrupt_ends_a_wait, Delay)
HOLDS(a_task_races_a_timeout, Plain)
HOLDS(a_task_races_a_timeout, Tuned)
HOLDS(a_task_races_a_timeout, Delay)
HOLDS(a_hand_off_races, Plain)
HOLDS(a_hand_off_races, Tuned)
HOLDS(a_hand_off_races_a_timeout, Plain)
HOLDS(a_hand_off_races_a_timeout, Tuned)
HOLDS(two_timers_start_on_time, Delay)
HOLDS(the_first_timer_is_removed, Delay)
HOLDS(the_timekeeper_is_interrupted, Delay)
// NOLINTEND(readability-identifier-naming)

// This one has too many executions to search with no bound.
CORRECT(two_tasks_in_the_tuned_queue) { two_tasks_wake_two_workers<Tuned>(); }

// Queues with a fault, which those programs must find.

struct WakesNobody : Plain {
  using Plain::Plain;
  static void wake(Waiter& /*worker*/) {}
};
CORRECT(faulty_wake) { an_interrupt_ends_a_wait<WakesNobody>(); }

struct AlwaysHandsOff : Plain {
  using Plain::Plain;
  bool hand_off(Task& task) { return Plain::hand_off(task) || offer(task); }
};
CORRECT(faulty_hand_off) { a_hand_off_races<AlwaysHandsOff>(); }

struct StartsEarly : Delay {
  using Delay::Delay;
  lockstep::Ticket add(Task& task, lockstep::detail::Timer timer) {
    return Delay::add(task, {timer.due - 1s});
  }
};
CORRECT(faulty_timer) { two_timers_start_on_time<StartsEarly>(); }

}  // namespace
}  // namespace subjects::waits
