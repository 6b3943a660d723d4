#include "explore/report/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "explore/report/causes.hpp"
#include "explore/report/names.hpp"

namespace lockstep::explore {
namespace {

class Details {
 public:
  explicit Details(const Story& story) : names(story), story_(story) {}

  std::string waits() {
    std::vector<const Step*> waits;
    waits.reserve(story_.waits.size());
    for (const auto& [thread, wait] : story_.waits) waits.push_back(&wait);
    // Among many threads, those that wait for a lock are the likeliest to be at fault.
    if (waits.size() > 3)
      std::ranges::stable_partition(waits, [](const Step* one) { return one->other.has_value(); });
    std::string text;
    std::size_t joins = 0;
    std::set<std::size_t> lockings;
    for (const Step* const one : waits) {
      const Step& wait = *one;
      const bool is_join = wait.text.ends_with(" to end");
      const std::string holder = wait.other ? ", which " + name_of(*wait.other) + " holds" : "";
      text += with_stack(describe(wait) + holder, wait,
                         stacks.size() == joins && !is_join ? Place::first : Place::last);
      joins += is_join ? 1 : 0;
      if (wait.cause == no_step || !lockings.insert(wait.cause).second) continue;
      const Step& locking = story_.steps[wait.cause];
      if (!locking.stack.empty())
        text += with_stack(
            names.name_of_thread(locking.thread) + " locked " + names.name_of_thing(wait.thing),
            locking);
    }
    return text;
  }

  [[nodiscard]] std::string hint_on_blocking() const {
    std::string text;
    for (const auto& [thread, call] : story_.calls_that_should_not_block) {
      text += fmt::format("{}'s {} has not returned. If it may wait, say when with blocks_while.\n",
                          name_of(thread), call);
    }
    return text;
  }

  /// Those that go round and round, other than the one that was running.
  std::string spinners() {
    std::string text;
    for (const auto& [thread, index] : story_.last_of_thread) {
      const Step& last = story_.steps[index];
      if (!last.is_culprit && !story_.waits.contains(thread))
        text += with_stack(names.name_of_thread(thread), last);
    }
    return text;
  }

  std::string culprits() {
    std::string text;
    for (const Step& step : story_.steps) {
      if (!step.is_culprit) continue;
      text += with_stack(
          step.thing.address != nullptr ? describe(step) : names.name_of_thread(step.thread), step,
          Place::first);
    }
    return text;
  }

  std::string faults() {
    std::string text;
    for (const Step& step : story_.steps) {
      if (step.is_fault)
        text += with_stack(names.name_of_thread(step.thread) + ", " + step.text, step);
    }
    return text;
  }

  std::string weak_order(WeakLink link) {
    std::string text = "These steps lead from one to the other, and are too weak to order them:\n";
    for (const std::size_t index : {link.from, link.to}) {
      const Step& step = story_.steps[index];
      text +=
          with_stack(fmt::format("{}: {}{}{}", names.name_of_thread(step.thread),
                                 names.text_of(step), step.order.empty() ? "" : ", ", step.order),
                     step);
    }
    return text;
  }

  /// Of the last access at fault: the user's own line, or else a library's.
  [[nodiscard]] std::string place() const {
    const auto last =
        std::ranges::find_if(story_.steps.rbegin(), story_.steps.rend(), &Step::is_culprit);
    if (last == story_.steps.rend()) return "";
    const std::vector<Frame> frames = names.frames_of(*last);
    auto found = std::ranges::find_if(frames, &Frame::is_users);
    if (found == frames.end()) found = std::ranges::find_if_not(frames, &Frame::is_systems);
    return found != frames.end() ? ", at " + found->source() : "";
  }

