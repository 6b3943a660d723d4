// Turns events into rows.
#include "trace.hpp"

#include <string_view>
#include <utility>

#include "lockstep/detail/control_word.hpp"

namespace lockstep::sim::detail {
namespace {

using lockstep::detail::Word;

std::string source_text(std::string_view file, std::uint32_t line) {
  if (line == 0) return "";
  return std::string(file.substr(file.rfind('/') + 1)) + ':' + std::to_string(line);
}

Word word_of(const Event& event) { return Word::unpack(static_cast<std::uint32_t>(event.value)); }

}  // namespace

std::string source_of(Where where) { return source_text(where.file_name(), where.line()); }
std::string Row::source() const { return source_text(file, line); }

void Trace::add(ThreadId thread, std::string text, Where where, bool major) {
  rows.push_back({thread, std::move(text), where.file_name(), where.line(), major, pool_});
}

void Trace::add(ThreadId thread, const Event& event) {
  using enum EventKind;
  const EventKind kind = event.kind;
  if (kind <= tidy_lost) {
    pool_.run_state = word_of(event).state;
    pool_.count = static_cast<std::int64_t>(word_of(event).count);
  }
  if (kind == enqueue) ++pool_.queued;
  if (kind == take || kind == remove) --pool_.queued;
  const bool routine = kind == read_bound || kind == read_limits || kind == lock || kind == pass_on;
  add(thread, describe(event), event.where, !routine);
}

std::string Trace::describe(const Event& event) const {
  using std::to_string;
  const auto word = [&] {
    return std::string(to_string(word_of(event).state)) + '/' + to_string(word_of(event).count);
  };
  const auto task = [&] {
    const auto tag = static_cast<std::size_t>(event.value);
    if (tag == 0) return std::string("a task");
    return tag <= tasks.size() ? tasks[tag - 1] : "task " + to_string(tag);
  };
  const std::string worker = "worker " + to_string(event.other);

  using enum EventKind;
  switch (event.kind) {
    case read_word: return "read " + word();
    case reserve: return "reserve a slot";
    case reserve_lost: return "reserve lost: " + word();
    case give_up: return "give the slot back";
    case retire: return "retire";
    case retire_lost: return "retire lost: " + word();
    case leave: return "leave";
    case die: return "exit abruptly";
    case advance: return "advance to " + std::string(to_string(word_of(event).state));
    case tidy_lost: return "tidy lost: " + word();
    case read_bound: return "read limit " + to_string(event.value);
    case read_limits:
      return "read limits " + to_string(event.value) + ".." + to_string(event.other);
    case set_limits: return "set limits " + to_string(event.value) + ".." + to_string(event.other);
    case enqueue: return "queue " + task();
    case queue_full: return "no room for " + task();
    case hand_off: return "hand off " + task();
    case take: return "take " + task();
    case remove: return "unqueue " + task();
    case remove_missed: return "not in the queue";
    case read_empty: return event.value != 0 ? "queue is empty" : "queue is not empty";
    case wait: return "wait for a task";
    case timed_out: return "wait timed out";
    case interrupted: return "wait interrupted";
    case pass_on: return "pass the search on";
    case begin: return event.value < 0 ? "begin" : "begin with " + task();
    case lock: return "become busy";
    case finish: return "become idle";
    case interrupt: return "interrupt " + worker;
    case spare_unborn: return "skip new " + worker;
    case spare_busy: return "skip busy " + worker;
    case clear_interrupt: return "clear the interrupt";
  }
  return "";
}

std::vector<Row> Trace::digest() const {
  std::vector<Row> kept;
  bool turn_shown = false;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    const bool ends_turn = i + 1 == rows.size() || rows[i + 1].thread != row.thread;
    // Thread 0 only sets the stage, unless it is the user's own test.
    if (row.major || (ends_turn && !turn_shown && row.thread != 0)) kept.push_back(row);
    turn_shown = !ends_turn && (turn_shown || row.major);
  }
  return kept;
}

}  // namespace lockstep::sim::detail
