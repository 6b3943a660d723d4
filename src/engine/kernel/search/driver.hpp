// The one search, for `check`, `lockstep::sim` and `explore`.
//
// A search goes in rounds. The batches of one round run in any order and on any job, and their
// results are added up in order, as far as the first failure. The subject learns only between
// rounds. So the result of a search with a count does not depend on the number of jobs.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "../random.hpp"
#include "../strategies/pair_corpus.hpp"
#include "plan.hpp"
#include "shrink.hpp"
#include "tree.hpp"

namespace lockstep::detail::kernel {

/// One schedule of a sampled search.
struct Sample {
  std::uint64_t number;
  std::uint64_t seed;
  Sampling sampling;
  const PairCorpus* corpus = nullptr;
  std::vector<PairNotes>* notes = nullptr;

  /// `length` is a guess at the steps in which races happen. Equal calls give equal runs.
  [[nodiscard]] std::unique_ptr<Strategy> strategy(std::size_t length, Clock clock) const;
};

/// How far a search went. All but `finished` is for an exhaustive one.
struct Completeness {
  bool finished = true;          ///< Neither the time nor an exhaustive search's count ran out.
  std::uint64_t executions = 0;  ///< Distinct, and complete.
  /// Every schedule with at most so many preemptions has been run. May be `unlimited`.
  std::optional<std::uint64_t> complete_to = unlimited;
  double schedules_left = 0;  ///< An estimate, if it was cut short.
  Doubts doubts{};

  /// Adds a search of something else.
  Completeness& operator+=(const Completeness& more);
};

/// What every search counts. A client's result derives from it, and has an `append` of its own.
struct Totals : Completeness {
  std::uint64_t schedules = 0;
  std::uint64_t steps = 0;
  std::optional<Outcome> failing;     ///< The run that ended the search.
  bool repeats = true;                ///< If not, `failing` went another way on the same schedule.
  std::vector<PairNotes> pair_notes;  ///< Of this round.

  // The rest is for an exhaustive search.
  std::uint64_t states = 0;      ///< That a bounded search remembered.
  std::uint64_t last_state = 0;  ///< Of the latest run.
  std::vector<Lane> lanes;       ///< The lanes that have been worked on in this round.

  /// A search that ended at a failure is not complete to any bound.
  [[nodiscard]] Completeness completeness() const {
    return {finished && !failing, executions, failing ? std::nullopt : complete_to, schedules_left,
            doubts};
  }
  /// Adds a search that came after this one.
  void append(Totals&& later);
  /// Adds a run of `program`, and repeats it if it failed or `plan` asks for that.
  void count(Outcome outcome, const Program& program, const Plan& plan, std::uint64_t number);
};

/// What the jobs of one round share.
struct SharedCounts {
  std::atomic<std::uint64_t> next_batch;
  std::atomic<std::uint64_t> first_failing_batch;
  std::atomic<std::uint64_t> schedules;
};

/// What is searched.
template <class Result>
class Subject {
 public:
  using Batches = std::vector<std::pair<std::uint64_t, Result>>;
  using Job = std::function<Batches(std::size_t job)>;

  virtual ~Subject() = default;

  /// Runs `sample`, and gives it to `Totals::count` of `batch`. Several jobs may call it at once.
  virtual void run(const Sample& sample, Result& batch) = 0;
  /// Hears of each batch of a round that has ended, in order.
  virtual void learn(const Result& /*batch*/) {}

  /// Calls `job` once for each number below `jobs`, all at once. By default on threads.
  virtual std::vector<Batches> run_jobs(std::size_t jobs, const Job& job) {
    std::vector<Batches> results(jobs);
    {
      std::vector<std::jthread> helpers;
      for (std::size_t i = 1; i < jobs; ++i) helpers.emplace_back([&, i] { results[i] = job(i); });
      results[0] = job(0);
    }
    return results;
  }
  /// In memory that every job sees.
  virtual SharedCounts& shared_counts() { return counts_; }

