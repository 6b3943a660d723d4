// inotify, for the changes that the run itself makes to files.
#pragma once

#include <sys/inotify.h>

#include "explore/io/file_tree.hpp"

namespace lockstep::explore {

// Each is called after the change. `event` is one of inotify's.

/// Those who watch it, and those who watch its folder.
void tell_watchers(const Node& node, std::uint32_t event);
void tell_watchers_of_entry(const Found& place, const Node& node, std::uint32_t event,
                            std::uint32_t cookie = 0);
/// It has lost a name, perhaps its last.
void tell_watchers_of_loss(const Node& node);
void tell_watchers_of_move(const Found& from, const Found& to);

}  // namespace lockstep::explore
