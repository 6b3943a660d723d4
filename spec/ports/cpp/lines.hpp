// The lines between the adapter's threads and the kit. docs/protocol.md is the protocol.
#pragma once

#include <source_location>
#include <string>
#include <vector>

namespace lockstep::port {

using Words = std::vector<std::string>;

/// Set once, by the line `schedule`.
inline bool is_scheduled = false;
inline bool is_traced = false;
/// Empty for the reader, and for a thread that only destroys a pool.
inline thread_local std::string me;

/// Gives the result of a command.
std::string perform(const std::string& verb, const std::string& operand);

void say(const std::string& line);
/// For the reader: the next line that is for no other thread.
Words next_line_for_reader();
/// Reports a point, obeys commands there, and returns the word that came with `go`.
std::string at(const std::string& point);

/// Waits for the kit's leave to perform an operation, and returns its answer.
std::string ask(const std::string& operation, std::source_location where);
/// A line that needs no answer. It goes with the next that does.
void tell(const char* what, const std::string& text);

/// A name for one of the pool's threads, with a mailbox.
std::string new_worker();
/// A scheduled thread begins with the first of these. Every thread of the pool ends with the
/// second.
void await_first_turn();
void end_worker();

}  // namespace lockstep::port
