// The record of a coroutine that returns a future.
#pragma once

#include <atomic>
#include <optional>
#include <stop_token>
#include <utility>

#include "lockstep/detail/future/input.hpp"
#include "lockstep/detail/future/result.hpp"

namespace lockstep::detail {

/// The calls that do not depend on the result's type. Only the coroutine itself makes them.
template <Platform P>
class AnyCoroutine {
 public:
  /// Adds `resumption` to some `Due` when `source` is done, or when the coroutine is cancelled.
  virtual void await(Record<P>& source, Listener<P>& resumption, Due<P>& due) = 0;
  /// Says which pool the coroutine is about to go to.
  virtual void moves_to(Target<P>& pool) = 0;
  /// Throws `TaskCancelled`, once, if the future has been cancelled with a stop request.
  virtual void after_await() = 0;
  virtual void end(Due<P>& due) = 0;

 protected:
  ~AnyCoroutine() = default;
};

/// The coroutine has the claim, and a reference, from `begin` to `end`.
template <Platform P, class T>
class CoroutineRecord final : public Result<P, T>, public AnyCoroutine<P> {
 public:
  using Result<P, T>::value_;
  using Record<P>::error_;

  void begin(const void* frame) {
    mark_.store(frame, std::memory_order_relaxed);
    input_.owner = this;
    this->retain();
    this->claim();
  }

  /// Call before the frame is freed, since another coroutine may then get its address. Gives what
  /// marks this one's thread from here on.
  const void* leave_frame() { return mark_.store(this, std::memory_order_relaxed), this; }

  void end(Due<P>& due) override {
    listed_.reset();
    KeptCalls released;
    Ref<Target<P>> to;
    bool is_unheard = false;
    {
      const Lock lock(this->mutex_);
      has_ended_ = true;
      released.swap(kept_);
      to = report_to_;
      is_unheard = is_unheard_;
    }
    released.clear();
    if (is_unheard) report_error(to.get());
    // With neither, the coroutine was destroyed while it was suspended.
    this->finish(due, value_ || error_ ? 0 : this->cancelled);
    this->release();
  }

  void await(Record<P>& source, Listener<P>& resumption, Due<P>& due) override {
    resumption_ = &resumption;
    replace_source(&source);
    input_.start(due);
  }

  [[nodiscard]] bool is_interrupted() const { return this->is(this->stop_asked) && !was_told_; }

  void on_input(Input<P, CoroutineRecord>& /*input*/, Due<P>& due) {
    if (!input_.has_ended() && !input_.source->is_done()) {
      if (!is_interrupted()) return input_.start(due);  // A late `withdraw`, for an earlier wait.
      // The work may use the coroutine's variables, so it ends before they do.
      if (this->is(this->stops_inputs) && input_.stop_if_unwanted(due)) return;
    }
    replace_source(nullptr);
    resumption_->notify(due);
  }

  void moves_to(Target<P>& pool) override {
    if (pool_.get() == &pool) return;  // Only this thread writes it.
    const Lock lock(this->mutex_);
    pool_ = &pool;
  }

  void after_await() override {
    if (has_token_) follow_pools_stop();
    if (!is_interrupted()) return;
    was_told_ = true;
    throw TaskCancelled();
  }

  std::stop_token stop_token() {
    has_token_ = true;
    follow_pools_stop();
    return this->stop_source().get_token();
  }

  Ref<Target<P>> pool() override {
    const Lock lock(this->mutex_);
    return pool_;
  }

  void keep_until_ended(KeptCalls& calls) override {
    const Lock lock(this->mutex_);
    if (!has_ended_) kept_.splice(kept_.end(), calls);
  }

  void report_error_to(Target<P>* to) override {
    {
      const Lock lock(this->mutex_);
      is_unheard_ = true;
      report_to_ = to;
      if (!has_ended_) return;
    }
    report_error(to);
  }

 private:
  void interrupt(bool /*has_begun*/, Due<P>& due) override {
    Ref<Record<P>> source;
    {
      const Lock lock(this->mutex_);
      source = input_.source.get();
    }
    // [cancel-ends-await] Otherwise the frame would stay for as long as the awaited future is
    // pending.
    if (source) input_.withdraw(*source, due);
  }

  [[nodiscard]] const void* running_mark() const override {
    return mark_.load(std::memory_order_relaxed);
  }

  Handle<Record<P>> replace_source(Handle<Record<P>> next) {
    const Lock lock(this->mutex_);
    return std::exchange(input_.source, std::move(next));
  }

  void follow_pools_stop() {
    const Target<P>* pool = Within<P>::pool();
    if (pool == nullptr || pool->stop_list.get() == listed_in_) return;
    listed_in_ = nullptr;
    listed_.emplace(pool->stop_list, this->stop_source());
    listed_in_ = pool->stop_list.get();
  }

  void report_error(const Target<P>* to) const {
    if (!error_ || this->is_cancelled()) return;
    if (to != nullptr) return to->report(error_);
    print_error(error_);
  }

  std::atomic<const void*> mark_{nullptr};

  // Only the coroutine touches these, or whoever has its input while it is suspended.
  Listener<P>* resumption_ = nullptr;
  std::optional<typename StopList<P>::Listed> listed_;
  const StopList<P>* listed_in_ = nullptr;
  bool has_token_ = false;
  bool was_told_ = false;

  // Guarded by the record's lock.
  Input<P, CoroutineRecord> input_;
  Ref<Target<P>> pool_;  ///< The last that it went to.
  Ref<Target<P>> report_to_;
  KeptCalls kept_;
  bool is_unheard_ = false;  ///< Its future was the result of a task that has none.
  bool has_ended_ = false;
};

}  // namespace lockstep::detail
