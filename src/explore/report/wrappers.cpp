#include "explore/report/wrappers.hpp"

#include <algorithm>
#include <map>

namespace lockstep::explore {

Wrappers::Wrappers(const Story& story, const Symbols& symbols) {
  struct Seen {
    std::set<std::uint32_t> lines;
    std::set<std::string> callers;
    bool only_locks = true;
    bool does_more = false;
  };
  std::map<Function, Seen> all;
  const auto users_frames = [&](const Stack& stack) {
    std::vector<Frame> frames = symbols.frames(stack);
    std::erase_if(frames, std::not_fn(&Frame::is_users));
    return frames;
  };
  const auto add = [&](const Step& step) {
    const std::vector<Frame> frames = users_frames(step.stack);
    for (std::size_t i = 0; i < frames.size(); ++i) {
      Seen& seen = all[{frames[i].function, frames[i].file}];
      seen.lines.insert(frames[i].line);
      if (i + 1 < frames.size()) seen.callers.insert(frames[i + 1].source());
      seen.only_locks =
          seen.only_locks && step.thing.kind == "mutex" && !step.text.starts_with("unlock");
      seen.does_more =
          seen.does_more || (i == 0 && step.is_culprit && step.thing.kind == "memory" &&
                             symbols.frames({step.stack.front()}).front().is_users() &&
                             step.thing.address != nullptr);
    }
  };
  std::ranges::for_each(story.steps, add);
  for (const auto& [thread, wait] : story.waits) add(wait);
  for (const std::uintptr_t code : story.code_that_writes) {
    const std::vector<Frame> frames = symbols.frames({code});
    if (!frames.empty()) all[{frames.front().function, frames.front().file}].does_more = true;
  }
  for (const auto& [function, seen] : all) {
    if (!seen.does_more && seen.lines.size() <= (seen.only_locks ? 2 : 1))
      passing_on_.insert(function);
    if (seen.callers.size() > 1) with_several_callers_.insert(function);
  }
}

void Wrappers::mark(std::vector<Frame>& frames) const {
  std::vector<Frame*> users;
  for (Frame& frame : frames) {
    if (frame.is_users()) users.push_back(&frame);
  }
  std::size_t wrappers = 0;
  for (std::size_t i = 0; i + 1 < users.size(); ++i) {
    const Function function{users[i]->function, users[i]->file};
    if (!passing_on_.contains(function)) break;
    if (with_several_callers_.contains(function)) wrappers = i + 1;
  }
  for (std::size_t i = 0; i < wrappers; ++i) users[i]->is_wrapper = true;
}

}  // namespace lockstep::explore
