// Gathers the steps of the run that is shown, and ends a run that has failed.
#include <unwind.h>

#include <csignal>

#include "explore/runtime.hpp"

namespace lockstep::explore {

Stack current_stack() {
  Stack stack;
  const auto add = [](_Unwind_Context* context, void* to) {
    constexpr std::size_t deepest = 64;
    auto& frames = *static_cast<Stack*>(to);
    int is_exact = 0;
    const std::uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
    // A return address is just past its call, and may belong to the next line.
    if (address != 0) frames.push_back(is_exact != 0 ? address : address - 1);
    return frames.size() < deepest ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(add, &stack);
  return stack;
}

void add_step(std::string text, const void* object, const char* object_kind) {
  run.story->steps.push_back({run.self->id, std::move(text), object, object_kind, current_stack()});
}

Waiting::Waiting(const char* text, const void* object, const char* object_kind)
    : thread_(run.self->id) {
  if (run.story == nullptr) return;
  auto& waits = run.story->waits;
  if (waits.size() <= thread_) waits.resize(thread_ + 1);
  waits[thread_] = {thread_, text, object, object_kind, current_stack()};
}

Waiting::~Waiting() {
  if (run.story != nullptr) run.story->waits[thread_].text.clear();
}

void note_place_of_failure() {
  mode = Mode::runtime;
  if (run.story == nullptr || !run.story->culprits.empty()) return;
  add_step("FAILS HERE", nullptr, "");
  run.story->culprits.push_back(run.story->steps.back());
}

void fail(std::string_view kind, std::string message) {
  note_place_of_failure();
  if (run.story != nullptr && run.story->stops_debugger) std::raise(SIGTRAP);
  scheduler().fail(std::string(kind), std::move(message));
  scheduler().stop();
}

std::string name_of(ThreadId thread) {
  return thread == 0 ? "main" : "thread " + std::to_string(thread);
}

}  // namespace lockstep::explore
