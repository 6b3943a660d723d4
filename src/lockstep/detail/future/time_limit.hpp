// The record of `with_timeout`, which is the timer, the listener on the work, and the result.
#pragma once

#include <exception>
#include <stop_token>
#include <utility>

#include "lockstep/detail/future/input.hpp"
#include "lockstep/detail/future/job.hpp"

namespace lockstep::detail {

template <Platform P, class T>
class TimeLimit final : public Result<P, T> {
  using Work = Input<P, TimeLimit, Result<P, T>>;

 public:
  TimeLimit(Target<P>* timers, Result<P, T>& work) : Result<P, T>(timers), pool_(work.pool()) {
    work_.owner = this;
    work_.source = &work;
    work.share_if_copyable();
  }

  /// `queue_timer(task)` gives its ticket, or throws. Then the work is left as it is.
  template <class QueueTimer>
  void start(const QueueTimer& queue_timer) {
    this->retain();
    this->add_hold();
    Due<P> due;
    if (work_.source->is_done()) return due.add(work_);
    Task timer = Timer(this);
    auto refusal = attempt([&] { this->take_back_if_cancelled(queue_timer(timer)); });
    if (!refusal) return work_.start(due);
    if (this->claim()) Record<P>::give_up(std::move(refusal), due);
    let_go(due);
  }

  [[nodiscard]] bool is_interrupted() const { return this->is_cancelled(); }

  void on_input(Work& /*input*/, Due<P>& due) {
    if (work_.has_ended()) return let_go(due);
    if (this->claim()) {
      this->leave_queue();
      this->finish_like(*work_.source, due);
    } else if (this->is_cancelled()) {
      work_.source->cancel(Stop::inputs, due);
    }
    if (work_.source->is_cancelled()) return work_.await_end(due);
    let_go(due);
  }

  bool run(const std::stop_token& /*outside*/, Due<P>& due) override {
    give_up(make_error<TimeoutError>(), due);
    return true;
  }

  /// [lost-timer-stops-work] Also for a timer that is failed or dropped: the limit would not hold.
  void give_up(std::exception_ptr error, Due<P>& due) override {
    // The work may be done, and its listeners not yet notified.
    if (!stop_work(due)) return this->finish_like(*work_.source, due);
    Record<P>::give_up(std::move(error), due);
  }

  Ref<Target<P>> pool() override { return pool_; }

 private:
  /// A stand-in, so that `shutdown_now` drops it and does not return it.
  class Timer : public StandIn {
   public:
    explicit Timer(Record<P>* record) : runner_(record) {}
    void open(Task& opened) { opened = own_task(std::move(runner_), /*wants_token=*/false, {}); }
    void operator()() { runner_({}); }
    bool fail(const std::exception_ptr& error) { return runner_.fail(error); }

   private:
    Runner<P> runner_;
  };

  /// All that is to stop has been asked before our own future is done.
  bool stop_work(Due<P>& due) {
    Due<P> stopping;
    const bool was_pending = work_.source->cancel(Stop::inputs, stopping);
    stopping.notify_first(due);
    return was_pending;
  }

  void let_go(Due<P>& due) {
    this->release_hold(0, due);
    this->release();
  }

  void interrupt(bool /*has_begun*/, Due<P>& due) override { work_.withdraw(*work_.source, due); }
  void release_inputs() override { work_.source = {}; }

  Work work_;
  const Ref<Target<P>> pool_;
};

}  // namespace lockstep::detail
