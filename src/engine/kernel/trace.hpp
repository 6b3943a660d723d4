// The story of one run, kept only when it is to be shown.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "schedule.hpp"

namespace lockstep::detail::kernel {

struct Row {
  ThreadId thread;
  std::string text;
  std::string file;  ///< The whole path, or empty for a row with no source line.
  std::uint32_t line;
  bool major;                      ///< Whether the digest shows this row.
  std::vector<std::string> state;  ///< The value of each of the trace's columns, after the step.
  std::string stack{};             ///< For the page, if the client has it.

  /// `executor.hpp:12`, with no folder, so that it is the same on every machine.
  [[nodiscard]] std::string source() const;
};

class Trace {
 public:
  /// Something that the client wants shown beside every row.
  struct Column {
    std::string heading;
    std::size_t width;
    std::string value;
  };

  std::vector<Column> columns;
  std::vector<std::string> threads;
  std::vector<Row> rows;

  void add(ThreadId thread, std::string text, Where where, bool major);

  /// The major rows, and the last row of each turn that has none, so that every switch shows.
  [[nodiscard]] std::vector<Row> digest() const;

  /// A column for each thread, in 100 characters if there are at most four. Text of more than
  /// `most_rows` loses its middle.
  [[nodiscard]] std::string text(const std::vector<Row>& shown, std::size_t most_rows) const;
};

std::string source_of(Where where);

/// In the largest unit that it is a whole number of, such as `90s`.
std::string duration_text(std::chrono::nanoseconds duration);

}  // namespace lockstep::detail::kernel
