#pragma once

#include <list>
#include <memory>
#include <utility>

#include "lockstep/detail/future/completion.hpp"

namespace lockstep::detail {

/// A listener that is taken off its future when this is destroyed. The listener's own call may
/// destroy it, on any thread, as soon as it has been started.
template <Platform P>
class Subscription {
 public:
  Subscription(std::shared_ptr<Completion<P>> future, Listener listener)
      : future_(std::move(future)) {
    place_ = unstarted_.insert(unstarted_.end(), std::move(listener));
  }
  Subscription(Subscription&&) noexcept = default;
  Subscription& operator=(Subscription&&) = delete;

  ~Subscription() {
    // [unsubscribe] A future that lives long would keep every listener that it was ever given.
    if (future_ && unstarted_.empty()) future_->stop_listening(place_);
  }

  /// If the future is done, the listener is called at once.
  void start() {
    complete_and_notify([this](Listeners& due) { start_or_add_to(due); });
  }

  /// If the future is done, gives false, and the listener is never called.
  bool try_start() {
    Listeners unused;
    return start_or_add_to(unused);
  }

 private:
  bool start_or_add_to(Listeners& empty) {
    empty.swap(unstarted_);
    return std::shared_ptr(future_)->try_listen(empty);
  }

  std::shared_ptr<Completion<P>> future_;
  Listeners unstarted_;
  Listeners::iterator place_;
};

template <Platform P>
using Subscriptions = std::list<Subscription<P>>;

}  // namespace lockstep::detail
