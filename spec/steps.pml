/* What each step of algorithm.md does, for Spin, with the promises that a step can break. A step
 * named "read word" is the inline read_word, and it leaves its answer in `answer`.
 *
 * `./run prove` defines the settings (CORE, MAX, CAPACITY, CORE_TIMES_OUT, FAILING_STARTS, TASKS,
 * THROWS, WAITS_FOR_STOP, CLIENTS, SCRIPT) and the answers, and generates lines.pml from the table. */

/* Each thread is one atomic block, which a rendezvous breaks by handing control over. So local work
 * costs no states. Nobody could tell if a lock were taken later, so taking one is not `seen`. */
chan scheduler = [0] of { bit };
#define let_others_move if :: seen -> seen = false; scheduler ! 0 :: else fi

#define check(kind, name, holds) \
  if :: holds :: else -> printf(kind); printf(name); printf("\n"); assert(false); false fi
#define promise(name, holds) check("broken ", name, (holds))
#define within_limit(name, holds) check("limit ", name, (holds))

#define RUNNING    0
#define SHUTDOWN   1
#define STOP       2
#define TIDYING    3
#define TERMINATED 4

#define NO_TASK   0    /* Tasks are numbered from 1. */
#define NO_WORKER 255
#define MINIMUM   (CORE_TIMES_OUT -> 0 : CORE)

mtype = {
  born, idle, busy,                     /* a worker's lock */
  ran, rejected, taken_back, failed     /* a task's fate; 0 while it has none */
}

/* The control word: one step may read or swap both. */
byte state = RUNNING;
byte count;

byte queue[TASKS + 1];
byte queued;
bool main_lock;
byte starts_that_may_fail = FAILING_STARTS;

/* A worker gives up its slot before its thread ends, so there are more threads than MAX. */
#define THREADS 5
typedef Worker {
  bool in_use; bool runs; bool in_set; bool interrupted; bool waits;
  mtype lock;
  byte given    /* A first task, or one that was handed to it. */
}
Worker worker[THREADS];

#define ANY_WORKER(is) (is(0) || is(1) || is(2) || is(3) || is(4))
#define SUM_OVER_WORKERS(f) (f(0) + f(1) + f(2) + f(3) + f(4))
#define CHOOSE_WORKER(is) \
  if :: is(0) -> i = 0 :: is(1) -> i = 1 :: is(2) -> i = 2 :: is(3) -> i = 3 :: is(4) -> i = 4 fi

/* Only the promises read these. */
mtype fate[TASKS + 1];
bool has_begun[TASKS + 1];
byte hook_runs;
byte core_reached;
bool stop_returned;
bool released;    /* The scenario is over, so no task waits for a stop request any more. */

/* Each is cleared once it is dead: a stale value would make one state look like many. */
#define LOCALS \
  byte answer, seen_state, seen_count, task, own, head, untried, i; byte made = NO_WORKER; \
  bool start_threw, task_threw, seen

/* ---- The control word ---- */

#define WORD_UNCHANGED (state == seen_state && count == seen_count)
#define LOSE else -> answer = LOST; read_word()

inline read_word() { seen_state = state; seen_count = count }
inline add_1_to_count() { count++; promise("bounded", count <= MAX) }
inline set_state(target) { promise("monotone", target >= state); state = target }

inline swap_to_count_plus_1() { if :: WORD_UNCHANGED -> answer = WON; add_1_to_count() :: LOSE fi }
inline swap_to_count_minus_1() {
  if :: WORD_UNCHANGED -> answer = WON; count--; promise("core-floor", count >= MINIMUM) :: LOSE fi
}
inline swap_to_tidying() {
  if :: WORD_UNCHANGED -> answer = WON; set_state(TIDYING); count = 0 :: LOSE fi
}

inline give_up() { count-- }
inline leave() { count-- }
inline die() { count-- }

inline advance(target) {
  if :: state < target -> answer = MOVED; set_state(target) :: else -> answer = ALREADY fi
}
inline advance_to_shutdown() { advance(SHUTDOWN) }
inline advance_to_stop() { advance(STOP) }
inline advance_to_terminated() { advance(TERMINATED) }

/* The sizes are constants. */
inline read_core() { skip }
inline read_max() { skip }
inline read_sizes() { skip }

/* ---- The queue ---- */

/* Moves the task at position i to `into`. */
inline dequeue(into) {
  answer = FOUND; into = queue[i];
  do
  :: i < queued -> queue[i] = queue[i + 1]; i++
  :: else -> break
  od;
  queued--; i = 0
}

#define WAITS(w) worker[w].waits

/* A worker that has reached its wait may not have told the queue yet, so a hand-off may fail. */
inline offer() {
  if
  :: queued < CAPACITY -> answer = QUEUED; queue[queued] = task; queued++; task = NO_TASK
  :: queued >= CAPACITY -> answer = FULL
  :: ANY_WORKER(WAITS) ->
     answer = HANDED; CHOOSE_WORKER(WAITS);
     worker[i].waits = false; worker[i].given = task; task = NO_TASK; i = 0
  fi
}

inline read_queue() { answer = (queued == 0 -> EMPTY : NOT_EMPTY) }
inline remove_head() { if :: queued > 0 -> dequeue(head) :: else -> answer = EMPTY fi }

