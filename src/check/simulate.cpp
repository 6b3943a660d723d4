// The one file that compiles the executor for the simulator. It is built twice: with the headers
// that ship, and with the catalogue's generated copy.
#include "check/simulate.hpp"

#include "check/run.hpp"
#include "sim/platform.hpp"

namespace lockstep::check {
namespace {

using sim::detail::Scheduler;

struct Simulated : sim::detail::Platform {
  static Scheduler& scheduler() { return Scheduler::current(); }

  static Thread start_client(const std::string& name, Task body) {
    // Not a step: a client that starts late is the same as one that is not chosen at first.
    ThreadId id = 0;
    quietly([&] { id = scheduler().start(name, std::move(body), {}); });
    return Thread(id);
  }
  static ThreadId self() { return scheduler().self(); }
  static void await_rest() { scheduler().await_rest(); }
  template <class Action>
  static void quietly(Action action) {
    scheduler().quietly(action);
  }
  template <class Action>
  static void may_block(Action action) {
    action();
  }
  static void fence() {}

  static bool start_fails() { return scheduler().start_fails(); }
  static bool starts_failed() { return scheduler().failed_starts() > 0; }
  static std::size_t pick(std::size_t options) { return scheduler().pick(options); }

  static void fail(const model::Breach& breach) {
    scheduler().fail(breach.promise, breach.sentence);
  }
  static bool failed() { return scheduler().failed(); }
  static bool tracing() { return scheduler().tracing(); }
  static void note(std::string_view text) {
    if (tracing()) scheduler().log(std::string(text), {}, true);
  }
};

class Comparison final : public sim::detail::Observer {
 public:
  Comparison(Monitor& monitor, const Run<Simulated>& run) : monitor_(monitor), run_(run) {}
  void on_event(ThreadId thread, const detail::Event& event) override {
    monitor_.on_event(thread, event);
  }
  void after_step() override {
    if (const auto pool = run_.peek()) {
      monitor_.compare(*pool);
      shut_down = pool->run_state != RunState::running;
    }
  }

  bool shut_down = false;

 private:
  Monitor& monitor_;
  const Run<Simulated>& run_;
};

}  // namespace

RunResult simulate(const Scenario& scenario, sim::detail::Strategy& strategy, Coverage& coverage,
                   const RunOptions& options) {
  RunResult result;
  Monitor monitor(scenario, coverage, [&](const model::Breach& breach, Monitor::Harm harm) {
    if (harm == Monitor::Harm::internal && !Simulated::failed()) result.model_objected = true;
    if (harm == Monitor::Harm::visible || !options.harm_only) Simulated::fail(breach);
  });
  Run<Simulated> run(scenario, &monitor);
  Comparison comparison(monitor, run);
  if (options.trace != nullptr) {
    for (const TaskSpec& task : scenario.tasks) options.trace->tasks.push_back(task.name);
  }
  const sim::detail::Setup setup{.max_steps = 3000 + (600 * scenario.step_count()),
                                 .failing_starts = scenario.failing_thread_starts,
                                 .unwind = true,
                                 .record = options.record,
                                 .observer = &comparison,
                                 .trace = options.trace};
  static_cast<sim::detail::Outcome&>(result) =
      Scheduler::run([&] { run.play(options.want_outcome); }, strategy, setup);
  result.blocked = std::move(run.blocked);
  result.outcome = std::move(run.outcome);

  // By then the run has opened every gate and shut the pool down, so the pool is what hangs.
  if (result.failure && result.failure->kind == sim::detail::deadlock)
    result.failure->kind = "terminates";
  if (result.failure && result.failure->kind == sim::detail::step_limit) {
    // A livelock: either the pool never ends, or some call never settles its task.
    result.failure->kind = comparison.shut_down ? "terminates" : "one-fate";
    result.failure->message += ", the step limit";
  }
  return result;
}

}  // namespace lockstep::check
