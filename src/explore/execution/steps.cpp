#include "explore/execution/steps.hpp"

#include <pthread.h>

#include "explore/execution/debugger.hpp"
#include "explore/execution/process.hpp"
#include "explore/execution/story.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/host/thread_slots.hpp"

namespace lockstep::explore {
namespace {

void note_use(Object& object) {
  const ThreadId before = std::exchange(object.last_user, execution.self->id);
  if (before != execution.self->id && before != Object::nobody) execution.threads_met = true;
}

/// A short spin is left alone, since some bugs need its owner to be held up until it gives in.
bool is_spinning_on(Object& object) {
  constexpr std::uint32_t least_reads_of_this = 4;
  constexpr std::size_t least_rereads = 32;
  Thread& self = *execution.self;
  if (object.reads.size() <= self.id) object.reads.resize(self.id + 1);
  Object::Reads& reads = object.reads[self.id];
  if (reads.stretch != self.stretch) reads = {self.stretch, 0};
  if (reads.count++ != 0) ++self.rereads;
  return reads.count > least_reads_of_this && self.rereads >= least_rereads;
}

}  // namespace

void begin_stretch(Thread& thread) {
  static constinit std::uint32_t stretches = 0;
  thread.stretch = ++stretches;
  thread.rereads = 0;
}

Thread& suspend_thread() {
  execution.self->lowest_in_use = number_of(__builtin_frame_address(0));
  if (execution.story != nullptr && execution.story->stops_debugger) note_registers();
  return *execution.self;
}

[[gnu::noinline]] void leave_thread() { __builtin_longjmp(execution.self->way_out.data(), 1); }

void resume(Thread& thread, const void* object, std::size_t work) {
  if (std::exchange(execution.self, &thread) != &thread) ThreadSlot::at(thread.slot).enter();
  if (thread.is_killed) [[unlikely]]
    leave_thread();
  ++execution.steps;
  if (execution.notes_code) [[unlikely]]
    execution.code_reached[thread.caller - 1] |= living_threads() > 1;
  execution.accesses_left = most_accesses_in_a_step;
  execution.work += work;
  if (execution.work >= execution.work_at_next_check) check_progress(object);
}

void step(Op op, kernel::Cell& cell, std::size_t work) {
  do {
    Thread& thread = suspend_thread();
    scheduler().step(op, cell, {});
    resume(thread, &cell, work);
  } while (execution.has_signals && may_handle_signals());
}

void step(Op op, Object& object) {
  step(op, object.cell);
  note_use(object);
}

void step(Op op, Object& object, Object& also_written) {
  do {
    Thread& thread = suspend_thread();
    scheduler().step(op, object.cell, also_written.cell, {});
    resume(thread, &object);
  } while (execution.has_signals && may_handle_signals());
  note_use(object);
}

void step_if_systematic(Op op, kernel::Cell& cell, kernel::Reach reach) {
  if (!scheduler().is_systematic()) return;
  scheduler().set_reach(reach);
  step(op, cell);
}

void step_for_order(Op op, kernel::Cell& cell) {
  if (execution.options->has_newest_rules && execution.threads > 1) step_if_systematic(op, cell);
}

bool step_to_read(Op op, Object& object, std::size_t work_if_spinning) {
  const bool is_spinning = is_spinning_on(object);
  // A yield at every read could keep two threads that retry in step with each other for ever.
  const std::size_t rereads = execution.self->rereads;
  const bool yields = is_spinning && !scheduler().is_systematic() &&
                      (rereads < 64 || kernel::scramble(rereads) % 4 != 0);
  execution.self->read_clock_last = false;
  step(yields ? Op::yield : op, object.cell, is_spinning ? work_if_spinning : 1);
  note_use(object);
  return is_spinning;
}

void step_to_lock(Object& mutex) {
  for (bool has_it = false; !has_it;) {
    if (execution.has_signals) handle_signals();
    if (execution.self->cancellation.is_asynchronous) end_if_cancelled();
    Thread& thread = suspend_thread();
    has_it = scheduler().lock(mutex.cell, {});
    if (has_it && thread.is_killed) scheduler().unlock(mutex.cell);
    resume(thread, &mutex);
  }
  note_use(mutex);
}

void step_to_join(ThreadId thread) {
  for (bool has_ended = false; !has_ended;) {
    if (execution.has_signals) handle_signals();
    end_if_cancelled();
    Thread& joiner = suspend_thread();
    has_ended = scheduler().join(thread, {});
    resume(joiner, nullptr);
  }
}

void end_if_cancelled() {
  Cancellation& state = this_thread().cancellation;
  if (!state.is_requested || !state.is_enabled) return;
  state.is_enabled = false;
  show("is cancelled");
  const InMode as_program(Mode::program);
  pthread_exit(PTHREAD_CANCELED);
}

void note(Change change) {
  scheduler().note_event(static_cast<std::uint32_t>(change));
  if (change == Change::lock || change == Change::unlock) return;  // A polling loop does these too.
  execution.steps_at_last_change = execution.steps;
  begin_stretch(*execution.self);
  ++execution.self->changes;
  scheduler().note_change();
}

Woken block(kernel::Cell& cell, const kernel::Wait& wait, Instant deadline) {
  if (!execution.has_signals || !has_signal_to_handle()) {
    Thread& thread = suspend_thread();
    const bool in_time = scheduler().block(cell, wait, deadline, {});
    resume(thread, &cell);
    begin_stretch(thread);
    if (!in_time) return Woken::at_deadline;
  }
  return execution.has_signals ? handle_signals() : Woken::normally;
}

void wake(kernel::Cell& cell, bool all) {
  scheduler().quietly([&] { scheduler().notify(cell, all, {}); });
  scheduler().touch(cell, /*writes=*/true);
}

}  // namespace lockstep::explore
