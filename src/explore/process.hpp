// This process as the place where runs happen: its streams, its signals and its first snapshot.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace lockstep::explore {

/// Takes the standard streams from the program, and makes the threads and the snapshot for its
/// runs.
void prepare_process();

/// To the real standard output or error. Throws if it cannot.
void print(std::string_view text, bool is_error = false);

/// Calls `action`, and returns what the program wrote meanwhile.
std::string output_of(const std::function<void()>& action);

/// Fails any run that goes on for seconds without a step. A forked child must call it again.
void watch_for_hangs();
bool hang_was_seen();

}  // namespace lockstep::explore
