#include "explore/search/settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <sstream>

#include "engine/kernel/token.hpp"
#include "explore/execution/faults.hpp"
#include "support/completeness.hpp"
#include "support/input_error.hpp"
#include "support/numbers.hpp"

namespace lockstep::explore {
namespace {

using check::InputError;

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): one thread
  return std::string(kernel::trimmed(value != nullptr ? value : ""));
}

std::optional<std::uint64_t> number(const std::string& name, std::uint64_t least,
                                    std::uint64_t most) {
  const std::string text = variable(name);
  return text.empty() ? std::nullopt : std::optional(check::parse_number(name, text, least, most));
}

/// The first of `words` is the default.
std::size_t one_of(const std::string& name, const std::vector<std::string_view>& words) {
  const std::string word = check::lower_case(variable(name));
  const auto found = word.empty() ? words.begin() : std::ranges::find(words, word);
  if (found == words.end()) throw InputError(check::unknown(name, word, words));
  return static_cast<std::size_t>(found - words.begin());
}

/// From a list such as "short, eintr".
unsigned faults_in(std::string list) {
  std::vector<std::string_view> names(fault_names.begin(), fault_names.end());
  names.emplace_back("all");
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list == "1" ? "all" : list == "0" ? "" : list);
  unsigned faults = 0;
  for (std::string word; words >> word;) {
    const auto index = static_cast<std::size_t>(std::ranges::find(names, word) - names.begin());
    if (index == names.size()) throw InputError(check::unknown("fault", word, names));
    faults |= word == "all" ? (1U << fault_names.size()) - 1 : 1U << index;
  }
  return faults;
}

/// From a list such as "rounds=24, wakes=2".
void read_bounds(std::string list, Settings& settings) {
  std::ranges::replace_if(list, [](char c) { return c == ',' || c == '='; }, ' ');
  std::istringstream words(list);
  for (std::string name, count; count.clear(), words >> name;) {
    const auto found = std::ranges::find(check::bound_names, name);
    if (found == check::bound_names.end())
      throw InputError(
          check::unknown("bound", name, {check::bound_names.begin(), check::bound_names.end()}));
    words >> count;
    const auto bound = static_cast<kernel::Bound>(found - check::bound_names.begin());
    settings.given_bounds.insert(bound);
    settings.bounds.of(bound) = check::parse_number("the bound " + name, count, 1, 10'000);
  }
}

}  // namespace

Settings Settings::from_environment(const std::string& program) {
  Settings s;
  kernel::Plan& plan = s.plan;
  plan.seed = number("LOCKSTEP_SEED", 0, UINT64_MAX).value_or(1);
  plan.schedules = number("LOCKSTEP_SCHEDULES", 1, UINT64_MAX);
  if (const std::string time = variable("LOCKSTEP_TIME"); !time.empty())
    s.time.emplace(check::parse_seconds("LOCKSTEP_TIME", time));
  const std::size_t strategy =
      one_of("LOCKSTEP_STRATEGY", {kernel::strategy_names.begin(), kernel::strategy_names.end()});
  s.is_exhaustive = strategy == kernel::sampling_names.size();
  if (!s.is_exhaustive) plan.sampling = static_cast<kernel::Sampling>(strategy);
  // A count, so that a test gives the same verdict on a slow machine.
  s.has_usual_count = !plan.schedules && !s.time && !s.is_exhaustive;
  if (s.has_usual_count) plan.schedules = 2000;
  if (const std::string bound = variable("LOCKSTEP_PREEMPTIONS"); !bound.empty())
    s.bounds.preemptions = check::parse_preemptions("LOCKSTEP_PREEMPTIONS", bound);
  if (s.bounds.preemptions && !s.is_exhaustive)
    throw InputError("a bound on preemptions needs the strategy exhaustive");
  if (one_of("LOCKSTEP_CLOCK", {"ordered", "any"}) == 1) s.clock = kernel::Clock::any;
  plan.blend = kernel::blend_for_any_program;
  plan.jobs = number("LOCKSTEP_JOBS", 1, 256).value_or(1);
  if (const std::string shard = variable("LOCKSTEP_SHARD"); !shard.empty())
    std::tie(plan.shard, plan.shards) = check::parse_shard("LOCKSTEP_SHARD", shard);
  s.max_steps = number("LOCKSTEP_MAX_STEPS", 100, 1'000'000'000);
  s.options.weak_memory = one_of("LOCKSTEP_MEMORY", {"weak", "sc"}) == 0;
  s.options.report_races = one_of("LOCKSTEP_RACES", {"report", "ignore"}) == 0;
  s.options.report_leaks = one_of("LOCKSTEP_LEAKS", {"0", "1"}) == 1;
  // Rounded up, so that no file that exists is from the future.
  s.options.date = static_cast<std::uint32_t>(std::time(nullptr) + 1);
  s.requires_threads = one_of("LOCKSTEP_REQUIRE_THREADS", {"0", "1"}) == 1;
  s.then_runs = one_of("LOCKSTEP_THEN_RUN", {"0", "1"}) == 1;
  s.all_steps = one_of("LOCKSTEP_ALL_STEPS", {"0", "1"}) == 1;
  s.json = one_of("LOCKSTEP_JSON", {"0", "1"}) == 1;
  s.skips_prefixes = one_of("LOCKSTEP_SNAPSHOTS", {"1", "0"}) == 0;
  s.status_only = one_of("LOCKSTEP_STATUS_ONLY", {"0", "1"}) == 1;
  s.replay = variable("LOCKSTEP_REPLAY");
  s.suppressions = variable("LOCKSTEP_SUPPRESSIONS");
  s.options.faults = faults_in(check::lower_case(variable("LOCKSTEP_FAULTS")));
  s.options.has_spurious_wakes = one_of("LOCKSTEP_SPURIOUS_WAKES", {"on", "off"}) == 0;
  // Each spurious wake-up counts as a preemption.
  s.bounds.spurious_wakes = s.bounds.preemptions ? SIZE_MAX : 1;
  s.bounds.seldom_picks = s.options.faults != 0 ? 2 : 1;
  read_bounds(check::lower_case(variable("LOCKSTEP_BOUNDS")), s);
  if (!s.options.has_spurious_wakes) s.bounds.spurious_wakes = 0;
  s.baseline = variable("LOCKSTEP_BASELINE");
  s.saved_baseline = variable("LOCKSTEP_SAVE_BASELINE");
  s.keeps_going = one_of("LOCKSTEP_KEEP_GOING", {"0", "1"}) == 1 || !s.saved_baseline.empty();
  s.status_only = s.status_only && !s.keeps_going;
  s.lists_functions = one_of("LOCKSTEP_FUNCTIONS", {"0", "1"}) == 1;
  s.most_megabytes = number("LOCKSTEP_MAX_MEMORY", 1, std::uint64_t{1} << 30U).value_or(8192);
  s.sarif = variable("LOCKSTEP_SARIF");
  s.junit = variable("LOCKSTEP_JUNIT");
  s.html = variable("LOCKSTEP_HTML");
  s.failures = variable("LOCKSTEP_FAILURES");
  const std::string command = variable("LOCKSTEP_EXPLORE_COMMAND");
  s.before_token = command.empty() ? "LOCKSTEP_REPLAY=" : command + " --replay ";
  s.after_token = command.empty() ? program : variable("LOCKSTEP_EXPLORE_OPERANDS");
  return s;
}

}  // namespace lockstep::explore
