#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "shrink.hpp"
#include "sim.hpp"
#include "strategies/exhaustive.hpp"
#include "strategies/replay.hpp"
#include "token.hpp"

namespace lockstep::sim {
namespace {

using namespace detail;  // NOLINT(google-build-using-namespace): our own

constexpr std::string_view token_prefix = "sim1.";
constexpr std::size_t most_rows = 120;

class Exploration {
 public:
  Exploration(const std::function<void()>& body, const Settings& settings)
      : body_(body), settings_(settings) {}

  Result run() {
    const char* token = std::getenv("LOCKSTEP_REPLAY");  // NOLINT(concurrency-mt-unsafe)
    if (token != nullptr && *token != '\0') {
      try {
        TokenReader reader(trimmed(token), token_prefix.size());
        // A token of another test leaves this one to run as usual.
        if (reader.number() == name_hash()) return replay(reader.recording());
      } catch (const TokenError& error) {
        return failed("bad-token", "LOCKSTEP_REPLAY is not a token: " + std::string(error.what()));
      }
    }
    return settings_.strategy == "exhaustive" ? search() : sample();
  }

 private:
  Outcome once(Strategy& strategy, Trace* trace = nullptr) {
    const Setup setup{.max_steps = settings_.max_steps,
                      .failing_starts = settings_.failing_thread_starts,
                      .record = true,
                      .trace = trace};
    return Scheduler::run([this] { body_(); }, strategy, setup);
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
      const Outcome outcome = once(*make_sampler(sampling, mix(seed, schedules_), length));
      if (auto result = judge(outcome)) return *result;
      length = outcome.steps;
    }
    return {.schedules = schedules_};
  }

  Result search() {
    Exhaustive strategy(settings_.preemptions, /*cache=*/true);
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
    if ((spot_check || outcome.failure) && !repeats(outcome)) return nondeterminism();
    if (!outcome.failure) return std::nullopt;
    const Outcome shrunk = shrink_schedule([this](Strategy& s) { return once(s); }, outcome);
    Result result = replay(shrunk.recording);
    return result.kind == outcome.failure->kind ? result : nondeterminism();
  }

  bool repeats(const Outcome& first) {
    Replay strategy(first.recording.schedule);
    const Outcome second = once(strategy);
    return second.recording == first.recording &&
           (first.failure ? fails_alike(second, first) : !second.failure);
  }

  Result replay(const Recording& recording) {
    Replay strategy(recording.schedule);
    Trace trace;
    const Outcome outcome = once(strategy, &trace);
    schedules_ = std::max<std::size_t>(schedules_, 1);
    if (outcome.recording.fingerprint != recording.fingerprint) {
      return failed("bad-token",
                    "the code has changed, so the token no longer fits it: unset LOCKSTEP_REPLAY "
                    "to search again");
    }
    if (!outcome.failure) return {.schedules = schedules_};

    TokenWriter writer{std::string(token_prefix)};
    writer.put(name_hash());
    writer.put(recording);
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
