#include "explore/search/search.hpp"

#include <algorithm>
#include <list>

#include "engine/kernel/search/refit.hpp"
#include "engine/kernel/strategies/replay.hpp"
#include "explore/execution/watchdog.hpp"
#include "explore/host/forked.hpp"
#include "explore/host/streams.hpp"
#include "explore/report/causes.hpp"
#include "explore/report/fingerprint.hpp"
#include "explore/report/report.hpp"
#include "explore/search/sampled_run.hpp"

namespace lockstep::explore {
namespace {

// Unless the user sets a limit, a run may be twenty times as long as the first, within these
// bounds.
constexpr std::size_t most_steps_of_first_run = 200'000'000;
constexpr std::size_t least_limit = 32'000'000;
constexpr std::size_t greatest_limit = 1'000'000'000;

bool is_no_fault(const std::string& kind) {
  return kind == unsupported || kind == unfinished || kind == out_of_time;
}

void note_code(const CodeReached& reached, Batch& batch) {
  if (!reached.places) return;
  for (const auto& [code, is_beside_others] : *reached.places)
    (is_beside_others ? batch.code_beside_others : batch.code_alone).push_back(code);
}

template <class Archive, class OneBatch>
void transfer(Archive& archive, OneBatch& batch) {
  archive(batch.schedules);
  archive(batch.steps);
  archive(batch.finished);
  archive(batch.repeats);
  archive(batch.runs);
  archive(batch.lanes);
  archive(batch.pair_notes);
  archive(batch.unconfirmed);
  archive(batch.suppressed);
  archive(batch.known);
  archive(batch.fingerprints);
  archive(batch.code_alone);
  archive(batch.code_beside_others);
  archive(batch.racing_places);
  archive(batch.precautions);
  archive(batch.failure.kind);
  archive(batch.failure.message);
  archive(batch.token);
}

}  // namespace

Counts& Counts::operator+=(const Counts& more) {
  schedules += more.schedules;
  distinct_schedules += more.distinct_schedules;
  steps += more.steps;
  switches += more.switches;
  from_snapshots += more.from_snapshots;
  most_threads = std::max(most_threads, more.most_threads);
  unconfirmed_races += more.unconfirmed_races;
  if (more.scenarios != 0) {
    calls_in_every_scenario = std::min(scenarios != 0 ? calls_in_every_scenario : UINT64_MAX,
                                       more.calls_in_every_scenario);
  }
  scenarios += more.scenarios;
  suppressed_races += more.suppressed_races;
  excused_runs += more.excused_runs;
  threads_met = threads_met || more.threads_met;
  left_out_stale_load = left_out_stale_load || more.left_out_stale_load;
  met |= more.met;
  completeness += more.completeness;
  return *this;
}

void Batch::append(Batch&& later) {
  failure = std::move(later.failure);
  token = std::move(later.token);
  precautions |= later.precautions;
  Totals::append(std::move(later));
}

Search::Search(MainCall entry, std::string test_case, const Settings& settings,
               const Suppressions& suppressions, const kernel::Budget& budget, Fingerprints known)
    : entry_(std::move(entry)),
      test_case_(std::move(test_case)),
      settings_(settings),
      suppressions_(suppressions),
      budget_(budget),
      known_(std::move(known)),
      plan_(settings.plan),
      options_(settings.options),
      clock_(settings.clock),
      most_steps_(settings.max_steps.value_or(most_steps_of_first_run)) {
  forget_prefixes();
}

kernel::Program Search::program(const Options& options, std::size_t most_steps) const {
  return [this, options, most_steps](kernel::Strategy& strategy) {
    return run_program(entry_, strategy, {.options = &options, .most_steps = most_steps});
  };
}

/// A run that fails is repeated if it lacks its prefix or its schedule.
kernel::Outcome Search::run_once(const MakeStrategy& make_strategy, Conditions conditions) const {
  const std::shared_ptr<kernel::Strategy> strategy = make_strategy();
  auto* const sampled = dynamic_cast<SampledRun*>(strategy.get());
  kernel::Outcome outcome =
      sampled != nullptr
          ? sampled->run(entry_, conditions, settings_.skips_prefixes && !conditions.notes_code)
          : run_program(entry_, *strategy, conditions);
  if (!outcome.failure || is_no_fault(outcome.failure->kind)) return outcome;
  // No access in the prefix can be part of a race.
  const bool lacks_prefix = latest_run().has_skipped_prefix && outcome.failure->kind != data_race;
  if (outcome.is_whole && !lacks_prefix) return outcome;
  conditions.keeps_schedule = true;
  return run_program(entry_, *make_strategy(), conditions);
}

/// Runs one schedule, again and again if need be, until no suspected race in it is left unexamined.
FailingRun Search::judge(const MakeStrategy& make_strategy, Options options,
                         std::optional<std::uint64_t> seed, Batch& batch) {
  // Now and then one suspect is examined although its like was dismissed, since a lock that is
  // usually held there may be missing this time. A token's own race may be such a one.
  kernel::Random random(~seed.value_or(0) + 1);
  const std::size_t examined = !seed                 ? options.passed_over
                               : most_suspects_ != 0 ? random.below(8 * most_suspects_)
                                                     : SIZE_MAX;
  std::optional<std::unordered_set<std::uint64_t>> more_dismissed;
  Batch::Run& noted = batch.runs.emplace_back();
  for (;;) {
    const Conditions conditions{.options = &options,
                                .most_steps = most_steps_,
                                .keeps_schedule = false,
                                .dismissed = more_dismissed ? &*more_dismissed : &dismissed_,
                                .examined = examined,
                                .stops_at_place = stops_at_place_,
                                .notes_code = settings_.lists_functions};
    kernel::Outcome outcome = run_once(make_strategy, conditions);
    const auto& ended = latest_run();
    const bool is_doubtful = ended.has_doubtful_load && options.has_newest_rules &&
                             outcome.failure && !is_no_fault(outcome.failure->kind);
    const unsigned needed =
        (ended.needed_precautions | (is_doubtful ? unsigned{doubts_stale_loads} : 0U)) &
        ~options.precautions;
    options.precautions |= needed;
    batch.precautions |= needed;
    // An exhaustive search cannot run this branch in another way, and starts again instead.
    if (needed != 0 && !is_in_branch_) continue;
    if (needed != 0) outcome.failure.reset();
    noted = {outcome.decisions, outcome.switches,        ended.threads - ended.own_threads,
             ended.suspects,    ended.threads_met,       ended.left_out_stale_load,
             ended.met,         ended.has_skipped_prefix};
    std::ranges::copy(ended.racing_places, std::back_inserter(batch.racing_places));
    note_code(ended.code_reached, batch);
    options.passed_over = ended.suspects;
    options.keeps_date = ended.read_calendar;
    if (!outcome.failure) return {.options = {}, .outcome = std::move(outcome), .suspect = {}};
    // Repeats that go another way are not followed for long.
    FailingRun failing{&entry_, options, std::move(outcome), ended.suspect,
                       std::min(most_steps_, (4 * ended.work) + 20'000)};
    const kernel::Budget no_limit;
    const TimeLimit to_the_end(no_limit);
    if (failing.outcome.failure->kind != data_race) {
      noted.is_excused = is_excused(failing, batch);
      if (noted.is_excused) failing.outcome.failure.reset();
      return failing;
    }
    const bool is_known = conditions.dismissed->contains(failing.suspect->key);
    const Effort::Is effort = !seed      ? Effort::Is::thorough
                              : is_known ? Effort::Is::another_look
                                         : Effort::Is::first_look;
    failing.evidence = examine(failing, suppressions_, {effort, random.next()});
    if (!failing.evidence.dismisses() && !is_excused(failing, batch)) return failing;
    if (!more_dismissed) more_dismissed = dismissed_;
    more_dismissed->insert(failing.suspect->key);
    (failing.evidence.is == Evidence::Is::none ? batch.unconfirmed
     : failing.evidence.dismisses()            ? batch.suppressed
                                               : batch.known)
        .push_back(failing.suspect->key);
    ++options.passed_over;
  }
}

bool Search::is_excused(const FailingRun& failing, Batch& batch) const {
  const kernel::Failure failure = failing.outcome.failure.value_or(kernel::Failure());
  const bool may_be_suppressed = failure.kind != data_race && suppressions_.may_cover(failure);
  if (is_no_fault(failure.kind) || (known_.empty() && !may_be_suppressed)) return false;
  // Only what the failure is about needs a stack.
  Story story{.moments_with_stacks = std::set<std::size_t>()};
  kernel::Failure shown;
  output_of([&] { shown = tell(failing, story).failure.value_or(failure); });
  if (!story.waits.empty() && failure.kind == kernel::deadlock) {
    std::set<std::size_t> moments;
    for (const auto& [thread, wait] : story.waits) moments.insert(wait.moment);
    tell(failing, story = {.moments_with_stacks = std::move(moments)});
  }
  if (may_be_suppressed && suppressions_.cover(failure, story)) return true;
  std::string fingerprint = fingerprint_of(shown, story, test_case_);
  if (!known_.contains(fingerprint)) return false;
  batch.fingerprints.push_back(std::move(fingerprint));
  return true;
}

FailingRun Search::judge(const kernel::Schedule& schedule, const Options& options) {
  Batch unused;
  return judge([&] { return std::make_unique<kernel::Replay>(schedule); }, options, std::nullopt,
               unused);
}

/// Says where the threads stood.
kernel::Failure Search::stop_of(const kernel::Failure& failure, const MakeStrategy& make_strategy) {
  const Report stop = make_report(failure, story_of_stop(), /*all_steps=*/false);
  kernel::Failure told{failure.kind == unsupported ? failure.kind : std::string(unfinished),
                       stop.message + '\n' + stop.details};
  constexpr std::size_t steps_shown = 100'000;
  if (failure.kind == unsupported || latest_run().steps <= steps_shown) return told;
  const kernel::Budget a_moment(kernel::Budget::Seconds(0.25));
  const TimeLimit limit(a_moment);
  const Story story = tell_with_stacks([&](Story& to_fill) {
    run_program(entry_, *make_strategy(),
                {.options = &options_, .most_steps = steps_shown, .story = &to_fill});
  });
  return {told.kind, told.message + waits_of(story)};
}

void Search::add(const MakeStrategy& make_strategy, std::uint64_t seed, Batch& batch) {
  FailingRun judged;
  {
    // The first run may take the time of later cases, which is better than no run at all.
    const TimeLimit limit(length_ == 0 ? budget_ : plan_.budget);
    judged = judge(make_strategy, options_, seed, batch);
  }
  if (!judged.outcome.failure) {
    most_ticks_ = std::max(most_ticks_, latest_run().ticks);
    return batch.count(std::move(judged.outcome), {}, plan_, 0);
  }
  batch.failure = *judged.outcome.failure;
  if (is_no_fault(batch.failure.kind)) batch.runs.pop_back();
  if (!is_no_fault(batch.failure.kind)) {
    batch.token = Token{test_case_, judged.options, judged.outcome.recording}.text();
    return batch.count(judged.outcome, program(judged.options, judged.most_steps), plan_, 0);
  }
  // A run that the time cut short is dropped, unless it was already far longer than the others.
  if (batch.failure.kind == out_of_time && length_ != 0 &&
      latest_run().ticks < 5 + (10 * most_ticks_)) {
    batch.finished = false;
    batch.failure = {};
    return;
  }
  batch.failure = stop_of(batch.failure, make_strategy);
  batch.failing = std::move(judged.outcome);
}

void Search::run(const kernel::Sample& sample, Batch& batch) {
  add([&] { return std::make_unique<SampledRun>(sample.strategy(length_, clock_), sample.seed); },
      sample.seed, batch);
}

void Search::run_branch(kernel::Strategy& strategy, Batch& batch) {
  // It owns nothing. The strategy begins afresh at each repeat of the run.
  const auto borrow = [&] {
    return std::shared_ptr<kernel::Strategy>(std::shared_ptr<void>(), &strategy);
  };
  is_in_branch_ = true;
  add(borrow, batch.schedules, batch);
  is_in_branch_ = false;
}

void Search::learn(const Batch& batch) {
  constexpr std::size_t most_told_apart = 4'000'000;
  for (const std::uint64_t key : batch.unconfirmed)
    counts_.unconfirmed_races += dismissed_.insert(key).second ? 1U : 0U;
  for (const std::uint64_t key : batch.suppressed)
    counts_.suppressed_races += dismissed_.insert(key).second ? 1U : 0U;
  dismissed_.insert(batch.known.begin(), batch.known.end());
  for (const std::string& fingerprint : batch.fingerprints) known_that_were_met.add(fingerprint);
  for (const std::uintptr_t code : batch.code_alone) code_reached.try_emplace(code, false);
  for (const std::uintptr_t code : batch.code_beside_others) code_reached[code] = true;
  auto& places = options_.racing_places;
  for (const std::uint32_t place : batch.racing_places) {
    const auto at = std::ranges::lower_bound(places, place);
    if (at != places.end() && *at == place) continue;
    places.insert(at, place);
    has_new_steps_ = true;
  }
  has_new_steps_ = has_new_steps_ || (batch.precautions & ~options_.precautions) != 0;
  options_.precautions |= batch.precautions;
  if (batch.schedules == 0) return;
  counts_ += {.schedules = batch.schedules, .steps = batch.steps};
  for (const Batch::Run& one : batch.runs) {
    most_suspects_ = std::max<std::size_t>(most_suspects_, one.suspects);
    if (seen_.size() < most_told_apart) seen_.insert(one.decisions);
    counts_ += {.switches = one.switches,
                .from_snapshots = one.has_skipped_prefix ? 1U : 0U,
                .most_threads = one.threads,
                .excused_runs = one.is_excused ? 1U : 0U,
                .threads_met = one.threads_met,
                .left_out_stale_load = one.left_out_stale_load,
                .met = one.met};
  }
}

std::vector<Search::Batches> Search::run_jobs(std::size_t jobs, const Job& job) {
  // A fork takes a few milliseconds, and each round is about as long as all those before it.
  if (plan_.budget.used() < std::chrono::milliseconds(10)) jobs = 1;
  std::list<Forked> helpers;
  for (std::size_t number = 1; number < jobs; ++number) {
    helpers.emplace_back([&] {
      Packer packer;
      for (const auto& [index, batch] : job(number)) {
        packer(index);
        transfer(packer, batch);
      }
      return packer.bytes;
    });
  }
  std::vector<Batches> results;
  results.push_back(job(0));
  for (Forked& helper : helpers) {
    const std::string bytes = helper.result();
    Batches& batches = results.emplace_back();
    for (Unpacker unpacker{bytes}; !unpacker.bytes.empty();) {
      auto& [index, batch] = batches.emplace_back();
      unpacker(index);
      transfer(unpacker, batch);
      if (!batch.failure.kind.empty()) batch.failing.emplace();
    }
  }
  return results;
}

kernel::SharedCounts& Search::shared_counts() {
  static kernel::SharedCounts& counts = make_shared_counts();
  return counts;
}

FailingRun Search::shrink(const FailingRun& failing) {
  Options options = failing.options;
  options.passed_over = 0;
  if (failing.suspect) dismissed_.erase(failing.suspect->key);
  const kernel::Program candidate = [&](kernel::Strategy& strategy) {
    const TimeLimit limit(budget_);
    return run_program(
        entry_, strategy,
        {.options = &options, .most_steps = failing.most_steps, .dismissed = &dismissed_});
  };
  const kernel::Outcome shrunk = kernel::shrink_schedule(candidate, failing.outcome, budget_);
  if (shrunk.exact == failing.outcome.exact) return failing;
  FailingRun judged = judge(shrunk.exact.schedule, options);
  return kernel::fails_alike(judged.outcome, failing.outcome) ? judged : failing;
}

Search::Result Search::conclude(const Batch& failed) {
  if (!failed.failing && settings_.is_exhaustive && !failed.finished) {
    if (!failed.failure.kind.empty()) return {failed.failure};
    return {kernel::Failure{std::string(unfinished),
                            "the search was cut short, so it has not passed\n" +
                                check::shortfall(counts_.completeness) + '\n'}};
  }
  if (!failed.failing) return {};
  if (failed.token.empty() || settings_.status_only) return {failed.failure};
  const Token token = Token::parse(failed.token);
  const FailingRun failing = judge(token.recording.schedule, token.options);
  if (!failed.repeats || !kernel::fits(failing.outcome, token.recording)) {
    return {kernel::Failure{"nondeterminism",
                            "a run failed, but behaved differently on the same schedule. Look for "
                            "memory that was never written, and for the processor's own clock"},
            {},
            failed.token};
  }
  const FailingRun shrunk = shrink(failing);
  return {shrunk.outcome.failure, shrunk};
}

Search::Result Search::search(std::optional<kernel::Budget::Seconds> time,
                              const std::function<bool(const std::string&)>& is_skipped) {
  plan_.budget = kernel::Budget(time);
  plan_.least_batches = 0;
  // The usual schedule comes first, and gives the others their length. It counts only if it must.
  Batch first;
  const auto run_first = [&] {
    add([&] { return std::make_unique<kernel::Replay>(kernel::Schedule{{}, {}, clock_}); }, 0,
        first);
  };
  if (!is_skipped) run_first();
  if (is_skipped && is_skipped(output_of(run_first)) &&
      (!first.failing || first.failure.kind == assertion))
    return {.is_skipped = true};
  if (!first.failing && latest_run().is_skipped) return {.is_skipped = true};
  // No other schedule is needed to fail, so the cause may be one of ours.
  if (first.failing && first.failure.kind == assertion &&
      (latest_run().met & met_given_stack) != 0) {
    return {kernel::Failure{std::string(unsupported),
                            "a thread cannot run on the stack that pthread_attr_setstack gives it, "
                            "and the program then "
                            "fails in its first schedule\n" +
                                first.failure.message + '\n'}};
  }
  if (first.failing) {
    counts_.completeness = first.completeness();
    learn(first);
    return conclude(first);
  }
  length_ = first.steps + 1;
  most_steps_ =
      settings_.max_steps.value_or(std::clamp(20 * latest_run().work, least_limit, greatest_limit));
  Batch lessons = first;
  lessons.schedules = 0;
  learn(lessons);
  // A copy, since each run makes the list anew.
  if (!latest_run().model_tests.empty())
    return search_scenarios(std::vector(latest_run().model_tests));
  if (settings_.is_exhaustive) return conclude(exhaust());
  const auto total = kernel::sample<Batch>(*this, plan_);
  if (total.schedules == 0 && !total.finished) learn(first);
  return conclude(total);
}

Search::Result Search::replay(const Token& token, std::optional<kernel::Budget::Seconds> time) {
  Result result;
  // A token that fits is run to its end, however long that takes.
  const kernel::Budget no_limit;
  // The other half is for the search that follows if nothing fits.
  const kernel::Budget to_refit(time ? std::optional(*time / 2) : std::nullopt);
  bool is_first = true;
  const kernel::Program limited = [&](kernel::Strategy& strategy) {
    const TimeLimit limit(std::exchange(is_first, false) ? no_limit : to_refit);
    return program(token.options, most_steps_)(strategy);
  };
  const auto [outcome, searched] = kernel::replay_or_search(
      limited, token.recording,
      [&] {
        options_ = {.weak_memory = token.options.weak_memory,
                    .date = settings_.options.date,
                    .report_races = token.options.report_races,
                    .has_spurious_wakes = settings_.options.has_spurious_wakes,
                    .report_leaks = token.options.report_leaks,
                    .faults = token.options.faults};
        clock_ = token.recording.schedule.clock;
        result = search(time ? std::optional(*time - to_refit.used()) : std::nullopt);
        return std::optional<kernel::Outcome>();
      },
      to_refit);
  result.searched_again = searched;
  if (!outcome) return result;
  const MakeStrategy make_strategy = [&] {
    return std::make_unique<kernel::Replay>(outcome->exact.schedule);
  };
  Batch batch;
  const FailingRun judged = judge(make_strategy, token.options, std::nullopt, batch);
  batch.schedules = 1;
  batch.steps = judged.outcome.steps;
  learn(batch);
  if (!judged.outcome.failure) return result;
  if (is_no_fault(judged.outcome.failure->kind))
    return {stop_of(*judged.outcome.failure, make_strategy)};
  return {judged.outcome.failure, judged};
}

Counts Search::counts() const {
  Counts counts = counts_;
  counts.distinct_schedules = seen_.size();
  return counts;
}

}  // namespace lockstep::explore
