#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "lockstep/detail/platform/sleeper.hpp"

namespace lockstep::detail {

/// The stop token of a subtask that a waiter runs. It is set when `of_group` is, and at the
/// waiter's `limit`.
template <Platform P>
class SubtaskStop {
 public:
  SubtaskStop(const std::stop_token& of_group, const Deadline<P>& limit) : token_(of_group) {
    if (!limit.stop.stop_possible() && limit.at == never) return;
    // The subtask must run even with no memory or thread for this. Its token may then miss the
    // limit.
    attempt([&] {
      source_ = std::make_shared<Source>();
      from_group_.emplace(Deadline<P>{.stop = of_group}, source_);
      token_ = source_->source.get_token();
      from_wait_.emplace(limit, source_);
      if (limit.at != never) start_clock(limit.at);
    });
    if (!from_wait_ && limit.is_stopped()) token_ = limit.stop;
  }
  SubtaskStop(SubtaskStop&&) = delete;

  ~SubtaskStop() {
    if (!clock_) return;
    source_->subtask_ended.wake();
    clock_->join();
  }

  [[nodiscard]] const std::stop_token& token() const { return token_; }

 private:
  struct Source {
    void wake_for_stop() { P::request_stop(source); }

    std::stop_source source;
    Sleeper<P> subtask_ended{Deadline<P>()};
  };

  /// A thread of its own, because a wait with a time limit runs a subtask only if no worker can.
  void start_clock(Instant deadline) {
    Task keep_time = [source = source_, deadline] {
      if (!source->subtask_ended.sleep({deadline})) source->wake_for_stop();
    };
    clock_.emplace(P::start_thread(
        "lockstep-limit", std::move(keep_time), [] {}, typename P::ThreadSettings(0)));
  }

  std::stop_token token_;
  std::shared_ptr<Source> source_;
  std::optional<WakeOnStop<P>> from_group_;
  std::optional<WakeOnStop<P>> from_wait_;
  std::optional<typename P::Thread> clock_;
};

}  // namespace lockstep::detail
