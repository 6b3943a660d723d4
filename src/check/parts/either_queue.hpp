#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "check/scenario/scenario.hpp"
#include "lockstep/detail/queue/delay_queue.hpp"
#include "lockstep/detail/queue/plain_queue.hpp"
#include "lockstep/detail/queue/tuned_queue.hpp"

namespace lockstep::check {

/// Passes every call to one of the library's queues, chosen when it is made. So the executor
/// and all that drives it are compiled once, and not once for each queue.
template <detail::Platform P>
class EitherQueue {
  using Where = detail::Where;

  template <class Call>
  decltype(auto) on_queue(const Call& call) {
    if (delay_) return call(*delay_);
    return plain_ ? call(*plain_) : call(*tuned_);  // NOLINT(bugprone-unchecked-optional-access)
  }

 public:
  using Waiter = typename detail::TunedQueue<P>::Waiter;

  /// Set it just before making a pool on this thread.
  static inline thread_local const PoolSpec* next = nullptr;

  EitherQueue(const Options& options, detail::BlockedCallers<P>& blocked_callers) {
    if (next->scheduled) {
      delay_.emplace(options, blocked_callers);
    } else if (next->plain_queue) {
      plain_.emplace(options, blocked_callers);
    } else {
      tuned_.emplace(options, blocked_callers);
    }
  }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only a scheduled pool asks
  operator detail::DelayQueue<P>&() { return *delay_; }

  std::optional<Ticket> offer(Task& task, Where where = Where::current()) {
    return on_queue([&](auto& queue) { return queue.offer(task, where); });
  }
  Ticket offer_beyond_capacity(Task& task, Where where = Where::current()) {
    return on_queue([&](auto& queue) { return queue.offer_beyond_capacity(task, where); });
  }
  detail::QueuedRun offer_many(std::span<Task> tasks, Where where = Where::current()) {
    return tuned_ ? tuned_->offer_many(tasks, where) : detail::QueuedRun();
  }
  bool hand_off(Task& task, Where where = Where::current()) {
    return on_queue([&](auto& queue) { return queue.hand_off(task, where); });
  }
  detail::Taken take(Waiter& worker, Timeout patience, Where where = Where::current()) {
    return on_queue([&](auto& queue) { return queue.take(worker, patience, where); });
  }
  void wake(Waiter& worker) {
    on_queue([&](auto& queue) { queue.wake(worker); });
  }
  Task remove(Ticket ticket, Where where = Where::current()) {
    return on_queue([&](auto& queue) { return queue.remove(ticket, where); });
  }
  Task remove_head(Where where = Where::current()) {
    return on_queue([&](auto& queue) { return queue.remove_head(where); });
  }
  bool empty(Where where = Where::current()) {
    return on_queue([&](auto& queue) { return queue.empty(where); });
  }
  std::size_t size() { return tuned_ ? tuned_->size() : size_of_other(); }
  std::size_t size_within_capacity() {
    return on_queue([](auto& queue) { return queue.size_within_capacity(); });
  }
  [[nodiscard]] bool holds_timers() const { return delay_.has_value(); }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only a scheduled pool asks
  Task remove_repeated(Where where = Where::current()) { return delay_->remove_repeated(where); }
  std::vector<Ticket> find_cancelled() {
    return on_queue([](auto& queue) { return queue.find_cancelled(); });
  }

 private:
  /// Out of line, to keep short the checker's look at the pool after each step.
  [[gnu::noinline]] std::size_t size_of_other() {
    return on_queue([](auto& queue) { return queue.size(); });
  }

  std::optional<detail::DelayQueue<P>> delay_;
  std::optional<detail::PlainQueue<P>> plain_;
  std::optional<detail::TunedQueue<P>> tuned_;
};

}  // namespace lockstep::check