  /// Where the memory at fault was allocated, and each thread that has been named was started.
  std::string origins(bool with_memory) {
    std::string text;
    std::set<std::uint32_t> lives;
    for (const Step& step : story_.steps) {
      const auto allocation = story_.allocations.find(step.thing.life);
      if (!with_memory || !step.is_culprit || allocation == story_.allocations.end() ||
          !lives.insert(step.thing.life).second)
        continue;
      text += with_stack(names.name_of_thing(step.thing) + " is in a block that " +
                             names.name_of_thread(allocation->second.thread) + " allocated",
                         allocation->second);
    }
    for (const ThreadId thread : std::set(named_)) {
      const auto start = story_.starts.find(thread);
      if (start == story_.starts.end()) continue;
      const std::string what =
          names.name_of_thread(thread) + " was started by " + name_of(start->second.thread);
      const std::vector<Frame> frames = names.frames_of(start->second);
      const auto users = std::ranges::find_if(frames, &Frame::is_users);
      text += what + (users != frames.end() ? ' ' + text_of(*users) : "") + '\n';
      add_stack(what, frames, Place::last);
    }
    return text;
  }

  Names names;
  Json stacks = Json::array();

 private:
  enum class Place : std::uint8_t { first, last };

  std::string describe(const Step& step) {
    return names.name_of_thread(step.thread) + ' ' + names.text_of(step);
  }

  void add_stack(const std::string& what, const std::vector<Frame>& frames, Place place) {
    Json stack{{"what", what}, {"frames", Json::array()}};
    for (const Frame& frame : frames) {
      stack["frames"].push_back({{"function", short_name(frame.function)},
                                 {"file", frame.path()},
                                 {"line", frame.line},
                                 {"module", frame.module},
                                 {"is_users", frame.is_users()}});
    }
    stacks.insert(place == Place::first ? stacks.begin() : stacks.end(), stack);
  }

  std::string with_stack(const std::string& what, const Step& step, Place place = Place::last) {
    named_.insert(step.thread);
    add_stack(what, names.frames_of(step), place);
    return what + '\n' + stack_of(step);
  }

  /// The user's frames, under the one call into a library that they lead to.
  [[nodiscard]] std::string stack_of(const Step& step) const {
    constexpr std::size_t most = 8;
    const auto line = [](const Frame& frame) { return "    " + text_of(frame) + '\n'; };
    const std::vector<Frame> frames = names.frames_of(step);
    const auto users = std::ranges::find_if(frames, &Frame::is_users);
    std::string text;
    if (users == frames.end()) {
      for (const Frame& frame : std::span(frames).first(std::min(frames.size(), most / 2)))
        text += line(frame);
      return text;
    }
    if (users != frames.begin()) {
      // Where it is within our pool matters if that is where it fails.
      const auto inner = std::find_if(frames.begin(), users, std::not_fn(&Frame::is_systems));
      if (inner != users && step.is_culprit) text += line(*inner);
      text +=
          fmt::format("    in {}\n", users[-1].function.empty() ? users[-1].module
                                                                : short_name(users[-1].function));
    }
    std::size_t shown = 0;
    for (const Frame& frame : frames) {
      if (frame.is_users() && ++shown <= most) text += line(frame);
    }
    return text;
  }

  const Story& story_;
  std::set<ThreadId> named_;
};

}  // namespace

Report make_report(const kernel::Failure& failure, const Story& story, bool all_steps) {
  Details details(story);
  Report report{failure.message, "", make_table(story, details.names, all_steps)};
  // The kernel goes on to say who waits, without the names that we have.
  const std::size_t line_end = std::min(failure.message.find('\n'), failure.message.size());
  if (failure.kind == kernel::deadlock || is_of_model_test(failure.kind))
    report.message.erase(line_end);
  if (is_of_model_test(failure.kind)) {
    report.details =
        failure.message.substr(std::min(line_end + 1, failure.message.size())) + details.faults();
    return report;
  }
  if (failure.kind == kernel::deadlock || failure.kind == kernel::step_limit)
    report.details = details.waits() + details.hint_on_blocking();
  if (failure.kind == kernel::step_limit) report.details += details.spinners();
  report.details += details.culprits();
  if (const auto link = failure.kind == data_race ? weak_link(story) : std::nullopt)
    report.details += details.weak_order(*link);
  report.details += details.faults();
  report.details += details.origins(/*with_memory=*/failure.kind != leak);
  report.stacks = details.stacks;
  report.message +=
      failure.message == "a check fails" ? ", at " + story.failed_check : details.place();
  return report;
}

std::string waits_of(const Story& story) { return Details(story).waits(); }

}  // namespace lockstep::explore
