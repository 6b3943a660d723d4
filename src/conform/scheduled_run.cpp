#include "conform/scheduled_run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conform/forms.hpp"
#include "conform/platform.hpp"
#include "conform/record.hpp"
#include "engine/sim/pool_events.hpp"
#include "support/input_error.hpp"

namespace lockstep::conform {
namespace {

using check::Action;
using check::InputError;
using check::Verb;

class ScheduledRun final : public kernel::Observer {
 public:
  ScheduledRun(ScheduledAdapter& adapter, const check::Scenario& scenario, kernel::Trace* trace)
      : link_(adapter.link),
        scenario_(scenario),
        record_(scenario.pool, has("hooks")),
        platform_(trace, [this](PortThread& thread) { guarded([&] { drive(thread, "go"); }); }),
        suffix_(adapter.abandoned_threads == 0 ? ""
                                               : fmt::format("_{}", adapter.abandoned_threads)),
        main_{"main" + suffix_, "main"},
        is_open_(scenario.gates.size()),
        is_traced_(trace != nullptr) {}

  void play() {
    guarded([this] {
      make_pool();
      for (std::size_t i = 0; i < scenario_.clients.size(); ++i) start_client(i);
      rest();
      wind_down();
    });
  }

  [[nodiscard]] std::size_t threads() const { return platform_.threads.size() + 1; }

  /// Who is left, and where.
  [[nodiscard]] std::string waits() const {
    std::string text;
    const auto add = [&](const PortThread& thread) {
      text += fmt::format("\n  {} is in {}{}", thread.shown, thread.doing, at_place(thread));
    };
    if (!main_.commands.empty()) add(main_);
    for (const PortThread& thread : platform_.threads) {
      if (!thread.has_ended) add(thread);
    }
    return text;
  }

 private:
  static kernel::Scheduler& scheduler() { return kernel::Scheduler::current(); }
  [[nodiscard]] bool has(const std::string& feature) const {
    return link_.features().contains(feature);
  }

  static std::string at_place(const PortThread& thread) {
    return thread.place.empty() ? "" : " at " + thread.place.substr(thread.place.rfind('/') + 1);
  }

  /// The adapter's threads cannot be unwound, so the run ends where it fails.
  static void guarded(const std::function<void()>& body) {
    try {
      return body();
    } catch (const Mismatch& mismatch) {
      scheduler().fail(mismatch.promise, mismatch.what);
    } catch (const InputError& error) {
      scheduler().fail(std::string(adapter_fault), error.what());
    }
    scheduler().stop();
  }

  // ---- Lines. Only the thread that was last written to may write. ----

  Words receive(const PortThread& thread) {
    if (auto line = link_.receive(Clock::now() + patience)) return std::move(*line);
    throw InputError(fmt::format(
        "{} {} outside the platform, after {}{}. It must use the wrappers for every lock and wait",
        thread.shown, link_.is_asleep() ? "blocks" : "runs on",
        thread.doing.empty() ? "its start" : thread.doing, at_place(thread)));
  }

  /// Sends `command` and answers the thread, until it has a result or has ended.
  Words drive(PortThread& thread, const std::string& command) {
    link_.send(thread.name + ' ' + command);
    for (;;) {
      const Words line = receive(thread);
      const bool ends = line[0] == "end" && command == "go";
      if (line.size() < (ends ? 2U : 3U) || line[1] != thread.name)
        Link::refuse(line, "it is the turn of " + thread.name +
                               ". Is every thread started through the platform?");
      if (ends) return {};
      if (line[0] == "done" && command != "go") return result_in(line, thread.commands.back());
      if (line[0] == "unlock" || line[0] == "saw") {
        platform_.hear(line);
        continue;
      }
      if (line[0] != "ask" && line[0] != "at")
        Link::refuse(line, "expected ask, at, unlock, saw, done or end");
      const std::string answer =
          line[0] == "ask" ? platform_.perform(thread, line) : pass(thread, point_in(line));
      if (scheduler().failed()) scheduler().stop();
      link_.send(thread.name + " go" + (answer.empty() ? "" : ' ' + answer));
    }
  }

  Words call(PortThread& thread, const std::string& text) {
    const Words command = split(text);
    const bool is_shown = command[0] != "stopped";
    if (is_shown) platform_.log(text);
    thread.commands.push_back(command[0]);
    record_.called(thread.name, command);
    Words result = drive(thread, text);
    thread.commands.pop_back();
    if (is_shown || result[0] == "yes") platform_.log(fmt::format("{} -> {}", text, join(result)));
    record_.returned(thread.name, command, result);
    return result;
  }

