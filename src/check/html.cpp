// Fills page.html with one run. All text is escaped here; the page's script builds no markup.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "check/report.hpp"

namespace lockstep::check {
namespace {

using sim::detail::Row;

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
  std::set<sim::detail::ThreadId> lanes;
  for (const Row& row : rows) lanes.insert(row.thread);
  std::string text = "<thead><tr><th>#</th>";
  for (const auto lane : lanes)
    text += "<th>" + escape_markup(replayed.trace.threads[lane]) + "</th>";
  text += "<th>source</th><th>state</th><th>count</th><th>queue</th></tr></thead>\n<tbody>\n";

  sim::detail::PoolState before;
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
    text += cell(false, escape_markup(row.source())) +
            cell(row.pool.run_state != before.run_state, to_string(row.pool.run_state)) +
            cell(row.pool.count != before.count, row.pool.count) +
            cell(row.pool.queued != before.queued, row.pool.queued) + "</tr>\n";
    before = row.pool;
  }
  if (replayed.result.failure) {
    text += fmt::format(
        "<tr data-step=\"\" class=violation><td>&#10007;</td><td colspan={}>{}</td></tr>\n",
        lanes.size() + 4, escape_markup(replayed.headline()));
  }
  return text + "</tbody>";
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      escaped += fmt::format("&#{};", int{c});
    } else {
      // XML has no way to write the other control characters.
      escaped += static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t' ? '?' : c;
    }
  }
  return escaped;
}

std::string html_report(const Replayed& replayed, const std::string& program,
                        const std::filesystem::path& source) {
  const std::vector<Row> rows = replayed.trace.digest();
  Excerpts excerpts(source);
  std::string code;
  for (const Row& row : rows) code += excerpts.markup(row);
  const std::string& bug = replayed.run.bug;
  const std::map<std::string_view, std::string> slots{
      {"headline", escape_markup(replayed.headline())},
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
