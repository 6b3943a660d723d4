// What the cases share, and what `--list` says of them.
#include "conform/cases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace lockstep::conform {

void expect_order(const Words& seen, const Words& expected, const std::string& look_at) {
  if (seen == expected) return;
  throw Mismatch{
      fmt::format("expected [{}], and got [{}]", fmt::join(expected, ", "), fmt::join(seen, ", ")),
      "", look_at};
}

Words occupy_workers(Session& s, std::size_t count) {
  s.hold("run");
  // Two more than `count`, since a pool may fill its queue before it grows.
  for (std::size_t i = 1; i <= count + 2 && s.threads_at("run").size() < count; ++i) {
    s.expect(fmt::format("execute t{}", i));
    s.quiesce();
  }
  Words workers = s.await("run", count);
  s.stop_holding("run");
  return workers;
}

void make_idle_workers(Session& s, std::size_t count) {
  for (const std::string& worker : occupy_workers(s, count)) s.release(worker);
  s.settle();
  s.quiesce();
}

const std::map<std::string, std::string>& what_cases_check() {
  static const std::map<std::string, std::string> sentences{
      {"abort", "A full pool refuses with an error"},
      {"admission-fixed", "A fixed pool starts workers, then queues, then rejects"},
      {"admission-grow", "Growing first reaches the maximum before it queues"},
      {"admission-hand-off", "With no queue, tasks go to new workers and are then rejected"},
      {"admission-order", "The order is core worker, queue, extra worker, rejection"},
      {"after-hook-throws", "A hook that throws after a task loses no other task"},
      {"block", "A blocked caller is accepted when there is room, and rejected at shutdown"},
      {"block-many", "A free place admits one blocked caller, and a shutdown wakes all"},
      {"both-shutdowns",
       "shutdown_now after shutdown still drains and stops, and shutdown does not undo it"},
      {"caller-runs", "The caller runs a task that does not fit"},
      {"caller-runs-after-shutdown", "Caller-runs drops its task after shutdown"},
      {"caller-runs-unlocked", "Workers go on while a caller runs its task"},
      {"cancel", "A cancelled task never starts, and a stop request reaches only its own task"},
      {"core-before-idle", "Below core, a task gets a new worker even if one is idle"},
      {"core-outlasts-keep-alive", "An idle core worker stays"},
      {"core-stays", "Workers that time out leave the core"},
      {"core-timeout-wakes", "Allowing core workers to time out reaches those that sleep"},
      {"core-times-out", "If allowed, a core worker retires after its keep-alive, and not before"},
      {"core-zero", "A pool with no core workers runs a task"},
      {"counters", "The counters, while tasks run and at the end"},
      {"discard", "A task that does not fit is dropped"},
      {"discard-oldest", "The oldest queued task makes way"},
      {"discard-oldest-after-shutdown",
       "After shutdown, the new task is dropped and the queue is kept"},
      {"execute-vs-execute", "Two callers, at each point of one"},
      {"execute-vs-shutdown", "shutdown, at each point of execute"},
      {"execute-vs-shutdown-now", "shutdown_now, at each point of execute"},
      {"failed-start", "A slot whose thread did not start is free again"},
      {"failed-start-vs-shutdown", "A start that fails after shutdown lets the pool terminate"},
      {"full-vs-shutdown", "A full pool runs to its end, at each point of execute"},
      {"future-keeps-worker", "An exception in a future does not end its worker"},
      {"future-result", "A future says whether its task returned or threw"},
      {"generated", "Generated scenarios keep every promise"},
      {"grow-prefers-idle", "Growing first uses an idle worker before a new one"},
      {"hand-off-to-idle", "With no queue, an idle worker takes the task"},
      {"hook-before-waiters", "No waiter returns until the terminated hook has"},
      {"hooks", "The hooks run in order, and one that throws stops its task"},
      {"idle-pool-ends", "Either shutdown ends every sleeping worker"},
      {"idle-vs-execute", "A task, at each point of a worker's way to sleep"},
      {"idle-vs-two-tasks", "Two tasks wake two workers, at each point of one's way to sleep"},
      {"interrupt-is-no-timeout", "A setter's interrupt does not retire a worker early"},
      {"jdk-back-out", "A caller that backs out of the last slot strands no task"},
      {"jdk-discard-oldest", "Discard-oldest ends when there is no queue"},
      {"jdk-no-thread", "No task is stranded when no thread can start"},
      {"jdk-pending-future", "A dropped task's future is done"},
      {"jdk-throws-yet-runs", "A task whose execute threw never runs"},
      {"keep-alive", "A worker above core retires after its keep-alive, and not before"},
      {"keep-alive-restarts", "Each task starts the keep-alive again"},
      {"late-worker-backs-out", "A worker that was being made at shutdown does not start"},
      {"lower-core-wakes", "Lowering core reaches workers that sleep"},
      {"lower-max-wakes", "Lowering the maximum retires workers that sleep"},
      {"lower-max-when-busy", "A worker above the maximum retires though tasks are queued"},
      {"prestart", "prestart starts a worker only below core, and not after shutdown"},
      {"queue-frees-room", "A place that a worker frees is usable at once"},
      {"queue-order", "The queue is first in, first out"},
      {"queue-wakes-idle", "Each queued task wakes a sleeping worker"},
      {"raise-core-starts", "Raising core starts a worker for each queued task"},
      {"raise-max-grows",
       "When growing first, raising the maximum starts a worker for a queued task"},
      {"raise-max-unblocks", "Raising the maximum admits a blocked caller"},
      {"remove", "remove takes out a task exactly if it is queued"},
      {"remove-frees-room", "remove frees a place, from anywhere in the queue"},
      {"replacement-vs-prestart", "One free slot goes to one of two threads"},
      {"setters", "Bad sizes are refused, and a setter asks no task to stop"},
      {"shorter-keep-alive-wakes", "A shorter keep-alive reaches workers that sleep"},
      {"shutdown-drains", "shutdown refuses new tasks, runs the queue and asks no task to stop"},
      {"shutdown-now",
       "shutdown_now returns the queue in order, and asks the running task to stop"},
      {"shutdown-twice", "A terminated pool stays so"},
      {"shutdown-unused", "A pool that had no task terminates"},
      {"shutdown-wakes-idle", "shutdown ends a sleeping worker while another is busy"},
      {"stop-before-start", "A first task that begins after shutdown_now sees the stop"},
      {"stop-reaches-all", "shutdown_now asks every running task to stop"},
      {"task-calls-setter", "A task that calls a setter does not interrupt itself"},
      {"task-shuts-down",
       "A task is asked to stop by its own shutdown_now, and not by its own shutdown"},
      {"termination-wakes-all", "Termination wakes every waiter, and none before"},
      {"throw-above-core", "A worker that its task killed is replaced, even above core"},
      {"throw-after-shutdown", "The queue is run though the last worker dies after shutdown"},
      {"throw-is-counted", "A task that threw counts as completed"},
      {"throw-keeps-core", "An exception does not shrink an idle pool"},
      {"throw-keeps-pool", "Queued tasks run after an exception"},
      {"timeout-vs-execute", "A task, at each point of the last worker's retirement"},
      {"timeout-vs-growing", "When growing first, a worker retires just before the offer"},
      {"two-drain-one-task", "After shutdown, a worker that loses the last task still ends"},
      {"worker-vs-shutdown", "shutdown, at each point of a worker"},
      {"worker-vs-shutdown-now", "shutdown_now, at each point of a worker"},
  };
  return sentences;
}

}  // namespace lockstep::conform
