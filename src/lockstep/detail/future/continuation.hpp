// The records of `then`, `recover` and `and_then`.
#pragma once

#include <memory>
#include <utility>

#include "lockstep/detail/future/input.hpp"
#include "lockstep/detail/future/job.hpp"
#include "lockstep/future.hpp"

namespace lockstep::detail {

/// Gives its task to its target when its source has a value or, to recover, when it has none.
template <Platform P, class T, bool Recovers = false>
class Continuation : public Result<P, T> {
 public:
  Continuation(Target<P>* target, Record<P>* source, TaskOptions options)
      : Result<P, T>(target), options_(options) {
    input_.owner = this;
    input_.source = source;
  }

  /// If this throws, the continuation never runs.
  void start(bool wants_token) {
    wants_token_ = wants_token;
    if (this->target_->pool.wraps) {
      decorated_ = std::make_unique<Decorated>();
      Task task = make_task();
      decorated_->wrapped = this->target_->wrap(task);
      decorated_->task = std::move(task);
    }
    this->retain();
    this->add_hold();
    Due<P> due;
    input_.start(due);
  }

  [[nodiscard]] bool is_interrupted() const { return this->is_done(); }

  void on_input(Input<P, Continuation>& /*input*/, Due<P>& due) {
    const bool is_ready = !this->is_done() && input_.source->has_failed() == Recovers;
    Task task = is_ready ? take_task() : Task();
    if (!is_ready) {
      if (this->claim()) pass_on(due);
      decorated_.reset();
      if (this->is(this->stops_inputs) && input_.stop_if_unwanted(due)) return;
    }
    this->release_hold(0, due);
    this->release();
    if (!is_ready) return;
    // If the target takes the task, this record may be gone before `give` returns.
    auto refusal =
        this->target_->give(task, UnderWay::continuation, due.ending_callable(), this).refusal;
    // [refusal-completes] Left to the task's destructor, the future would not say why.
    if (refusal && this->claim()) this->give_up(std::move(refusal), due);
  }

 protected:
  void interrupt(bool has_begun, Due<P>& due) override {
    if (!has_begun) input_.withdraw(*input_.source, due);
  }
  void release_inputs() override { input_.source = {}; }

  /// After a run. The source goes with the captures, before the future is done.
  void finish(Due<P>& due) {
    release_inputs();
    Result<P, T>::finish(due);
  }

 private:
  /// Made with the continuation, because a decorator is called on the submitting thread.
  struct Decorated {
    Task task;
    std::shared_ptr<Wrapped> wrapped;
  };

  Task make_task() { return own_task(Runner<P>(this), wants_token_, options_); }

  Task take_task() {
    const auto decorated = std::move(decorated_);
    if (!decorated) return make_task();
    if (decorated->wrapped) decorated->wrapped->ready_at = P::now();
    return std::move(decorated->task);
  }

  void pass_on(Due<P>& due) {
    Record<P>& source = *input_.source;
    if constexpr (Recovers) {
      this->finish_like(static_cast<Result<P, T>&>(source), due);
    } else {
      this->give_up(source.is_cancelled() ? nullptr : source.error(), due);
    }
  }

  Input<P, Continuation> input_;
  std::unique_ptr<Decorated> decorated_;
  const TaskOptions options_;
  bool wants_token_ = false;
};

/// A continuation that gives a future, and then ends as that future does.
///
/// In a loop, that future is the next round's `AndThen`. If only we can read it, it is *merged*: as
/// soon as it has a future of its own it ends, and we follow that one. So old rounds are freed.
template <Platform P, class T>
class AndThen : public Continuation<P, T> {
  using Inner = Input<P, AndThen, Result<P, T>>;

 public:
  using Continuation<P, T>::Continuation;

  [[nodiscard]] bool is_interrupted() const { return this->is(this->cancelled | this->merged); }

  void on_input(Inner& /*input*/, Due<P>& due) {
    Result<P, T>& source = *inner_.source;
    if (inner_.has_ended() || (source.is_done() && !source.is_cancelled())) {
      if (auto successor = source.take_successor()) return follow(std::move(successor), due);
    }
    if (this->is_cancelled() && !inner_.has_ended()) {
      source.cancel(this->is(this->stops_inputs) ? Stop::inputs : Stop::task, due);
      return inner_.await_end(due);
    }
    if (this->is_cancelled() || (this->is(this->merged) && !source.is_done())) {
      if (!inner_.has_ended()) successor_ = replace_inner({});
      Record<P>::finish(due);
    } else if (source.is_done()) {
      this->finish_like(source, due);
    } else {
      return inner_.start(due);
    }
    this->release();
  }

  void merge(Due<P>& due) override {
    {
      const Lock lock(this->mutex_);
      this->add_flags(this->merged);
    }
    withdraw_inner(due);
  }
  Handle<Result<P, T>> take_successor() override { return std::move(successor_); }

 protected:
  template <class Make>
  void produce(const Make& make) {
    this->error_ = attempt_unless_thread_ends([&] { given_ = FutureAccess::take_record(make()); });
  }

  /// After a run. The claim goes on until the continuation's future is done.
  void finish(Due<P>& due) {
    if (this->error_) return Continuation<P, T>::finish(due);
    Continuation<P, T>::release_inputs();
    this->destroy_callable();
    this->retain();
    inner_.owner = this;
    given_->share_if_copyable();
    follow(std::move(given_), due);
  }

  void interrupt(bool has_begun, Due<P>& due) override {
    Continuation<P, T>::interrupt(has_begun, due);
    withdraw_inner(due);
  }
  void release_inputs() override {
    Continuation<P, T>::release_inputs();
    replace_inner({});
  }

 private:
  void follow(Handle<Result<P, T>> next, Due<P>& due) {
    if (next->count() / one_handle == 1) next->merge(due);
    replace_inner(std::move(next));
    inner_.start(due);
  }

  Handle<Result<P, T>> replace_inner(Handle<Result<P, T>> next) {
    const Lock lock(this->mutex_);
    return std::exchange(inner_.source, std::move(next));
  }

  void withdraw_inner(Due<P>& due) {
    Ref<Record<P>> source;
    {
      const Lock lock(this->mutex_);
      source = inner_.source.get();
    }
    if (source) inner_.withdraw(*source, due);
  }

  Inner inner_;
  Handle<Result<P, T>> given_;
  Handle<Result<P, T>> successor_;
};

}  // namespace lockstep::detail
