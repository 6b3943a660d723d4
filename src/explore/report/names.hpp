// The words for a story's objects and functions.
#pragma once

#include <map>
#include <string>

#include "explore/execution/story.hpp"
#include "explore/host/symbols.hpp"

namespace lockstep::explore {

/// Without template arguments and parameters, which can fill a screen.
std::string short_name(const std::string& function);

/// An object keeps one name throughout a report, and no two share one.
class Names {
 public:
  explicit Names(const Story& story);

  /// With its thing's name in place of `@`.
  std::string text_of(const Step& step);

  const Symbols symbols;

 private:
  std::string name_of_thing(Thing thing);

  using Place = std::pair<const volatile void*, std::uint32_t>;
  std::map<Place, std::string_view> kinds_;  ///< What a place that is also just "memory" last held.
  std::map<std::pair<Place, std::string_view>, std::string> names_;
  std::map<std::string, std::uintptr_t> variables_;  ///< Where the one with each short name begins.
  std::map<std::string_view, int> numbered_;
};

kernel::Trace make_table(const Story& story, Names& names, bool all_steps);

}  // namespace lockstep::explore