  void make_pool() {
    link_.send(pool_line(scenario_.pool) + (is_traced_ ? " traced" : ""));
    if (const Words line = receive(main_); line != Words{"ready"})
      Link::refuse(line, "expected ready");
  }

  // ---- The scenario ----

  void start_client(std::size_t index) {
    PortThread& client = platform_.threads.emplace_back(
        PortThread{fmt::format("c{}{}", index + 1, suffix_), fmt::format("client {}", index + 1)});
    scheduler().quietly([&] {
      platform_.start(client, [this, index](PortThread& thread) {
        guarded([&] { perform(thread, scenario_.clients[index]); });
      });
    });
  }

  /// The answer at a point.
  std::string pass(PortThread& thread, const Words& point) {
    const std::string& where = point[0];
    if (where == "run" || where == "failed" || where == "terminated") platform_.log(join(point));
    if (where == "run") sim::detail::note(sim::detail::Anchor::begin);
    record_.arrived(thread.name, point);
    const auto task = [&]() -> const check::TaskSpec& {
      return *std::ranges::find(scenario_.tasks, point[1], &check::TaskSpec::name);
    };
    std::string answer;
    if (where == "factory" && scheduler().start_fails())
      answer = scheduler().pick(2) == 0 ? "nothing" : "throw";
    if ((where == "run" && !run_task(thread, task())) ||
        (where == "before" && task().has(Verb::throw_before)) ||
        (where == "after" && task().has(Verb::throw_after)))
      answer = "throw";
    if (!answer.empty()) platform_.log(fmt::format("{}: {}", join(point), answer));
    record_.left(point, answer);
    return answer;
  }

  /// False if it throws.
  bool run_task(PortThread& thread, const check::TaskSpec& task) {
    // A task that its caller runs has no stop request of its own.
    const bool can_stop = thread.commands.empty() && has("shutdown_now");
    thread.tasks.push_back(task.name);
    // So that other threads can move while the task is running.
    scheduler().step(kernel::Op::load, scenario_cell_, {});
    if (can_stop) call(thread, "stopped");
    const bool returns = perform(thread, task.actions);
    if (can_stop && !task.actions.empty()) call(thread, "stopped");
    thread.tasks.pop_back();
    return returns;
  }

  /// False at `throw`.
  bool perform(PortThread& thread, const check::Actions& actions) {
    return std::ranges::all_of(actions, [&](const Action& action) {
      if (action.verb != Verb::throws && !action.is_task_setting()) perform(thread, action);
      return action.verb != Verb::throws;
    });
  }

  void perform(PortThread& thread, const Action& action) {
    const std::string text = scenario_.text(action);
    switch (action.verb) {
      case Verb::sleep: {
        platform_.log(text);
        const kernel::Instant until = scheduler().now() + std::chrono::milliseconds(action.first);
        for (kernel::Cell alarm; scheduler().wait(alarm, nullptr, until, {});) {
        }
        return;
      }
      case Verb::wait: return await(thread, text, [&] { return bool(is_open_[action.first]); });
      case Verb::wait_for_stop:
        return await(thread, text, [&] { return record_.stop_is_due(thread.tasks.back()); });
      case Verb::open: return platform_.log(text), announce([&] { is_open_[action.first] = true; });
      case Verb::allow_core_timeout:
        return note_sizes(action), void(call(thread, "allow_core_timeout"));
      case Verb::cancel:
      case Verb::remove:
        // The adapter knows a task only once the call that gave it has returned.
        scheduler().step(kernel::Op::load, scenario_cell_, {});
        if (!record_.was_accepted(scenario_.tasks[action.first].name)) return;
        break;
      default: note_sizes(action);
    }
    call(thread, text);
    if (action.verb == Verb::cancel || action.verb == Verb::shutdown_now) announce([] {});
  }

  void note_sizes(const Action& action) {
    if (action.verb == Verb::allow_core_timeout) lowest_core_ = 0;
    if (action.verb != Verb::set_core) return;
    lowest_core_ = std::min(lowest_core_, action.first);
    highest_core_ = std::max(highest_core_, action.first);
  }

  void await(PortThread& thread, const std::string& text, const std::function<bool()>& is_ready) {
    platform_.log(thread.doing = text);
    thread.place.clear();
    scheduler().step(kernel::Op::load, scenario_cell_, {});
    while (!is_released_ && !is_ready())
      scheduler().block(scenario_cell_, {.guard = &scenario_cell_, .recheck = kernel::Op::load},
                        kernel::never, {});
  }

