/* The algorithm of src/lockstep/detail/executor.hpp, under the same names, with a `step` before
 * each shared access. A section under the main lock that makes only one other access is one step.
 *
 * `./run prove` defines the settings (CORE, MAX, CAPACITY, CORE_TIMES_OUT, FAILING_STARTS, TASKS,
 * THROWS, WAITS_FOR_STOP, CLIENTS, SCRIPT), and includes this file, clients.pml and rest.pml.
 * Promela needs a definition before its use, so the order is not the executor's. */
#include "state.pml"

/* ---- Stopping ---- */

inline try_terminate() {
  do
  :: step; read_word();
     if
     :: seen_state == RUNNING || seen_state >= TIDYING -> break
     :: seen_state == SHUTDOWN ->
        step; if :: queued > 0 -> break :: else fi              /* [terminate-waits-for-queue] */
     :: else
     fi;
     if
     :: seen_count > 0 ->
        forget_word();
        step; !main_lock -> main_lock = true;
        interrupt_idle(true);                                   /* [pass-the-interrupt] */
        main_lock = false;
        break
     :: else ->
        step; !main_lock;
        if
        :: WORD_UNCHANGED ->
           set_state(TIDYING); forget_word(); hook_runs++;
           step; !main_lock -> advance(TERMINATED);
           break
        :: else -> forget_word()
        fi
     fi
  od;
  forget_word()
}

inline shutdown() {
  step; !main_lock -> main_lock = true;
  advance(SHUTDOWN);
  interrupt_idle(false);                                        /* [shutdown-wakes-idle] */
  main_lock = false;
  try_terminate()
}

inline shutdown_now() {
  step; !main_lock -> list_workers(); advance(STOP);
  do
  :: untried != 0 ->
     step; next_worker();
     worker[i].interrupted = worker[i].in_set && worker[i].lock != born; i = 0
  :: else -> break
  od;
  do
  :: step;
     if
     :: queued > 0 -> dequeue(orphan); settle(orphan, taken_back); orphan = NO_TASK
     :: else -> break
     fi
  od;
  stop_returned = true;
  try_terminate()
}

inline remove(t) {
  step; queue_remove(t);
  try_terminate()                                               /* [remove-terminates] */
}

/* ---- Starting a worker ---- */

/* Sets `added` to `started`, or to `refused` if there is no slot to be had. */
inline reserve_slot(has_task, limit) {
  step; read_word();
  do
  :: added != 0 -> break
  :: else ->
     if
     :: seen_state == RUNNING
     :: seen_state == SHUTDOWN && !has_task ->                  /* [shutdown-admits-drainer] */
        step; added = (queued > 0 -> 0 : refused)
     :: else -> added = refused
     fi;
     do
     :: added != 0 -> break
     :: added == 0 && seen_count >= limit -> added = refused
     :: else ->
        step;
        if
        :: WORD_UNCHANGED ->                                    /* [reserve-by-cas] */
           count++; promise("bounded", count <= limit); added = started
        :: state != seen_state -> read_word(); break            /* [state-recheck-on-retry] */
        :: else -> read_word()
        fi
     od
  od;
  forget_word()
}

inline enlist(w, has_task) {
  if                                                            /* [recheck-under-lock] */
  :: state == RUNNING || (state == SHUTDOWN && !has_task) -> worker[w].in_set = true
  :: else -> added = backed_out
  fi
}

inline add_worker_failed() {
  if
  :: made != NO_WORKER ->
     step; !main_lock -> worker[made].in_set = false; free_worker(made); made = NO_WORKER
  :: else
  fi;
  step; count--;                                                /* [failed-start-releases] */
  try_terminate()                                               /* [failed-start-terminates] */
}

#define START_FAILS starts_that_may_fail > 0 -> starts_that_may_fail--; added = no_thread

/* Sets `added`, and `thrown` if the factory or the system threw. */
inline add_worker(first_task, limit) {
  reserve_slot((first_task != NO_TASK), limit);
  if
  :: added == refused
  :: else ->
     if
     :: START_FAILS                                             /* The factory gives nothing. */
     :: START_FAILS; thrown = first_task != NO_TASK             /* It throws. */
     :: step; !main_lock ->
        make_worker(); worker[made].task = first_task;
        enlist(made, (first_task != NO_TASK));
        if
        :: added == started -> worker[made].runs = true; made = NO_WORKER
        :: added == started && START_FAILS; thrown = first_task != NO_TASK
        :: added == backed_out
        fi
     fi;
     if :: added != started -> add_worker_failed() :: else fi
  fi
}

/* ---- Whoever gives up the last slot answers for the queue. The JDK lacks this part. ---- */

inline fail_queue() {                                           /* [fail-when-no-thread] */
  do
  :: step; if :: count > 0 -> break :: else fi;
     step; if :: queued == 0 -> break :: else fi;
     dequeue(orphan); settle(orphan, failed); orphan = NO_TASK
  od;
  try_terminate()
}

/* Sets `done` unless the caller has to try something else with its task. */
inline add_worker_for(t, limit) {
  add_worker(t, limit);
  if :: thrown -> settle(t, rejected) :: else fi;
  done = added == started || thrown;
  thrown = false;
  if
  :: added == backed_out || added == no_thread ->               /* [last-slot-answers] */
     added = 0;
     step; no_worker = count == 0;
     if :: no_worker -> step; no_worker = queued > 0 :: else fi;
     if :: no_worker -> no_worker = false; add_worker(NO_TASK, MAX) :: else fi;
     if :: added == no_thread -> added = 0; fail_queue() :: else fi
  :: else
  fi;
  added = 0
}

