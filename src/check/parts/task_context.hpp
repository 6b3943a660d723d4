// Stands for a trace id. In a decorated pool, a task must run in the context of the action that
// gave it.
#pragma once

#include <cstdint>
#include <utility>

#include "check/parts/task_body.hpp"
#include "lockstep/detail/platform/thread_mark.hpp"

namespace lockstep::check {

template <TestPlatform P>
class TaskContext : detail::ScopedMark<P> {
 public:
  explicit TaskContext(std::uint32_t id) : detail::ScopedMark<P>(&subject_of_all), id_(id) {}

  /// 0 if this thread is in none.
  static std::uint32_t current() {
    const auto* mark = detail::find_mark_of(P::thread_slot(), &subject_of_all);
    return mark != nullptr ? static_cast<const TaskContext*>(mark)->id_ : 0;
  }

  /// The one that an action is performed in.
  static std::uint32_t of(const Action& action) {
    return action.started().empty() ? 0 : tag_of(action.started()[0]);
  }

  static Task decorate(Task task) {
    return [id = current(), task = std::move(task)]() mutable {
      const TaskContext context(id);
      task();
    };
  }

 private:
  static constexpr char subject_of_all = 0;
  const std::uint32_t id_;
};

}  // namespace lockstep::check
