#include "explore/execution/execution.hpp"

#include "explore/execution/debugger.hpp"
#include "explore/execution/story.hpp"

namespace lockstep::explore {

constinit Execution execution;

void renew_execution(const Conditions& conditions) {
  const std::uint32_t number = execution.number + 1;
  std::destroy_at(&execution);
  static_cast<Conditions&>(*std::construct_at(&execution)) = conditions;
  execution.number = number;
}

void fail(std::string_view kind, std::string message) {
  mode = Mode::runtime;
  if (execution.story == nullptr &&
      (kind == unsupported || kind == unfinished || kind == out_of_time))
    execution.story = &(story_of_stop() = {});
  // The status then tells nothing more.
  const bool only_follows_check =
      execution.story != nullptr && !execution.story->failed_check.empty() && execution.is_exiting;
  if (!only_follows_check && !is_of_model_test(kind)) note_place_of_failure();
  if (only_follows_check) message = "a check fails";
  if (execution.story != nullptr && execution.story->stops_debugger)
    stop_in_debugger(/*running_thread_has_failed=*/true);
  scheduler().fail(std::string(kind), std::move(message));
  scheduler().stop();
}

}  // namespace lockstep::explore
