#include "explore/session/printing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "explore/execution/system_calls.hpp"
#include "explore/host/streams.hpp"
#include "explore/memory/machine_code.hpp"
#include "explore/session/sarif.hpp"
#include "explore/threads/exit.hpp"
#include "support/input_error.hpp"
#include "support/json.hpp"
#include "support/junit.hpp"
#include "support/text.hpp"

namespace lockstep::explore {
namespace {

using check::counted;
using Is = Verdict::Is;

std::string_view word_for(Is is) {
  constexpr std::array<std::string_view, 5> words{"skipped", "pass", "unsupported", "unfinished",
                                                  "fail"};
  return words[static_cast<std::size_t>(is)];
}

std::vector<std::string> module_names(bool instrumented) {
  std::vector<std::string> names;
  for (const Module& module : modules()) {
    if (module.is_instrumented == instrumented && !module.is_system && !module.serves_only_us)
      names.push_back(module.name());
  }
  return names;
}

std::vector<std::string> warnings_of(const Counts& counts) {
  std::vector<std::string> warnings;
  if (!counts.threads_met) {
    warnings.emplace_back(counts.most_threads > 1
                              ? "no two threads met at a lock, an atomic or a descriptor, so there "
                                "was little to schedule"
                              : "no second thread was started, so there was nothing to schedule");
  }
  if (counts.unconfirmed_races != 0) {
    warnings.push_back(counted(counts.unconfirmed_races, "suspected race") +
                       " had no witness. Code that is not instrumented may order those accesses");
  }
  if (counts.left_out_stale_load) {
    warnings.emplace_back(
        "stale loads were left out where a prebuilt library had run since the store, since it may "
        "order them unseen. With them, a run failed");
  }
  if (!sees_system_calls())
    warnings.emplace_back(
        "this Linux cannot hand us system calls, so those that the C library makes ran unseen");
  return warnings;
}

/// What an exhaustive search could not see, or was told to leave out.
std::vector<std::string> unseen_by(const Counts& counts, const Settings& settings) {
  std::vector<std::string> unseen;
  const auto add_if = [&](bool holds, const char* text) {
    if (holds) unseen.emplace_back(text);
  };
  const bool is_weak = settings.options.weak_memory;
  add_if(!settings.options.has_spurious_wakes, "spurious wake-ups, which are switched off");
  add_if(is_weak && (counts.met & met_clang_swap) != 0,
         "swaps that fail for no reason, since Clang's instrumentation makes each a strong one");
  add_if(is_weak && (counts.met & met_mixed_sizes) != 0,
         "stores to atomics of mixed sizes that take effect in another order than they run");
  add_if((counts.met & met_others_freed_block) != 0,
         "a block that one thread frees and another gets at once");
  add_if(counts.excused_runs != 0, "what would have followed a known finding that ended its run");
  add_if(has_prebuilt_code(), "the plain loads and stores of prebuilt libraries");
  return unseen;
}

std::string_view memory_model(const Settings& settings) {
  return settings.options.weak_memory ? "RC11" : "sequential consistency";
}

bool is_failure(const Finding& finding) {
  return !finding.kind.empty() && finding.kind != unsupported && finding.kind != unfinished;
}

void add_finding(Json& json, const Finding& finding) {
  if (finding.kind.empty()) return;
  json.update({{"kind", finding.kind}, {"message", finding.message}});
  if (is_failure(finding) || !finding.token.empty())
    json.update({{"replay", finding.replay}, {"token", finding.token}});
  if (!finding.fingerprint.empty())
    json.update({{"fingerprint", finding.fingerprint}, {"stacks", finding.stacks_as_json()}});
  json.update({{"details", finding.details}, {"output", finding.output}});
}

/// One schedule shows little more than a real run does.
bool ran_only_once(const Verdict& verdict, const Settings& settings) {
  return verdict.is == Is::pass && verdict.counts.schedules == 1 &&
         verdict.counts.most_threads > 1 && !settings.is_exhaustive && settings.replay.empty();
}

class Printer {
 public:
  Printer(const std::vector<Verdict>& verdicts, double seconds, const Settings& settings,
          const Fingerprints& baseline)
      : worst(*std::ranges::max_element(verdicts, {}, &Verdict::is)),
        verdicts_(verdicts),
        seconds_(seconds),
        settings_(settings) {
    Fingerprints listed;
    Fingerprints met;
    for (const Verdict& verdict : verdicts) {
      total_ += verdict.counts;
      ran_only_once_ += ran_only_once(verdict, settings) ? 1U : 0U;
      std::vector<Finding> own{verdict};
      std::ranges::copy(verdict.later_findings, std::back_inserter(own));
      for (const Finding& one : own) {
        const bool is_new = one.fingerprint.empty() || listed.add(one.fingerprint);
        if (is_failure(one) && is_new) failures.push_back(one);
        if (!one.kind.empty() && (is_new || !settings.keeps_going)) shown_.push_back(one);
      }
      for (const std::string& known : verdict.known_findings) met.add(known);
      alone_.insert(verdict.functions_alone.begin(), verdict.functions_alone.end());
      beside_others_.insert(verdict.functions_beside_others.begin(),
                            verdict.functions_beside_others.end());
    }
    std::erase_if(alone_, [&](const std::string& name) { return beside_others_.contains(name); });
    for (const std::string& entry : baseline.all())
      (met.contains(entry) ? known : not_met_).push_back(entry);
  }

