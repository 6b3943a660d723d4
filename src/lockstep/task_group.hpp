#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <map>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include "lockstep/detail/pool/pool_ref.hpp"

namespace lockstep {

/// Subtasks that a thread can wait for without starving the pool. The group keeps each one, and
/// asks the pool to come for it. Whichever comes first runs it: a worker, or the thread in `wait`.
/// So each runs exactly once, even if the pool is full or shut down.
template <detail::Platform P>
class BasicTaskGroup {
 public:
  template <class Queue>
  explicit BasicTaskGroup(const BasicThreadPoolExecutor<P, Queue>& pool) : pool_(pool) {}
  BasicTaskGroup(const BasicTaskGroup&) = delete;
  BasicTaskGroup& operator=(const BasicTaskGroup&) = delete;

  /// Waits, because subtasks may use the caller's stack. An error goes to the error handler.
  ~BasicTaskGroup() {
    if (const auto error = detail::attempt([this] { wait(); })) pool_.report(error);
  }

  /// Any thread may call it, the group's own subtasks included.
  void run(Task subtask) {
    if (!subtask) throw std::invalid_argument("the task is empty");
    pool_.wrap(subtask);
    const bool takes_token = detail::TaskAccess::takes_stop_token(subtask);
    const std::uint64_t number = state_->add(subtask);
    Task fetch =
        takes_token ? Task(Fetch<true>(state_, number)) : Task(Fetch<false>(state_, number));
    pool_.give(fetch);
  }

  /// Runs the group's queued subtasks on this thread, waits for the others, and then throws the
  /// first error. False if `limit` came first. A subtask must not wait for its own group.
  bool wait(const WaitLimit& limit = {}) {
    const auto deadline = detail::Deadline<P>::of(limit);
    const detail::WakeOnStop<P> wake(deadline, state_);
    return state_->wait(deadline);
  }

 private:
  class State {
    using Subtasks = std::map<std::uint64_t, Task>;

   public:
    std::uint64_t add(Task& subtask) {
      const detail::Lock lock(mutex_);
      queued_.try_emplace(queued_.end(), ++last_number_, std::move(subtask));
      ++unfinished_;
      changed_.notify_all();
      return last_number_;
    }

    void run_if_queued(std::uint64_t number, const std::stop_token& stop) {
      Subtasks::node_type subtask;
      {
        const detail::Lock lock(mutex_);
        subtask = queued_.extract(number);
      }
      if (subtask) run(std::move(subtask), stop);
    }

    bool wait(const detail::Deadline<P>& deadline) {
      for (Subtasks::node_type subtask;; run(std::exchange(subtask, {}), deadline.stop)) {
        const detail::Lock lock(mutex_);
        for (;;) {
          if (unfinished_ == 0) return throw_first_error();
          if (deadline.has_come()) return false;
          // [waiter-runs-subtasks] Every worker may be in a `wait` like this one.
          if (!queued_.empty()) break;
          lock.wait(changed_, deadline.at);
        }
        // The newest: workers take the oldest, which in a recursion is the largest.
        subtask = queued_.extract(std::prev(queued_.end()));
      }
    }

    void wake_for_stop() {
      const detail::Lock lock(mutex_);
      changed_.notify_all();
    }

   private:
    void run(Subtasks::node_type subtask, const std::stop_token& stop) {
      std::exception_ptr error = detail::if_thread_ends(
          [&] { return detail::attempt_unless_thread_ends([&] { subtask.mapped()(stop); }); },
          [&] {
            auto ended = detail::attempt([] { throw TaskCancelled(); });
            finish(subtask, ended);
          });
      finish(subtask, error);
    }

    void finish(Subtasks::node_type& subtask, std::exception_ptr& error) {
      subtask = {};  // First, because its captures may refer to the waiter's stack.
      const detail::Lock lock(mutex_);
      if (!first_error_) std::swap(first_error_, error);
      if (--unfinished_ == 0) changed_.notify_all();
    }

    bool throw_first_error() LOCKSTEP_REQUIRES(mutex_) {
      if (first_error_) std::rethrow_exception(std::exchange(first_error_, nullptr));
      return true;
    }

    detail::Mutex<P> mutex_;
    typename P::Condition changed_;
    Subtasks queued_ LOCKSTEP_GUARDED_BY(mutex_);
    std::uint64_t last_number_ LOCKSTEP_GUARDED_BY(mutex_) = 0;
    std::size_t unfinished_ LOCKSTEP_GUARDED_BY(mutex_) = 0;
    std::exception_ptr first_error_ LOCKSTEP_GUARDED_BY(mutex_);
  };

  /// What the pool is given. If the pool fails or drops it, nothing is lost.
  template <bool TakesToken>
  class Fetch : detail::HasFuture {
   public:
    Fetch(std::shared_ptr<State> state, std::uint64_t number)
        : state_(std::move(state)), number_(number) {}

    void operator()(const std::stop_token& stop)
      requires TakesToken
    {
      state_->run_if_queued(number_, stop);
    }
    void operator()() { state_->run_if_queued(number_, {}); }

    bool fail(const std::exception_ptr& /*error*/) { return true; }
    [[nodiscard]] bool has_failed() const { return false; }
    [[nodiscard]] bool is_cancelled() const { return false; }
    [[nodiscard]] std::stop_source stop_source() const { return {}; }

   private:
    std::shared_ptr<State> state_;
    std::uint64_t number_;
  };

  const detail::PoolRef<P> pool_;
  const std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace lockstep

#endif
