// Refuses a program in which the runtime could not do its work.
#pragma once

#include <string_view>

namespace lockstep::explore {

/// Prints `message` and ends the process. It needs nothing of the C library to be working.
[[noreturn]] void give_up(int status, std::string_view message);

/// Gives up, with the remedy, if another library's functions hide ours.
void require_first_place();

}  // namespace lockstep::explore
