// The one file that compiles the executor for the simulator. It is built twice: with the headers
// that ship, and with the catalogue's generated copy.
#include "check/run/simulate.hpp"

#include <unwind.h>

#include "check/judge/keep_alive.hpp"
#include "check/run/run.hpp"
#include "engine/sim/platform.hpp"

namespace lockstep::check {
namespace {

using kernel::Scheduler;

struct Simulated : sim::detail::Platform {
  static Scheduler& scheduler() { return Scheduler::current(); }

  static Thread start_client(const std::string& name, Task body) {
    // Not a step: a client that starts late is the same as one that is not chosen at first.
    ThreadId id = 0;
    quietly([&] { id = scheduler().start(name, kernel::make_body(std::move(body)), {}); });
    return Thread(id);
  }
  static ThreadId self() { return scheduler().self(); }
  static void await_rest() { scheduler().await_rest(); }
  template <class Action>
  static void quietly(Action action) {
    scheduler().quietly(action);
  }
  static void fence() {}

  /// An exception of no language that C++ knows, which is how the C library's unwinding looks.
  static void end_thread() {
    const auto destroy = [](_Unwind_Reason_Code, _Unwind_Exception* exception) {
      delete exception;
    };
    auto* foreign = new _Unwind_Exception();
    foreign->exception_cleanup = destroy;
    _Unwind_RaiseException(foreign);
  }

  static constexpr bool counts_switches = true;
  static std::size_t switches() { return scheduler().switches(); }
  static bool clock_is_ordered() { return scheduler().clock() == kernel::Clock::ordered; }

  static bool start_fails() { return scheduler().start_fails(); }
  static std::size_t faults() {
    return scheduler().faults(kernel::Fault::thread_start) +
           scheduler().faults(kernel::Fault::allocation);
  }
  static std::size_t pick(std::size_t options) { return scheduler().pick(options); }

  [[gnu::cold]] static void fail(const model::Breach& breach) {
    scheduler().fail(breach.promise, breach.sentence);
  }
  static bool failed() { return scheduler().failed(); }
  static bool tracing() { return scheduler().tracing(); }
  static void note(std::string_view text) {
    if (tracing()) scheduler().log(std::string(text), {}, true);
  }
};

std::vector<std::string> task_names(const Scenario& scenario) {
  std::vector<std::string> names(scenario.tasks.size());
  std::ranges::transform(scenario.tasks, names.begin(), &TaskSpec::name);
  return names;
}

/// Passes the pool's events, and each step and move of the clock, to those who judge them.
class Watcher final : public kernel::Observer, public sim::detail::PoolEvents {
 public:
  Watcher(Monitor& monitor, Run<Simulated>& run, const Scenario& scenario, kernel::Trace* trace)
      : PoolEvents(trace, trace != nullptr ? task_names(scenario) : std::vector<std::string>()),
        monitor_(monitor),
        run_(run),
        has_usual_queue_(!scenario.pool.plain_queue && !scenario.pool.priority_queue &&
                         !scenario.pool.scheduled) {}

  PoolState pool;  ///< After the latest step.

 private:
  void on_event(ThreadId thread, const detail::Event& event) override {
    monitor_.on_event(thread, event);
    if (KeepAliveJudge::follows(event)) judge_keep_alive(thread, event);
  }

  [[gnu::noinline]] void judge_keep_alive(ThreadId thread, const detail::Event& event) {
    Simulated::quietly(
        [&] { report(keep_alive_.on_event(thread, event, Simulated::now(), keep_alive())); });
  }

  [[gnu::flatten]] void after_step() override {
    if (run_.seen() == nullptr) return;
    // The usual queue's size is in atomics, so there is no need to look again until one changes.
    const std::size_t changes = Simulated::scheduler().changes();
    if (std::exchange(changes_at_peek_, changes) != changes || !has_usual_queue_)
      pool = run_.seen()->peek();
    monitor_.compare(pool);
  }

  void before_clock_moves(detail::Instant next) override {
    if (run_.seen() == nullptr) return;
    run_.at_rest().judge(next);
    auto& core = *run_.seen()->core;
    // One worker stays for a timer that is not yet due.
    const auto minimum = static_cast<std::int64_t>(
        std::max(core.limits.sizes().minimum(), std::min<std::size_t>(core.queue.size(), 1)));
    report(keep_alive_.before_clock_moves(next, keep_alive(), minimum));
  }

  [[nodiscard]] detail::Instant keep_alive() const {
    return run_.seen()->core->limits.keep_alive().value();
  }

  static void report(const std::optional<model::Breach>& breach) {
    if (breach) Simulated::fail(*breach);
  }

  Monitor& monitor_;
  Run<Simulated>& run_;
  const bool has_usual_queue_;
  std::size_t changes_at_peek_ = 0;
  KeepAliveJudge keep_alive_;
};

}  // namespace

RunResult simulate(const Scenario& scenario, kernel::Strategy& strategy, Coverage& coverage,
                   const RunOptions& options) {
  RunResult result;
  Monitor monitor(scenario, coverage, [&](const model::Breach& breach, Monitor::Harm harm) {
    if (harm == Monitor::Harm::off_table && !options.follow_table) return;
    if (harm == Monitor::Harm::internal && !Simulated::failed()) result.model_objected = true;
    if (harm == Monitor::Harm::visible || !options.harm_only) Simulated::fail(breach);
  });
  Run<Simulated> run(scenario, &monitor);
  Watcher watcher(monitor, run, scenario, options.trace);
  const kernel::Setup setup{
      .max_steps = 3000 + (600 * scenario.action_count()),
      // Under caller-runs, each task may run inside the one before.
      .stack_bytes = (512 + (8 * scenario.tasks.size() / 64 * 64)) * 1024,
      .most_faults = {scenario.failing_thread_starts, scenario.failing_allocations},
      .polling_moves_clock = false,
      // Unwinding a group's wait would free what its subtasks still use.
      .unwind = std::ranges::none_of(run.judge().tasks,
                                     [](const TaskRecord& task) {
                                       return is_group(task.start.verb) ||
                                              task.start.verb == Verb::parallel_for;
                                     }),
      .record = options.record,
      .checks_kept_moves = options.checks_kept_moves,
      .observer = &watcher,
      .trace = options.trace};
  static_cast<kernel::Outcome&>(result) =
      Scheduler::run(kernel::make_body([&] { run.play(options.want_outcome); }), strategy, setup);
  result.blocked = std::move(run.blocked);
  result.outcome = std::move(run.outcome);

  // By then the run has opened every gate and shut the pool down, so the pool is what hangs.
  if (result.failure && result.failure->kind == kernel::deadlock)
    result.failure->kind = "terminates";
  if (result.failure && result.failure->kind == kernel::step_limit) {
    // A livelock: either the pool never ends, or some call never settles its task.
    result.failure->kind = watcher.pool.run_state != RunState::running ? "terminates" : "one-fate";
    result.failure->message += ", the step limit";
  }
  return result;
}

}  // namespace lockstep::check
