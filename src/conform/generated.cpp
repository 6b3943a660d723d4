// The checker's generated scenarios, cut down to what an adapter can run.
#include <algorithm>
#include <cctype>

#include "check/scenario/generator.hpp"
#include "conform/cases.hpp"
#include "support/input_error.hpp"

namespace lockstep::conform {
namespace {

using check::Policy;
using check::Scenario;
using check::Verb;

/// Null for an action that the protocol lacks. On real threads that includes those that wait.
const char* feature_for(const check::Action& action, Threads threads) {
  const auto if_scheduled = [=](const char* feature) {
    return threads == Threads::scheduled ? feature : nullptr;
  };
  switch (action.verb) {
    case Verb::sleep:
    case Verb::wait:
    case Verb::open:
    case Verb::await_termination: return if_scheduled("");
    case Verb::wait_for_stop: return if_scheduled("shutdown_now");
    case Verb::throw_before:
    case Verb::throw_after: return if_scheduled("hooks");
    case Verb::set_keep_alive:
    case Verb::allow_core_timeout: return action.first != 0 ? if_scheduled("timeouts") : nullptr;
    case Verb::execute:
    case Verb::shutdown:
    case Verb::counters:
    case Verb::throws: return "";
    case Verb::submit:
    case Verb::cancel: return "futures";
    case Verb::remove: return "remove";
    case Verb::shutdown_now: return "shutdown_now";
    case Verb::set_core:
    case Verb::set_max:
    case Verb::prestart: return "setters";
    default: return nullptr;
  }
}

/// Only those that the protocol has.
check::PoolSpec plain_settings(const check::PoolSpec& pool) {
  return {pool.core,
          pool.max,
          pool.queue,
          pool.keep_alive_ms,
          pool.rejection,
          {},
          pool.allow_core_timeout,
          pool.grow_before_queueing};
}

void fit_pool(check::PoolSpec& pool, const Features& features, const std::set<std::string>& faults,
              Threads threads) {
  const std::string policy(check::policy_names[static_cast<std::size_t>(pool.rejection)]);
  if (pool.queue == 0U && !features.contains("hand_off")) pool.queue = 1;
  if (!features.contains(policy) || (pool.rejection == Policy::block && threads == Threads::real) ||
      (pool.rejection == Policy::discard_oldest && faults.contains("jdk-discard-oldest")) ||
      (pool.rejection == Policy::caller_runs && faults.contains("caller-runs-after-shutdown"))) {
    pool.rejection = Policy::abort;
  }
  pool.allow_core_timeout = pool.allow_core_timeout && features.contains("core_timeout");
  pool.grow_before_queueing = pool.grow_before_queueing && features.contains("grow");
  // A pool that queues with no second look also loses a task to a worker that has just retired.
  const bool keeps_workers = faults.contains("keep-alive") || faults.contains("full-vs-shutdown");
  if (threads == Threads::real) pool.keep_alive_ms = keeps_workers ? 60'000 : 1;
}

bool may_drop_tasks(const Scenario& scenario) {
  bool drops = scenario.pool.rejection != Policy::abort;
  for (std::size_t i = 0; i < scenario.scripts(); ++i) {
    for (const auto& action : scenario.script(i))
      drops = drops || action.verb == Verb::shutdown_now || action.verb == Verb::remove;
  }
  return drops;
}

void fit_actions(Scenario& scenario, const Features& features, const std::set<std::string>& faults,
                 Threads threads) {
  const bool no_futures = !features.contains("futures") ||
                          (faults.contains("jdk-pending-future") && may_drop_tasks(scenario));
  int callers = 0;
  for (std::size_t i = 0; i < scenario.scripts(); ++i) {
    bool calls = false;
    for (check::Action& action : scenario.script(i)) {
      if (action.verb == Verb::submit && no_futures) action.verb = Verb::execute;
      calls = calls || action.verb == Verb::execute || action.verb == Verb::submit;
    }
    callers += calls ? 1 : 0;
  }
  const bool loses_late_tasks = faults.contains("full-vs-shutdown");
  const bool no_shutdown = loses_late_tasks || (callers > 1 && faults.contains("jdk-back-out"));
  for (std::size_t i = 0; i < scenario.scripts(); ++i) {
    std::erase_if(scenario.script(i), [&](const check::Action& action) {
      const char* feature = feature_for(action, threads);
      return feature == nullptr || (*feature != '\0' && !features.contains(feature)) ||
             (action.verb == Verb::await_termination && i >= scenario.clients.size()) ||
             (action.verb == Verb::set_max && action.first == 0 && faults.contains("setters")) ||
             (action.verb == Verb::shutdown && no_shutdown) ||
             (action.verb == Verb::shutdown_now && loses_late_tasks);
    });
  }
}

}  // namespace

Words needs_of(const check::PoolSpec& pool) {
  Words needs;
  if (pool.queue == 0U) needs.emplace_back("hand_off");
  if (pool.rejection != Policy::abort)
    needs.emplace_back(check::policy_names[static_cast<std::size_t>(pool.rejection)]);
  if (pool.allow_core_timeout) needs.emplace_back("core_timeout");
  if (pool.grow_before_queueing) needs.emplace_back("grow");
  return needs;
}

Scenario fitted(Scenario scenario, const Features& features,
                const std::set<std::string>& known_faults, Threads threads) {
  const bool starts_may_fail = threads == Threads::scheduled &&
                               !known_faults.contains("jdk-no-thread") &&
                               !known_faults.contains("jdk-throws-yet-runs");
  scenario = check::tidy(
      {plain_settings(scenario.pool), starts_may_fail ? scenario.failing_thread_starts : 0,
       scenario.clients, scenario.tasks, scenario.gates},
      /*rename=*/false);
  fit_pool(scenario.pool, features, known_faults, threads);
  fit_actions(scenario, features, known_faults, threads);
  return check::tidy(scenario, /*rename=*/true);
}

Scenario generate_for(std::uint64_t seed, const Features& features,
                      const std::set<std::string>& known_faults, Threads threads) {
  std::vector<Verb> known;
  for (std::size_t i = 0; i < check::verbs.size(); ++i) {
    if (feature_for({static_cast<Verb>(i), 1}, threads) != nullptr)
      known.push_back(static_cast<Verb>(i));
  }
  return fitted(check::generate(seed, known), features, known_faults, threads);
}

void require_playable(const Scenario& scenario, const Features& features, Threads threads) {
  const auto need = [&](const std::string& feature, const std::string& user) {
    if (!feature.empty() && !features.contains(feature))
      throw check::InputError(user + " needs " + feature + ", which the adapter lacks");
  };
  const bool needs_scheduler =
      scenario.pool.rejection == Policy::block || scenario.failing_thread_starts != 0;
  if (scenario.pool != plain_settings(scenario.pool) || scenario.failing_allocations != 0 ||
      (needs_scheduler && threads == Threads::real))
    throw check::InputError("the scenario has a setting that conform cannot run");
  for (const std::string& feature : needs_of(scenario.pool)) need(feature, "the pool");
  for (std::size_t i = 0; i < scenario.scripts(); ++i) {
    for (const check::Action& action : scenario.script(i)) {
      const char* feature = feature_for(action, threads);
      const std::string text = check::in_quotes(scenario.text(action));
      const bool awaits_own_pool =
          action.verb == Verb::await_termination && i >= scenario.clients.size();
      if (feature == nullptr || awaits_own_pool)
        throw check::InputError("conform cannot run the action " + text);
      need(feature, text);
    }
  }
}

Case scenario_case(const Scenario& given, std::uint64_t seed) {
  // The protocol allows fewer names than a scenario does.
  Scenario scenario = given;
  for (std::size_t i = 0; i < scenario.tasks.size(); ++i) {
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0; };
    if (!std::ranges::all_of(scenario.tasks[i].name, is_plain))
      scenario.tasks[i].name = "task_" + std::to_string(i + 1);
  }
  return {"generated", "", "", scenario.pool, [scenario, seed](Session& s) {
            s.jitter.emplace(seed);
            for (const check::TaskSpec& task : scenario.tasks) {
              for (const auto& action : task.actions)
                s.bodies[task.name].push_back(scenario.text(action));
            }
            for (std::size_t i = 0; i < scenario.clients.size(); ++i) {
              for (const auto& action : scenario.clients[i])
                s.call('c' + std::to_string(i + 1), scenario.text(action));
            }
          }};
}

}  // namespace lockstep::conform
