#include "explore/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>

#include "explore/symbols.hpp"

namespace lockstep::explore {
namespace {

/// Without template arguments and parameters, which can fill a screen.
std::string short_name(const std::string& function) {
  std::string name;
  int depth = 0;
  for (const char c : function) {
    if (c == '<' || c == '(') ++depth;
    if (depth == 0) name += c;
    if ((c == '>' || c == ')') && depth > 0) --depth;
  }
  if (name.ends_with(" const")) name.resize(name.size() - 6);
  name.erase(0, name.rfind(' ') + 1);
  return name == "operator" || name.ends_with("::operator") ? "a lambda or operator" : name;
}

class Reporter {
 public:
  explicit Reporter(const Story& story) : story_(story), symbols_(story) {}

  Report run(const kernel::Failure& failure) {
    Report report{failure.message, "", trace()};
    if (failure.kind == kernel::deadlock) report.message = "no thread can move";
    if (failure.kind == kernel::deadlock || failure.kind == kernel::step_limit) {
      for (const Step& wait : story_.waits) {
        if (!wait.text.empty())
          report.details += describe(wait) + holder_of(wait) + '\n' + stack_of(wait);
      }
    }
    for (const Step& culprit : story_.culprits) {
      report.details += (culprit.object != nullptr ? describe(culprit) : name_of(culprit.thread)) +
                        '\n' + stack_of(culprit);
    }
    if (!story_.culprits.empty()) {
      if (const Frame frame = users_frame(story_.culprits.back()); frame.is_users())
        report.message += ", at " + frame.source();
    }
    return report;
  }

 private:
  kernel::Trace trace() {
    kernel::Trace trace;
    trace.columns = {{"code", 0, ""}};
    const Step* previous = nullptr;
    std::size_t times = 0;
    for (const Step& step : story_.steps) {
      const Frame frame = users_frame(step);
      // Starting and ending a thread takes steps inside the library that tell the user nothing.
      const std::string_view kind = step.object_kind;
      const bool is_hidden = !frame.is_users() || (kind == "atomic" && is_in_jthread(step));
      const bool major = !is_hidden || step.object == nullptr || kind == "memory";
      const std::string text = text_of(step);
      // A spinning thread would fill the table with one row.
      const bool repeats = previous != nullptr && previous->thread == step.thread &&
                           text_of(*previous) == text && trace.rows.back().line == frame.line;
      times = repeats ? times + 1 : 1;
      previous = &step;
      if (repeats) trace.rows.pop_back();
      trace.rows.push_back({step.thread,
                            repeats ? fmt::format("{} (x{})", text, times) : text,
                            frame.file,
                            frame.line,
                            major,
                            {line_of(frame)}});
      while (trace.threads.size() <= step.thread)
        trace.threads.push_back(name_of(static_cast<ThreadId>(trace.threads.size())));
    }
    return trace;
  }

  [[nodiscard]] bool is_in_jthread(const Step& step) const {
    const std::vector<Frame> frames = symbols_.frames(step.stack);
    const auto users = std::ranges::find_if(frames, &Frame::is_users);
    return users != frames.begin() && std::prev(users)->function.starts_with("std::jthread::");
  }

  [[nodiscard]] Frame users_frame(const Step& step) const {
    const std::vector<Frame> frames = symbols_.frames(step.stack);
    const auto found = std::ranges::find_if(frames, &Frame::is_users);
    return found != frames.end() ? *found : Frame{};
  }

  /// The user's frames, under the one call into a library that they lead to.
  [[nodiscard]] std::string stack_of(const Step& step) const {
    constexpr int most = 8;
    std::string text;
    const Frame* library = nullptr;
    int shown = 0;
    const std::vector<Frame> frames = symbols_.frames(step.stack);
    for (const Frame& frame : frames) {
      if (!frame.is_users()) library = &frame;
      if (!frame.is_users() || ++shown > most) continue;
      if (shown == 1 && library != nullptr)
        text += fmt::format("    in {}\n", short_name(library->function));
      text += fmt::format("    at {}, in {}\n", frame.source(), short_name(frame.function));
    }
    return text;
  }

  std::string describe(const Step& step) { return name_of(step.thread) + ' ' + text_of(step); }

  [[nodiscard]] std::string holder_of(const Step& wait) const {
    if (wait.object_kind != std::string_view("mutex")) return "";
    std::string holder;
    for (const Step& step : story_.steps) {
      if (step.object != wait.object) continue;
      if (step.text.starts_with("lock")) holder = ", which " + name_of(step.thread) + " holds";
      if (step.text.starts_with("unlock")) holder.clear();
    }
    return holder;
  }

  std::string text_of(const Step& step) {
    std::string text = step.text;
    if (const std::size_t at = text.find('@'); at != std::string::npos)
      text.replace(at, 1, name_of_object(step));
    return text;
  }

  /// Objects on a stack or the heap have no name of their own, and are numbered as they appear.
  std::string name_of_object(const Step& step) {
    const auto [entry, is_new] = names_.try_emplace(step.object);
    if (is_new) {
      const auto variable = symbols_.variable_at(step.object);
      entry->second = variable
                          ? *variable
                          : fmt::format("{} {}", step.object_kind, ++numbered_[step.object_kind]);
    }
    return entry->second;
  }

  std::string line_of(const Frame& frame) {
    constexpr std::size_t widest = 48;
    const auto [entry, is_new] = sources_.try_emplace(frame.file);
    std::ifstream file(is_new ? frame.file : "");
    for (std::string line; std::getline(file, line);) entry->second.push_back(line);
    if (frame.line == 0 || frame.line > entry->second.size()) return "";
    std::string line = entry->second[frame.line - 1];
    line.erase(0, line.find_first_not_of(" \t"));
    line.erase(std::min(line.find("//"), line.size()));
    line.erase(line.find_last_not_of(" \t\r") + 1);
    return line.size() > widest ? line.substr(0, line.rfind(' ', widest)).substr(0, widest) + " ..."
                                : line;
  }

  const Story& story_;
  const Symbols symbols_;
  std::map<const void*, std::string> names_;
  std::map<std::string, int> numbered_;
  std::map<std::string, std::vector<std::string>> sources_;
};

}  // namespace

Report make_report(const kernel::Failure& failure, const Story& story) {
  return Reporter(story).run(failure);
}

}  // namespace lockstep::explore
