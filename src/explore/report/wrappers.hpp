// Finds the user's functions that only pass a call on, such as a project's own `lock`.
#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "explore/execution/story.hpp"
#include "explore/host/symbols.hpp"

namespace lockstep::explore {

/// A function passes a call on if, in the whole story, it takes its steps at one line, and it
/// writes no shared memory. One that picks between two ways to lock does too. Functions that do so
/// in a row are wrappers, as far as the outermost that is called from more than one line.
class Wrappers {
 public:
  Wrappers(const Story& story, const Symbols& symbols);

  /// Sets `Frame::is_wrapper`.
  void mark(std::vector<Frame>& frames) const;

 private:
  using Function = std::pair<std::string, std::string>;  ///< Its name and file.
  std::set<Function> passing_on_, with_several_callers_;
};

}  // namespace lockstep::explore
