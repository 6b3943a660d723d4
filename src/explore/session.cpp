#include "explore/session.hpp"

#include "explore/process/streams.hpp"
#include "explore/process/watchdog.hpp"
#include "explore/suites/framework.hpp"
#include "explore/verdict.hpp"
#include "kernel/strategies/replay.hpp"
#include "support/input_error.hpp"

namespace lockstep::explore {
namespace {

class Session {
 public:
  Session(const Entry& entry, const Settings& settings, const kernel::Budget& budget)
      : entry_(entry), settings_(settings), budget_(budget), suppressions_(settings.suppressions) {}

  int run() {
    if (framework_ != nullptr && framework_->only_informs(entry_.arguments)) {
      const auto [output, passed] = run_once(entry_.arguments);
      print(output);
      return passed ? 0 : 1;
    }
    std::vector<Verdict> verdicts;
    if (!settings_.replay.empty()) {
      const Token token = Token::load(settings_.replay);
      if (!token.test_case.empty()) require_a_case(entry_for(token.test_case).arguments);
      Search search(entry_for(token.test_case), token.test_case, settings_, suppressions_, budget_);
      const Search::Result result = search.replay(token, share_of_time(1));
      verdicts.push_back(verdict_of(result, token.test_case, search.counts(), settings_));
    } else {
      const Words cases = test_cases();
      for (const std::string& test_case : cases) {
        Search search(entry_for(test_case), test_case, settings_, suppressions_, budget_);
        const Search::Result result = search.sample(share_of_time(cases.size() - verdicts.size()));
        verdicts.push_back(verdict_of(result, test_case, search.counts(), settings_));
        if (verdicts.back().is != Verdict::Is::pass) break;
      }
    }
    return print_verdicts(verdicts, budget_.used().count(), settings_);
  }

 private:
  [[nodiscard]] std::optional<kernel::Budget::Seconds> share_of_time(std::size_t cases_left) const {
    if (!settings_.time) return std::nullopt;
    return (*settings_.time - budget_.used()) / static_cast<double>(cases_left);
  }

  [[nodiscard]] Entry entry_for(const std::string& test_case) const {
    if (test_case.empty() || framework_ == nullptr) return entry_;
    return {entry_.main, framework_->to_run(entry_.arguments, test_case)};
  }

  /// What one run with the usual schedule prints, and whether it passes.
  [[nodiscard]] std::pair<std::string, bool> run_once(const Words& arguments) const {
    const Options options{.report_races = false};
    const TimeLimit limit(budget_);
    kernel::Replay usual({});
    bool passed = false;
    const std::string output = output_of([&] {
      passed =
          !run_program({entry_.main, arguments}, usual,
                       {.options = &options, .most_steps = 32'000'000, .keeps_schedule = false})
               .failure;
    });
    return {output, passed};
  }

  /// A program whose listing fails, or that takes no notice of the arguments, is searched whole.
  [[nodiscard]] Words test_cases() const {
    if (framework_ == nullptr) return {""};
    const Words cases = framework_->cases_in(run_once(framework_->to_list(entry_.arguments)).first,
                                             entry_.arguments);
    if (cases.empty()) require_a_case(entry_.arguments);
    return cases.empty() ? Words{""} : cases;
  }

  void require_a_case(const Words& arguments) const {
    if (framework_ == nullptr ||
        !framework_->cases_in(run_once(framework_->to_list(arguments)).first, arguments).empty())
      return;
    if (framework_->ran_nothing(run_once(arguments).first))
      throw check::InputError("no test case matches, so there is nothing to search");
  }

  const Entry& entry_;
  const Settings& settings_;
  const kernel::Budget& budget_;
  const Suppressions suppressions_;
  const Framework* const framework_ = framework_of_program();
};

}  // namespace

int run_session(const Entry& entry, const Settings& settings, const kernel::Budget& budget) {
  return Session(entry, settings, budget).run();
}

}  // namespace lockstep::explore
