#include "conform/report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "report/markup.hpp"
#include "support/json_output.hpp"

namespace lockstep::conform {
namespace {

std::string_view name(Verdict verdict) {
  constexpr std::array<std::string_view, 5> names{"pass", "fail", "skipped", "known", "gone"};
  return names[static_cast<std::size_t>(verdict)];
}

auto count(const std::vector<Row>& rows, Verdict verdict) {
  return std::ranges::count(rows, verdict, &Row::verdict);
}

std::string story(const Row& row) {
  if (row.verdict == Verdict::gone) return fmt::format("{}: {}.\n", row.name, row.outcome);
  return fmt::format("{}: {}.\n    {}\nLook at: {}.\n", row.name, row.outcome,
                     fmt::join(row.transcript, "\n    "), row.guards);
}

}  // namespace

bool Report::passes() const { return std::ranges::none_of(rows, &Row::is_bad); }

std::string Report::text() const {
  std::string text = fmt::format("{:<28}{:<9}outcome\n", "case", "verdict");
  for (const Row& row : rows)
    text += fmt::format("{:<28}{:<9}{}\n", row.name, name(row.verdict), row.outcome);
  for (const Row& row : rows) {
    if (row.is_bad() || (row.verdict == Verdict::known && rows.size() == 1))
      text += '\n' + story(row);
  }
  return text + fmt::format(
                    "\n{} passed, {} failed, {} known faults, {} known faults gone, {} skipped, in "
                    "{:.1f} s (seed {}).\n",
                    count(rows, Verdict::pass), count(rows, Verdict::fail),
                    count(rows, Verdict::known), count(rows, Verdict::gone),
                    count(rows, Verdict::skipped), seconds, seed);
}

std::string Report::json() const {
  using check::JsonValue;
  JsonValue cases = JsonValue::list();
  for (const Row& row : rows) {
    JsonValue json = JsonValue::object().add("name", row.name).add("verdict", name(row.verdict));
    json.add("outcome", row.outcome).add("runs", row.runs);
    if (!row.transcript.empty()) {
      JsonValue lines = JsonValue::list();
      for (const std::string& line : row.transcript) lines.add(line);
      json.add("guards", row.guards).add("transcript", lines);
    }
    cases.add(json);
  }
  JsonValue json = JsonValue::object().add("verdict", passes() ? "pass" : "fail").add("seed", seed);
  return json.add("seconds", seconds).add("cases", cases).text() + '\n';
}

std::string Report::junit() const {
  using check::escape_markup;
  std::string xml = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<testsuite name=\"lockstep conform\" tests=\"{}\" failures=\"{}\" skipped=\"{}\" "
      "time=\"{:.3f}\">\n",
      rows.size(), std::ranges::count_if(rows, &Row::is_bad),
      count(rows, Verdict::skipped) + count(rows, Verdict::known), seconds);
  for (const Row& row : rows) {
    xml += fmt::format(R"(  <testcase classname="conform" name="{}">)", row.name);
    if (row.is_bad()) {
      xml += fmt::format("<failure message=\"{}\">{}</failure>", escape_markup(row.outcome),
                         escape_markup(story(row)));
    } else if (row.verdict != Verdict::pass) {
      xml += fmt::format("<skipped message=\"{}: {}\"/>", name(row.verdict),
                         escape_markup(row.outcome));
    }
    xml += "</testcase>\n";
  }
  return xml + "</testsuite>\n";
}

}  // namespace lockstep::conform
