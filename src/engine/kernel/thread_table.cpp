#include "thread_table.hpp"

#include <algorithm>

#include "fiber.hpp"
#include "trace.hpp"

namespace lockstep::detail::kernel {

Context::Context() = default;
Context::~Context() = default;

Context& ThreadTable::add(const std::string& name, void (*entry)(), std::size_t stack_bytes) {
  if (spare_.empty()) spare_.push_back(contexts_.emplace_back(std::make_unique<Context>()).get());
  if (auto& fiber = spare_.back()->fiber; !fiber || fiber->stack_bytes() < stack_bytes)
    fiber = std::make_unique<Fiber>(entry, stack_bytes);
  Context& thread = *live_.emplace_back(spare_.back());
  spare_.pop_back();
  thread.id = static_cast<ThreadId>(ended_.size());
  ended_.emplace_back();
  thread.status = Status::ready;
  thread.op = Op::start;
  thread.abandoned = thread.expired = thread.is_in_wait = false;
  thread.intent = {};
  thread.place = 0;
  thread.loops.restart();
  thread.events = {};
  thread.steps_at_this_time = 0;
  thread.cell = thread.also = nullptr;
  thread.slot = nullptr;
  thread.name = name.empty() ? "thread " + std::to_string(thread.id) : name;
  return thread;
}

void ThreadTable::end(Context& thread) {
  ended_[thread.id] = thread.history;
  std::erase(live_, &thread);
  spare_.push_back(&thread);
}

void ThreadTable::drop_all(bool destroys_bodies) {
  for (Context* stuck : live_) {
    stuck->fiber->restart();
    if (destroys_bodies) stuck->body.reset();
    std::construct_at(&stuck->body);
    spare_.push_back(stuck);
  }
  live_.clear();
  ended_.clear();
  rests_are_over_ = false;
}

Context* ThreadTable::find(ThreadId id) const {
  const auto found = std::ranges::find(live_, id, &Context::id);
  return found != live_.end() ? *found : nullptr;
}

Context* ThreadTable::resting() const {
  const auto found = std::ranges::find(live_, Status::resting, &Context::status);
  return found != live_.end() ? *found : nullptr;
}

std::string ThreadTable::describe_waits() const {
  const auto name_of = [this](ThreadId id) {
    return find(id) != nullptr ? find(id)->name : "a thread that has ended";
  };
  std::string text = "no thread can move";
  for (const Context* thread : live_) {
    text += "\n  " + thread->name;
    if (thread->status == Status::joining) {
      text += " waits for " + name_of(thread->joins) + " to end";
    } else if (thread->status == Status::locking) {
      const ThreadId owner = thread->cell->owner.value_or(0);
      text += " waits for a lock held by " + name_of(owner);
    } else {
      text += " waits to be notified";
    }
    text += ", at " + source_of(thread->where);
  }
  return text;
}

}  // namespace lockstep::detail::kernel
