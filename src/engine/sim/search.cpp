#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "../kernel/crash.hpp"
#include "../kernel/search/exhaust.hpp"
#include "../kernel/search/refit.hpp"
#include "../kernel/strategies/replay.hpp"
#include "../kernel/token.hpp"
#include "sim.hpp"

namespace lockstep::sim {
namespace {

using namespace detail::kernel;  // NOLINT(google-build-using-namespace): our own

constexpr std::string_view token_prefix = "sim2.";
constexpr std::string_view first_token_prefix = "sim1.";
constexpr std::size_t most_rows = 120;

class BodySearch final : private ExhaustibleSubject<Totals> {
 public:
  BodySearch(const std::function<void()>& body, const Settings& settings)
      : body_(body), settings_(settings), clock_(settings.clock) {}

  Result search() {
    const CatchCrashes catch_crashes;
    const char* token = std::getenv("LOCKSTEP_REPLAY");  // NOLINT(concurrency-mt-unsafe)
    if (token != nullptr && *token != '\0') {
      try {
        TokenReader reader(trimmed(token), token_prefix.size());
        const bool by_steps = trimmed(token).starts_with(first_token_prefix);
        // A token of another test leaves this one to run as usual.
        if (reader.number() == name_hash()) return replay(reader.recording(by_steps));
      } catch (const TokenError& error) {
        return failed("bad-token", "LOCKSTEP_REPLAY is not a token: " + std::string(error.what()));
      }
    }
    return verdict(look_for_failure());
  }

 private:
  Outcome once(Strategy& strategy, Trace* trace = nullptr) {
    const detail::PoolEvents events(trace);
    const Setup setup{.max_steps = settings_.max_steps,
                      .most_faults = {settings_.failing_thread_starts, 0},
                      .record = true,
                      .trace = trace};
    return Scheduler::run(make_body([this] { body_(); }), strategy, setup);
  }

  Program program() {
    return [this](Strategy& strategy) { return once(strategy); };
  }

  void run(const Sample& sample, Totals& batch) override {
    batch.count(once(*sample.strategy(length_, clock_)), program(), plan_, sample.number);
  }

  void run_branch(Strategy& strategy, Totals& batch) override {
    batch.count(once(strategy), program(), plan_, runs_++);
  }

  void learn(const Totals& batch) override { length_ = batch.steps; }

  /// The failing run, shrunk.
  std::optional<Outcome> look_for_failure() {
    if (settings_.strategy == "exhaustive") {
      Bounds bounds{.clock = clock_,
                    .spurious_wakes = settings_.exhaustive_spurious_wake ? 1U : 0U};
      if (settings_.preemptions != no_bound) bounds.preemptions = settings_.preemptions;
      total_ = exhaust<Totals>(*this, plan_, bounds);
    } else {
      const auto name = std::ranges::find(sampling_names, settings_.strategy);
      if (name == sampling_names.end()) {
        throw std::invalid_argument(
            "strategy must be blend, random, pct, pos, place, pairs or exhaustive");
      }
      plan_.sampling = static_cast<Sampling>(name - sampling_names.begin());
      const char* given = std::getenv("LOCKSTEP_SEED");  // NOLINT(concurrency-mt-unsafe)
      plan_.seed = given != nullptr ? std::stoull(given) : settings_.seed;
      total_ = sample<Totals>(*this, plan_);
    }
    if (!total_.repeats || !total_.failing) return std::nullopt;
    const MuteErrors mute(has_crashed(*total_.failing));
    return shrink_schedule(program(), *total_.failing);
  }

  static bool has_crashed(const Outcome& run) { return run.failure && run.failure->kind == crash; }

