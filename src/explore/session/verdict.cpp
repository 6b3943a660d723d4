#include "explore/session/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "explore/execution/debugger.hpp"
#include "explore/host/streams.hpp"
#include "explore/report/causes.hpp"
#include "explore/report/fingerprint.hpp"
#include "explore/report/names.hpp"
#include "explore/report/report.hpp"
#include "support/input_error.hpp"
#include "support/page.hpp"
#include "support/text.hpp"
#include "support/text_file.hpp"

namespace lockstep::explore {
namespace {

namespace fs = std::filesystem;

/// What `--replay` is to be given.
std::string replay_of(const std::string& token, const std::string& test_case,
                      const Settings& settings) {
  constexpr std::size_t longest_schedule = 160;
  if (token.size() <= longest_schedule + test_case.size()) return token;
  const std::string name = fmt::format("lockstep-{:016x}.token", std::hash<std::string>()(token));
  std::error_code absent;
  for (const fs::path& folder : {fs::path(settings.failures), fs::temp_directory_path(absent)}) {
    if (!folder.empty() && try_to_write(folder / name, token + '\n'))
      return fs::absolute(folder / name);
  }
  return token;
}

void add_report(Verdict& verdict, const FailingRun& failing, const Settings& settings) {
  kernel::Outcome shown;
  bool is_first = true;
  const Story story = tell_with_stacks([&](Story& to_fill) {
    to_fill.stops_debugger = std::exchange(is_first, false) && is_under_debugger();
    verdict.output = output_of([&] { shown = tell(failing, to_fill); });
  });
  const auto failure = shown.failure.value_or(kernel::Failure{verdict.kind, verdict.message});
  const Report report = make_report(failure, story, settings.all_steps);
  verdict.fingerprint = fingerprint_of(failure, story, verdict.test_case);
  verdict.stacks = json_text(report.stacks);
  verdict.message = report.message;
  verdict.details = report.details;
  verdict.table = report.trace.text(report.trace.rows, SIZE_MAX);
  verdict.token = Token{verdict.test_case, failing.options, failing.outcome.recording}.text();
  verdict.replay = replay_of(verdict.token, verdict.test_case, settings);
  if (settings.html.empty() && settings.failures.empty()) return;
  verdict.page =
      check::fill_page({.headline = verdict.headline(),
                        .about = "",
                        .side_title = "Details",
                        .side_text = verdict.details + verdict.output,
                        .command = verdict.command(settings),
                        .trace = report.trace,
                        .failed = true,
                        .source_file = [](const kernel::Row& row) { return fs::path(row.file); }});
  if (settings.failures.empty()) return;
  // Two cases may fail on the same events.
  const std::size_t number =
      failing.outcome.recording.fingerprint ^
      (verdict.test_case.empty() ? 0 : std::hash<std::string>()(verdict.test_case) >> 39U);
  try_to_write(fs::path(settings.failures) / fmt::format("{}-{:07x}.html", verdict.kind, number),
               verdict.page);
}

void add_functions(Verdict& verdict, const Search& search) {
  const Symbols symbols(modules());
  std::set<std::string> alone;
  std::set<std::string> beside_others;
  for (const auto& [code, is_beside_others] : search.code_reached) {
    for (const Frame& frame : symbols.frames({code})) {
      if (frame.is_users())
        (is_beside_others ? beside_others : alone).insert(name_with_file(frame));
    }
  }
  verdict.functions_alone.assign(alone.begin(), alone.end());
  verdict.functions_beside_others.assign(beside_others.begin(), beside_others.end());
}

}  // namespace

void Verdict::add(const Verdict& later) {
  counts += later.counts;
  if (later.is > Is::pass) later_findings.push_back(later);
  for (const auto list :
       {&Verdict::known_findings, &Verdict::functions_alone, &Verdict::functions_beside_others})
    std::ranges::copy(later.*list, std::back_inserter(this->*list));
}

bool try_to_write(const std::string& path, const std::string& text) try {
  check::write_file(path, text);
  return true;
} catch (const check::InputError& error) {
  print(fmt::format("lockstep: {}\n", error.what()), /*is_error=*/true);
  return false;
}

std::string Finding::headline() const {
  return fmt::format("{}{}{}: {}.", kind, test_case.empty() ? "" : " in ", test_case, message);
}

std::string Finding::command(const Settings& settings) const {
  return settings.before_token + check::shell_words({replay}) + ' ' + settings.after_token;
}

Verdict verdict_of(const Search::Result& result, const std::string& test_case, const Search* search,
                   const Settings& settings) {
  if (result.is_skipped) return {{test_case}, Verdict::Is::skipped};
  const Counts counts = search != nullptr ? search->counts() : Counts();
  Verdict verdict{{test_case}, Verdict::Is::pass, counts, result.searched_again};
  if (search != nullptr) verdict.known_findings = search->known_that_were_met.all();
  if (search != nullptr && settings.lists_functions) add_functions(verdict, *search);
  if (!result.failure && counts.schedules != 0) return verdict;
  const kernel::Failure failure =
      result.failure.value_or(kernel::Failure{std::string(unfinished), "no schedule was run"});
  verdict.kind = failure.kind;
  if (counts.completeness.finished) verdict.counts.completeness = {false, 0, std::nullopt};
  verdict.is = failure.kind == unsupported  ? Verdict::Is::unsupported
               : failure.kind == unfinished ? Verdict::Is::unfinished
                                            : Verdict::Is::fail;
  const std::size_t line_end = std::min(failure.message.find('\n'), failure.message.size());
  verdict.message = failure.message.substr(0, line_end);
  verdict.details = failure.message.substr(std::min(line_end + 1, failure.message.size()));
  verdict.token = result.unrepeatable_token;
  verdict.replay = replay_of(verdict.token, test_case, settings);
  if (result.run) add_report(verdict, *result.run, settings);
  return verdict;
}

}  // namespace lockstep::explore
