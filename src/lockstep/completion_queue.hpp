#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <list>
#include <memory>
#include <optional>
#include <utility>

#include "lockstep/future.hpp"

namespace lockstep {

/// Gives futures back in the order that they were done. Any thread may call it.
template <detail::Platform P, class T>
class BasicCompletionQueue {
  using Future = BasicFuture<P, T>;

 public:
  /// `take` gives it back once it is done, however it ended.
  void add(const Future& future) {
    detail::Record<P>& record = detail::FutureAccess::record(future);
    Awaited& awaited = state().expect(future, owner_->state);
    detail::Due<P> due;
    if (!record.listen(awaited, detail::Stage::done)) due.add(awaited);
  }

  /// Waits for the next. Nothing if every future has been taken, or if `limit` ends the wait.
  std::optional<Future> take(const WaitLimit& limit = {}) {
    const auto deadline = detail::Deadline<P>::of(limit);
    const detail::WakeOnStop<P> wake(deadline, owner_->state);
    return state().take(deadline);
  }

 private:
  class State;

  struct Awaited final : detail::Listener<P> {
    Awaited(Future its_future, std::shared_ptr<State> its_queue)
        : future(std::move(its_future)), queue(std::move(its_queue)) {}
    void notify(detail::Due<P>& /*due*/) override { std::exchange(queue, nullptr)->arrive(*this); }

    Future future;
    std::shared_ptr<State> queue;  ///< Until it has arrived.
    std::list<Awaited>::iterator place;
  };

  class State {
   public:
    Awaited& expect(const Future& future, const std::shared_ptr<State>& self) {
      const detail::Lock lock(mutex_);
      const auto place = expected_.emplace(expected_.end(), future, self);
      place->place = place;
      return *place;
    }

    void arrive(Awaited& awaited) {
      const detail::Lock lock(mutex_);
      done_.splice(done_.end(), expected_, awaited.place);
      changed_.notify_all();
    }

    /// Leaves only those that are about to arrive.
    void stop_expecting() {
      std::list<Awaited> withdrawn;
      const detail::Lock lock(mutex_);
      for (auto next = expected_.begin(); next != expected_.end();) {
        Awaited& awaited = *next++;
        if (detail::FutureAccess::record(awaited.future)
                .stop_listening(awaited, detail::Stage::done))
          withdrawn.splice(withdrawn.end(), expected_, awaited.place);
      }
    }

    std::optional<Future> take(const detail::Deadline<P>& deadline) {
      const detail::Lock lock(mutex_);
      while (done_.empty()) {
        if (expected_.empty() || deadline.has_come()) return std::nullopt;
        lock.wait(changed_, deadline.at);
      }
      Future first = std::move(done_.front().future);
      done_.pop_front();
      return first;
    }

    void wake_for_stop() {
      const detail::Lock lock(mutex_);
      changed_.notify_all();
    }

   private:
    detail::Mutex<P> mutex_;
    typename P::Condition changed_;
    std::list<Awaited> expected_ LOCKSTEP_GUARDED_BY(mutex_);
    std::list<Awaited> done_ LOCKSTEP_GUARDED_BY(mutex_);
  };

  /// What copies of the queue share.
  struct Owner {
    Owner() = default;
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    ~Owner() { state->stop_expecting(); }
    const std::shared_ptr<State> state = std::make_shared<State>();
  };

  State& state() { return *owner_->state; }

  std::shared_ptr<Owner> owner_ = std::make_shared<Owner>();
};

}  // namespace lockstep

#endif