/* ---- Admission: a core worker, else the queue, else an extra worker, else rejection ---- */

inline recheck_queued(t) {
  step; no_worker = count == 0;
  if :: state != RUNNING -> remove(t) :: else fi;               /* [recheck-after-offer] */
  if
  :: removed == NO_TASK && no_worker ->                         /* [fallback-worker] */
     no_worker = false;
     add_worker(NO_TASK, MAX);
     if :: added == no_thread -> step; no_worker = count == 0 :: else fi;
     added = 0;
     if
     :: no_worker -> no_worker = false; remove(t); fail_queue() /* [throw-only-with-task] */
     :: else
     fi
  :: else -> no_worker = false
  fi;
  if :: removed != NO_TASK -> settle(t, rejected); removed = NO_TASK :: else fi
}

inline execute(t) {
  step; after_shutdown = state != RUNNING;
  if
  :: count < CORE -> add_worker_for(t, CORE); if :: !done -> step :: else fi
  :: else
  fi;
  if
  :: !done && state == RUNNING ->
     step; offer(t);
     if :: done -> recheck_queued(t) :: else fi
  :: else
  fi;
  if :: !done -> add_worker_for(t, MAX) :: else fi;
  if :: !done -> settle(t, rejected) :: else fi;
  promise("admission", !after_shutdown || fate[t] == rejected);
  after_shutdown = false; done = false
}

/* ---- A worker's life ---- */

/* Leaves the worker with a task, or gives its slot back. */
inline get_task() {
  do
  :: step; read_word();
     if
     :: seen_state == SHUTDOWN -> step; done = queued == 0      /* [shutdown-drains] */
     :: else -> done = seen_state >= STOP
     fi;
     if :: done -> forget_word(); timed_out = false; step; count--; break :: else fi;

     timed = seen_count > MINIMUM;
     if
     :: timed && timed_out && seen_count == 1 ->
        step; done = queued == 0                                /* [last-worker-stays] */
     :: else -> done = timed && timed_out
     fi;
     if
     :: done ->
        step;
        if
        :: WORD_UNCHANGED ->                                    /* [retire-by-cas] */
           count--; promise("core-floor", count >= MINIMUM); break
        :: else -> forget_word(); timed = false; done = false
        fi
     :: else ->
        forget_word(); timed_out = false;
        queue_wait();
        timed = false;
        if :: worker[me].task != NO_TASK -> break :: else fi
     fi
  od;
  forget_word(); timed = false; timed_out = false; done = false
}

inline run_task() {
  step; !WAITS_FOR_STOP(worker[me].task) || worker[me].interrupted || released;
  promise("quiet-end", state < TIDYING);
  promise("interrupts", !worker[me].interrupted || state >= STOP);
  promise("interrupts", worker[me].interrupted || !stop_returned);
  i = worker[me].task; worker[me].task = NO_TASK;
  settle(i, ran); abrupt = THROWS(i); i = 0
}

inline run_worker() {
  do
  :: if :: worker[me].task == NO_TASK -> get_task() :: else fi;
     if :: worker[me].task == NO_TASK -> break :: else fi;
     step; worker[me].lock = busy;                              /* [busy-lock] */
     step;
     if
     :: state >= STOP -> step; worker[me].interrupted = true    /* [stop-interrupts] */
     :: else ->
        step;
        if
        :: worker[me].interrupted ->
           worker[me].interrupted = false;                      /* [clear-stale-interrupt] */
           step;
           if
           :: state >= STOP -> step; worker[me].interrupted = true  /* [stop-recheck] */
           :: else
           fi
        :: else
        fi
     fi;
     run_task();
     worker[me].lock = idle;
     if :: abrupt -> break :: else fi
  od
}

/* Sets `done` if this thread has to go on as its own replacement. */
inline process_worker_exit() {
  if :: abrupt -> step; count-- :: else fi;                     /* [abrupt-releases] */
  step; !main_lock -> worker[me].in_set = false;
  try_terminate();                                              /* [exit-terminates] */

  step;
  if
  :: state < STOP && (abrupt || count < MINIMUM) -> done = true /* [abrupt-replaced] */
  :: state < STOP && !abrupt && count == 0 && MINIMUM == 0 ->
     step; done = queued > 0                                    /* [minimum-one] */
  :: else
  fi;
  abrupt = false;
  if :: done -> done = false; add_worker(NO_TASK, MAX) :: else fi;

  if
  :: added == no_thread ->                                      /* [exiting-worker-carries-on] */
     added = 0;
     reserve_slot(false, MAX);
     if :: added == started -> step; !main_lock -> enlist(me, false) :: else fi;
     done = added == started;
     if :: added == backed_out -> add_worker_failed() :: else fi
  :: else
  fi;
  added = 0
}

#define CORE_COUNTS (FAILING_STARTS == 0 && count > core_reached && count <= MINIMUM)

active [THREADS] proctype thread() {
  LOCALS;
  byte me = _pid;
  bool abrupt, timed, timed_out;
  atomic {
    do
    :: worker[me].runs ->
       worker[me].lock = idle; done = false;
       core_reached = (CORE_COUNTS -> count : core_reached);
       run_worker();
       process_worker_exit();
       if :: !done -> free_worker(me) :: else fi
    od
  }
}

/* Every step passes this label, so to Spin any run that goes on for ever is an error. */
active proctype interleave() { accept: do :: scheduler ? _ od }
