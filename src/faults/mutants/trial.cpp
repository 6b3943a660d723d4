#include "faults/mutants/trial.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <span>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include "check/scenario/files.hpp"
#include "faults/mutants/switch.hpp"
#include "support/child.hpp"
#include "support/progress.hpp"
#include "support/sibling.hpp"

namespace lockstep::mutants {
namespace {

namespace fs = std::filesystem;

/// Runs `child(i)` for each i in a forked process. Says of each whether it did not exit with 0.
std::vector<bool> fork_each(std::size_t count, std::size_t jobs,
                            const std::function<int(std::size_t)>& child) {
  std::vector<bool> failed(count);
  std::map<pid_t, std::size_t> running;
  check::Progress progress;
  std::fflush(stdout);
  for (std::size_t next = 0; next < count || !running.empty();) {
    if (next == count || running.size() == jobs) {
      int status = 0;
      const pid_t ended = wait(&status);
      failed[running.extract(ended).mapped()] = status != 0;
      ::kill(-ended, SIGKILL);  // Anything that it forked in turn.
      progress.show(next - running.size(), "mutants");
      continue;
    }
    const pid_t pid = fork();
    if (pid < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (pid == 0) {
      setpgid(0, 0);
      for (const int output : {STDOUT_FILENO, STDERR_FILENO})
        dup2(open("/dev/null", O_WRONLY), output);
      const rlimit no_core{0, 0};
      setrlimit(RLIMIT_CORE, &no_core);
      std::_Exit(child(next));
    }
    running[pid] = next++;
  }
  return failed;
}

using Variables = std::map<std::string, std::string>;

/// For each mutant, and for `none`, the command that tries it.
using Commands = std::map<int, process::Command>;

Commands same_for_each(const Mutants& mutants, const process::Command& command) {
  Commands commands{{none, command}};
  for (const int number : mutants) commands[number] = command;
  return commands;
}

/// For each mutant, the parts of `command` that it would change. The survey is one run, on real
/// threads, so it may leave out a test that reaches a mutant only in some schedules.
std::map<int, process::Command> survey_parts(const process::Command& command) {
  process::Command surveying{"env", "LOCKSTEP_NATIVE=1", fmt::format("LOCKSTEP_MUTANT={}", survey)};
  surveying.insert(surveying.end(), command.begin(), command.end());
  std::istringstream words(process::run(surveying, process::Errors::dropped).output);
  std::map<int, process::Command> parts;
  int reached = 0;
  for (std::string word; words >> word;) {
    if (word == "reached" && words >> reached >> word) parts[reached].push_back(word);
  }
  return parts;
}

/// `command` runs GoogleTest, and ends with its filter.
Commands tests_for_each(const Mutants& mutants, const process::Command& command) {
  Commands commands{{none, command}};
  for (const auto& [number, tests] : survey_parts(command)) {
    if (std::ranges::binary_search(mutants, number))
      (commands[number] = command).back() = fmt::format("--gtest_filter={}", fmt::join(tests, ":"));
  }
  return commands;
}

/// The mutants whose command fails. None of the caller's settings for `explore` reaches it.
Mutants killed_by(Commands commands, Variables variables, std::size_t jobs,
                  rlim_t most_seconds = RLIM_INFINITY) {
  Mutants mutants;
  for (const auto& [number, command] : commands) mutants.push_back(number);
  const std::vector<bool> failed = fork_each(mutants.size(), jobs, [&](std::size_t i) {
    std::vector<char*> words;
    for (std::string& word : commands[mutants[i]]) words.push_back(word.data());
    words.push_back(nullptr);
    variables["LOCKSTEP_MUTANT"] = std::to_string(mutants[i]);
    variables["LOCKSTEP_STATUS_ONLY"] = "1";
    // NOLINTBEGIN(concurrency-mt-unsafe): one thread
    clearenv();
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    // NOLINTEND(concurrency-mt-unsafe)
    const rlimit processor_time{most_seconds, most_seconds};
    setrlimit(RLIMIT_CPU, &processor_time);
    return execv(words[0], words.data());
  });
  Mutants killed;
  for (std::size_t i = 0; i < mutants.size(); ++i) {
    if (!failed[i]) continue;
    if (mutants[i] == none) throw std::runtime_error(commands[none][0] + " fails with no mutant");
    killed.push_back(mutants[i]);
  }
  return killed;
}

/// The system chooses these schedules, so a kill counts only if it comes every time.
Mutants killed_three_times(const Mutants& mutants, const process::Command& command,
                           std::size_t jobs) {
  Commands commands = tests_for_each(mutants, command);
  Mutants killed;
  for (int round = 0; round < 3; ++round) {
    killed = killed_by(commands, {}, jobs);
    std::erase_if(commands,
                  [&](const auto& one) { return !std::ranges::binary_search(killed, one.first); });
  }
  return killed;
}

const std::vector<check::Scenario>& stored_scenarios() {
  static const auto scenarios = [] {
    std::set<fs::path> files;
    for (const char* folder : {"spec/scenarios", "proptests/scenarios"}) {
      for (const auto& file :
           fs::recursive_directory_iterator(fs::path(LOCKSTEP_CHECKOUT) / folder)) {
        if (file.is_regular_file()) files.insert(file);
      }
    }
    std::vector<check::Scenario> all(files.size());
    std::ranges::transform(files, all.begin(), check::load_scenario);
    return all;
  }();
  return scenarios;
}

/// `on_progress` hears how many schedules have passed.
std::optional<check::Finding> find_failure(const CheckerBudget& budget,
                                           const std::function<void(std::uint64_t)>& on_progress) {
  check::SearchOptions options{
      .seed = 1,
      .schedules = budget.generated,
      .sampling = budget.sampling,
      .progress = [&](std::uint64_t schedules, double) { on_progress(schedules); }};
  if (auto finding = check::sample(options).finding) return finding;
  options.scenarios = stored_scenarios();
  options.schedules = budget.stored;
  options.progress = [&](std::uint64_t schedules, double) {
    on_progress(budget.generated + schedules);
  };
  return check::sample(options).finding;
}

}  // namespace

std::vector<bool> survey_checker(const CheckerBudget& budget) {
  active = survey;
  if (const auto finding = find_failure(budget, [](std::uint64_t) {})) {
    const auto failure = finding->outcome.failure.value_or(kernel::Failure{});
    throw std::runtime_error(fmt::format("the checker fails with no mutant: {}: {}\n{}",
                                         failure.kind, failure.message,
                                         check::to_json(finding->scenario)));
  }
  active = none;
  std::vector<bool> differs(would_differ.begin(), would_differ.end());
  return differs;
}

std::vector<std::optional<std::uint64_t>> give_to_checker(const std::vector<int>& mutants,
                                                          const CheckerBudget& budget,
                                                          std::size_t jobs) {
  stored_scenarios();
  const std::size_t bytes = (mutants.size() + 1) * sizeof(std::uint64_t);
  void* shared = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  const std::span schedules(static_cast<std::uint64_t*>(shared), mutants.size());

  const std::vector<bool> failed = fork_each(mutants.size(), jobs, [&](std::size_t i) {
    const rlimit memory{rlim_t{2} << 30U, rlim_t{2} << 30U};
    setrlimit(RLIMIT_AS, &memory);
    // A loop with no step in it is beyond the step limit. Two dozen schedules take a millisecond,
    // so a second of processor time without that progress ends the process.
    const auto on_progress = [&](std::uint64_t so_far) {
      schedules[i] = so_far;
      const itimerval second{.it_interval = {}, .it_value = {.tv_sec = 1, .tv_usec = 0}};
      setitimer(ITIMER_PROF, &second, nullptr);
    };
    on_progress(1);
    active = mutants[i];
    return find_failure(budget, on_progress) ? 1 : 0;
  });

  std::vector<std::optional<std::uint64_t>> results(mutants.size());
  for (std::size_t i = 0; i < mutants.size(); ++i) {
    if (failed[i]) results[i] = schedules[i];
  }
  munmap(shared, bytes);
  return results;
}

Mutants refused_by_proof(const Mutants& mutants, std::size_t jobs, Mutants* reached) {
  const std::string program = process::sibling("lockstep-paths-mutants");
  Commands commands{{none, {program}}};
  for (auto& [number, calls] : survey_parts({program})) {
    if (!std::ranges::binary_search(mutants, number)) continue;
    calls.insert(calls.begin(), program);
    commands[number] = calls;
    if (reached != nullptr) reached->push_back(number);
  }
  return killed_by(commands, {}, jobs, /*most_seconds=*/100);
}

// An endless loop that uses memory would take hours to reach the step limit. So each of these has a
// limit on processor time, which is about ten times what it usually needs.
Mutants killed_by_explored(const std::string& program, const Mutants& mutants,
                           std::uint64_t schedules, std::size_t jobs) {
  return killed_by(same_for_each(mutants, {process::sibling("explored-mutant-" + program)}),
                   {{"LOCKSTEP_SCHEDULES", std::to_string(schedules)}, {"LOCKSTEP_MEMORY", "sc"}},
                   jobs, 10 + (schedules / 100));
}

Mutants killed_by_explored_tests(const Mutants& mutants, std::uint64_t schedules,
                                 std::size_t jobs) {
  // Each test has a process of its own.
  return killed_by(tests_for_each(mutants, {process::sibling("explored-mutant-tests"),
                                            "--gtest_filter=-" LOCKSTEP_NEED_REAL_THREADS}),
                   {{"LOCKSTEP_SCHEDULES", std::to_string(schedules)}}, jobs, 1 + schedules);
}

Mutants killed_on_real_threads(const Mutants& mutants, std::size_t jobs) {
  // Left out are those that are slow, and those that can see a mutant only by a lucky race.
  const std::string filter =
      "--gtest_filter=Cost.*:Exhaustion.*:Fork.*:LateStops.*:Processors.*:SharedLibraries.*:"
      "BusyMachine.*:" LOCKSTEP_NEED_REAL_THREADS "-*AtMost80Bytes*:*ManyCallers*";
  return killed_three_times(mutants,
                            {process::sibling("mutant-tests"), "--gtest_fail_fast", filter}, jobs);
}

Mutants killed_under_sanitizer(const std::string& tests, const Mutants& mutants, std::size_t jobs) {
  return killed_three_times(mutants,
                            {process::sibling("sanitized-mutant-" + tests), "--gtest_fail_fast",
                             "--gtest_filter=-" LOCKSTEP_NEED_REAL_THREADS},
                            jobs);
}

Mutants killed_by_kit(const Mutants& mutants, std::size_t jobs) {
  return killed_by(
      same_for_each(mutants, {process::sibling("lockstep-conform"), "conform", "--fail-fast",
                              "--failures", "", "--seed", "1", "--rounds", "100", "--",
                              process::sibling("lockstep-adapter-mutants")}),
      {}, jobs);
}

}  // namespace lockstep::mutants
