// Fills page.html with one run. All text is escaped here; the page's script builds no markup.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "report/markup.hpp"
#include "report/report.hpp"

namespace lockstep::check {
namespace {

using kernel::Row;

constexpr std::string_view page =
#include "page.inc"
    ;

/// The lines round each step's own, from the library's headers.
class Excerpts {
 public:
  explicit Excerpts(const std::filesystem::path& folder) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
      const std::filesystem::path& file = entry.path();
      if (file.extension() != ".hpp") continue;
      std::istringstream text(read_file(file));
      auto& lines = files_[file.filename()];
      for (std::string line; std::getline(text, line);) lines.push_back(line);
    }
  }

  /// Empty if it has been given before, or the row is not from the library.
  std::string markup(const Row& row) {
    const auto file = files_.find(std::filesystem::path(row.file).filename());
    if (file == files_.end() || !given_.insert(row.source()).second) return "";
    constexpr std::size_t around = 4;
    const std::size_t last = std::min(row.line + around, file->second.size());
    std::string text;
    for (std::size_t line = std::max<std::size_t>(row.line, around + 1) - around; line <= last;
         ++line) {
      const std::string shown =
          fmt::format("{:>4}  {}", line, escape_markup(file->second[line - 1]));
      text += (line == row.line ? "<mark>" + shown + "</mark>" : shown) + '\n';
    }
    return fmt::format("<pre hidden data-source=\"{}\">{}</pre>\n", escape_markup(row.source()),
                       text);
  }

 private:
  std::map<std::string, std::vector<std::string>> files_;
  std::set<std::string> given_;
};

std::string table(const Replayed& replayed, const std::vector<Row>& rows) {
  std::set<kernel::ThreadId> lanes;
  for (const Row& row : rows) lanes.insert(row.thread);
  std::string text = "<thead><tr><th>#</th>";
  for (const auto lane : lanes)
    text += "<th>" + escape_markup(replayed.trace.threads[lane]) + "</th>";
  text += "<th>source</th>";
  for (const auto& column : replayed.trace.columns) text += "<th>" + column.heading + "</th>";
  text += "</tr></thead>\n<tbody>\n";

  const Row* before = rows.data();
  for (const Row& row : rows) {
    text += fmt::format("<tr data-step=\"{}\"><td>{}</td>", escape_markup(row.source()),
                        &row - rows.data() + 1);
    for (const auto lane : lanes) {
      text += lane == row.thread
                  ? "<td class=lane><span>" + escape_markup(row.text) + "</span></td>"
                  : "<td class=lane></td>";
    }
    const auto cell = [](bool changed, const auto& value) {
      return fmt::format("<td{}>{}</td>", changed ? " class=changed" : "", value);
    };
    text += cell(false, escape_markup(row.source()));
    for (std::size_t i = 0; i < row.state.size(); ++i)
      text += cell(row.state[i] != before->state[i], row.state[i]);
    text += "</tr>\n";
    before = &row;
  }
  if (replayed.result.failure) {
    text += fmt::format(
        "<tr data-step=\"\" class=violation><td>&#10007;</td><td colspan={}>{}</td></tr>\n",
        lanes.size() + 1 + replayed.trace.columns.size(), escape_markup(headline(replayed.result)));
  }
  return text + "</tbody>";
}

}  // namespace

std::string html_report(const Replayed& replayed, const std::string& program,
                        const std::filesystem::path& source) {
  const std::vector<Row> rows = replayed.trace.digest();
  Excerpts excerpts(source);
  std::string code;
  for (const Row& row : rows) code += excerpts.markup(row);
  const std::string& bug = replayed.run.bug;
  const std::map<std::string_view, std::string> slots{
      {"headline", escape_markup(headline(replayed.result))},
      {"executor",
       bug.empty() ? "The executor as shipped."
                   : "With the bug " + escape_markup(bug) + "; the source is shown without it."},
      {"scenario", escape_markup(to_json(replayed.run.scenario))},
      {"command", escape_markup(program + " replay " + to_token(replayed.run))},
      {"table", table(replayed, rows)},
      {"code", code}};

  // One pass, so that a slot's name inside a user's text is left alone.
  std::string html;
  std::size_t done = 0;
  for (std::size_t open = 0; (open = page.find("{{", done)) != std::string_view::npos;) {
    const std::size_t close = page.find("}}", open);
    html.append(page, done, open - done).append(slots.at(page.substr(open + 2, close - open - 2)));
    done = close + 2;
  }
  return html.append(page, done);
}

}  // namespace lockstep::check