  [[nodiscard]] std::string json() const {
    Json json = Json::object();
    const bool is_plain = worst.is == Is::pass || worst.is == Is::fail || skips_itself();
    json["verdict"] = word_for(is_plain ? worst.is : Is::unfinished);
    json.update({{"schedules", total_.schedules}, {"steps", total_.steps}, {"seconds", seconds_}});
    json.update({{"seed", settings_.plan.seed}, {"searched", worst.searched_again}});
    json.update({{"threads", total_.most_threads},
                 {"switches", total_.switches},
                 {"from_snapshots", total_.from_snapshots}});
    json["distinct_schedules"] = total_.distinct_schedules;
    if (is_exhaustive()) check::add_completeness(json, total_.completeness);
    if (is_exhaustive() && settings_.bounds.preemptions)
      json["preemptions"] = *settings_.bounds.preemptions;
    if (is_exhaustive())
      json.update(
          {{"memory_model", memory_model(settings_)}, {"unseen", unseen_by(total_, settings_)}});
    if (total_.scenarios != 0) json["scenarios"] = total_.scenarios;
    if (total_.calls_in_every_scenario != 0)
      json["every_scenario_up_to"] = total_.calls_in_every_scenario;
    json.update({{"unconfirmed_races", total_.unconfirmed_races},
                 {"suppressed_races", total_.suppressed_races}});
    json.update({{"instrumented", module_names(true)}, {"not_instrumented", module_names(false)}});
    json["warnings"] = worst.is == Is::pass ? warnings() : std::vector<std::string>();
    add_finding(json, worst);
    if (!worst.kind.empty() && has_cases()) json["test"] = worst.test_case;
    json["findings"] = Json::array();
    for (const Finding& failure : failures) {
      Json& one = json["findings"].emplace_back(Json::object());
      add_finding(one, failure);
      if (has_cases()) one["test"] = failure.test_case;
    }
    if (!settings_.baseline.empty())
      json.update({{"known_findings", known}, {"baseline_not_met", not_met_}});
    if (settings_.lists_functions)
      json["functions"] = {{"beside_another_thread", beside_others_}, {"only_alone", alone_}};
    if (!has_cases()) return json_text(json) + '\n';
    Json cases = Json::array();
    for (const Verdict& verdict : verdicts_) {
      Json one = Json{{"test", verdict.test_case}, {"verdict", word_for(verdict.is)}};
      one.update(
          {{"schedules", verdict.counts.schedules}, {"threads", verdict.counts.most_threads}});
      if (is_exhaustive()) check::add_completeness(one, verdict.counts.completeness);
      add_finding(one, verdict);
      cases.push_back(one);
    }
    json["cases"] = cases;
    return json_text(json) + '\n';
  }

