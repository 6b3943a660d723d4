// What each step of the table does to the shared state, as formulas for Z3.
#pragma once

#include <z3++.h>

#include <compare>
#include <cstdint>

#include "table/table.hpp"

namespace lockstep::proof {

/// What is true of one thread. No row can ask about these: they follow from the steps it has taken.
using Marks = std::uint32_t;
namespace mark {
inline constexpr Marks starting = 1U << 0U;  ///< It holds a slot whose worker has not begun.
inline constexpr Marks begun = 1U << 1U;     ///< It holds a slot as a worker.
inline constexpr Marks slot = starting | begun;
// Of its worker, or of the one that it is starting.
inline constexpr Marks in_set = 1U << 2U;
inline constexpr Marks born = 1U << 3U;
inline constexpr Marks busy = 1U << 4U;
inline constexpr Marks interrupted = 1U << 5U;

inline constexpr Marks running = 1U << 6U;  ///< It has run a task, and not yet taken `finish`.
inline constexpr Marks head = 1U << 7U;     ///< It holds the task that was the queue's head.
inline constexpr Marks main_lock = 1U << 8U;
inline constexpr Marks tidying = 1U << 9U;
// It has queued a task, or given back a slot, and has not since seen a slot, STOP or an empty
// queue.
inline constexpr Marks offering = 1U << 10U;
inline constexpr Marks owing = 1U << 11U;
/// It has queued a task, and has not since seen RUNNING or tried to remove that task.
inline constexpr Marks undecided = 1U << 12U;
/// It has advanced to STOP, and has not since seen an empty queue.
inline constexpr Marks draining = 1U << 13U;
inline constexpr Marks saw_shutdown = 1U << 14U;  ///< Or a later state.
inline constexpr Marks saw_stop = 1U << 15U;
/// Since it last read the word, which was not RUNNING, it has seen an empty queue.
inline constexpr Marks saw_empty = 1U << 16U;
}  // namespace mark

/// All that is kept of one reading of the word: which comparisons were decided, and which held.
struct Reading {
  table::Bits decided = 0;
  table::Bits held = 0;
  auto operator<=>(const Reading&) const = default;
};

/// A step, with all that its effect on shared state depends on. Many threads' steps have one shape.
struct Shape {
  table::Op op = table::Op::none;  ///< `call` is a new call, with the answer `ok` if it has a task.
  table::Answer answer = table::Answer::done;
  Marks marks = 0;     ///< Those of `shape_marks` that the thread has before it.
  Reading expected{};  ///< By a swap that wins.
  Reading found{};
  auto operator<=>(const Shape&) const = default;
};
inline constexpr Marks shape_marks = mark::slot | mark::saw_shutdown | mark::saw_stop;

constexpr bool is_read_only(const Shape& shape) {
  using enum table::Op;
  const table::Op op = shape.op;
  return op == read_word || op == read_core || op == read_max || op == read_sizes ||
         op == read_queue || shape.answer == table::Answer::lost || is_free_choice(op);
}

struct Shared {
  z3::expr state, count, queued, locked;
  z3::expr submitted, completed, dropped;  ///< Tasks so far. Only the promises use these.
};

struct Effect {
  z3::expr allowed;
  Shared after;
};

class StepMeaning {
 public:
  /// `comparisons` gives the meaning of the bits of a `Reading`.
  explicit StepMeaning(std::vector<table::Comparison> comparisons);

  z3::context z3;
  const z3::expr core, max, minimum, capacity;
  const Shared before;

  [[nodiscard]] z3::expr valid_sizes() const;
  Effect effect(const Shape& shape);
  bool is_possible(const z3::expr& formula);

 private:
  z3::expr describes(Reading reading, const Shared& shared);

  const std::vector<table::Comparison> comparisons_;
  z3::solver solver_{z3, z3::solver::simple()};
};

/// Whether the solver's formulas can all hold. Throws if Z3 answers `unknown`.
bool is_satisfiable(z3::solver& solver);

}  // namespace lockstep::proof
