#include "explore/session/session.hpp"

#include <map>

#include "engine/kernel/strategies/replay.hpp"
#include "explore/execution/debugger.hpp"
#include "explore/execution/watchdog.hpp"
#include "explore/host/forked.hpp"
#include "explore/host/streams.hpp"
#include "explore/session/printing.hpp"
#include "explore/session/verdict.hpp"
#include "explore/suites/framework.hpp"
#include "support/input_error.hpp"
#include "support/progress.hpp"

namespace lockstep::explore {
namespace {

class Session {
 public:
  Session(const MainCall& entry, Settings settings, const kernel::Budget& budget)
      : entry_(entry),
        settings_(std::move(settings)),
        budget_(budget),
        suppressions_(settings_.suppressions),
        baseline_(Fingerprints::read(settings_.baseline)) {
    if (framework_ != nullptr && settings_.junit.empty())
      settings_.junit = framework_->junit_file(entry.arguments);
  }

  int run() {
    std::vector<Verdict> verdicts =
        !settings_.replay.empty() ? std::vector{replay()} : search(test_cases());
    if (settings_.requires_threads) require_threads(verdicts);
    return print_verdicts(verdicts, budget_.used().count(), settings_, baseline_);
  }

 private:
  using Time = std::optional<kernel::Budget::Seconds>;

  static void require_threads(std::vector<Verdict>& verdicts) {
    if (std::ranges::any_of(verdicts, [](const Verdict& one) { return one.counts.threads_met; }))
      return;
    for (Verdict& verdict : verdicts) {
      if (verdict.is != Verdict::Is::pass) continue;
      verdict.is = Verdict::Is::unfinished;
      verdict.kind = unfinished;
      verdict.message =
          "no two threads met at a lock, an atomic or a descriptor, which was required";
    }
  }

  Verdict replay() {
    const Token token = Token::load(settings_.replay);
    const MainCall entry = entry_for(token.test_case);
    if (is_under_debugger()) {
      print(
          "lockstep: gdb must let two signals pass: `handle SIGSYS SIGILL nostop noprint pass`.\n",
          /*is_error=*/true);
    } else if (!token.test_case.empty()) {
      require_a_case(entry.arguments);
    }
    Search search(entry, token.test_case, settings_, suppressions_, budget_);
    const Search::Result result = search.replay(token, share_of_time(1));
    return verdict_of(result, token.test_case, &search, settings_);
  }

  /// A first run may go on past `time`, until `limit`.
  Verdict search_one(const std::string& test_case, Time time, Time limit) {
    if (budget_.spent()) return unfinished_for(test_case, "the time ran out before it began");
    const kernel::Budget budget(limit);
    Settings settings = settings_;
    Fingerprints known = baseline_;
    const auto is_skipped = [&](const std::string& output) {
      return framework_->ran_nothing(output);
    };
    const auto search_on = [&] {
      Search search(entry_for(test_case), test_case, settings, suppressions_, budget, known);
      const Time left = time ? std::optional(*time - budget.used()) : std::nullopt;
      const Search::Result result =
          test_case.empty() ? search.search(left) : search.search(left, is_skipped);
      return verdict_of(result, test_case, &search, settings);
    };
    Verdict verdict = search_on();
    // Each search ends at a new finding, and the next has what is left of the count and the time.
    for (Verdict last = verdict;
         settings.keeps_going && !last.fingerprint.empty() && known.add(last.fingerprint);) {
      auto& schedules = settings.plan.schedules;
      if (schedules) *schedules -= std::min(*schedules, last.counts.schedules);
      if (schedules == 0 || (time && budget.used() >= *time)) break;
      settings.plan.seed = kernel::scramble(settings.plan.seed + 1);
      verdict.add(last = search_on());
    }
    return verdict;
  }

  Verdict search_alone(const std::string& test_case) {
    check::Progress progress(real_errors());
    settings_.plan.progress = progress.of_search();
    Verdict verdict = search_one(test_case, share_of_time(1), share_of_time(1));
    settings_.plan.progress = {};
    return verdict;
  }

