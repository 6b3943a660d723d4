// Gives each chain of calls its own copy of a function's lines, so a thread's place is one number.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "check/table/table.hpp"
#include "support/input_error.hpp"

namespace lockstep::table {
namespace {

constexpr std::size_t most_nodes = 20'000;
constexpr std::size_t deepest_call = 16;

}  // namespace

void Table::expand_calls() {
  for (const Start& start : starts) {
    const auto line = std::ranges::find(lines, start.function, &Line::function);
    if (line == lines.end())
      throw check::InputError(fmt::format("the table has no function {}", start.function));
    first_nodes_.push_back(add_nodes(std::size_t(line - lines.begin()), returned));
  }
  find_live();

  for (const NodeId first : first_nodes_) {
    const std::string& function = line_at(first).function;
    const std::string place = rows[line_at(first).first_row].place();
    if (line_at(enter(function, 0).node).op == Op::none)
      throw check::InputError(fmt::format("{}: {} begins with no operation", place, function));
    if (const Bits unread = node(first).live & all_values) {
      throw check::InputError(fmt::format("{}: {} may use {} before it has read it", place,
                                          function,
                                          value_names[std::size_t(std::countr_zero(unread))]));
    }
  }
}

NodeId Table::add_nodes(std::size_t first_line, NodeId caller) {
  const std::string& function = lines[first_line].function;
  std::size_t depth = 0;
  for (NodeId outer = caller; outer != returned; outer = node(outer).caller) ++depth;
  if (depth > deepest_call || nodes.size() > most_nodes) {
    throw check::InputError(fmt::format("{}: {} calls itself, or the calls nest too deeply",
                                        rows[lines[first_line].first_row].place(), function));
  }
  const std::size_t first = nodes.size();
  for (std::size_t line = first_line; line < lines.size() && lines[line].function == function;
       ++line) {
    nodes.push_back({.line = line, .caller = caller});
  }
  for (std::size_t id = first, end = nodes.size(); id < end; ++id) {
    const Line& line = lines[nodes[id].line];
    if (line.op != Op::call) continue;
    const NodeId callee = add_nodes(line.callee, static_cast<NodeId>(id));
    nodes[id].callee = callee;
  }
  return static_cast<NodeId>(first);
}

void Table::find_live() {
  const auto used_by = [this](const Row& row) {
    Bits used = row.asks.on | row.asks.off | row.comparisons;
    for (std::size_t i = 0; i < comparisons.size(); ++i) {
      if ((row.comparisons & bit(first_comparison + i)) == 0) continue;
      used |= comparisons[i].operands();
    }
    return used;
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto id = static_cast<NodeId>(nodes.size()); id-- > 0;) {
      Node& here = nodes[static_cast<std::size_t>(id)];
      const Line& line = lines[here.line];
      Bits in_rows = 0;
      for (std::size_t index = line.first_row; index < line.end_row; ++index) {
        const Row& row = rows[index];
        Bits later = 0;
        if (row.then == Row::Then::go) later = node(sibling(id, row.target)).live;
        if (row.then == Row::Then::give_result && here.caller != returned)
          later = node(here.caller).live_in_rows;
        in_rows |= used_by(row) | (later & ~(row.changes.on | row.changes.off));
      }
      const OpInfo& op = info(line.op);
      Bits replaced = op.gives;
      for (std::size_t i = 0; i < comparisons.size(); ++i) {
        if ((comparisons[i].operands() & op.gives) != 0) replaced |= bit(first_comparison + i);
      }
      const Bits live = line.op == Op::call
                            ? node(here.callee).live & ~(line.arguments.on | line.arguments.off)
                            : (in_rows & ~replaced) | op.needs;
      changed = changed || live != here.live || in_rows != here.live_in_rows;
      here.live = live;
      here.live_in_rows = in_rows;
    }
  }
}

Cursor Table::enter(std::string_view function, Bits with_flags) const {
  const auto* start = std::ranges::find(starts, function, &Start::function);
  Cursor cursor{first_nodes_.at(std::size_t(start - starts.begin())), with_flags};
  descend(cursor);
  return cursor;
}

std::string Table::path_to(NodeId id) const {
  if (id == returned) return "the end of its call";
  const NodeId caller = node(id).caller;
  return (caller == returned ? "" : path_to(caller) + " > ") + line_at(id).full_name();
}

}  // namespace lockstep::table
