// `execute_all`: many tasks for one offer to the queue, and one second look at the pool.
#pragma once

#include <array>
#include <cstddef>
#include <exception>
#include <ranges>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "lockstep/detail/pool/admission.hpp"

namespace lockstep {

/// The first `count` tasks of a range were accepted, and no later one will run.
struct Accepted {
  std::size_t count = 0;
  std::exception_ptr error{};  ///< Why the next was not. Null if all were.
};

namespace detail {

/// Moves out of a container that the caller gave up, and copies out of anything else.
template <class Range, class Element>
decltype(auto) forward_element(Element& element) {
  if constexpr (std::is_lvalue_reference_v<Range> || std::ranges::view<std::decay_t<Range>>) {
    return (element);
  } else {
    return std::move(element);
  }
}

template <Platform P, class Queue>
class BatchAdmission {
 public:
  BatchAdmission(Executor<P, Queue>& pool, const WaitLimit& limit)
      : pool_(pool), deadline_(Deadline<P>::of(limit)), may_wait_(allows_waiting(limit)) {}

  template <class Range>
  Accepted admit_all(Range&& callables) {
    std::array<Task, 64> held;
    std::size_t size = 0;
    const std::exception_ptr error = attempt([&] {
      for (auto&& callable : callables) {
        // What a view makes for us is ours to move.
        if constexpr (std::is_reference_v<std::ranges::range_reference_t<Range>>) {
          held[size] = Task(forward_element<Range>(callable));
        } else {
          held[size] = Task(std::move(callable));
        }
        if (!held[size]) throw std::invalid_argument("the task is empty");
        pool_.callbacks.wrapper.wrap(held[size]);
        if (++size == held.size()) admit(std::span(held).first(std::exchange(size, 0)));
      }
    });
    // The tasks before one that could not be made still get their turn.
    const std::exception_ptr earlier = attempt([&] { admit(std::span(held).first(size)); });
    return {accepted_, earlier ? earlier : error};
  }

 private:
  /// Throws at the first task that is not accepted.
  void admit(std::span<Task> tasks) {
    while (!tasks.empty()) {
      std::size_t count = queue_many(tasks);
      if (count == 0) {
        HandlerContext<P, Queue> context(pool_, deadline_);
        if (!context.offer(tasks[0], may_wait_ ? Timeout::forever() : Timeout::zero()))
          throw RejectedExecution(why_rejected(context));
        accepted_ += count = 1;
      }
      tasks = tasks.subspan(count);
    }
  }

  /// Step 2 of `execute`, for as many as the queue takes at once. With 0, the first must go alone.
  std::size_t queue_many(std::span<Task> tasks) {
    if constexpr (requires { pool_.queue.offer_many(tasks); }) {
      const typename Threads<P>::Inside inside(*pool_.threads, Entry::batch);
      const Word word = pool_.control.load();
      if (!word.is_running() || pool_.grows_first || word.count < pool_.limits.of(Bound::core))
        return 0;
      const std::size_t before = accepted_;
      pool_.tasks.count_offered(tasks.size());
      const std::exception_ptr error =
          attempt([&] { recheck(tasks, pool_.queue.offer_many(tasks)); });
      if (const std::size_t left = tasks.size() - (accepted_ - before); left != 0)
        pool_.tasks.count_not_run(left);
      if (!error) return accepted_ - before;
      pool_.tasks.rejected.fetch_add(1);
      std::rethrow_exception(error);
    }
    return 0;
  }

  /// [recheck-from-the-back] Workers take from the front. So if the last task cannot be taken back,
  /// neither can any other, and those that are accepted are the first so many.
  void recheck(std::span<Task> tasks, QueuedRun queued) {
    for (std::size_t left = queued.count; left > 0; --left) {
      // If this throws, it has failed the tasks before this one, or left them to a worker.
      accepted_ += left - 1;
      if (pool_.recheck_queued(tasks[left - 1], queued.first + left - 1).accepted) {
        ++accepted_;
        return;
      }
      accepted_ -= left - 1;
    }
  }

  Executor<P, Queue>& pool_;
  const Deadline<P> deadline_;
  const bool may_wait_;
  std::size_t accepted_ = 0;
};

}  // namespace detail
}  // namespace lockstep
