// `lockstep stress`: round after round, under a watchdog.
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "check/scenario/files.hpp"
#include "check/scenario/generator.hpp"
#include "cli/program.hpp"
#include "stress/round.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

// NOLINTBEGIN: ThreadSanitizer's own names
extern "C" const char* __tsan_default_options() { return "halt_on_error=1:exitcode=66"; }
extern "C" [[gnu::weak]] void __tsan_init();
// NOLINTEND

namespace lockstep::stress {
namespace {

using namespace std::chrono_literals;

/// A round takes about a millisecond.
constexpr auto hang = 20s;

constexpr int sanitizer_status = 66;

bool is_sanitized() { return &__tsan_init != nullptr; }

/// Starts at 0, in memory that a forked child shares.
std::atomic<std::uint64_t>& shared_counter() {
  void* memory = mmap(nullptr, sizeof(std::atomic<std::uint64_t>), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return *new (memory) std::atomic<std::uint64_t>(0);
}

class Stress {
 public:
  explicit Stress(const cli::Arguments& arguments)
      : a_(arguments),
        bug_(cli::use_bug(a_.bug, "lockstep-stress-bugs", a_)),
        given_(a_.operands.size()) {
    cli::require_writable(a_.save);
    std::ranges::transform(a_.operands, given_.begin(), check::load_scenario);
  }

  void run() {
    const std::jthread watchdog([this](const std::stop_token& stop) { watch(stop); });
    const double seconds = a_.time ? a_.time->count() : a_.schedules ? 1e9 : 10;
    cli::Progress progress;
    for (std::uint64_t round = 0; round != a_.schedules && watch_.seconds() < seconds;
         rounds_.store(++round, relaxed)) {
      const auto seed = kernel::mix(a_.seed, round);
      tasks_.fetch_add(play(scenario(round), seed, is_recorded(round), bug_), relaxed);
      progress.show(round, "rounds");
    }
  }

  /// Any thread may call this, whatever the others are doing.
  void report(const std::optional<model::Breach>& breach) const {
    const std::uint64_t round = rounds_.load(relaxed);
    const std::uint64_t rounds = breach ? round + 1 : round;
    const std::string saved = breach ? save(round) : "";
    if (a_.json) {
      Json json{{"verdict", breach ? "fail" : "pass"},
                {"rounds", rounds},
                {"tasks", tasks_.load(relaxed)}};
      json.update(
          {{"seconds", watch_.seconds()}, {"seed", a_.seed}, {"sanitized", is_sanitized()}});
      if (breach)
        json.update(
            {{"promise", breach->promise}, {"message", breach->sentence}, {"saved", saved}});
      fmt::print("{}\n", json_text(json));
      return;
    }
    fmt::print("Ran {} with {} in {:.1f} s (seed {}), {} ThreadSanitizer.\n",
               check::counted(rounds, "round"), check::counted(tasks_.load(relaxed), "task"),
               watch_.seconds(), a_.seed, is_sanitized() ? "under" : "built without");
    if (!breach) {
      fmt::print("Every promise held.\n");
      return;
    }
    fmt::print("The last round, {}, broke {}: {}.\n\n{}\n\n",
               is_recorded(round) ? "recorded" : "unrecorded", breach->promise, breach->sentence,
               to_json(scenario(round)));
    fmt::print(
        "A seed repeats the scenarios, but not the threads' timing. For a schedule that "
        "replays:\n");
    fmt::print("{} check {}{}\n", cli::program_name(), bug_.empty() ? "" : "--bug " + bug_ + ' ',
               saved);
  }

 private:
  [[nodiscard]] bool is_recorded(std::uint64_t round) const {
    return a_.mode.empty() ? round % 2 == 0 : a_.mode == "recorded";
  }

  /// Each scenario gets a few rounds of both kinds.
  [[nodiscard]] check::Scenario scenario(std::uint64_t round) const {
    const std::uint64_t number = round / 4;
    return given_.empty() ? check::generate(kernel::mix(a_.seed, ~number))
                          : given_[number % given_.size()];
  }

  [[nodiscard]] std::string save(std::uint64_t round) const try {
    std::filesystem::path path = a_.save;
    if (path.empty()) {
      if (!a_.failures.empty()) std::filesystem::create_directories(a_.failures);
      path = std::filesystem::path(a_.failures) / fmt::format("stress-{}.json", a_.seed);
    }
    check::write_file(path, to_json(scenario(round)) + '\n');
    return path;
  } catch (const std::exception& error) {
    fmt::print(stderr, "lockstep: the scenario is not saved: {}\n", error.what());
    return "FILE";
  }

  void watch(const std::stop_token& stop) const {
    std::mutex mutex;
    std::condition_variable_any nothing;
    std::unique_lock lock(mutex);
    while (!stop.stop_requested()) {
      const std::uint64_t round = rounds_.load(relaxed);
      nothing.wait_for(lock, stop, hang, [] { return false; });
      if (stop.stop_requested() || rounds_.load(relaxed) != round) continue;
      fail({"terminates",
            fmt::format("the round hangs, still unfinished after {} s", hang.count())});
    }
  }

  const cli::Arguments& a_;
  const std::string bug_;
  std::vector<check::Scenario> given_;
  const cli::Stopwatch watch_;
  std::atomic<std::uint64_t>& rounds_ = shared_counter();
  std::atomic<std::uint64_t>& tasks_ = shared_counter();
};

const Stress* running = nullptr;

}  // namespace

void fail(const model::Breach& breach) {
  static std::mutex first_only;
  first_only.lock();
  running->report(breach);
  std::fflush(stdout);
  std::_Exit(cli::exit_broken);
}

}  // namespace lockstep::stress

namespace lockstep::cli {
namespace {

int run_stress(const Arguments& arguments) {
  static stress::Stress stress(arguments);
  stress::running = &stress;
  // The rounds run in a child, since ThreadSanitizer ends a process while holding its own locks.
  // Any report of ours made in that process could wait for one of them for ever.
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    stress.run();
    stress.report(std::nullopt);
    return exit_holds;
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0)
    throw std::system_error(errno, std::generic_category(), "the rounds could not be run");
  if (WIFSIGNALED(status)) {
    stress.report(model::Breach{"crash", fmt::format("it received signal {}", WTERMSIG(status))});
  } else if (WEXITSTATUS(status) == stress::sanitizer_status) {
    stress.report(model::Breach{"sanitizer", "ThreadSanitizer's report is on standard error"});
  } else {
    return WEXITSTATUS(status);
  }
  return exit_broken;
}

}  // namespace
}  // namespace lockstep::cli

int main(int argc, char** argv) {
  return lockstep::cli::run(argc, argv, lockstep::cli::run_stress);
}
