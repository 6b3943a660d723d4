/* The shared state of pool.pml, and what it asks of its platform. */

/* Each thread is one atomic block, which `step` breaks: a rendezvous hands control over. So others
 * can move exactly where a `step` is written, and local work in between costs no states. */
chan scheduler = [0] of { bit };
#define step scheduler ! 0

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
#define HAND_OFF  (CAPACITY == 0)
#define MINIMUM   (CORE_TIMES_OUT -> 0 : CORE)

mtype = {
  born, idle, busy,                           /* a worker's lock */
  started, refused, backed_out, no_thread,    /* how add_worker ended */
  ran, rejected, taken_back, failed           /* a task's fate; 0 while it has none */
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
  byte task
}
Worker worker[THREADS];

#define ANY_WORKER(is) (is(0) || is(1) || is(2) || is(3) || is(4))
#define SUM_OVER_WORKERS(f) (f(0) + f(1) + f(2) + f(3) + f(4))
#define CHOOSE_WORKER(is) \
  if :: is(0) -> i = 0 :: is(1) -> i = 1 :: is(2) -> i = 2 :: is(3) -> i = 3 :: is(4) -> i = 4 fi

/* Only the promises read these. */
mtype fate[TASKS + 1];
byte hook_runs;
byte core_reached;
bool stop_returned;
bool released;    /* The scenario is over, so no task waits for a stop request any more. */

/* An inline has no variables of its own, so each thread declares those of all of them. Each is
 * cleared once it is dead: a stale value would make one state look like many. */
#define LOCALS \
  byte seen_state, seen_count, i, untried, removed, orphan; byte made = NO_WORKER; \
  mtype added; bool thrown, done, no_worker, after_shutdown

inline read_word() { seen_state = state; seen_count = count }
inline forget_word() { seen_state = 0; seen_count = 0 }
#define WORD_UNCHANGED (state == seen_state && count == seen_count)

inline set_state(target) { promise("monotone", target >= state); state = target }
inline advance(target) { if :: state < target -> set_state(target) :: else fi }

inline settle(whose, how) { promise("one-fate", fate[whose] == 0); fate[whose] = how }

/* ---- The queue. Each operation is one step. ---- */

/* Moves the task at position i to `into`. */
inline dequeue(into) {
  into = queue[i];
  do
  :: i < queued -> queue[i] = queue[i + 1]; i++
  :: else -> break
  od;
  queued--; i = 0
}

#define WAITS(w) worker[w].waits

/* Sets `done` if the queue takes the task. A hand-off may go to any worker that waits. */
inline offer(t) {
  if
  :: queued < CAPACITY -> queue[queued] = t; queued++; done = true
  :: ANY_WORKER(WAITS) ->
     CHOOSE_WORKER(WAITS);
     worker[i].waits = false; worker[i].task = t; i = 0; done = true
  :: else
  fi
}

/* Sets `removed` to the task, if it was still there. */
inline queue_remove(t) {
  do
  :: i < queued && queue[i] != t -> i++
  :: else -> break
  od;
  if
  :: i < queued -> dequeue(removed)
  :: else -> i = 0
  fi
}

/* Ends with a task, an interrupt or, if `timed`, a timeout, which may come at any moment. */
inline queue_wait() {
  if
  :: HAND_OFF -> step; worker[me].waits = true
  :: else
  fi;
  step;
  if
  :: queued > 0 -> dequeue(worker[me].task)
  :: worker[me].task != NO_TASK
  :: worker[me].task == NO_TASK && worker[me].interrupted -> worker[me].interrupted = false
  :: worker[me].task == NO_TASK && queued == 0 && timed -> timed_out = true
  fi;
  worker[me].waits = false
}

/* ---- Workers ---- */

inline make_worker() {
  made = 0;
  do
  :: made < THREADS && worker[made].in_use -> made++
  :: else -> break
  od;
  within_limit("THREADS", made < THREADS);
  worker[made].in_use = true;
  worker[made].lock = born    /* [born-locked] */
}

inline free_worker(w) {
  worker[w].in_use = false; worker[w].runs = false; worker[w].interrupted = false;
  worker[w].lock = 0; worker[w].task = NO_TASK
}

/* The algorithm relies on no order in the set of workers, so they are visited in every order. */
#define MEMBER(w) (worker[w].in_set << w)
#define UNTRIED(w) (untried & (1 << w))
inline list_workers() { untried = SUM_OVER_WORKERS(MEMBER) }
inline next_worker() { CHOOSE_WORKER(UNTRIED); untried = untried & ~(1 << i) }

/* Under the main lock, with a step for each worker. */
inline interrupt_idle(only_one) {
  list_workers();
  do
  :: untried != 0 ->
     step; next_worker();
     if
     :: worker[i].lock == idle -> worker[i].interrupted = true; untried = (only_one -> 0 : untried)
     :: else
     fi;
     i = 0
  :: else -> break
  od
}
