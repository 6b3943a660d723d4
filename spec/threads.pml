/* The threads: workers, then clients, then one that judges the pool at rest. They share one body,
 * so that the generated lines are compiled once.
 *
 * SCRIPT(16 * c + n) is step n of client c: a task to execute, or one of these. */

#define END               0
#define SHUT_DOWN         101
#define SHUT_DOWN_NOW     102
#define AWAIT_TERMINATION 103
#define PERHAPS_END       104

#define LAST  15    /* No script is this long. */
#define JUDGE (THREADS + CLIENTS)
#define NOW SCRIPT((16 * (_pid - THREADS) + at))

active [JUDGE + 1] proctype thread() {
  LOCALS;
  TABLE_LOCALS;
  byte at;
  bool after_shutdown;
  atomic {
    do
    :: if
       :: _pid < THREADS && worker[_pid].runs ->
          task = worker[_pid].given; worker[_pid].given = NO_TASK;
          goto enter_worker
       :: _pid >= THREADS && _pid < JUDGE && NOW != END ->
          if
          :: NOW == PERHAPS_END -> at = LAST; goto next_call
          :: NOW == PERHAPS_END -> at++; goto next_call
          :: NOW == SHUT_DOWN -> goto enter_shutdown
          :: NOW == SHUT_DOWN_NOW -> goto enter_shutdown_now
          :: NOW == AWAIT_TERMINATION -> state == TERMINATED; at++; goto next_call
          :: else -> own = NOW; task = own; after_shutdown = state != RUNNING; goto enter_execute
          fi
       /* Spin's `timeout` holds only when no other thread can take a step, and a timed wait always
        * can. As in the C++ checker, the pool is judged, shut down and judged again. */
       :: _pid == JUDGE && timeout ->
          judge();
          if
          :: !released -> print_outcome(); released = true; goto enter_shutdown
          :: else -> judge_the_end(); false
          fi
       fi;

#include "lines.pml"

call_returns:
       promise("one-fate", task == NO_TASK && head == NO_TASK);
       promise("admission", !after_shutdown || fate[own] == rejected);
       FORGET_ALL;
       own = NO_TASK; after_shutdown = false; start_threw = false;
       if
       :: _pid < THREADS -> free_worker(_pid)
       :: _pid == JUDGE
       :: else -> stop_returned = stop_returned || NOW == SHUT_DOWN_NOW; at++
       fi;
       let_others_move;
next_call:
       skip
    od
  }
}

/* Every step passes this label, so to Spin any run that goes on for ever is an error. */
active proctype interleave() { accept: do :: scheduler ? _ od }
