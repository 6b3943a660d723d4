#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "check/scenario/generator.hpp"

namespace lockstep::check {
namespace {

/// Numbers things in the order that it is asked about them.
class Renumbering {
 public:
  std::uint32_t operator()(std::uint32_t old) {
    const auto [entry, is_new] = numbers_.emplace(old, order.size());
    if (is_new) order.push_back(old);
    return entry->second;
  }
  std::vector<std::uint32_t> order;

 private:
  std::map<std::uint32_t, std::uint32_t> numbers_;
};

/// The action that starts each task that a client leads to.
std::map<std::uint32_t, Verb> starts_of(const Scenario& scenario) {
  std::map<std::uint32_t, Verb> starts;
  std::vector<const Actions*> pending;
  pending.reserve(scenario.scripts());
  for (const Actions& actions : scenario.clients) pending.push_back(&actions);
  while (!pending.empty()) {
    const Actions& actions = *pending.back();
    pending.pop_back();
    for (const Action& action : actions) {
      for (const std::uint32_t task : action.started()) {
        starts[task] = action.verb;
        pending.push_back(&scenario.tasks[task].actions);
      }
    }
  }
  return starts;
}

/// Drops the actions that name a task which cannot serve them. Each may have started another.
void drop_loose_references(Scenario& scenario) {
  for (std::size_t dropped = 1; dropped != 0;) {
    dropped = 0;
    const std::map<std::uint32_t, Verb> starts = starts_of(scenario);
    for (std::size_t i = 0; i < scenario.scripts(); ++i) {
      dropped += std::erase_if(scenario.script(i), [&](const Action& action) {
        return std::ranges::any_of(action.referred(), [&](std::uint32_t task) {
          return !starts.contains(task) || !can_refer(action.verb, starts.at(task));
        });
      });
    }
  }
}

void drop_timers(Scenario& scenario) {
  scenario.pool.periodic_after_shutdown = scenario.pool.drop_delayed_at_shutdown = false;
  for (std::size_t i = 0; i < scenario.scripts(); ++i) {
    for (Action& action : scenario.script(i)) {
      if (is_timer(action.verb)) action.verb = Verb::submit;
      if (action.verb == Verb::with_timeout) action.verb = Verb::get;
    }
  }
}

using Edit = std::function<void(Scenario&)>;

void add_script_edits(const Scenario& scenario, std::size_t script, std::vector<Edit>& edits) {
  const auto size = static_cast<std::ptrdiff_t>(scenario.script(script).size());
  // Long scripts lose halves and quarters first, and single actions once they are short.
  for (std::ptrdiff_t span = size; span > 0 && span * 16 >= size; span /= 2) {
    for (std::ptrdiff_t at = 0; at + span <= size; at += span) {
      edits.emplace_back([=](Scenario& s) {
        Actions& actions = s.script(script);
        actions.erase(actions.begin() + at, actions.begin() + at + span);
      });
    }
  }
}

Verb plainer(Verb verb) {
  switch (verb) {
    case Verb::fixed_rate:
    case Verb::fixed_delay: return Verb::schedule;
    case Verb::schedule:
    case Verb::strand:
    case Verb::resume_on: return Verb::submit;
    case Verb::try_execute:
    case Verb::execute_when_room:
    case Verb::execute_all:
    case Verb::parallel_for:
    case Verb::group:
    case Verb::submit:
    case Verb::invoke_all:
    case Verb::invoke_any: return Verb::execute;
    case Verb::group_nested:
    case Verb::group_cancelled:
    case Verb::group_until_error:
    case Verb::group_timed:
    case Verb::group_or_stop: return Verb::group;
    case Verb::and_then:
    case Verb::await_future: return Verb::then;
    case Verb::when_all_succeed:
    case Verb::completion_queue: return Verb::when_all;
    case Verb::invoke_all_timed: return Verb::invoke_all;
    case Verb::invoke_any_timed: return Verb::invoke_any;
    case Verb::shutdown_now:
    case Verb::destroy: return Verb::shutdown;
    case Verb::with_timeout:
    case Verb::get_or_stop:
    case Verb::get_timed: return Verb::get;
    case Verb::throw_before:
    case Verb::throw_after: return Verb::throws;
    default: return verb;
  }
}

void add_action_edits(const Scenario& scenario, std::size_t script, std::size_t at,
                      std::vector<Edit>& edits) {
  const Action action = scenario.script(script)[at];
  const auto offset = static_cast<std::ptrdiff_t>(at);
  if (plainer(action.verb) != action.verb) {
    edits.emplace_back([=](Scenario& s) {
      Actions& actions = s.script(script);
      actions[at] = {plainer(action.verb), action.first, action.second};
      if (actions[at].started().size() < action.started().size()) {
        actions[at].second = 0;
        actions.insert(actions.begin() + offset + 1, {Verb::execute, action.second});
      }
    });
  }
  if (info(action.verb).task_only) return;
  // Move an action from a task, or from the last client, to the end of a client.
  const bool in_task = script >= scenario.clients.size();
  const bool alone = script + 1 == scenario.clients.size() && scenario.script(script).size() == 1;
  for (std::size_t to = 0; to < scenario.clients.size() + (in_task ? 1 : 0); ++to) {
    if (to == script || !(in_task || alone) || to >= limit::clients) continue;
    edits.emplace_back([=](Scenario& s) {
      s.script(script).erase(s.script(script).begin() + offset);
      s.clients.resize(std::max(s.clients.size(), to + 1));
      s.clients[to].push_back(action);
    });
  }
}

void add_client_merges(const Scenario& scenario, std::vector<Edit>& edits) {
  for (std::size_t to = 0; to < scenario.clients.size(); ++to) {
    for (std::size_t from = 0; from < scenario.clients.size(); ++from) {
      if (to == from) continue;
      edits.emplace_back([=](Scenario& s) {
        const Actions moved = std::exchange(s.clients[from], {});
        s.clients[to].insert(s.clients[to].end(), moved.begin(), moved.end());
      });
    }
  }
}

/// The end of a scenario opens every gate and shuts the pool down, which a client can do in fewer
/// actions.
void add_own_shutdowns(const Scenario& scenario, std::vector<Edit>& edits) {
  for (std::size_t client = 0; client < scenario.clients.size(); ++client) {
    edits.emplace_back([=](Scenario& s) {
      std::size_t waits = 0;
      for (Actions& actions : s.clients)
        waits +=
            std::erase_if(actions, [](const Action& action) { return action.verb == Verb::wait; });
      if (waits != 0) s.clients[client].push_back({Verb::shutdown});
    });
  }
}

void add_setting_edits(std::vector<Edit>& edits) {
  const auto lower = [](std::uint32_t& n) { n = n > 8 ? n / 2 : std::max(n, 1U) - 1; };
  const auto pool = [&](const auto& edit) {
    edits.emplace_back([=](Scenario& s) { edit(s.pool); });
  };
  edits.emplace_back([=](Scenario& s) { lower(s.failing_thread_starts); });
  edits.emplace_back([=](Scenario& s) { lower(s.failing_allocations); });
  pool([](PoolSpec& p) { p = {.keep_alive_ms = p.keep_alive_ms}; });
  pool([](PoolSpec& p) { p.rejection = Policy::abort; });
  pool([](PoolSpec& p) { p.block_timeout_ms.reset(); });
  pool([](PoolSpec& p) { p.queue.reset(); });
  for (const auto& flag : pool_flags) pool([=](PoolSpec& p) { p.*flag.second = false; });
  pool([=](PoolSpec& p) {
    if (p.max > 1) lower(p.max);
    p.core = std::min(p.core, p.max);
  });
  pool([=](PoolSpec& p) {
    if (p.core > 1) lower(p.core);
  });
  pool([=](PoolSpec& p) {
    if (p.queue > 1U) lower(*p.queue);
  });
  pool([](PoolSpec& p) { p.keep_alive_ms = 10; });
}

}  // namespace

Scenario tidy(Scenario scenario, bool rename) {
  if (!scenario.pool.scheduled) drop_timers(scenario);
  drop_loose_references(scenario);
  Renumbering tasks;
  Renumbering gates;
  const auto copy = [&](const Actions& actions) {
    Actions kept;
    for (Action action : actions) {
      if (info(action.verb).operand == Operand::gate) action.first = gates(action.first);
      if (!action.referred().empty() || !action.started().empty())
        action.first = tasks(action.first);
      if (names_two_tasks(action.verb)) action.second = tasks(action.second);
      kept.push_back(action);
    }
    return kept;
  };

  Scenario result{
      scenario.pool, scenario.failing_thread_starts, {}, {}, {}, scenario.failing_allocations};
  if (result.pool.rejection != Policy::block) result.pool.block_timeout_ms.reset();
  for (const Actions& actions : scenario.clients) {
    if (Actions kept = copy(actions); !kept.empty()) result.clients.push_back(std::move(kept));
  }
  if (result.clients.empty()) result.clients.emplace_back();
  while (result.tasks.size() < tasks.order.size()) {
    const std::size_t index = result.tasks.size();
    const TaskSpec& task = scenario.tasks[tasks.order[index]];
    const std::string name = rename ? std::string(1, static_cast<char>('a' + index)) : task.name;
    result.tasks.push_back({name, copy(task.actions)});
  }
  for (const std::uint32_t gate : gates.order) result.gates.push_back(scenario.gates[gate]);
  return result;
}

std::vector<Scenario> smaller(const Scenario& scenario) {
  std::vector<Edit> edits;
  for (std::size_t i = 0; i < scenario.scripts(); ++i) add_script_edits(scenario, i, edits);
  add_setting_edits(edits);
  // The finer edits are too many for a large scenario, which has coarser ones to go first.
  if (scenario.action_count() <= 32) {
    for (std::size_t i = 0; i < scenario.scripts(); ++i) {
      for (std::size_t at = 0; at < scenario.script(i).size(); ++at)
        add_action_edits(scenario, i, at, edits);
    }
    add_client_merges(scenario, edits);
    add_own_shutdowns(scenario, edits);
  }

  constexpr std::size_t most = 200;
  std::vector<Scenario> results;
  for (const Edit& edit : edits) {
    Scenario edited = scenario;
    edit(edited);
    edited = tidy(edited, /*rename=*/false);
    if (edited != scenario && std::ranges::count(results, edited) == 0)
      results.push_back(std::move(edited));
    if (results.size() == most) break;
  }
  return results;
}

}  // namespace lockstep::check
