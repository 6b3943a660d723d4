#include "explore/verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "explore/process/streams.hpp"
#include "explore/process/system_calls.hpp"
#include "explore/report/causes.hpp"
#include "explore/report/report.hpp"
#include "report/page.hpp"
#include "support/input_error.hpp"
#include "support/json_output.hpp"
#include "support/shell.hpp"
#include "support/text_file.hpp"

namespace lockstep::explore {
namespace {

namespace fs = std::filesystem;
using check::JsonValue;

/// A finding is worth more than its files, so a file that cannot be written is only a warning.
bool try_to_write(const fs::path& path, const std::string& text) try {
  check::write_file(path, text);
  return true;
} catch (const check::InputError& error) {
  print(fmt::format("lockstep: {}\n", error.what()), /*is_error=*/true);
  return false;
}

/// What `--replay` is to be given.
std::string replay_of(const std::string& token, const Settings& settings) {
  constexpr std::size_t longest_token = 160;
  if (token.size() <= longest_token) return token;
  const std::string name = fmt::format("lockstep-{:016x}.token", std::hash<std::string>()(token));
  std::error_code absent;
  for (const fs::path& folder : {fs::path(settings.failures), fs::temp_directory_path(absent)}) {
    if (!folder.empty() && try_to_write(folder / name, token + '\n'))
      return fs::absolute(folder / name);
  }
  return token;
}

std::string headline_of(const Verdict& verdict) {
  return fmt::format("{}{}{}: {}.", verdict.kind, verdict.test_case.empty() ? "" : " in ",
                     verdict.test_case, verdict.message);
}

std::string command_of(const Verdict& verdict, const Settings& settings) {
  return settings.before_token + check::shell_words({verdict.replay}) + ' ' + settings.after_token;
}

void add_report(Verdict& verdict, const FailingRun& failing, const Settings& settings) {
  kernel::Outcome shown;
  const Story story = tell_with_stacks([&](Story& to_fill) {
    to_fill.stops_debugger = !to_fill.moments_with_stacks && is_under_debugger();
    verdict.output = output_of([&] { shown = tell(failing, to_fill); });
  });
  const Report report =
      make_report(shown.failure.value_or(kernel::Failure{verdict.kind, verdict.message}), story,
                  settings.all_steps);
  verdict.message = report.message;
  verdict.details = report.details;
  verdict.table = report.trace.table(report.trace.rows, SIZE_MAX);
  verdict.token = Token{verdict.test_case, failing.options, failing.outcome.recording}.text();
  verdict.replay = replay_of(verdict.token, settings);
  if (settings.html.empty() && settings.failures.empty()) return;
  const std::string page =
      check::fill_page({.headline = headline_of(verdict),
                        .about = "",
                        .side_title = "Details",
                        .side_text = verdict.details + verdict.output,
                        .command = command_of(verdict, settings),
                        .trace = report.trace,
                        .failed = true,
                        .source_file = [](const kernel::Row& row) { return fs::path(row.file); }});
  if (!settings.html.empty()) try_to_write(settings.html, page);
  if (settings.failures.empty()) return;
  try_to_write(fs::path(settings.failures) / fmt::format("{}-{:07x}.html", verdict.kind,
                                                         failing.outcome.recording.fingerprint),
               page);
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
    warnings.emplace_back(
        counts.most_threads > 1
            ? "no two threads met at a lock or an atomic, so there was little to schedule"
            : "no second thread was started, so there was nothing to schedule");
  }
  if (counts.unconfirmed_races != 0) {
    warnings.push_back(
        fmt::format("{} suspected race{} had no witness. Code that is not instrumented may order "
                    "those accesses",
                    counts.unconfirmed_races, counts.unconfirmed_races == 1 ? "" : "s"));
  }
  if (!sees_system_calls()) {
    warnings.emplace_back(
        "this Linux cannot hand us system calls, so those that the C library makes ran unseen");
  }
  return warnings;
}

JsonValue list_of(const std::vector<std::string>& texts) {
  JsonValue list = JsonValue::list();
  for (const std::string& text : texts) list.add(text);
  return list;
}

class Printer {
 public:
  Printer(const std::vector<Verdict>& verdicts, double seconds, const Settings& settings)
      : verdicts_(verdicts), seconds_(seconds), settings_(settings) {
    for (const Verdict& verdict : verdicts) total_ += verdict.counts;
  }