  [[nodiscard]] std::string text() const {
    if (skips_itself()) return "The program exits with status 77, so it is skipped.\n";
    std::string text =
        worst.searched_again
            ? "The program has changed and the token no longer fits, so it was searched again.\n"
            : "";
    if (settings_.replay.empty() || worst.searched_again) {
      text += fmt::format(
          "Ran {}{}, {}, in {:.1f} s ({}).\n", counted(total_.schedules, "schedule"),
          (total_.scenarios != 0 ? " of " + counted(total_.scenarios, "scenario") : "") +
              (verdicts_.size() > 1 ? fmt::format(" of {} test cases", verdicts_.size()) : ""),
          counted(total_.steps, "step"), seconds_,
          is_exhaustive() ? "exhaustive, " + check::bound_text(settings_.bounds.preemptions)
                          : fmt::format("seed {}", settings_.plan.seed));
    }
    for (const Finding& one : shown_)
      text += (verdicts_.size() > 1 || shown_.size() > 1 ? "\n" : "") + finding(one);
    text += lists();
    if (verdicts_.size() > 1 || worst.is == Is::skipped) text += '\n' + summary() + '\n';
    if (worst.is == Is::skipped) text += "No test case ran, so the search has not passed.\n";
    return worst.is == Is::pass ? text + grounds() + conclusion() : text;
  }

  [[nodiscard]] std::string junit() const {
    std::vector<check::JunitCase> cases;
    const std::string program = modules().front().name();
    for (const Verdict& verdict : verdicts_) {
      using Result = check::JunitCase::Result;
      const std::size_t dot = verdict.test_case.find(' ') == std::string::npos
                                  ? verdict.test_case.find('.')
                                  : std::string::npos;
      cases.push_back({dot != std::string::npos ? verdict.test_case.substr(0, dot) : program,
                       has_cases() ? verdict.test_case.substr(dot + 1) : program,
                       verdict.is == Is::pass   ? Result::passed
                       : verdict.is == Is::fail ? Result::failed
                                                : Result::skipped,
                       verdict.kind.empty() ? "" : verdict.kind + ": " + verdict.message,
                       verdict.is == Is::fail ? finding(verdict) : ""});
    }
    return check::junit_xml(program, cases, seconds_);
  }

  [[nodiscard]] bool skips_itself() const { return worst.is == Is::skipped && !has_cases(); }

  const Verdict& worst;
  std::vector<Finding> failures;   ///< Each once.
  std::vector<std::string> known;  ///< The entries of the baseline that were met.

 private:
  [[nodiscard]] std::vector<std::string> warnings() const {
    std::vector<std::string> all = warnings_of(total_);
    if (ran_only_once_ != 0) {
      all.push_back((has_cases() ? counted(ran_only_once_, "test case") : "the program") +
                    " got only one schedule, which is a run and no search");
    }
    if (total_.excused_runs != 0) {
      all.push_back(counted(total_.excused_runs, "schedule") +
                    " ended early, at a finding that is known or suppressed");
    }
    return all;
  }