  void announce(const std::function<void()>& change) {
    scheduler().notify(scenario_cell_, /*all=*/true, {});
    change();
  }

  // ---- Rest ----

  void after_step() override {}

  void before_clock_moves(kernel::Instant /*next*/) override {
    if (!platform_.any_lock_is_held()) guarded([this] { judge_rest(/*timeouts_pending=*/true); });
  }

  void rest() {
    scheduler().await_rest();
    if (platform_.any_lock_is_held())
      throw Mismatch{"no thread can move, and a lock is held" + waits(), "terminates"};
    scheduler().quietly([this] { judge_rest(/*timeouts_pending=*/false); });
  }

  void judge_rest(bool timeouts_pending) {
    ScheduledRest known{.highest_core = highest_core_,
                        .timeouts_pending = timeouts_pending,
                        .a_start_failed = scheduler().faults(kernel::Fault::thread_start) != 0};
    PortThread judge{"judge" + suffix_, "the judge"};
    const Counters counters = Counters::from(call(judge, "counters"));
    is_terminated_ = counters.state == "terminated";
    if (known.a_start_failed) {
      for (const std::string& task : record_.futures()) {
        if (call(judge, "future " + task)[0] != "pending") record_.future_is_done(task);
      }
    } else if (!scenario_.pool.allow_core_timeout) {
      known.floor = std::min<std::int64_t>(lowest_core_, counters.largest);
    }
    for (const PortThread& thread : platform_.threads) {
      if (thread.commands.empty()) continue;
      const std::string& verb = thread.commands.back();
      const bool awaits_room = scenario_.pool.rejection == check::Policy::block &&
                               (verb == "execute" || verb == "submit");
      known.awaiting_termination += int{verb == "await_termination"};
      known.awaiting_room += int{awaits_room};
      known.workers_awaiting_room += int{awaits_room && thread.is_worker};
    }
    if (const auto breach = record_.judge_rest(counters, known))
      throw Mismatch{breach->sentence, breach->promise};
  }

  /// Frees whatever the scenario left waiting, and shuts the pool down.
  void wind_down() {
    if (!is_terminated_ || !waits().empty()) {
      platform_.log("end of the scenario");
      announce([this] { is_released_ = true; });
      if (!record_.is_shut_down()) call(main_, "shutdown");
      rest();
    }
    if (!waits().empty())
      throw Mismatch{"the pool is shut down, yet threads wait for ever" + waits(), "terminates"};
    record_.judge_end();
    scheduler().quietly([this] {
      for (const std::string& task : record_.futures()) {
        if (call(main_, "future " + task)[0] != "pending") continue;
        throw Mismatch{"task " + task + " is gone, but its future is pending for ever",
                       "futures-complete"};
      }
    });
  }

  Link& link_;
  const check::Scenario& scenario_;
  Record record_;
  PortPlatform platform_;
  const std::string suffix_;
  PortThread main_;
  kernel::Cell scenario_cell_;  ///< Stands for the gates, and for all that the record knows.
  std::vector<bool> is_open_;
  const bool is_traced_;
  bool is_released_ = false;
  bool is_terminated_ = false;
  std::uint32_t lowest_core_ = scenario_.pool.core, highest_core_ = scenario_.pool.core;
};

}  // namespace

kernel::Outcome run_scheduled(ScheduledAdapter& adapter, const check::Scenario& scenario,
                              kernel::Strategy& strategy, const check::RunOptions& options) {
  ScheduledRun run(adapter, scenario, options.trace);
  const kernel::Setup setup{.max_steps = 3000 + (600 * scenario.action_count()),
                            .most_faults = {scenario.failing_thread_starts, 0},
                            .polling_moves_clock = false,
                            .stops_at_failure = true,
                            .record = options.record,
                            .place_of_step = PortPlatform::place_of_step,
                            .observer = &run,
                            .trace = options.trace};
  kernel::Outcome outcome =
      kernel::Scheduler::run(kernel::make_body([&] { run.play(); }), strategy, setup);
  if (!outcome.failure) return outcome;
  adapter.abandoned_threads += run.threads();
  if (outcome.failure->kind == kernel::deadlock)
    outcome.failure = {"terminates", "no thread can move" + run.waits()};
  if (outcome.failure->kind == kernel::step_limit)
    outcome.failure = {"terminates", outcome.failure->message + run.waits()};
  return outcome;
}

}  // namespace lockstep::conform
