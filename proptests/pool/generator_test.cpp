// What the generator reaches. A combination that it never makes is one that no search has checked.
#include "check/scenario/generator.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bitset>
#include <functional>

namespace lockstep::check {
namespace {

struct Option {
  std::string name;
  std::function<bool(const Scenario&)> is_on;
  bool suits_timers = true;
};

std::vector<Option> all_options() {
  std::vector<Option> all{
      {"a hand-off queue", [](const Scenario& s) { return s.pool.queue == 0U; }, false},
      {"a bounded queue", [](const Scenario& s) { return s.pool.queue > 0U; }, false},
      {"an unbounded queue", [](const Scenario& s) { return !s.pool.queue; }},
      {"block_timeout_ms", [](const Scenario& s) { return s.pool.block_timeout_ms.has_value(); }},
      {"failing_thread_starts", [](const Scenario& s) { return s.failing_thread_starts > 0; }},
      {"failing_allocations", [](const Scenario& s) { return s.failing_allocations > 0; }}};
  for (const auto& [name, flag] : pool_flags) {
    const bool suits_timers = flag != &PoolSpec::grow_before_queueing &&
                              flag != &PoolSpec::priority_queue && flag != &PoolSpec::plain_queue;
    all.push_back({std::string(name), [flag = flag](const Scenario& s) { return s.pool.*flag; },
                   suits_timers});
  }
  for (std::size_t i = 0; i < policy_names.size(); ++i) {
    all.push_back({std::string(policy_names[i]),
                   [i](const Scenario& s) { return s.pool.rejection == static_cast<Policy>(i); }});
  }
  return all;
}

/// Which options each pair of actions has been made with. An action is a verb, from a client or a
/// task.
class Pairs {
 public:
  void add(const Scenario& scenario) {
    Options on;
    for (std::size_t i = 0; i < options_.size(); ++i) on[i] = options_[i].is_on(scenario);
    std::vector<std::size_t> made;
    for (std::size_t script = 0; script < scenario.scripts(); ++script) {
      const std::size_t in_task = script < scenario.clients.size() ? 0 : 1;
      for (const Action& action : scenario.script(script)) {
        const std::size_t second = (2 * static_cast<std::size_t>(action.verb)) + in_task;
        for (const std::size_t first : made) of(first, second) |= on;
        made.push_back(second);
      }
    }
  }

  [[nodiscard]] std::vector<std::string> missing() {
    std::vector<std::string> all;
    for (std::size_t first = 0; first < kinds; ++first) {
      for (std::size_t second = first; second < kinds; ++second) {
        for (std::size_t i = 0; i < options_.size(); ++i) {
          if (of(first, second)[i] || !is_valid(first, options_[i]) ||
              !is_valid(second, options_[i]))
            continue;
          all.push_back(
              fmt::format("{} and {}, with {}", name(first), name(second), options_[i].name));
        }
      }
    }
    return all;
  }

 private:
  using Options = std::bitset<32>;
  static constexpr std::size_t kinds = 2 * verbs.size();

  static Verb verb(std::size_t kind) { return static_cast<Verb>(kind / 2); }
  static bool is_from_task(std::size_t kind) { return kind % 2 == 1; }
  static std::string name(std::size_t kind) {
    return fmt::format("{} from a {}", info(verb(kind)).name,
                       is_from_task(kind) ? "task" : "client");
  }
  static bool is_valid(std::size_t kind, const Option& option) {
    return (is_from_task(kind) || !info(verb(kind)).task_only) &&
           (option.suits_timers || !needs_scheduled_pool(verb(kind)));
  }

  Options& of(std::size_t a, std::size_t b) {
    return seen_[(std::min(a, b) * kinds) + std::max(a, b)];
  }

  const std::vector<Option> options_ = all_options();
  std::vector<Options> seen_ = std::vector<Options>(kinds * kinds);
};

TEST(Generator, MakesEveryPairOfActionsWithEveryOption) {
  Pairs pairs;
  for (std::uint64_t seed = 0; seed < 1'000'000; ++seed) pairs.add(generate(seed));
  const std::vector<std::string> missing = pairs.missing();
  EXPECT_TRUE(missing.empty()) << fmt::format("{} were never made:\n{}", missing.size(),
                                              fmt::join(missing, "\n"));
}

TEST(Generator, APairThatWasNotMadeIsNamed) {
  Scenario scenario;
  scenario.pool.rejection = Policy::block;
  scenario.clients = {{{Verb::shutdown}}};
  scenario.tasks = {{"a", {{Verb::purge}}}};
  Pairs pairs;
  pairs.add(scenario);
  const std::vector<std::string> missing = pairs.missing();
  EXPECT_EQ(std::ranges::count(missing, "shutdown from a client and purge from a task, with block"),
            0);
  EXPECT_EQ(std::ranges::count(missing, "shutdown from a client and purge from a task, with abort"),
            1);
  EXPECT_EQ(std::ranges::count(missing, "shutdown from a task and purge from a task, with block"),
            1);
}

}  // namespace
}  // namespace lockstep::check
