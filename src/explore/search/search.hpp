// The program, or one of its test cases, as a subject of the kernel's search.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>

#include "engine/kernel/number_set.hpp"
#include "engine/kernel/search/exhaust.hpp"
#include "explore/search/baseline.hpp"
#include "explore/search/settings.hpp"
#include "explore/search/token.hpp"
#include "explore/search/witness.hpp"
#include "explore/threads/model_tests.hpp"
#include "support/completeness.hpp"

namespace lockstep::explore {

/// What a verdict rests on.
struct Counts {
  std::uint64_t schedules = 0;
  std::uint64_t distinct_schedules = 0;
  std::uint64_t steps = 0;
  std::uint64_t switches = 0;
  std::uint64_t from_snapshots = 0;  ///< Schedules that skipped their prefix.
  std::uint64_t most_threads = 0;
  std::uint64_t unconfirmed_races = 0;
  std::uint64_t suppressed_races = 0;
  std::uint64_t excused_runs = 0;  ///< That ended at a finding which is suppressed or known.
  std::uint64_t scenarios = 0;     ///< Of model tests.
  std::uint64_t calls_in_every_scenario = 0;  ///< The least, among model tests.
  bool threads_met = false;
  bool left_out_stale_load = false;
  unsigned met = 0;                     ///< A bit for each `Met`.
  kernel::Completeness completeness{};  ///< Of an exhaustive search.

  Counts& operator+=(const Counts& more);
};

/// What some schedules add to the search. It passes between processes.
struct Batch : kernel::Totals {
  struct Run {
    std::uint64_t decisions = 0;
    std::uint64_t switches = 0;
    std::uint64_t threads = 0;
    std::uint64_t suspects = 0;
    bool threads_met = false;
    bool left_out_stale_load = false;
    unsigned met = 0;
    bool has_skipped_prefix = false;
    bool is_excused = false;
  };
  std::vector<Run> runs;
  std::vector<std::uint64_t> unconfirmed;  ///< Keys of suspects.
  std::vector<std::uint64_t> suppressed;
  std::vector<std::uint64_t> known;       ///< Keys of suspects that are known findings.
  std::vector<std::string> fingerprints;  ///< Of the known findings that its runs met.
  std::vector<std::uintptr_t> code_alone, code_beside_others;
  std::vector<std::uint32_t> racing_places;
  unsigned precautions = 0;  ///< That its runs needed.
  kernel::Failure failure;
  std::string token;

  void append(Batch&& later);
};

class Search final : private kernel::ExhaustibleSubject<Batch> {
 public:
  /// `budget` bounds the whole of it, shrinking too. It goes on past the findings that are `known`.
  Search(MainCall entry, std::string test_case, const Settings& settings,
         const Suppressions& suppressions, const kernel::Budget& budget, Fingerprints known = {});

  struct Result {
    /// If its kind is no fault of the program's, its message says where the run stood.
    std::optional<kernel::Failure> failure{};
    std::optional<FailingRun> run{};   ///< Shrunk, if the failure can be repeated.
    std::string unrepeatable_token{};  ///< Otherwise, that of the run which failed once.
    bool searched_again = false;
    bool is_skipped = false;
  };

  /// It ends after `time`, or when the budget is spent.
  /// It ends at once if `is_skipped` holds for the output of the first run.
  Result search(std::optional<kernel::Budget::Seconds> time,
                const std::function<bool(const std::string&)>& is_skipped = {});
  Result replay(const Token& token, std::optional<kernel::Budget::Seconds> time);

  [[nodiscard]] Counts counts() const;

  Fingerprints known_that_were_met;
  /// With `Settings::lists_functions`: as in `CodeReached`.
  std::map<std::uintptr_t, bool> code_reached;

 private:
  using MakeStrategy = std::function<std::shared_ptr<kernel::Strategy>()>;

  void run(const kernel::Sample& sample, Batch& batch) override;
  void run_branch(kernel::Strategy& strategy, Batch& batch) override;
  [[nodiscard]] bool must_start_again() const override { return has_new_steps_; }
  void learn(const Batch& batch) override;
  std::vector<Batches> run_jobs(std::size_t jobs, const Job& job) override;
  kernel::SharedCounts& shared_counts() override;

  [[nodiscard]] kernel::Outcome run_once(const MakeStrategy& make_strategy,
                                         Conditions conditions) const;
  /// With no `seed`, each suspect is examined thoroughly.
  FailingRun judge(const MakeStrategy& make_strategy, Options options,
                   std::optional<std::uint64_t> seed, Batch& batch);
  FailingRun judge(const kernel::Schedule& schedule, const Options& options);
  /// Whether the search goes on past it, since it is suppressed or known.
  bool is_excused(const FailingRun& failing, Batch& batch) const;
  void add(const MakeStrategy& make_strategy, std::uint64_t seed, Batch& batch);
  kernel::Failure stop_of(const kernel::Failure& failure, const MakeStrategy& make_strategy);
  [[nodiscard]] kernel::Program program(const Options& options, std::size_t most_steps) const;
  Result conclude(const Batch& failed);
  FailingRun shrink(const FailingRun& failing);

  // In exhaustion.cpp.
  Batch exhaust();
  Batch run_pass(const kernel::Bounds& bounds, std::uint64_t& schedules);
  kernel::Failure failure_for_cut(const kernel::Bounds& bounds, const Batch& pass);

  // In scenarios.cpp.
  using Scenario = std::vector<std::uint32_t>;
  Result search_scenarios(const std::vector<detail::model_test::TestSize>& tests);
  /// Nothing if the search goes on.
  std::optional<Result> search_offer(Question::Offer offer, std::uint64_t most_schedules);
  Batch search_scenario(Scenario scenario, std::optional<std::uint64_t> schedules,
                        bool is_exhaustive);
  Batch shrink_scenario(Batch failed, bool is_exhaustive);
  [[nodiscard]] std::vector<Question::Offer> ask(Question question, Scenario numbers) const;

  const MainCall entry_;
  const std::string test_case_;
  const Settings& settings_;
  const Suppressions& suppressions_;
  const kernel::Budget& budget_;
  const Fingerprints known_;
  kernel::Plan plan_;

  // What finished runs have told later ones.
  Options options_;
  kernel::Clock clock_;
  bool has_new_steps_ = false;
  bool is_in_branch_ = false;
  std::optional<std::uint32_t> stops_at_place_;
  std::unordered_set<std::uint64_t> dismissed_;
  std::size_t length_ = 0;
  std::size_t most_steps_;
  std::size_t most_suspects_ = 0;
  std::size_t most_ticks_ = 0;

  Counts counts_;
  kernel::NumberSet seen_;
};

}  // namespace lockstep::explore
