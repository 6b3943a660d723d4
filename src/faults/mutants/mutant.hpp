#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

namespace lockstep::mutants {

struct Mutant {
  std::string_view file;  ///< Relative to src/lockstep.
  int line;
  /// The file's name, the code and the change. It has no line number, so that other edits keep it.
  std::string_view name;
};

/// The algorithm, its queues and its futures: the code that the simulator runs on several threads.
inline bool is_concurrent(std::string_view file) {
  constexpr std::array starts{
      "detail/calls/",        "detail/pool/",      "detail/queue/",      "detail/future/",
      "detail/group/",        "detail/coroutine/", "priority_queue.hpp", "compose.hpp",
      "completion_queue.hpp", "coroutine.hpp",     "task_group.hpp",     "parallel_for.hpp",
      "rejection.hpp",        "promise.hpp",       "strand.hpp",         "any_pool.hpp"};
  return std::ranges::any_of(starts, [&](const char* start) { return file.starts_with(start); });
}

/// Generated. A mutant's number is its place here.
std::span<const Mutant> all_mutants();

inline const Mutant& mutant(int number) { return all_mutants()[static_cast<std::size_t>(number)]; }

using Mutants = std::vector<int>;

}  // namespace lockstep::mutants