  [[nodiscard]] std::string lists() const {
    std::string text;
    const auto add = [&](const char* heading, const auto& lines) {
      if (!lines.empty())
        text += fmt::format("\n{}:\n    {}\n", heading, fmt::join(lines, "\n    "));
    };
    std::vector<std::string> fingerprints;
    for (const Finding& failure : failures) {
      if (settings_.keeps_going || !settings_.baseline.empty())
        fingerprints.push_back(failure.fingerprint);
    }
    add(settings_.baseline.empty() ? "Findings" : "New findings", fingerprints);
    add("Known findings", known);
    add("In the baseline, and not met in this search", not_met_);
    add("Functions that ran beside another thread", beside_others_);
    add("Functions that only ran alone", alone_);
    return text + (text.empty() || worst.is != Is::pass || verdicts_.size() > 1 ? "" : "\n");
  }

  [[nodiscard]] bool has_cases() const { return !worst.test_case.empty(); }

  [[nodiscard]] bool is_exhaustive() const {
    return settings_.is_exhaustive && (settings_.replay.empty() || worst.searched_again);
  }

  [[nodiscard]] std::string conclusion() const {
    const bool has_excuses = !known.empty() || total_.excused_runs != 0;
    if (!is_exhaustive()) {
      return fmt::format("No {}failure in the {}.\n", has_excuses ? "new " : "",
                         ran_only_once_ == verdicts_.size() && !has_cases()
                             ? "one schedule that was run"
                             : "schedules sampled");
    }
    const std::uint64_t count = total_.completeness.executions;
    const char* whose = settings_.plan.shards > 1 ? "this shard's"
                        : total_.scenarios != 0   ? "those scenarios'"
                                                  : "its";
    std::vector<std::string> limits;
    if (settings_.bounds.preemptions)
      limits.push_back(check::bound_text(settings_.bounds.preemptions));
    for (const kernel::Bound given : settings_.given_bounds) {
      if (total_.completeness.doubts.cut_by(given))
        limits.push_back(check::cut_text(given, settings_.bounds.of(given)));
    }
    const std::string bound =
        limits.empty() ? "" : fmt::format(" with at most {}", fmt::join(limits, " and "));
    std::string text =
        fmt::format("The memory model is {}, and the clock is {}.\n", memory_model(settings_),
                    settings_.clock == kernel::Clock::any ? "any" : "ordered");
    if (total_.calls_in_every_scenario != 0) {
      text += fmt::format(
          "The scenarios include every one of up to {}, with two values for an operation's "
          "arguments.\n",
          counted(total_.calls_in_every_scenario, "call"));
    }
    for (const std::string& unseen : unseen_by(total_, settings_))
      text += "Not searched: " + unseen + ".\n";
    return text + (count == 1
                       ? fmt::format("The search finished: {} one execution{} does not fail{}.\n",
                                     whose, bound, has_excuses ? " in a new way" : "")
                       : fmt::format("The search finished: none of {} {} executions{} fails{}.\n",
                                     whose, count, bound, has_excuses ? " in a new way" : ""));
  }

  [[nodiscard]] std::string finding(const Finding& verdict) const {
    std::string text = verdict.headline() + '\n';
    for (const std::string& part :
         {verdict.details, verdict.table,
          verdict.output.empty() ? "" : "The program's output in this run:\n" + verdict.output,
          verdict.replay.empty() ? "" : verdict.command(settings_) + '\n'}) {
      if (!part.empty()) text += '\n' + part;
    }
    return text;
  }

  /// CTest knows a skipped case of GoogleTest's by these very marks.
  [[nodiscard]] std::string summary() const {
    constexpr std::array marks{"[  SKIPPED ]", "[     PASS ]", "[  REFUSED ]", "[UNFINISHED]",
                               "[   FAILED ]"};
    std::string text;
    std::array<std::size_t, marks.size()> counts{};
    for (const Verdict& verdict : verdicts_) {
      const auto index = static_cast<std::size_t>(verdict.is);
      ++counts[index];
      text +=
          fmt::format("{} {}", ran_only_once(verdict, settings_) ? "[ RAN ONCE ]" : marks[index],
                      verdict.test_case);
      if (verdict.is == Is::pass)
        text += fmt::format(", in {}{}", counted(verdict.counts.schedules, "schedule"),
                            verdict.counts.most_threads > 1 ? "" : " of one thread");
      text += verdict.kind.empty()
                  ? "\n"
                  : ": " + (verdict.is == Is::fail ? verdict.kind : verdict.message) + '\n';
    }
    return text +
           fmt::format(
               "{1} passed, {4} failed, {0} skipped, {2} could not be explored, {3} unfinished.\n",
               counts[0], counts[1], counts[2], counts[3], counts[4]);
  }