 private:
  SharedCounts counts_{};
};

/// Runs this shard's batches from `first` up to `end` as one round, and appends them to `total`.
template <class Result, class Work>
void run_round(Subject<Result>& subject, const Plan& plan, std::uint64_t first, std::uint64_t end,
               const Work& work, Result& total) {
  using Batches = typename Subject<Result>::Batches;
  SharedCounts& shared = subject.shared_counts();
  shared.next_batch = first;
  shared.first_failing_batch = unlimited;
  shared.schedules = total.schedules;
  const std::uint64_t batches = (end - first + plan.shards - 1) / plan.shards;
  const auto serve = [&](std::size_t job) {
    Batches done;
    // A result has kilobytes of counts, which growing would copy.
    done.reserve(std::min(batches, 2 * batches / plan.jobs));
    for (;;) {
      const std::uint64_t batch = shared.next_batch.fetch_add(plan.shards);
      if (batch >= std::min(end, shared.first_failing_batch.load())) return done;
      if (batch >= plan.least_batches && plan.budget.spent()) return done;
      const Result& result = done.emplace_back(batch, work(batch)).second;
      shared.schedules += result.schedules;
      for (std::uint64_t known = shared.first_failing_batch;
           result.failing && batch < known &&
           !shared.first_failing_batch.compare_exchange_weak(known, batch);) {
      }
      if (job == 0 && plan.progress) plan.progress(shared.schedules, 0);
    }
  };
  std::vector<Batches> by_job =
      subject.run_jobs(std::min<std::uint64_t>(plan.jobs, batches), serve);
  std::vector<std::pair<std::uint64_t, Result*>> in_order;
  for (Batches& done : by_job) {
    for (auto& [batch, result] : done) in_order.emplace_back(batch, &result);
  }
  std::ranges::sort(in_order);
  for (const auto& [batch, result] : in_order) {
    subject.learn(*result);
    total.append(std::move(*result));
    if (total.failing) return;
  }
  if (in_order.size() == batches) return;
  total.finished = false;
  total.complete_to.reset();
}

/// Samples schedules until one fails, or the count or the time runs out.
template <class Result>
Result sample(Subject<Result>& subject, const Plan& plan) {
  const std::uint64_t schedules = plan.schedules.value_or(unlimited / 2);
  const std::uint64_t batches =
      (schedules / plan.batch_size) + (schedules % plan.batch_size != 0 ? 1 : 0);
  PairCorpus corpus;
  const auto run_batch = [&](std::uint64_t batch) {
    Result result;
    const std::uint64_t first = batch * plan.batch_size;
    const std::uint64_t end = first + std::min(plan.batch_size, schedules - first);
    for (std::uint64_t number = first; number < end && !result.failing; ++number) {
      const std::uint64_t seed = mix(plan.seed, number);
      const Sampling sampling =
          plan.sampling == Sampling::blend ? draw_from(plan.blend, seed) : plan.sampling;
      subject.run({number, seed, sampling, &corpus, &result.pair_notes}, result);
    }
    return result;
  };
  // Early rounds are short, since most is learnt then. The longest bounds the results that wait.
  constexpr std::uint64_t longest_round = 4096;
  Result total;
  for (std::uint64_t first = plan.shard, size = 1;
       first < batches && !total.failing && total.finished;
       size = std::min(size * 2, longest_round)) {
    const std::uint64_t end = first + std::min(size * plan.shards, batches - first);
    run_round(subject, plan, first, end, run_batch, total);
    for (const PairNotes& notes : std::exchange(total.pair_notes, {})) corpus.add(notes);
    first = end;
  }
  return total;
}

struct Recovered {
  std::optional<Outcome> outcome;  ///< Nothing if the new search found no failure.
  bool searched = false;
};

/// The run of `recording`. If the code has changed too much for that, what `search_again` finds.
/// `budget` bounds the tries to fit the recording, after the first.
Recovered replay_or_search(const Program& program, const Recording& recording,
                           const std::function<std::optional<Outcome>()>& search_again,
                           const Budget& budget = Budget());

}  // namespace lockstep::detail::kernel
