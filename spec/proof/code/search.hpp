// Visits every state that one thread of compiled code can reach, whatever `choose` returns.
//
// A state is the thread's stack, its registers, its heap and a block of the client's. A state that
// has been seen is not followed again, so a loop is closed and not cut. This knows no table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace lockstep::proof::code {

/// Returns once for each number below `options`.
std::size_t choose(std::size_t options);
/// Ends the search. `why` must be a literal.
[[noreturn]] void refuse(const char* why);

struct Subject {
  /// Runs once, with the thread's heap. What it puts in static storage must stay as it is.
  std::function<void()> set_up;
  std::function<void()> body;
  std::span<std::byte> memory;  ///< All else that `body` changes. It is not in static storage.
};

struct Result {
  std::uint64_t states = 0;
  const char* refusal = nullptr;
  bool has_finished = true;  ///< Otherwise the refusal only says that it ran out of states.
  std::vector<std::uint8_t> choices{};  ///< The fewest that lead to the refusal.
};

Result search(const Subject& subject, std::uint64_t most_states);
/// Runs the subject once, with these choices.
void repeat(const Subject& subject, std::span<const std::uint8_t> choices);

}  // namespace lockstep::proof::code
