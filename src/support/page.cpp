// Fills page.html with one run. All text is escaped here; the page's script builds no markup.
#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "support/page.hpp"
#include "support/text.hpp"

namespace lockstep::check {
namespace {

using kernel::Row;

constexpr std::string_view outline =
#include "page.inc"
    ;

/// The lines round each step's own.
class Excerpts {
 public:
  explicit Excerpts(const Page& page) : page_(page) {}

  /// Empty if it has been given before, or the row has no source.
  std::string markup(const Row& row) {
    const auto [file, is_new] = files_.try_emplace(row.file);
    std::ifstream source(is_new ? page_.source_file(row) : "");
    for (std::string line; std::getline(source, line);) file->second.push_back(line);
    if (file->second.empty() || !given_.insert(row.source()).second) return "";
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
  const Page& page_;
  std::map<std::string, std::vector<std::string>> files_;
  std::set<std::string> given_;
};

std::string steps_as_html(const Page& page, const std::vector<Row>& rows) {
  std::set<kernel::ThreadId> lanes;
  for (const Row& row : rows) lanes.insert(row.thread);
  std::string text = "<thead><tr><th>#</th>";
  for (const auto lane : lanes) text += "<th>" + escape_markup(page.trace.threads[lane]) + "</th>";
  text += "<th>source</th>";
  for (const auto& column : page.trace.columns) text += "<th>" + column.heading + "</th>";
  text += "</tr></thead>\n<tbody>\n";

  const Row* before = rows.data();
  for (const Row& row : rows) {
    text +=
        fmt::format(R"(<tr data-step="{}" data-stack="{}"><td>{}</td>)",
                    escape_markup(row.source()), escape_markup(row.stack), &row - rows.data() + 1);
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
      text += cell(row.state[i] != before->state[i], escape_markup(row.state[i]));
    text += "</tr>\n";
    before = &row;
  }
  if (page.failed) {
    text += fmt::format(
        "<tr data-step=\"\" class=violation><td>&#10007;</td><td colspan={}>{}</td></tr>\n",
        lanes.size() + 1 + page.trace.columns.size(), escape_markup(page.headline));
  }
  return text + "</tbody>";
}

}  // namespace

std::string fill_page(const Page& page) {
  const std::vector<Row> rows = page.trace.digest();
  Excerpts excerpts(page);
  std::string code;
  for (const Row& row : rows) code += excerpts.markup(row);
  const std::map<std::string_view, std::string> slots{
      {"headline", escape_markup(page.headline)},
      {"about", escape_markup(page.about)},
      {"side_title", escape_markup(page.side_title)},
      {"side_text", escape_markup(page.side_text)},
      {"command", escape_markup(page.command)},
      {"table", steps_as_html(page, rows)},
      {"code", code}};

  // One pass, so that a slot's name inside a user's text is left alone.
  std::string html;
  std::size_t done = 0;
  for (std::size_t open = 0; (open = outline.find("{{", done)) != std::string_view::npos;) {
    const std::size_t close = outline.find("}}", open);
    html.append(outline, done, open - done)
        .append(slots.at(outline.substr(open + 2, close - open - 2)));
    done = close + 2;
  }
  return html.append(outline, done);
}

}  // namespace lockstep::check
