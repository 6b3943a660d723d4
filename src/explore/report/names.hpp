// The words for a story's objects and functions.
#pragma once

#include <map>
#include <string>

#include "explore/execution/story.hpp"
#include "explore/report/wrappers.hpp"

namespace lockstep::explore {

/// Without template arguments and parameters, which can fill a screen.
std::string short_name(const std::string& function);

/// Such as "f (a.cpp)" or "a lambda in f (a.cpp)".
std::string name_with_file(const Frame& frame);
/// Such as "at src/a.cpp:12, in f", or "in f, of liba.so" for a frame with no line.
std::string text_of(const Frame& frame);

class SourceLines {
 public:
  /// Without its comment. Empty if the file cannot be read.
  std::string at(const Frame& frame);

 private:
  std::map<std::string, std::vector<std::string>> by_file_;
};

/// An object keeps one name throughout a report, and no two share one.
class Names {
 public:
  explicit Names(const Story& story);

  /// With its thing's name in place of `@`.
  std::string text_of(const Step& step);

  std::string name_of_thing(Thing thing);
  /// With the name that the program gave it.
  [[nodiscard]] std::string name_of_thread(ThreadId thread) const;
  /// With the wrappers marked.
  [[nodiscard]] std::vector<Frame> frames_of(const Step& step) const;

 private:
  const Story& story_;
  const Symbols symbols_;
  const Wrappers wrappers_;

  using Place = std::pair<const volatile void*, std::uint32_t>;
  std::map<Place, std::string_view> kinds_;  ///< What a place that is also just "memory" last held.
  std::map<std::pair<Place, std::string_view>, std::string> names_;
  std::map<std::string, std::uintptr_t> variables_;  ///< Where the one with each short name begins.
  std::map<std::string_view, int> numbered_;
};

kernel::Trace make_table(const Story& story, Names& names, bool all_steps);

}  // namespace lockstep::explore