  /// Each case has a process of its own, so that whatever happens to one, the next gets a verdict.
  std::vector<Verdict> search(const Words& cases) {
    if (cases.size() == 1) return {search_alone(cases.front())};
    if (cases.empty()) return {};
    const std::size_t at_once = std::min(settings_.plan.jobs, cases.size());
    settings_.plan.jobs /= at_once;
    std::vector<Verdict> verdicts(cases.size());
    std::map<std::size_t, Forked> running;
    for (std::size_t next = 0; next < cases.size() || !running.empty();) {
      for (; next < cases.size() && running.size() < at_once; ++next) {
        const std::size_t turns_left = (cases.size() - next + at_once - 1) / at_once;
        const Time time = share_of_time(turns_left);
        // One long case must leave time for those after it.
        const Time limit = share_of_time(std::min<std::size_t>(turns_left, 4));
        running.try_emplace(next, [&] {
          Packer packer;
          search_one(cases[next], time, limit).transfer(packer);
          return packer.bytes;
        });
      }
      const int ended = Forked::await_any();
      const auto done = std::ranges::find(running, ended,
                                          [](const auto& entry) { return entry.second.process(); });
      if (done == running.end())
        throw CannotFinish("a process that is no job of the search has ended");
      const Verdict& verdict = verdicts[done->first] =
          verdict_from(done->second, cases[done->first]);
      running.erase(done);
      if (settings_.status_only && verdict.is != Verdict::Is::pass &&
          verdict.is != Verdict::Is::skipped)
        return {verdict};
    }
    return verdicts;
  }

  Verdict verdict_from(Forked& job, const std::string& test_case) const try {
    const std::string bytes = job.result();
    Unpacker unpacker{bytes};
    Verdict verdict;
    verdict.transfer(unpacker);
    return verdict;
  } catch (const CannotFinish& error) {
    return unfinished_for(test_case, error.what());
  }

  [[nodiscard]] Verdict unfinished_for(const std::string& test_case,
                                       const std::string& reason) const {
    return verdict_of({kernel::Failure{std::string(unfinished), reason}}, test_case, nullptr,
                      settings_);
  }

  [[nodiscard]] Time share_of_time(std::size_t turns_left) const {
    if (!settings_.time) return std::nullopt;
    // Less than an equal share, since a case cannot stop in the middle of its first run.
    return (*settings_.time - budget_.used()) /
           (turns_left == 1 ? 1 : 1.25 * static_cast<double>(turns_left));
  }

  [[nodiscard]] MainCall entry_for(const std::string& test_case) const {
    if (test_case.empty() || framework_ == nullptr) return entry_;
    return {entry_.main, framework_->to_run(entry_.arguments, test_case)};
  }

  /// What one run with the usual schedule prints.
  [[nodiscard]] std::string output_with(const Words& arguments) const {
    const Options options{.date = settings_.options.date, .report_races = false};
    const TimeLimit limit(budget_);
    kernel::Replay usual({{}, {}, kernel::Clock::ordered});
    return output_of([&] {
      run_program({entry_.main, arguments}, usual,
                  {.options = &options, .most_steps = 32'000'000, .keeps_schedule = false});
    });
  }

  [[nodiscard]] Words listed_cases(const Words& arguments) const {
    return framework_->cases_in(output_with(framework_->to_list(arguments)), arguments);
  }

  /// A program whose listing fails, or that takes no notice of the arguments, is searched whole.
  [[nodiscard]] Words test_cases() const {
    Words cases = framework_ != nullptr ? listed_cases(entry_.arguments) : Words();
    if (cases.empty() && framework_ != nullptr && framework_->may_have_no_case() &&
        framework_->ran_nothing(output_with(entry_.arguments)))
      return {};
    if (cases.empty()) return require_a_case(entry_.arguments), Words{""};
    std::size_t index = 0;
    std::erase_if(cases, [&](const std::string&) { return !framework_->is_own_share(index++); });
    return cases;
  }

  void require_a_case(const Words& arguments) const {
    if (framework_ != nullptr && listed_cases(arguments).empty() &&
        framework_->ran_nothing(output_with(arguments)))
      throw check::InputError("no test case matches, so there is nothing to search");
  }

  const MainCall& entry_;
  Settings settings_;
  const kernel::Budget& budget_;
  const Suppressions suppressions_;
  const Fingerprints baseline_;
  const Framework* const framework_ = framework_of_program();
};

}  // namespace

int run_session(const MainCall& entry, const Settings& settings, const kernel::Budget& budget) {
  return Session(entry, settings, budget).run();
}

}  // namespace lockstep::explore
