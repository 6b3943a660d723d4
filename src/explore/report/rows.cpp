#include "explore/report/names.hpp"

#include <algorithm>

#include "explore/report/causes.hpp"
#include "support/text.hpp"

namespace lockstep::explore {
namespace {

constexpr std::size_t most_rows = 60;

/// Steps of one thread that share a row.
struct Group {
  std::size_t first;
  std::size_t count;
  unsigned rank;
  Frame frame;         ///< The user's line that they belong to.
  std::string call;    ///< What that line calls in a library, if anything.
  std::string caller;  ///< Tells one such call from the next.
  bool is_left_out = false;
};

bool is_start_or_join(const Step& step) { return step.other || step.text.starts_with("join"); }

class Table {
 public:
  Table(const Story& story, Names& names, bool all_steps)
      : steps_(story.steps), names_(names), all_steps_(all_steps) {
    const std::vector<unsigned> ranks = rank_steps(story);
    for (std::size_t i = 0; i < steps_.size(); ++i) add(i, ranks[i]);
    if (!all_steps) choose_rows();
  }

  kernel::Trace trace() {
    kernel::Trace trace;
    trace.columns = {{"code", 0, ""}};
    for (auto group = groups_.begin(); group != groups_.end();) {
      const ThreadId thread = steps_[group->first].thread;
      std::size_t left_out = 0;
      for (; group != groups_.end() && group->is_left_out; ++group) left_out += steps_in(*group);
      if (left_out != 0) {
        // In the column of the row before, so that no thread gets one for this alone.
        trace.rows.push_back({trace.rows.empty() ? thread : trace.rows.back().thread,
                              "... " + check::counted(left_out, "step") + " ...",
                              "",
                              0,
                              true,
                              {""}});
      } else {
        const Frame& frame = group->frame;
        trace.rows.push_back({thread,
                              text_of(*group),
                              frame.file,
                              frame.line,
                              true,
                              {line_of(frame)},
                              whole_stack_of(steps_[group->first])});
        ++group;
      }
      while (trace.threads.size() <= thread)
        trace.threads.push_back(names_.name_of_thread(static_cast<ThreadId>(trace.threads.size())));
    }
    return trace;
  }

 private:
  void add(std::size_t index, unsigned rank) {
    const Step& step = steps_[index];
    Group group{index,
                1,
                rank,
                {},
                "",
                "",
                step.stack.empty() && !step.is_culprit && !step.is_call_of_test};
    const std::vector<Frame> frames = names_.frames_of(step);
    const auto users = std::ranges::find_if(frames, [&](const Frame& frame) {
      return all_steps_ ? !frame.is_systems() : frame.is_users();
    });
    if (users != frames.end() && !step.is_call_of_test) group.frame = *users;
    if (users != frames.begin())
      group.call = users != frames.end() ? short_name(users[-1].function) : "a library";
    for (auto frame = users; frame != frames.end(); ++frame) group.caller += frame->source();
    if (!groups_.empty() && shares_row(groups_.back(), group)) {
      ++groups_.back().count;
      groups_.back().rank = std::min(groups_.back().rank, rank);
    } else {
      groups_.push_back(std::move(group));
    }
  }

  [[nodiscard]] bool shares_row(const Group& row, const Group& next) const {
    const Step& before = steps_[row.first];
    const Step& step = steps_[next.first];
    if (row.is_left_out || next.is_left_out) return row.is_left_out && next.is_left_out;
    if (before.thread != step.thread || row.rank == 0 || next.rank == 0 || row.call != next.call ||
        row.caller != next.caller)
      return false;
    // Two threads may start, or be joined, on one line.
    if (is_start_or_join(step) && std::ranges::any_of(steps_of(row), is_start_or_join))
      return false;
    // An atomic's own functions are what the user wrote, and their values matter.
    const bool is_one_operation =
        row.call.empty() ||
        (row.call.starts_with("std::") && row.call.find("atomic") != std::string::npos &&
         !row.call.ends_with("wait") && row.call.find("notify") == std::string::npos);
    return (!all_steps_ && !is_one_operation) || are_alike(before, step);
  }

  static bool are_alike(const Step& one, const Step& other) {
    return one.text == other.text && one.thing.address == other.thing.address;
  }

  void choose_rows() {
    std::vector<Group*> shown;
    for (Group& group : groups_) {
      if (!group.is_left_out) shown.push_back(&group);
    }
    if (shown.size() <= most_rows && shown.size() == groups_.size()) return;
    std::ranges::reverse(shown);
    std::ranges::stable_sort(shown, {}, &Group::rank);
    // Each run of rows that is left out takes a row too.
    for (std::size_t i = 0; i < shown.size(); ++i)
      shown[i]->is_left_out = i >= most_rows * 2 / 3 || shown[i]->rank >= rank_of_routine;
  }

  [[nodiscard]] std::span<const Step> steps_of(const Group& group) const {
    return std::span(steps_).subspan(group.first, group.count);
  }

  [[nodiscard]] std::size_t steps_in(const Group& group) const {
    std::size_t count = 0;
    for (const Step& step : steps_of(group)) count += step.times;
    return count;
  }

  std::string text_of(const Group& group) {
    const auto steps = steps_of(group);
    const auto is_repeat = [&](const Step& step) { return are_alike(step, steps.front()); };
    if (std::ranges::all_of(steps, is_repeat) &&
        (group.frame.line != 0 || steps.front().is_culprit || steps.front().is_call_of_test ||
         all_steps_)) {
      Step all = steps.front();
      all.times = steps_in(group);
      return names_.text_of(all);
    }
    // What the call did that another thread would notice, or else how long it was.
    const auto notable = std::ranges::find_if(steps.rbegin(), steps.rend(), [](const Step& step) {
      return step.is_stale || is_start_or_join(step) || step.text.starts_with("wait") ||
             step.text.starts_with("sleep") || step.text.starts_with("time out");
    });
    const bool is_threads =
        group.call.starts_with("std::") && group.call.find("thread::") != std::string::npos;
    if (notable != steps.rend() && is_threads) return names_.text_of(*notable);
    const std::size_t scope = group.call.rfind("::", group.call.rfind("::") - 1);
    const std::string call = scope == std::string::npos ? group.call : group.call.substr(scope + 2);
    const std::size_t count = steps_in(group);
    return notable != steps.rend() ? call + ": " + names_.text_of(*notable)
                                   : call + ", " + check::counted(count, "step");
  }

  [[nodiscard]] std::string whole_stack_of(const Step& step) const {
    std::string text;
    for (const Frame& frame : names_.frames_of(step)) text += explore::text_of(frame) + '\n';
    return text;
  }

  std::string line_of(const Frame& frame) {
    constexpr std::size_t widest = 48;
    const std::string line = sources_.at(frame);
    return line.size() > widest ? line.substr(0, line.rfind(' ', widest)).substr(0, widest) + " ..."
                                : line;
  }

  const std::vector<Step>& steps_;
  Names& names_;
  const bool all_steps_;
  std::vector<Group> groups_;
  SourceLines sources_;
};

}  // namespace

kernel::Trace make_table(const Story& story, Names& names, bool all_steps) {
  return Table(story, names, all_steps).trace();
}

}  // namespace lockstep::explore
