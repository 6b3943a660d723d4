// The table of spec/algorithm.md and spec/extensions.md as data, and how one thread moves through
// it. What an operation does to shared state is left to whoever walks the table: the checker, the
// proof, or a search.
#pragma once

#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "check/table/operations.hpp"

namespace lockstep::table {

/// Flags are numbered after the values, and comparisons after the flags, so one `Bits` holds all.
inline constexpr std::size_t first_flag = value_names.size();
inline constexpr std::size_t first_comparison = 32;
inline constexpr Bits all_values = bit(first_flag) - 1;
// The flags that no row sets.
inline constexpr Bits task = bit(first_flag);
inline constexpr Bits grows_first = bit(first_flag + 1);
inline constexpr Bits scheduled = bit(first_flag + 2);

inline constexpr std::size_t most_rows = 640;
inline constexpr std::size_t most_comparisons = 28;

/// A function at which a thread may begin.
struct Start {
  std::string_view function;
  Bits holds = 0;         ///< `task`, if the caller holds one.
  bool is_public = true;  ///< Otherwise an operation of another thread begins the function.
};

inline constexpr std::array<Start, 19> starts{{
    {"call_execute", task},
    {"wait_for_room", task},
    {"queue_beyond_capacity", task},
    {"schedule", task},
    {"execute_all"},
    {"take_back"},
    {"take_oldest"},
    {"prestart"},
    {"set_core"},
    {"set_max"},
    {"set_sizes"},
    {"set_keep_alive"},
    {"allow_core_timeout"},
    {"shutdown"},
    {"shutdown_now"},
    {"await_termination"},
    {"wake_awaiting_threads"},
    {"worker_thread", 0, false},
    {"add_worker_for_timers", 0, false},
}};

struct Page {
  std::string name;  ///< Such as `algorithm.md`.
  std::string text;
};

struct Comparison {
  enum Sign : std::uint8_t { less, at_most, equal, at_least, greater };
  static constexpr std::array<std::string_view, 5> signs{"<", "<=", "=", ">=", ">"};

  Value left = state;
  Sign sign = equal;
  std::optional<Value> right{};
  int number = 0;  ///< If there is no `right`.
  bool operator==(const Comparison&) const = default;

  [[nodiscard]] Bits operands() const { return bit(left) | bit(right.value_or(left)); }

  /// `values` is indexed by `Value`, and holds numbers or a prover's terms.
  template <class Values>
  [[nodiscard]] auto holds(const Values& values) const {
    return right ? compare(values[left], values[*right]) : compare(values[left], number);
  }

  [[nodiscard]] auto compare(const auto& a, const auto& b) const {
    switch (sign) {
      case less: return a < b;
      case at_most: return a <= b;
      case equal: return a == b;
      case at_least: return a >= b;
      default: return a > b;
    }
  }
};

/// Flags that a row or a call changes, or that a row asks about.
struct Flags {
  Bits on = 0;
  Bits off = 0;

  [[nodiscard]] bool match(Bits flags) const { return (flags & (on | off)) == on; }
  [[nodiscard]] Bits applied_to(Bits flags) const { return (flags | on) & ~off; }
};

struct Row {
  enum class Then : std::uint8_t { go, give_result };

  std::size_t line = 0;
  std::string page{};
  int source_line = 0;
  /// An `Answer`; after a call, an index into `Table::results`. Nothing matches any.
  std::optional<std::size_t> answer{};
  Flags asks{};
  Bits comparisons = 0;
  Flags changes{};
  Then then = Then::go;
  std::size_t target = 0;  ///< A line, or a result.
  std::string guard{};

  [[nodiscard]] std::string place() const { return page + ':' + std::to_string(source_line); }
};

struct Line {
  std::string function;
  std::string name;
  Op op = Op::none;
  std::size_t callee = 0;  ///< The first line of the function that it calls.
  Flags arguments{};
  std::size_t first_row = 0;
  std::size_t end_row = 0;