  void print_json(const Verdict& worst) const {
    JsonValue json = JsonValue::object();
    json.add("verdict", worst.is == Verdict::Is::pass   ? "pass"
                        : worst.is == Verdict::Is::fail ? "fail"
                                                        : "unfinished");
    json.add("schedules", total_.schedules).add("steps", total_.steps).add("seconds", seconds_);
    json.add("seed", settings_.plan.seed).add("searched", worst.searched_again);
    json.add("threads", total_.most_threads).add("switches", total_.switches);
    json.add("distinct_schedules", total_.distinct_schedules);
    json.add("unconfirmed_races", total_.unconfirmed_races);
    json.add("suppressed_races", total_.suppressed_races);
    json.add("instrumented", list_of(module_names(true)));
    json.add("not_instrumented", list_of(module_names(false)));
    json.add("warnings", list_of(worst.is == Verdict::Is::pass ? warnings_of(total_)
                                                               : std::vector<std::string>()));
    if (worst.is != Verdict::Is::pass) {
      json.add("kind", worst.kind).add("message", worst.message);
      if (worst.is == Verdict::Is::fail) json.add("replay", worst.replay).add("token", worst.token);
      if (!worst.test_case.empty()) json.add("test", worst.test_case);
      json.add("details", worst.details).add("output", worst.output);
    }
    print(json.text() + '\n');
  }

  void print_text(const Verdict& worst) const {
    if (worst.searched_again)
      print("The program has changed and the token no longer fits, so it was searched again.\n");
    if (settings_.replay.empty() || worst.searched_again) {
      print(fmt::format(
          "Ran {} schedules{}, {} steps, in {:.1f} s (seed {}).\n", total_.schedules,
          verdicts_.size() > 1 ? fmt::format(" of {} test cases", verdicts_.size()) : "",
          total_.steps, seconds_, settings_.plan.seed));
    }
    if (worst.is != Verdict::Is::pass) return print_finding(worst);
    print(fmt::format("{} distinct, with {} switches among at most {} thread{}.\n",
                      total_.distinct_schedules, total_.switches, total_.most_threads,
                      total_.most_threads == 1 ? "" : "s"));
    const auto others = module_names(false);
    print(fmt::format(
        "Instrumented: {}.{}\n", fmt::join(module_names(true), ", "),
        others.empty() ? "" : fmt::format(" Not instrumented: {}.", fmt::join(others, ", "))));
    if (total_.suppressed_races != 0)
      print(fmt::format("Suppressed races: {}.\n", total_.suppressed_races));
    for (const std::string& warning : warnings_of(total_)) print("Warning: " + warning + ".\n");
    print("No failure in the schedules sampled.\n");
  }

 private:
  void print_finding(const Verdict& verdict) const {
    print(headline_of(verdict) + '\n');
    for (const std::string& part :
         {verdict.details, verdict.table,
          verdict.output.empty() ? "" : "The program's output in this run:\n" + verdict.output,
          verdict.replay.empty() ? "" : command_of(verdict, settings_) + '\n'}) {
      if (!part.empty()) print('\n' + part);
    }
  }

  const std::vector<Verdict>& verdicts_;
  const double seconds_;
  const Settings& settings_;
  Counts total_;
};

}  // namespace

Verdict verdict_of(const Search::Result& result, const std::string& test_case, const Counts& counts,
                   const Settings& settings) {
  Verdict verdict{test_case, Verdict::Is::pass, counts, result.searched_again};
  if (!result.failure && counts.schedules != 0) return verdict;
  const kernel::Failure failure =
      result.failure.value_or(kernel::Failure{std::string(unfinished), "no schedule was run"});
  verdict.kind = failure.kind;
  verdict.is = failure.kind == unsupported  ? Verdict::Is::unsupported
               : failure.kind == unfinished ? Verdict::Is::unfinished
                                            : Verdict::Is::fail;
  const std::size_t line_end = std::min(failure.message.find('\n'), failure.message.size());
  verdict.message = failure.message.substr(0, line_end);
  verdict.details = failure.message.substr(std::min(line_end + 1, failure.message.size()));
  verdict.token = result.unrepeatable_token;
  verdict.replay = replay_of(verdict.token, settings);
  if (result.run) add_report(verdict, *result.run, settings);
  return verdict;
}

int print_verdicts(const std::vector<Verdict>& verdicts, double seconds, const Settings& settings) {
  const Verdict& worst = verdicts.back();
  if (worst.is == Verdict::Is::unsupported)
    throw check::InputError(worst.message + '\n' + worst.details);
  const Printer printer(verdicts, seconds, settings);
  settings.json ? printer.print_json(worst) : printer.print_text(worst);
  return static_cast<int>(worst.is);
}

}  // namespace lockstep::explore
