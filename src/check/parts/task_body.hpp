#pragma once

#include <cstdint>
#include <stop_token>
#include <utility>

#include "check/parts/relaxed_counter.hpp"
#include "check/parts/script_sync.hpp"

namespace lockstep::check {

/// Whoever performs the actions of a scenario's tasks.
class TaskScripts {
 public:
  virtual ~TaskScripts() = default;

  virtual void created(std::uint32_t task) = 0;
  virtual Result run(std::uint32_t task, const std::stop_token& stop) = 0;
  virtual void destroyed(std::uint32_t task) = 0;
  virtual RelaxedCounter& moved_from_tasks() = 0;
};

inline std::uint32_t tag_of(std::size_t task) { return static_cast<std::uint32_t>(task + 1); }

/// A task's callable. One with no actions takes no stop token, so that both kinds are checked.
template <bool TakesToken>
class TaskBody {
 public:
  TaskBody(TaskScripts& scripts, std::uint32_t task) : scripts_(&scripts), task_(task) {
    scripts_->created(task_);
  }
  TaskBody(TaskBody&& other) noexcept
      : scripts_(std::exchange(other.scripts_, nullptr)), task_(other.task_) {
    other.moved_from_count_ = &scripts_->moved_from_tasks();
    other.moved_from_count_->add();
  }
  TaskBody& operator=(TaskBody&&) = delete;
  ~TaskBody() {
    if (scripts_ != nullptr) scripts_->destroyed(task_);
    if (moved_from_count_ != nullptr) moved_from_count_->add(-1);
  }

  Result operator()()
    requires(!TakesToken)
  {
    return scripts_->run(task_, {});
  }
  Result operator()(const std::stop_token& stop)
    requires TakesToken
  {
    return scripts_->run(task_, stop);
  }

 private:
  TaskScripts* scripts_;
  std::uint32_t task_;
  RelaxedCounter* moved_from_count_ = nullptr;
};

}  // namespace lockstep::check