  [[nodiscard]] std::string full_name() const { return function + '.' + name; }
};

using NodeId = std::int32_t;
inline constexpr NodeId returned = -1;

/// A line, as reached through one chain of calls.
struct Node {
  std::size_t line = 0;
  NodeId caller = returned;
  NodeId callee = returned;
  /// What the thread may still use before replacing it: before the operation, and in the rows after
  /// it.
  Bits live = 0;
  Bits live_in_rows = 0;
};

/// Where one thread is: at a line with an operation, or `returned`.
struct Cursor {
  NodeId node = returned;
  Bits flags = 0;
  auto operator<=>(const Cursor&) const = default;
};

class Table {
 public:
  /// Throws `InputError`, naming the page and the line.
  static Table read(const std::vector<Page>& pages);
  /// As it was when this program was built.
  static const Table& shipped();
  static std::vector<Page> shipped_pages();

  std::vector<Line> lines;
  std::vector<Row> rows;
  std::vector<Comparison> comparisons;
  std::vector<std::string> flags{"task", "grows_first", "scheduled"};
  std::vector<std::string> results{""};
  std::vector<Node> nodes;

  [[nodiscard]] const Node& node(NodeId id) const { return nodes[static_cast<std::size_t>(id)]; }
  [[nodiscard]] const Line& line_at(NodeId id) const { return lines[node(id).line]; }
  /// Such as `execute.recheck > recheck_queued.read`.
  [[nodiscard]] std::string path_to(NodeId id) const;
  /// `function` is one of `starts`.
  [[nodiscard]] Cursor enter(std::string_view function, Bits with_flags) const;

  /// Moves `cursor` to its next operation, now that its last one gave `answer`. `holds(n)` decides
  /// comparison n, and `took(n)` hears of each row that is followed.
  template <class Holds, class Took>
  void advance(Cursor& cursor, Answer answer, const Holds& holds, const Took& took) const {
    const bool has_task = holds_task_after(line_at(cursor.node).op, answer, cursor.flags & task);
    cursor.flags = has_task ? cursor.flags | task : cursor.flags & ~task;
    for (auto given = static_cast<std::size_t>(answer);;) {
      const std::size_t index = first_match(cursor, given, holds);
      const Row& row = rows[index];
      took(index);
      cursor.flags = row.changes.applied_to(cursor.flags);
      if (row.then == Row::Then::go) {
        cursor.node = sibling(cursor.node, row.target);
        descend(cursor);
        if (line_at(cursor.node).op != Op::none) return;
        given = 0;
      } else {
        cursor.node = node(cursor.node).caller;
        if (cursor.node < 0) return;
        given = row.target;
      }
    }
  }

 private:
  /// A function's nodes are consecutive, in the order of its lines.
  [[nodiscard]] NodeId sibling(NodeId id, std::size_t line) const {
    return id + static_cast<NodeId>(line) - static_cast<NodeId>(node(id).line);
  }

  void descend(Cursor& cursor) const {
    for (; node(cursor.node).callee != returned; cursor.node = node(cursor.node).callee) {
      cursor.flags = line_at(cursor.node).arguments.applied_to(cursor.flags);
    }
  }

  /// `read` has made sure that there is one.
  template <class Holds>
  [[nodiscard]] std::size_t first_match(Cursor cursor, std::size_t answer,
                                        const Holds& holds) const {
    for (std::size_t index = line_at(cursor.node).first_row;; ++index) {
      const Row& row = rows[index];
      if (row.answer.value_or(answer) != answer || !row.asks.match(cursor.flags)) continue;
      Bits left = row.comparisons >> first_comparison;
      while (left != 0 && holds(static_cast<std::size_t>(std::countr_zero(left)))) left &= left - 1;
      if (left == 0) return index;
    }
  }

  void expand_calls();
  NodeId add_nodes(std::size_t first_line, NodeId caller);
  void find_live();

  std::vector<NodeId> first_nodes_;  ///< Of `starts`.
};

}  // namespace lockstep::table
