#include "check/search.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>
#include <thread>

#include "kernel/strategies/exhaustive.hpp"
#include "scenario/generator.hpp"

namespace lockstep::check {
namespace {

using Clock = std::chrono::steady_clock;
using kernel::mix;

constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

/// The unit of work. Generated scenarios get one batch each.
constexpr std::uint64_t batch_size = 24;

class Budget {
 public:
  explicit Budget(const SearchOptions& options) : time_(options.time) {}
  [[nodiscard]] bool spent() const { return time_ && Clock::now() - start_ >= *time_; }

 private:
  std::optional<std::chrono::duration<double>> time_;
  Clock::time_point start_ = Clock::now();
};

/// Runs this shard's share of `units` pieces of work on several threads, and adds the results up
/// in order, as far as the first failure. So it does not matter which thread ran which.
class Dispatcher {
 public:
  using Work = std::function<SearchResult(std::uint64_t unit)>;

  Dispatcher(const SearchOptions& options, std::uint64_t units, std::uint64_t required,
             const Budget& budget)
      : options_(options),
        units_(units),
        required_(required),
        budget_(budget),
        next_(options.shard),
        merged_(options.shard) {
    total_.finished = true;
  }

  SearchResult run(const Work& work) {
    {
      std::vector<std::jthread> helpers(options_.jobs - 1);
      for (auto& helper : helpers) helper = std::jthread([&] { serve(work); });
      serve(work);
    }
    total_.finished = total_.finished && merged_ >= units_;
    return std::move(total_);
  }

 private:
  void serve(const Work& work) {
    std::unique_lock lock(mutex_);
    while (next_ < units_ && !failing_ && (next_ < required_ || !budget_.spent())) {
      const std::uint64_t unit = std::exchange(next_, next_ + options_.shards);
      lock.unlock();
      SearchResult result = work(unit);
      lock.lock();
      failing_ = failing_ || result.finding;
      done_.emplace(unit, std::move(result));
      for (; !total_.finding && done_.contains(merged_); merged_ += options_.shards) {
        total_.append(std::move(done_.extract(merged_).mapped()));
      }
      if (options_.progress) options_.progress(total_.schedules);
    }
  }

  const SearchOptions& options_;
  const std::uint64_t units_;
  const std::uint64_t required_;  ///< Units that run however short the time.
  const Budget& budget_;
  std::mutex mutex_;
  std::uint64_t next_;
  std::uint64_t merged_;
  bool failing_ = false;
  std::map<std::uint64_t, SearchResult> done_;
  SearchResult total_;
};

SearchResult sample_batch(const SearchOptions& options, std::uint64_t batch) {
  const bool generates = options.scenarios.empty();
  const Scenario generated = generates ? generate(mix(options.seed, ~batch)) : Scenario();
  const std::uint64_t first = batch * batch_size;
  const std::uint64_t end = std::min(first + batch_size, options.schedules.value_or(unlimited));
  SearchResult result;
  result.scenarios = generates ? 1 : 0;
  for (std::uint64_t i = first; i < end && !result.finding; ++i) {
    const std::size_t index = generates ? 0 : i % options.scenarios.size();
    const Scenario& scenario = generates ? generated : options.scenarios[index];
    const auto strategy =
        make_sampler(options.sampling, mix(options.seed, i), racing_steps(scenario));
    // The other clock allows more schedules, but only the ordered one can tell a late wake-up.
    strategy->clock =
        options.clock.value_or(i % 3 == 2 ? kernel::Clock::ordered : kernel::Clock::any);
    result.count(scenario, index,
                 simulate(scenario, *strategy, result.coverage,
                          {.harm_only = options.harm_only,
                           .follow_table = options.follow_table,
                           .want_outcome = options.want_outcomes}));
  }
  return result;
}

}  // namespace

void SearchResult::count(const Scenario& scenario, std::size_t index, RunResult&& run) {
  ++schedules;
  steps += run.steps;
  if (run.model_objected) ++model_objections;
  if (run.failure) {
    finding = {scenario, std::move(run)};
    source = index;
    return;
  }
  if (!run.outcome.empty()) outcomes.insert(std::move(run.outcome));
  if (!run.blocked.empty() && blocked++ == 0) {
    first_blocked = std::move(run.blocked);
    source = index;
  }
}

void SearchResult::append(SearchResult&& later) {
  if (later.finding || (blocked == 0 && later.blocked != 0)) source = later.source;
  if (blocked == 0) first_blocked = std::move(later.first_blocked);
  scenarios += later.scenarios;
  schedules += later.schedules;
  steps += later.steps;
  model_objections += later.model_objections;
  blocked += later.blocked;
  coverage += later.coverage;
  finding = std::move(later.finding);
  finished = finished && later.finished;
  states += later.states;
  outcomes.merge(later.outcomes);
}

SearchResult sample(const SearchOptions& options) {
  const Budget budget(options);
  const auto batches = [](std::uint64_t schedules) {
    return (schedules / batch_size) + (schedules % batch_size != 0 ? 1 : 0);
  };
  const std::uint64_t required = std::max(options.shards, batches(options.scenarios.size()));
  SearchResult result =
      Dispatcher(options, batches(options.schedules.value_or(unlimited)), required, budget)
          .run([&](std::uint64_t batch) { return sample_batch(options, batch); });
  if (!options.scenarios.empty()) result.scenarios = options.scenarios.size();
  return result;
}

SearchResult exhaust(const SearchOptions& options, std::size_t preemptions, bool cache) {
  const Budget budget(options);
  return Dispatcher(options, options.scenarios.size(), 0, budget).run([&](std::uint64_t index) {
    const Scenario& scenario = options.scenarios[index];
    const RunOptions run{
        .harm_only = options.harm_only, .follow_table = options.follow_table, .want_outcome = true};
    SearchResult result;
    result.scenarios = 1;
    for (const auto clock : {kernel::Clock::any, kernel::Clock::ordered}) {
      if (options.clock.value_or(clock) != clock) continue;
      kernel::Exhaustive strategy(preemptions, cache, options.spurious_wake);
      strategy.clock = clock;
      result.finished = false;
      while (!result.finished && !result.finding && !budget.spent() &&
             result.schedules < options.schedules.value_or(unlimited)) {
        result.count(scenario, index, simulate(scenario, strategy, result.coverage, run));
        result.finished = !result.finding && !strategy.advance();
      }
      result.states += strategy.states();
    }
    return result;
  });
}

}  // namespace lockstep::check
