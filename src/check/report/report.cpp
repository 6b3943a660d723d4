#include "check/report/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <span>

#include "model/promises.hpp"
#include "support/page.hpp"

namespace lockstep::check {
namespace {

std::string counts(std::span<const std::string_view> names, std::span<const std::uint64_t> counts) {
  constexpr std::size_t columns = 3;
  const std::size_t rows = (names.size() + columns - 1) / columns;
  std::string text;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t i = row; i < names.size(); i += rows) {
      const bool is_last = i + rows >= names.size();
      text +=
          fmt::format(" {:>{}} {:<{}}", counts[i], i == row ? 8 : 7, names[i], is_last ? 0 : 25);
    }
    text += '\n';
  }
  return text;
}

}  // namespace

std::string headline(const RunResult& result) {
  if (const auto& failure = result.failure) {
    const bool is_promise = std::ranges::count(model::promise_names, failure->kind) != 0;
    return fmt::format("{}{}: {}.", is_promise ? "Broken promise " : "Failure ", failure->kind,
                       failure->message);
  }
  if (!result.blocked.empty()) return "The scenario blocks on itself: " + result.blocked + '.';
  return "Every promise holds in this run.";
}

std::string text_report(const Replayed& replayed, const std::string& program, bool every_step) {
  const auto& trace = replayed.trace;
  const std::string table = every_step
                                ? trace.text(trace.rows, std::numeric_limits<std::size_t>::max())
                                : trace.text(trace.digest(), 100);
  return fmt::format("{}\n\n{}\n\n{}\n{} replay {}\n", headline(replayed.result),
                     to_json(replayed.run.scenario), table, program, to_token(replayed.run));
}

std::string html_report(const Replayed& replayed, const std::string& program,
                        const std::filesystem::path& source) {
  // A row names the header that was compiled, which may be a copy with bugs, on another machine.
  const auto source_file = [&](const kernel::Row& row) {
    constexpr std::string_view library = "/lockstep/";
    const std::size_t at = row.file.rfind(library);
    return at == std::string::npos ? std::filesystem::path()
                                   : source / row.file.substr(at + library.size());
  };
  const std::string& bug = replayed.run.bug;
  return fill_page({.headline = headline(replayed.result),
                    .about = bug.empty()
                                 ? "The executor as shipped."
                                 : "With the bug " + bug + "; the source is shown without it.",
                    .side_title = "Scenario",
                    .side_text = to_json(replayed.run.scenario),
                    .command = program + " replay " + to_token(replayed.run),
                    .trace = replayed.trace,
                    .failed = replayed.result.failure.has_value(),
                    .source_file = source_file});
}

std::string coverage_report(const Coverage& coverage) {
  return "Transitions of the model:\n" + counts(model::transition_names, coverage.transitions) +
         "Guards that made a difference:\n" + counts(guard_names(), coverage.guards()) +
         fmt::format("Rows of the table taken: {} of {}\n",
                     std::ranges::count_if(coverage.rows, [](std::uint64_t n) { return n != 0; }),
                     table::Table::shipped().rows.size());
}

}  // namespace lockstep::check
