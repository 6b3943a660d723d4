// The standard streams, which we take from the program.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace lockstep::explore {

/// From here on, standard input is empty and the program's output is not shown.
void take_streams();

/// To the real standard output or error. Throws if it cannot.
void print(std::string_view text, bool is_error = false);

/// The descriptor of the real standard error.
int real_errors();

/// Calls `action`, and returns the end of what the program wrote meanwhile.
std::string output_of(const std::function<void()>& action);
bool keeps_output();
/// For output that reached Linux without passing through us.
void drop_output();

}  // namespace lockstep::explore