inline remove_task() {
  do
  :: i < queued && queue[i] != own -> i++
  :: else -> break
  od;
  if :: i < queued -> dequeue(task) :: else -> answer = MISSED; i = 0 fi
}

inline before_take() { worker[_pid].waits = CAPACITY == 0 }

inline wait_for_task(timed) {
  if
  :: worker[_pid].given != NO_TASK ->
     answer = HANDED; task = worker[_pid].given; worker[_pid].given = NO_TASK
  :: queued > 0 -> dequeue(task)
  :: worker[_pid].given == NO_TASK && worker[_pid].interrupted ->
     answer = INTERRUPTED; worker[_pid].interrupted = false
  :: worker[_pid].given == NO_TASK && queued == 0 && timed -> answer = TIMED_OUT
  fi;
  worker[_pid].waits = false
}
inline take() { wait_for_task(false) }
inline take_or_time_out() { wait_for_task(true) }

/* ---- The main lock and the set of workers ---- */

inline lock_main() { !main_lock -> main_lock = true }
inline unlock_main() { main_lock = false; seen = true }

inline free_worker(w) {
  worker[w].in_use = false; worker[w].runs = false; worker[w].interrupted = false;
  worker[w].lock = 0
}

inline join_set() { worker[(made == NO_WORKER -> _pid : made)].in_set = true }
inline leave_set() {
  if
  :: made == NO_WORKER -> worker[_pid].in_set = false
  :: else -> worker[made].in_set = false; free_worker(made); made = NO_WORKER
  fi
}

/* The algorithm relies on no order in the set of workers, so they are visited in every order. */
#define MEMBER(w) (worker[w].in_set << w)
#define UNTRIED(w) (untried & (1 << w))
inline list_workers() { untried = SUM_OVER_WORKERS(MEMBER) }

inline interrupt_next(even_if_busy) {
  if
  :: untried == 0 -> answer = NONE_LEFT
  :: else ->
     CHOOSE_WORKER(UNTRIED); untried = untried & ~(1 << i);
     if
     :: worker[i].lock == born -> answer = NOT_BEGUN
     :: worker[i].lock == busy && !even_if_busy -> answer = BUSY
     :: else -> answer = INTERRUPTED; worker[i].interrupted = worker[i].in_use
     fi;
     i = 0
  fi
}
inline interrupt_next_if_idle() { interrupt_next(false) }
inline interrupt_next_if_begun() { interrupt_next(true) }

/* ---- Starting a worker ---- */

#define START_FAILS starts_that_may_fail > 0 -> starts_that_may_fail--; answer = FAILED

inline make_worker() {
  if
  :: START_FAILS                                    /* The factory gives nothing. */
  :: START_FAILS; start_threw = task != NO_TASK     /* It throws. */
  :: answer = OK; made = 0;
     do
     :: made < THREADS && worker[made].in_use -> made++
     :: else -> break
     od;
     within_limit("THREADS", made < THREADS);
     worker[made].in_use = true; worker[made].lock = born
  fi
}

inline start_thread() {
  if
  :: START_FAILS
  :: answer = OK; worker[made].runs = true; made = NO_WORKER
  fi
}

inline start_thread_with_task() {
  if
  :: START_FAILS; start_threw = true
  :: answer = OK; worker[made].given = task; task = NO_TASK;
     worker[made].runs = true; made = NO_WORKER
  fi
}

/* ---- This worker ---- */

#define CORE_COUNTS (FAILING_STARTS == 0 && count > core_reached && count <= MINIMUM)

inline begin() { worker[_pid].lock = idle; core_reached = (CORE_COUNTS -> count : core_reached) }
inline lock_self() { worker[_pid].lock = busy }
inline finish() { worker[_pid].lock = idle }
inline set_own_interrupt() { worker[_pid].interrupted = true }
inline clear_own_interrupt() {
  answer = (worker[_pid].interrupted -> WAS_SET : WAS_CLEAR); worker[_pid].interrupted = false
}

/* ---- Tasks and hooks. The scenarios have no failing allocation, `on_start` or `pthread_exit`. ---- */

inline settle(whose, how) {
  promise("one-fate", whose != NO_TASK && fate[whose] == 0); fate[whose] = how; whose = NO_TASK
}

inline run_task() {
  has_begun[task] = true;
  !WAITS_FOR_STOP(task) || worker[_pid].interrupted || released;
  promise("quiet-end", state < TIDYING);
  promise("interrupts", !worker[_pid].interrupted || state >= STOP);
  promise("interrupts", worker[_pid].interrupted || !stop_returned);
  task_threw = THROWS(task); settle(task, ran)
}

inline reject_task() { settle(task, rejected) }
inline fail_task() { settle(task, failed) }
inline hand_back_task() { settle(task, taken_back) }
inline fail_head() { settle(head, failed) }
inline hand_back_head() { settle(head, taken_back) }
inline run_terminated_hook() { hook_runs++ }

inline allocate() { answer = OK }
inline does_on_start_throw() { answer = NO }
inline did_the_task_end_the_thread() { answer = NO }
inline did_the_start_throw() { answer = (start_threw -> YES : NO); start_threw = false }
inline did_the_task_throw() { answer = (task_threw -> YES : NO); task_threw = false }
