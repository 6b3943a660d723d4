#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "../kernel/crash.hpp"
#include "../kernel/refit.hpp"
#include "../kernel/strategies/exhaustive.hpp"
#include "../kernel/strategies/replay.hpp"
#include "../kernel/token.hpp"
#include "sim.hpp"

namespace lockstep::sim {
namespace {

using namespace detail::kernel;  // NOLINT(google-build-using-namespace): our own

constexpr std::string_view token_prefix = "sim2.";
constexpr std::string_view first_token_prefix = "sim1.";
constexpr std::size_t most_rows = 120;

class Exploration {
 public:
  Exploration(const std::function<void()>& body, const Settings& settings)
      : body_(body), settings_(settings), clock_(settings.clock) {}

  Result run() {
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
    return look_for_failure();
  }

 private:
  Result look_for_failure() { return settings_.strategy == "exhaustive" ? search() : sample(); }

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

  Result sample() {
    const auto* name = std::ranges::find(sampling_names, settings_.strategy);
    if (name == sampling_names.end()) {
      throw std::invalid_argument("strategy must be blend, random, pct, pos or exhaustive");
    }
    const auto sampling = static_cast<Sampling>(name - sampling_names.begin());
    const char* given = std::getenv("LOCKSTEP_SEED");  // NOLINT(concurrency-mt-unsafe)
    const std::uint64_t seed = given != nullptr ? std::stoull(given) : settings_.seed;
    for (std::size_t length = 50; schedules_ < settings_.schedules;) {
      const auto strategy = make_sampler(sampling, mix(seed, schedules_), length);
      strategy->clock = clock_;
      const Outcome outcome = once(*strategy);
      if (auto result = judge(outcome)) return *result;
      length = outcome.steps;
    }
    return {.schedules = schedules_};
  }

  Result search() {
    Exhaustive strategy(settings_.preemptions, /*cache=*/true, settings_.exhaustive_spurious_wake);
    strategy.clock = clock_;
    while (schedules_ < settings_.schedules) {
      if (auto result = judge(once(strategy))) return *result;
      if (!strategy.advance()) return {.schedules = schedules_};
    }
    return failed("unfinished", "the search was cut short after " + std::to_string(schedules_) +
                                    " schedules: raise Settings::schedules");
  }

  /// Nothing if the exploration should go on.
  std::optional<Result> judge(const Outcome& outcome) {
    const bool spot_check = schedules_++ % 16 == 0;
    const MuteErrors mute(outcome.failure && outcome.failure->kind == crash);
    if ((spot_check || outcome.failure) && !repeats(outcome)) return nondeterminism();
    if (!outcome.failure) return std::nullopt;
    const Outcome shrunk = shrink_schedule(program(), outcome);
    Result result = report(shrunk.recording).value_or(Result());
    return result.kind == outcome.failure->kind ? result : nondeterminism();
  }

  bool repeats(const Outcome& first) {
    Replay strategy(first.exact.schedule);
    const Outcome second = once(strategy);
    return second.exact == first.exact &&
           (first.failure ? fails_alike(second, first) : !second.failure);
  }

  Result replay(const Recording& recording) {
    if (auto result = report(recording)) return *result;
    if (const auto outcome = refit(program(), recording)) {
      if (auto result = report(outcome->recording)) return *result;
    }
    clock_ = recording.schedule.clock;
    Result result = look_for_failure();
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
    schedules_ = std::max<std::size_t>(schedules_, 1);
    if (!outcome.failure) return Result{.schedules = schedules_};

    TokenWriter writer{std::string(token_prefix)};
    writer.put(name_hash());
    writer.put(outcome.recording);
    Result result = failed(outcome.failure->kind, outcome.failure->message);
    result.token = writer.finish();
    result.report += '\n' + trace.table(trace.digest(), most_rows) +
                     "\nTo run only this schedule, set LOCKSTEP_REPLAY=" + result.token + '\n';
    return result;
  }

  [[nodiscard]] Result nondeterminism() const {
    return failed("nondeterminism",
                  "the code behaved differently on the same schedule. Look for state kept between "
                  "runs, a real clock, random numbers, addresses, or real threads and locks");
  }

  [[nodiscard]] Result failed(const std::string& kind, const std::string& message) const {
    return {false, kind, kind + ": " + message + '\n', "", schedules_};
  }

  [[nodiscard]] std::uint32_t name_hash() const {
    std::uint64_t hash = 0;
    for (const char c : settings_.name) hash = mix(hash, static_cast<unsigned char>(c));
    return static_cast<std::uint32_t>(hash >> 44U);
  }

  const std::function<void()>& body_;
  const Settings& settings_;
  Clock clock_;
  std::size_t schedules_ = 0;
};

}  // namespace

Result explore(const std::function<void()>& body, const Settings& settings) {
  return Exploration(body, settings).run();
}

void require(bool holds, const std::string& message, Where where) {
  if (holds) return;
  Scheduler& scheduler = Scheduler::current();
  scheduler.log("FAILS HERE", where, true);
  scheduler.fail("assertion", where.line() == 0 ? message : source_of(where) + ": " + message);
}

}  // namespace lockstep::sim
