// Stands for a trace id. In a decorated pool, a task must run in the context of the step that gave
// it.
#pragma once

#include <cstdint>
#include <utility>

#include "check/test_platform.hpp"
#include "lockstep/detail/platform/thread_mark.hpp"

namespace lockstep::check {

template <TestPlatform P>
class TaskContext : detail::ThreadMark {
 public:
  explicit TaskContext(std::uint32_t id) : ThreadMark{&kind, P::thread_slot()}, id_(id) {
    P::thread_slot() = static_cast<const ThreadMark*>(this);
  }
  TaskContext(const TaskContext&) = delete;
  TaskContext& operator=(const TaskContext&) = delete;
  ~TaskContext() { P::thread_slot() = outer; }

  /// 0 if this thread is in none.
  static std::uint32_t current() {
    const ThreadMark* mark = detail::find_mark(P::thread_slot(), &kind);
    return mark != nullptr ? static_cast<const TaskContext*>(mark)->id_ : 0;
  }

  static Task decorate(Task task) {
    return [id = current(), task = std::move(task)]() mutable {
      const TaskContext context(id);
      task();
    };
  }

 private:
  static constexpr char kind = 0;
  const std::uint32_t id_;
};

}  // namespace lockstep::check
