#include "conform/report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "support/json.hpp"
#include "support/junit.hpp"
#include "support/text.hpp"

namespace lockstep::conform {
namespace {

std::string_view name(Verdict verdict) {
  constexpr std::array<std::string_view, 9> names{
      "pass", "fail", "skipped", "known", "gone", "differs", "error", "lacking", "unfinished"};
  return names[static_cast<std::size_t>(verdict)];
}

auto count(const std::vector<Row>& rows, Verdict verdict) {
  return std::ranges::count(rows, verdict, &Row::verdict);
}

std::string outcome(const Row& row) {
  if (row.transcript.empty()) return row.outcome;
  return (row.promise.empty() ? "differs from the JDK" : row.promise) + ": " + row.outcome;
}

std::string story(const Row& row) {
  std::string text = fmt::format("{}: {}.\n", row.name, outcome(row));
  if (row.transcript.empty()) return text;
  if (!row.scenario.empty()) text += row.scenario + '\n';
  text += fmt::format("    {}\nLook at: {}.\n", fmt::join(row.transcript, "\n    "), row.guards);
  if (!row.replay.empty()) {
    text += fmt::format("To run only this schedule, add: --replay {}\n", row.replay);
  } else if (!row.saved.empty())
    text += fmt::format("To run it again, add: --scenario {}\n", check::shell_words({row.saved}));
  return text;
}

}  // namespace

bool Report::any_fails() const { return std::ranges::any_of(rows, &Row::is_bad); }

bool Report::ran_nothing() const {
  return std::ranges::all_of(
      rows, [](const Row& row) { return row.runs == 0 || row.verdict == Verdict::skipped; });
}

bool Report::is_unfinished() const {
  return ran_nothing() || count(rows, Verdict::unfinished) != 0;
}

std::string Report::text() const {
  std::string text = fmt::format("{:<31}{:<9}outcome\n", "case", "verdict");
  for (const Row& row : rows)
    text += fmt::format("{:<31}{:<8} {}\n", row.name, name(row.verdict), outcome(row));
  for (const Row& row : rows) {
    if (row.is_bad() || (!row.transcript.empty() && rows.size() == 1)) text += '\n' + story(row);
  }
  const auto broke = std::ranges::count_if(
      rows, [](const Row& row) { return row.verdict == Verdict::fail && !row.promise.empty(); });
  return text + fmt::format(
                    "\n{} passed, {} broke a promise, {} differ from the JDK, {} known faults, {} "
                    "known faults gone, {} skipped, in "
                    "{:.1f} s (seed {}).\n{}",
                    count(rows, Verdict::pass), broke,
                    count(rows, Verdict::fail) - broke + count(rows, Verdict::differs),
                    count(rows, Verdict::known), count(rows, Verdict::gone),
                    count(rows, Verdict::skipped) + count(rows, Verdict::lacking), seconds, seed,
                    ran_nothing() ? "Nothing ran, so nothing has passed.\n" : "");
}

std::string Report::json() const {
  Json cases = Json::array();
  for (const Row& row : rows) {
    Json json{{"name", row.name}, {"verdict", name(row.verdict)}};
    json.update({{"outcome", outcome(row)}, {"runs", row.runs}});
    if (!row.promise.empty()) json["promise"] = row.promise;
    if (!row.replay.empty()) json["replay"] = row.replay;
    if (!row.saved.empty()) json["saved"] = row.saved;
    if (!row.transcript.empty()) {
      json.update({{"guards", row.guards}, {"transcript", row.transcript}});
    }
    cases.push_back(json);
  }
  Json json{{"verdict", any_fails()       ? "fail"
                        : is_unfinished() ? "unfinished"
                                          : "pass"},
            {"seed", seed},
            {"seconds", seconds},
            {"cases", cases}};
  return json_text(json) + '\n';
}

std::string Report::junit() const {
  using Result = check::JunitCase::Result;
  std::vector<check::JunitCase> cases;
  for (const Row& row : rows) {
    check::JunitCase& one = cases.emplace_back(check::JunitCase{"conform", row.name});
    if (row.is_bad()) {
      one = {one.group, one.name, Result::failed, outcome(row), story(row)};
    } else if (row.verdict == Verdict::error || row.verdict == Verdict::unfinished) {
      one = {one.group, one.name, Result::error, row.outcome};
    } else if (row.verdict != Verdict::pass) {
      one = {one.group, one.name, Result::skipped,
             fmt::format("{}: {}", name(row.verdict), outcome(row))};
    }
  }
  return check::junit_xml("lockstep conform", cases, seconds);
}

}  // namespace lockstep::conform
