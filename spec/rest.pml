/* The promises about rest, and the outcome that is compared with the C++. */

#define ALIVE(w) worker[w].runs
#define IN_TASK(w) (worker[w].lock == busy)
#define IDLE_WORKERS (SUM_OVER_WORKERS(ALIVE) - SUM_OVER_WORKERS(IN_TASK))

inline judge() {
  promise("no-stranding", queued == 0 || (ANY_WORKER(ALIVE) && IDLE_WORKERS == 0));
  promise("terminates", state == RUNNING || state == TERMINATED || ANY_WORKER(IN_TASK));
  promise("terminates", hook_runs == (state == TERMINATED));
  promise("bounded", count == SUM_OVER_WORKERS(ALIVE));
  promise("core-floor", state != RUNNING || (count >= core_reached && IDLE_WORKERS <= MINIMUM))
}

inline judge_the_end() {
  promise("terminates", state == TERMINATED);
  for (i : 1 .. TASKS) { promise("one-fate", fate[i] != 0) };
  i = 0
}

/* A task that waits for a stop request has begun, and so counts as having run. */
inline print_outcome() {
  printf("outcome");
  for (i : 1 .. TASKS) {
    if
    :: has_begun[i] -> printf(" ran")
    :: fate[i] == rejected -> printf(" rejected")
    :: fate[i] == taken_back -> printf(" taken-back")
    :: fate[i] == failed -> printf(" failed")
    :: else -> printf(" pending")
    fi
  };
  i = 0;
  if
  :: state == RUNNING -> printf(" RUNNING")
  :: state == SHUTDOWN -> printf(" SHUTDOWN")
  :: state == STOP -> printf(" STOP")
  :: else -> printf(" TERMINATED")
  fi;
  printf(" %d\n", count)
}
