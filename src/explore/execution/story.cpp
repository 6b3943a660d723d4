#include "explore/execution/story.hpp"

#include <algorithm>

#include "explore/memory/heap.hpp"
#include "explore/memory/races.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/threads.hpp"
#include "explore/execution/debugger.hpp"
#include "explore/memory/instruction_trace.hpp"
#include "explore/suites/framework.hpp"

namespace lockstep::explore {
namespace {

constexpr std::size_t first_moments_with_stacks = 4000;
/// Past this many, only a run's last steps are kept.
constexpr std::size_t most_steps_kept = 500'000;
/// After so many steps with no change, a step that has come before is only counted.
constexpr std::size_t steps_before_counting = 200;

std::uint32_t life_of(const volatile void* address) {
  const auto& blocks = blocks_of_run();
  auto found = blocks.upper_bound(number_of(address));
  if (found == blocks.begin()) return 0;
  --found;
  return number_of(address) - found->first <= found->second.size ? found->second.ordinal : 0;
}

}  // namespace

Step step_here(std::string text, Thing thing) {
  Story& story = *run.story;
  thing.life = life_of(thing.address);
  Step step{run.self->id, std::move(text), thing, ++story.moments};
  if (story.moments_with_stacks ? story.moments_with_stacks->contains(step.moment)
                                : step.moment <= first_moments_with_stacks)
    step.stack = current_stack();
  if (run.watch != nullptr) {
    const Access& earlier = run.watch->suspect.earlier;
    step.follows_suspect = run.self->view.follows(earlier.thread, time_before_run + earlier.time);
  }
  return step;
}

Step culprit(const char* text, std::uintptr_t address) {
  Step step = step_here(text, {reinterpret_cast<const void*>(address), "memory"});
  step.stack = current_stack();
  step.is_culprit = true;
  return step;
}

std::size_t add_step(Step step, Effect effect) {
  Story& story = *run.story;
  if (effect == Effect::reads || effect == Effect::both) {
    const auto written = story.last_write.find(step.thing.address);
    if (written != story.last_write.end()) step.cause = written->second;
  }
  std::size_t index = story.steps.size();
  if (run.steps - run.steps_at_last_change < steps_before_counting) {
    story.since_last_change.clear();
  } else if (!step.is_culprit && !step.is_fault) {
    index = story.since_last_change.try_emplace({step.thread, step.thing.address, step.text}, index)
                .first->second;
  }
  const bool is_near_end = run.steps + first_moments_with_stacks > story.steps_in_all;
  if (index >= most_steps_kept && !is_near_end && !step.is_culprit) {
    story.since_last_change.clear();
    return no_step;
  }
  if (effect == Effect::writes || effect == Effect::both)
    story.last_write[step.thing.address] = index;
  story.last_of_thread[step.thread] = index;
  if (index == story.steps.size()) {
    story.steps.push_back(std::move(step));
  } else {
    ++story.steps[index].times;
  }
  return index;
}

void finish_story() {
  Story& story = *run.story;
  for (auto& [thread, wait] : story.waits) {
    if (const kernel::Cell* lock = story.awaited_locks[thread]) wait.other = lock->owner;
  }
  std::erase_if(story.last_of_thread,
                [](const auto& last) { return thread_numbered(last.first).has_ended; });
  story.modules = list_modules();
}

void Waiting::begin(const char* text, Thing thing, const kernel::Cell* lock) const {
  run.story->waits.insert_or_assign(thread_, step_here(text, thing));
  run.story->awaited_locks[thread_] = lock;
}

Story& story_of_stop() {
  static auto* const story = new Story();
  return *story;
}

void note_output(const std::string& text) {
  Story& story = *run.story;
  if (!has_framework || !story.failed_check.empty() || run.watch != nullptr) return;
  story.failed_check = place_of_failed_check(text);
  if (story.failed_check.empty()) return;
  add_step(culprit("A CHECK FAILS", 0));
  if (std::exchange(story.stops_debugger, false))
    stop_in_debugger(/*running_thread_has_failed=*/true);
}

void note_place_of_failure() {
  mode = Mode::runtime;
  stop_tracing();
  if (run.story != nullptr && !suspect_of_run()) add_step(culprit("FAILS HERE", 0));
}

void fail(std::string_view kind, std::string message) {
  mode = Mode::runtime;
  if (run.story == nullptr && (kind == unsupported || kind == unfinished || kind == out_of_time))
    run.story = &(story_of_stop() = {});
  // The status then tells nothing more.
  const bool only_follows_check =
      run.story != nullptr && !run.story->failed_check.empty() && run.is_exiting;
  if (!only_follows_check && kind != not_linearizable) note_place_of_failure();
  if (only_follows_check) message = "a check fails";
  if (run.story != nullptr && run.story->stops_debugger)
    stop_in_debugger(/*running_thread_has_failed=*/true);
  scheduler().fail(std::string(kind), std::move(message));
  scheduler().stop();
}

}  // namespace lockstep::explore
