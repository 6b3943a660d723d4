#include "check/judge/follower.hpp"

#include <fmt/format.h>

#include "check/judge/call_cache.hpp"

namespace lockstep::check {
namespace {

CallCache& this_threads_cache() {
  static thread_local CallCache cache;
  return cache;
}

}  // namespace

Follower::Follower(table::Bits kind, Coverage& coverage)
    : kind_(kind), coverage_(coverage), cache_(this_threads_cache()) {}

Follower::Thread Follower::new_thread() const { return {cache_.no_call()}; }

bool Follower::see(Thread& thread, const detail::Event& event) {
  using enum detail::EventKind;
  if (event.kind == join_set) ++set_size_;
  if (event.kind == leave_set) --set_size_;
  if (event.kind == call_begins) {
    begin_call(thread, event);
    return true;
  }
  if (event.kind == call_ends && !thread.outer.empty() && thread.outer.back() == nullptr) {
    thread.outer.pop_back();
    return true;
  }

  CachedCall* next = cache_.follow(*thread.call, event, set_size_, coverage_);
  if (next == nullptr) departed_at_ = thread.call->state->cursor.node;
  thread.call = next != nullptr ? next : cache_.departed();
  if (event.kind == call_ends) {
    thread.call = thread.outer.empty() ? cache_.no_call() : thread.outer.back();
    if (!thread.outer.empty()) thread.outer.pop_back();
  }
  return next != nullptr;
}

[[gnu::noinline]] void Follower::begin_call(Thread& thread, const detail::Event& event) {
  using enum detail::PoolCall;
  const auto call = event.call;
  // These can be steps of the caller. If one is not, the user's code has made the call.
  if (call == add_worker_for_timers || call == beyond_capacity || call == repeat) {
    if (CachedCall* next = cache_.follow(*thread.call, event, set_size_, coverage_))
      thread.call = next;
  }
  if (call == retry || call == repeat) return thread.outer.push_back(nullptr);
  if (thread.call != cache_.no_call() || !thread.outer.empty()) thread.outer.push_back(thread.call);
  thread.call = cache_.beginning(call, kind_);
}

std::string Follower::departure() const {
  if (departed_at_ == table::returned)
    return "the last step comes where the table has no more lines for its thread";
  const table::Table& algorithm = table::Table::shipped();
  const table::Line& line = algorithm.line_at(departed_at_);
  return fmt::format("the last step is not \"{}\", which {} has next, at {}", info(line.op).name,
                     algorithm.rows[line.first_row].place(), line.full_name());
}

}  // namespace lockstep::check