  Result verdict(const std::optional<Outcome>& failing) {
    if (!total_.repeats) return nondeterminism();
    if (failing && failing->failure) {
      const MuteErrors mute(has_crashed(*failing));
      Result result = report(failing->recording).value_or(Result());
      return result.kind == failing->failure->kind ? result : nondeterminism();
    }
    if (total_.doubts.has_diverged) {
      return failed("unfinished",
                    "a run did not go as an earlier one foretold, so threads share something that "
                    "is not one of the simulator's types. Sample it, or bound the preemptions");
    }
    Result result = total_.finished && total_.schedules > 0 ? Result() : cut_short();
    result.schedules = total_.schedules;
    result.executions = total_.executions;
    result.loops_cut = total_.doubts.cut_by(Bound::rounds).has_value();
    return result;
  }

  [[nodiscard]] Result cut_short() const {
    const std::string bound =
        total_.complete_to
            ? ", and is complete to " + std::to_string(*total_.complete_to) + " preemptions"
            : "";
    return failed("unfinished", "the search was cut short after " +
                                    std::to_string(total_.schedules) + " schedules" + bound +
                                    ": raise Settings::schedules");
  }

  Result replay(const Recording& recording) {
    // First with its trace, so that a token which fits runs only once, for a debugger.
    if (auto result = report(recording)) return *result;
    clock_ = recording.schedule.clock;
    const auto [outcome, searched] =
        replay_or_search(program(), recording, [this] { return look_for_failure(); });
    if (!searched && outcome) return report(outcome->recording).value_or(nondeterminism());
    Result result = verdict(outcome);
    if (!result.token.empty()) {
      result.report +=
          "The code has changed since the given token was made, so this run comes from a new "
          "search.\n";
      return result;
    }
    return failed("bad-token",
                  "the code has changed, so the token no longer fits it, and a new search found no "
                  "failure: unset LOCKSTEP_REPLAY");
  }

  /// Runs `recording` once. Nothing if it does not fit the code.
  std::optional<Result> report(const Recording& recording) {
    Replay strategy(recording.schedule);
    Trace trace;
    const Outcome outcome = once(strategy, &trace);
    if (!fits(outcome, recording)) return std::nullopt;
    total_.schedules = std::max<std::uint64_t>(total_.schedules, 1);
    if (!outcome.failure) return Result{.schedules = total_.schedules};

    TokenWriter writer{std::string(token_prefix)};
    writer.put(name_hash());
    writer.put(outcome.recording);
    Result result = failed(outcome.failure->kind, outcome.failure->message);
    result.token = writer.finish();
    result.report += '\n' + trace.text(trace.digest(), most_rows) +
                     "\nTo run only this schedule, set LOCKSTEP_REPLAY=" + result.token + '\n';
    return result;
  }

  [[nodiscard]] Result nondeterminism() const {
    return failed("nondeterminism",
                  "the code behaved differently on the same schedule. Look for state kept between "
                  "runs, a real clock, random numbers, addresses, or real threads and locks");
  }

  [[nodiscard]] Result failed(const std::string& kind, const std::string& message) const {
    return {false, kind, kind + ": " + message + '\n', "", total_.schedules};
  }

  [[nodiscard]] std::uint32_t name_hash() const {
    std::uint64_t hash = 0;
    for (const char c : settings_.name) hash = mix(hash, static_cast<unsigned char>(c));
    return static_cast<std::uint32_t>(hash >> 44U);
  }

  const std::function<void()>& body_;
  const Settings& settings_;
  Clock clock_;
  Plan plan_{.schedules = settings_.schedules, .repeats_one_in = 16};
  std::size_t length_ = 50;
  std::uint64_t runs_ = 0;
  Totals total_;
};

}  // namespace

Result search(const std::function<void()>& body, const Settings& settings) {
  return BodySearch(body, settings).search();
}

void require(bool holds, const std::string& message, Where where) {
  if (holds) return;
  Scheduler& scheduler = Scheduler::current();
  scheduler.log("FAILS HERE", where, true);
  scheduler.fail("assertion", where.line() == 0 ? message : source_of(where) + ": " + message);
}

}  // namespace lockstep::sim
