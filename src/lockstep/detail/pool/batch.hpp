// `execute_all`: many tasks for one offer to the queue, and one second look at the pool.
#pragma once

#include <array>
#include <cstddef>
#include <exception>
#include <memory>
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

template <class Range>
concept GivenUp = !std::is_lvalue_reference_v<Range> && !std::ranges::view<std::decay_t<Range>>;

/// Moves out of a container that the caller gave up, and copies out of anything else.
template <class Range, class Element>
decltype(auto) forward_element(Element& element) {
  if constexpr (GivenUp<Range>) {
    return std::move(element);
  } else {
    return (element);
  }
}

/// Undoes `task = Task(std::move(element))`.
template <class Element>
void put_back(Task& task, Element& element) {
  if constexpr (std::is_same_v<Element, Task>) {
    element = std::move(task);
  } else if constexpr (!std::is_const_v<Element> && std::is_nothrow_move_constructible_v<Element>) {
    // A lambda cannot be assigned.
    std::destroy_at(std::addressof(element));
    std::construct_at(std::addressof(element), std::move(TaskAccess::callable<Element>(task)));
  } else if constexpr (std::is_move_assignable_v<Element>) {
    element = std::move(TaskAccess::callable<Element>(task));
  }
}

template <Platform P, class Queue>
class BatchAdmission {
 public:
  BatchAdmission(PoolCore<P, Queue>& pool, const WaitLimit& limit)
      : pool_(pool), deadline_(Deadline<P>::of(limit)), may_wait_(allows_waiting(limit)) {}

  template <class Range>
  Accepted admit_all(Range&& callables) {
    std::size_t size = 0;
    const std::exception_ptr error = attempt([&] {
      for (auto&& callable : callables) {
        // What a view makes for us is ours to move.
        if constexpr (std::is_reference_v<std::ranges::range_reference_t<Range>>) {
          held_[size] = Task(forward_element<Range>(callable));
        } else {
          held_[size] = Task(std::move(callable));
        }
        wrapped_[size].reset();
        if (!held_[size]) throw std::invalid_argument("the task is empty");
        wrapped_[size] = pool_.callbacks.wrapper.wrap(held_[size]);
        if (++size == held_.size()) admit(std::span(held_).first(std::exchange(size, 0)));
      }
    });
    // The tasks before one that could not be made still get their turn.
    const std::exception_ptr earlier = attempt([&] { admit(std::span(held_).first(size)); });
    if constexpr (GivenUp<Range> && std::ranges::forward_range<Range> &&
                  std::is_lvalue_reference_v<std::ranges::range_reference_t<Range>>) {
      if (earlier || error) put_back_the_rest(callables);
    }
    return {accepted_, earlier ? earlier : error};
  }

 private:
  template <class Range>
  void put_back_the_rest(Range& callables) {
    auto element =
        std::ranges::next(std::ranges::begin(callables),
                          static_cast<std::ranges::range_difference_t<Range>>(accepted_));
    for (std::size_t i = accepted_ % held_.size(); i < held_.size() && held_[i]; ++i, ++element) {
      const auto wrapped = wrapped_[i].lock();
      put_back(wrapped ? wrapped->task : held_[i], *element);
    }
  }

  /// Throws at the first task that is not accepted.
  void admit(std::span<Task> tasks) {
    while (!tasks.empty()) {
      std::size_t count = queue_many(tasks);
      if (count == 0) {
        Submission<P, Queue> context(pool_, deadline_);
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
      const typename Threads<P>::Inside inside(*pool_.threads, PoolCall::batch);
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
      if (pool_.executor.recheck_queued(tasks[left - 1], queued.first + left - 1).accepted) {
        ++accepted_;
        return;
      }
      accepted_ -= left - 1;
    }
  }

  PoolCore<P, Queue>& pool_;
  const Deadline<P> deadline_;
  const bool may_wait_;
  std::size_t accepted_ = 0;
  /// The range's element `n` passes through place `n % 64` of each.
  std::array<Task, 64> held_;
  std::array<std::weak_ptr<Wrapped>, 64> wrapped_;
};

}  // namespace detail
}  // namespace lockstep
