#include "judge/follower.hpp"

#include <fmt/format.h>

#include "judge/step_cache.hpp"

namespace lockstep::check {
namespace {

StepCache& this_threads_cache() {
  static thread_local StepCache cache;
  return cache;
}

}  // namespace

Follower::Follower(bool grows_first, Coverage& coverage)
    : grows_first_(grows_first), coverage_(coverage), cache_(this_threads_cache()) {}

Follower::Thread Follower::new_thread() const { return {cache_.no_call()}; }

bool Follower::see(Thread& thread, const detail::Event& event) {
  using enum detail::EventKind;
  if (event.kind == join_set) ++set_size_;
  if (event.kind == leave_set && event.value != 0) --set_size_;
  if (event.kind == call_begins) {
    enter_call(thread, static_cast<detail::Entry>(event.value));
    return true;
  }

  CachedCall* next = cache_.step(*thread.call, event, set_size_, coverage_);
  if (next == nullptr) departed_at_ = thread.call->state->cursor.node;
  thread.call = next != nullptr ? next : cache_.outside();
  if (event.kind == call_ends) {
    thread.call = thread.outer.empty() ? cache_.no_call() : thread.outer.back();
    if (!thread.outer.empty()) thread.outer.pop_back();
  }
  return next != nullptr;
}

[[gnu::noinline]] void Follower::enter_call(Thread& thread, detail::Entry entry) {
  if (thread.call != cache_.no_call() || !thread.outer.empty()) thread.outer.push_back(thread.call);
  thread.call = cache_.beginning(entry, grows_first_);
}

std::string Follower::departure() const {
  if (departed_at_ == table::returned)
    return "the last step comes where spec/algorithm.md has no more lines for its thread";
  const table::Table& algorithm = table::Table::shipped();
  const table::Line& line = algorithm.line_at(departed_at_);
  return fmt::format("the last step is not \"{}\", which algorithm.md:{} has next, at {}",
                     info(line.op).name, algorithm.rows[line.first_row].source_line,
                     line.full_name());
}

}  // namespace lockstep::check
