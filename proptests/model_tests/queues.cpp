// The proof takes each operation of a queue to be one step. These hold our queues to that.
#include <lockstep/detail/queue/delay_queue.hpp>
#include <lockstep/detail/queue/plain_queue.hpp>
#include <lockstep/detail/queue/tuned_queue.hpp>
#include <lockstep/priority_queue.hpp>
#include <lockstep/task_queue_test.hpp>

#include "plain_platform.hpp"

namespace lockstep::queues {
namespace {

constexpr std::size_t unbounded = ~std::size_t{0};

/// One of the executor's queues, with the functions of a `TaskQueue`.
template <template <class> class Queue>
struct Adapted {
  explicit Adapted(std::size_t capacity)
      : queue({.queue_capacity = capacity != unbounded ? std::optional(capacity) : std::nullopt},
              nobody) {}

  Ticket push(Task& task) { return queue.offer(task).value_or(no_ticket); }
  Task pop() { return queue.remove_head(); }
  Task remove(Ticket ticket) { return queue.remove(ticket); }
  std::size_t size() { return queue.size(); }
  std::vector<Ticket> find(const auto& /*matches_all*/) { return std::vector<Ticket>(size()); }

  detail::BlockedCallers<PlainPlatform> nobody{false};
  Queue<PlainPlatform> queue;
};

template <class Queue>
void check_queue(std::size_t capacity) {
  task_queue_test<Queue>(capacity)
      .most_calls_on_a_thread(1)
      .most_calls_before_threads(4)
      .scenarios(100)
      .check();
}

TEST(Queues, Plain) { check_queue<Adapted<detail::PlainQueue>>(2); }
TEST(Queues, Tuned) { check_queue<Adapted<detail::TunedQueue>>(2); }
TEST(Queues, TunedAndUnbounded) { check_queue<Adapted<detail::TunedQueue>>(unbounded); }
TEST(Queues, Priority) { check_queue<BasicPriorityQueue<PlainPlatform>>(2); }
TEST(Queues, Delay) { check_queue<Adapted<detail::DelayQueue>>(unbounded); }

/// Its size changes after it has unlocked.
struct LateSize {
  Ticket push(Task& task) {
    const Ticket ticket = queue.push(task);
    return ++count, ticket;
  }
  Task pop() { return counted(queue.pop()); }
  Task remove(Ticket ticket) { return counted(queue.remove(ticket)); }
  Task counted(Task task) { return count -= task ? 1 : 0, std::move(task); }
  auto find(const auto& matches) { return queue.find(matches); }
  std::size_t size() { return count; }

  BasicPriorityQueue<PlainPlatform> queue;
  std::atomic<std::size_t> count;
};
TEST(Features, AUsersQueueWithALateSize) { task_queue_test<LateSize>().check(); }

}  // namespace
}  // namespace lockstep::queues
