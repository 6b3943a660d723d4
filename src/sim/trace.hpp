#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "lockstep/detail/event.hpp"
#include "lockstep/run_state.hpp"
#include "schedule.hpp"

namespace lockstep::sim::detail {

using lockstep::detail::Event;
using lockstep::detail::EventKind;
using lockstep::detail::Where;

struct PoolState {
  RunState run_state = RunState::running;
  std::int64_t count = 0;
  std::int64_t queued = 0;
  bool operator==(const PoolState&) const = default;
};

struct Row {
  ThreadId thread;
  std::string text;
  std::string file;  ///< The whole path, or empty for a step of the scenario.
  std::uint32_t line;
  bool major;  ///< False for the locks and atomics inside the library's building blocks.
  PoolState pool;

  /// `executor.hpp:12`, with no folder, so that it is the same on every machine.
  [[nodiscard]] std::string source() const;
};

/// The story of one run, kept only when it is to be shown.
class Trace {
 public:
  std::vector<std::string> threads;
  std::vector<std::string> tasks;  ///< The name of the task tagged n is at n - 1.
  std::vector<Row> rows;

  void add(ThreadId thread, std::string text, Where where, bool major);
  void add(ThreadId thread, const Event& event);

  /// The major rows, and the last row of each turn that has none, so that every switch shows.
  [[nodiscard]] std::vector<Row> digest() const;

  /// A column for each thread, in 100 characters if there are at most four. A table of more than
  /// `most_rows` loses its middle.
  [[nodiscard]] std::string table(const std::vector<Row>& shown, std::size_t most_rows) const;

 private:
  [[nodiscard]] std::string describe(const Event& event) const;

  PoolState pool_;
};

std::string source_of(Where where);

}  // namespace lockstep::sim::detail
