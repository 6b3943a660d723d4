// The places where one thread may give way to another.
#pragma once

#include "explore/execution/objects.hpp"

namespace lockstep::explore {

/// The kinds of event that a token's schedule is tied to. Add only to the end.
enum class Change : std::uint8_t { write, lock, unlock, notify, start };
void note(Change change);

// Each returns when it is this thread's turn.
void step(Op op, Object& object);
void step(Op op, Object& object, Object& also_written);
/// For a cell that is ours, and no sign that threads share anything.
void step(Op op, kernel::Cell& cell, std::size_t work = 1);
/// For what needs no step when sampling, but whose order an exhaustive search must know.
void step_if_systematic(Op op, kernel::Cell& cell, kernel::Reach reach = kernel::Reach::its_cells);
/// The same, for a step that older tokens do not have.
void step_for_order(Op op, kernel::Cell& cell);
/// Returns whether this thread is spinning, in which case it has let others go first.
bool step_to_read(Op op, Object& object, std::size_t work_if_spinning = 1);
void step_to_lock(Object& mutex);
void step_to_join(ThreadId thread);

enum class Woken : std::uint8_t {
  normally,  ///< Which may be for no reason.
  at_deadline,
  by_signal,  ///< Its handler has run.
  by_restarting_signal,
};
/// Waits for `wake` on `cell`.
Woken block(kernel::Cell& cell, const kernel::Wait& wait, Instant deadline);
void wake(kernel::Cell& cell, bool all);

/// Waits on `cell` through signals too. False if `deadline` comes first. Those who change what
/// `ready` reads take their steps on `guard`.
template <class Ready>
bool wait_until(kernel::Cell& cell, kernel::Cell& guard, Instant deadline, const Ready& ready) {
  while (!ready()) {
    if (deadline <= scheduler().now() ||
        block(cell, {&guard, Op::update}, deadline) == Woken::at_deadline)
      return ready();
  }
  return true;
}

/// A cancellation point. It may unwind the stack.
void end_if_cancelled();

/// Ends this thread where it stands, and unwinds nothing.
[[noreturn]] void leave_thread();

/// Call round anything in the kernel that may switch threads.
Thread& suspend_thread();
void resume(Thread& thread, const void* object, std::size_t work = 1);

/// Starts a new time in which the thread's reads are counted.
void begin_stretch(Thread& thread);

}  // namespace lockstep::explore
