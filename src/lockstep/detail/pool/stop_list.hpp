// How `shutdown_now` reaches subtasks and coroutines, which need not be a worker's own task.
#pragma once

#include <memory>
#include <stop_token>
#include <utility>

#include "lockstep/detail/intrusive_list.hpp"
#include "lockstep/detail/platform/lock.hpp"

namespace lockstep::detail {

/// Stop sources that `shutdown_now` sets. Callbacks on one shared token would not do: of two racing
/// calls, the second could return while the first was still running those callbacks.
template <Platform P>
class StopList {
  struct Member {
    explicit Member(std::stop_source given) : source(std::move(given)) {}
    std::stop_source source;
    typename IntrusiveList<Member>::Link link;
  };

 public:
  /// Keeps a source in the list.
  class Listed {
   public:
    Listed(std::shared_ptr<StopList> list, std::stop_source source)
        : list_(std::move(list)), member_(std::make_shared<Member>(std::move(source))) {
      if (!list_->add(member_)) P::request_stop(member_->source);
    }
    Listed(Listed&&) = delete;
    ~Listed() { list_->remove(*member_); }

    [[nodiscard]] std::stop_source source() const { return member_->source; }

   private:
    const std::shared_ptr<StopList> list_;
    const std::shared_ptr<Member> member_;
  };

  /// Sets every source, and each that is listed later.
  void stop_all() {
    // A member leaves only once it is set, so that a racing call does not pass it by.
    while (const auto member = close_and_get_first()) {
      P::request_stop(member->source);
      remove(*member);
    }
  }

 private:
  /// False after `stop_all`.
  bool add(const std::shared_ptr<Member>& member) {
    const Lock lock(mutex_);
    if (!is_closed_) members_.add(member->link, member);
    return !is_closed_;
  }

  void remove(Member& member) {
    const Lock lock(mutex_);
    members_.remove(member.link);
  }

  std::shared_ptr<Member> close_and_get_first() {
    const Lock lock(mutex_);
    is_closed_ = true;
    return members_.members().empty() ? nullptr : members_.members().front();
  }

  Mutex<P> mutex_;
  IntrusiveList<Member> members_ LOCKSTEP_GUARDED_BY(mutex_);
  bool is_closed_ LOCKSTEP_GUARDED_BY(mutex_) = false;
};

}  // namespace lockstep::detail
