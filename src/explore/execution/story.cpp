#include "explore/execution/story.hpp"

#include <algorithm>

#include "explore/execution/debugger.hpp"
#include "explore/execution/process.hpp"
#include "explore/execution/upper_layers.hpp"

namespace lockstep::explore {
namespace {

constexpr std::size_t first_moments_with_stacks = 4000;
/// Past this many, only a run's last steps are kept.
constexpr std::size_t most_steps_kept = 500'000;
/// After so many steps with no change, a step that has come before is only counted.
constexpr std::size_t steps_before_counting = 200;

}  // namespace

Step step_here(std::string text, Thing thing) {
  Story& story = *execution.story;
  thing.life = life_of(thing.address);
  Step step{execution.self->id, std::move(text), thing, ++story.moments};
  if (story.moments_with_stacks ? story.moments_with_stacks->contains(step.moment)
                                : step.moment <= first_moments_with_stacks)
    step.stack = current_stack();
  if (execution.watch != nullptr) {
    const Access& earlier = execution.watch->suspect.earlier;
    step.follows_suspect =
        execution.self->view.follows(earlier.thread, execution.start_time + earlier.time);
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
  Story& story = *execution.story;
  if (effect == Effect::reads || effect == Effect::both) {
    const auto written = story.last_write.find(step.thing.address);
    if (written != story.last_write.end()) step.cause = written->second;
  }
  std::size_t index = story.steps.size();
  if (execution.steps - execution.steps_at_last_change < steps_before_counting) {
    story.since_last_change.clear();
  } else if (!step.is_culprit && !step.is_fault) {
    index = story.since_last_change.try_emplace({step.thread, step.thing.address, step.text}, index)
                .first->second;
  }
  const bool is_near_end = execution.steps + first_moments_with_stacks > story.steps_in_all;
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

void show_fault(std::string text) {
  if (execution.story == nullptr) return;
  Step step = step_here(std::move(text));
  step.stack = current_stack();
  step.is_fault = true;
  add_step(std::move(step));
}

void finish_story() {
  Story& story = *execution.story;
  for (auto& [thread, wait] : story.waits) {
    if (const kernel::Cell* lock = story.awaited_locks[thread]) wait.other = lock->owner;
    const auto locked = story.last_write.find(wait.thing.address);
    if (wait.other && locked != story.last_write.end()) wait.cause = locked->second;
  }
  std::erase_if(story.last_of_thread,
                [](const auto& last) { return thread_numbered(last.first).has_ended; });
  for (const auto& thread : execution.threads_by_id) {
    if (thread->name != "main") story.names[thread->id] = thread->name;
  }
  story.modules = list_modules();
}

void Waiting::begin(const char* text, Thing thing, const kernel::Cell* lock) const {
  execution.story->waits.insert_or_assign(thread_, step_here(text, thing));
  execution.story->awaited_locks[thread_] = lock;
}

Story& story_of_stop() {
  static auto* const story = new Story();
  return *story;
}

void note_output(const std::string& text) {
  Story& story = *execution.story;
  if (!has_framework || !story.failed_check.empty() || execution.watch != nullptr) return;
  story.failed_check = place_of_failed_check(text);
  if (story.failed_check.empty()) return;
  add_step(culprit("A CHECK FAILS", 0));
  if (std::exchange(story.stops_debugger, false))
    stop_in_debugger(/*running_thread_has_failed=*/true);
}

void note_place_of_failure() {
  mode = Mode::runtime;
  if (execution.story != nullptr && !execution.suspect) add_step(culprit("FAILS HERE", 0));
}

}  // namespace lockstep::explore
