#include "explore/search.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>

#include "explore/process.hpp"
#include "kernel/refit.hpp"
#include "kernel/strategies/replay.hpp"

namespace lockstep::explore {
namespace {

bool is_under_debugger() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "TracerPid:") {
  }
  return status >> word && word != "0";
}

void adopt_racing_places(Options& options) {
  if (options.found_racing_places.size() == options.racing_places.size()) return;
  options.racing_places.assign(options.found_racing_places.begin(),
                               options.found_racing_places.end());
}

}  // namespace

/// Between the processes of one search.
struct Subject::Shared {
  static constexpr std::uint64_t none = UINT64_MAX;
  std::atomic<std::uint64_t> first_failing{none};
  std::atomic<std::uint64_t> schedules{0};
  std::atomic<std::uint64_t> steps{0};
  std::atomic<bool> is_locked{false};
  std::array<char, std::size_t{8} << 20U> token;
};

Subject::Subject(Entry entry, std::string test_case, const Settings& settings)
    : entry_(std::move(entry)), test_case_(std::move(test_case)), settings_(settings) {
  if (!test_case_.empty()) entry_.arguments.push_back("--gtest_filter=" + test_case_);
}

kernel::Outcome Subject::once(kernel::Strategy& strategy, Options& options, Story* story) {
  strategy.clock = kernel::Clock::ordered;
  return run_program(entry_, strategy, options, settings_.max_steps, story);
}

void Subject::search_share(std::uint64_t job, std::size_t length, std::optional<double> seconds,
                           Shared& shared) {
  const auto start = std::chrono::steady_clock::now();
  const auto in_time = [&] {
    return !seconds ||
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() <
               *seconds;
  };
  const std::uint64_t first = settings_.shard + (job * settings_.shards);
  const std::uint64_t end = settings_.schedules.value_or(Shared::none);
  Options options = settings_.options;
  for (std::uint64_t i = first;
       i < std::min(end, shared.first_failing.load()) && (i == first || in_time());
       i += settings_.jobs * settings_.shards) {
    adopt_racing_places(options);
    const kernel::Outcome outcome =
        once(*make_sampler(settings_.sampling, kernel::mix(settings_.seed, i), length), options);
    ++shared.schedules;
    shared.steps += outcome.steps;
    if (!outcome.failure) continue;
    const std::string token = Token{test_case_, options, outcome.recording}.text();
    while (shared.is_locked.exchange(true)) {
    }
    if (i < shared.first_failing) {
      shared.first_failing = i;
      shared.token.at(token.copy(shared.token.data(), shared.token.size())) = '\0';
    }
    shared.is_locked = false;
  }
}

Found Subject::search(std::optional<double> seconds) {
  Options options = settings_.options;
  kernel::Replay usual({});
  const kernel::Outcome first = once(usual, options);
  if (first.failure) return {1, first.steps, Token{test_case_, options, first.recording}};

  void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  Shared& shared = *new (memory) Shared;
  std::vector<pid_t> helpers;
  for (std::uint64_t job = 1; job < settings_.jobs; ++job) {
    // Not `fork`, which would free the storage of the sleeping threads that the program borrows.
    const pid_t helper = _Fork();
    if (helper < 0) throw std::system_error(errno, std::generic_category(), "fork");
    helpers.push_back(helper);
    if (helper != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    watch_for_hangs();
    search_share(job, first.steps + 1, seconds, shared);
    _exit(0);
  }
  search_share(0, first.steps + 1, seconds, shared);
  for (const pid_t helper : helpers) {
    int status = 0;
    while (waitpid(helper, &status, 0) < 0 && errno == EINTR) {
    }
    if (status != 0) throw std::runtime_error("a job of the search ended too soon");
  }
  Found found{shared.schedules, shared.steps, std::nullopt};
  if (shared.first_failing != Shared::none) found.failing = Token::parse(shared.token.data());
  munmap(memory, sizeof(Shared));
  return found;
}

Token Subject::shrink(const Token& failing) {
  Token token = failing;
  const kernel::Program program = [&](kernel::Strategy& strategy) {
    return once(strategy, token.options);
  };
  if (hang_was_seen()) return token;  // Each run would take as long again.
  kernel::Replay replay(token.recording.schedule);
  const kernel::Outcome outcome = program(replay);
  if (!outcome.failure || !kernel::fits(outcome, token.recording)) return token;
  token.recording = kernel::shrink_schedule(program, outcome).recording;
  return token;
}

Subject::Shown Subject::show(const Token& token) {
  constexpr std::size_t most_steps_shown = 2000;
  Shown shown{.outcome = {}, .story = {}, .output = "", .token = token, .fits = false};
  Options& options = shown.token.options;
  const auto refitted = kernel::refit(
      [&](kernel::Strategy& strategy) { return once(strategy, options); }, token.recording);
  if (!refitted) return shown;
  shown.token.recording = refitted->recording;
  shown.story.first_step = run.steps - std::min(run.steps, most_steps_shown);
  shown.story.earlier_access = run.earlier_access;
  shown.story.stops_debugger = is_under_debugger();
  kernel::Replay replay(refitted->recording.schedule);
  shown.output = output_of([&] { shown.outcome = once(replay, options, &shown.story); });
  shown.fits = kernel::fits(shown.outcome, refitted->recording);
  return shown;
}

std::pair<std::string, bool> Subject::run_once() {
  Options options = settings_.options;
  Story story;
  story.first_step = SIZE_MAX;
  kernel::Replay usual({});
  bool passed = false;
  std::string output = output_of([&] { passed = !once(usual, options, &story).failure; });
  return {output, passed};
}

}  // namespace lockstep::explore
