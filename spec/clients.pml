/* The callers. SCRIPT(16 * c + n) is step n of client c: a task to execute, or one of these. */

#define END               0
#define SHUT_DOWN         101
#define SHUT_DOWN_NOW     102
#define AWAIT_TERMINATION 103
#define PERHAPS_END       104

active [CLIENTS] proctype client() {
  LOCALS;
  byte at = 16 * (_pid - THREADS - 1), task;
  atomic {
    do
    :: SCRIPT(at) == END || SCRIPT(at) == PERHAPS_END -> break
    :: SCRIPT(at) == PERHAPS_END -> at++
    :: SCRIPT(at) == SHUT_DOWN -> shutdown(); at++
    :: SCRIPT(at) == SHUT_DOWN_NOW -> shutdown_now(); at++
    :: SCRIPT(at) == AWAIT_TERMINATION -> state == TERMINATED; at++
    :: else -> task = SCRIPT(at); execute(task); task = NO_TASK; at++
    od;
    at = 0
  }
}