  [[nodiscard]] std::string grounds() const {
    std::string text =
        fmt::format("{} distinct, with {} switches among at most {}.\n", total_.distinct_schedules,
                    total_.switches, counted(total_.most_threads, "thread"));
    const auto others = module_names(false);
    text += fmt::format(
        "Instrumented: {}.{}\n", fmt::join(module_names(true), ", "),
        others.empty() ? "" : fmt::format(" Not instrumented: {}.", fmt::join(others, ", ")));
    if (total_.suppressed_races != 0)
      text += fmt::format("Suppressed races: {}.\n", total_.suppressed_races);
    for (const std::string& warning : warnings()) text += "Warning: " + warning + ".\n";
    return text;
  }

  const std::vector<Verdict>& verdicts_;
  const double seconds_;
  const Settings& settings_;
  Counts total_;
  std::vector<Finding> shown_;
  std::vector<std::string> not_met_;
  std::set<std::string> alone_, beside_others_;
  std::size_t ran_only_once_ = 0;
};

/// The files are still written, because CI collects them from each shard.
int print_empty_shard(double seconds, const Settings& settings) {
  const bool has_junit =
      settings.junit.empty() ||
      try_to_write(settings.junit, check::junit_xml(modules().front().name(), {}, seconds));
  const bool has_sarif =
      settings.sarif.empty() || try_to_write(settings.sarif, sarif_of({}, true, settings));
  Json json{{"verdict", word_for(Is::pass)}, {"schedules", 0}, {"cases", Json::array()}};
  print(settings.json ? json_text(json) + '\n' : "No test case falls to this shard or filter.\n");
  return has_junit && has_sarif ? 0 : 2;
}

}  // namespace

int print_verdicts(const std::vector<Verdict>& verdicts, double seconds, const Settings& settings,
                   const Fingerprints& baseline) {
  if (verdicts.empty()) return print_empty_shard(seconds, settings);
  const Printer printer(verdicts, seconds, settings, baseline);
  const Verdict& worst = printer.worst;
  if (!settings.html.empty() && !worst.page.empty()) try_to_write(settings.html, worst.page);
  const bool has_junit = settings.junit.empty() || try_to_write(settings.junit, printer.junit());
  const bool is_whole = std::ranges::none_of(verdicts, [](const Verdict& one) {
    return one.is == Is::unsupported || one.is == Is::unfinished;
  });
  const bool has_sarif =
      settings.sarif.empty() ||
      try_to_write(settings.sarif, sarif_of(printer.failures, is_whole, settings));
  if (worst.is == Is::unsupported && verdicts.size() == 1)
    throw check::InputError(worst.message + '\n' + worst.details);
  print(settings.json ? printer.json() : printer.text());
  if (!settings.saved_baseline.empty()) {
    std::vector<BaselineEntry> entries;
    entries.reserve(printer.known.size() + printer.failures.size());
    for (const std::string& known : printer.known) entries.push_back({known, ""});
    for (const Finding& one : printer.failures) {
      if (!one.fingerprint.empty()) entries.push_back({one.fingerprint, one.headline()});
    }
    add_to_baseline(settings.saved_baseline, entries);
  }
  return worst.is == Is::fail       ? 1
         : !has_junit || !has_sarif ? 2
         : worst.is == Is::pass     ? 0
         : printer.skips_itself()   ? status_of_skip
                                    : 3;
}

}  // namespace lockstep::explore
