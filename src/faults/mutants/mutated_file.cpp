#include "faults/mutants/mutated_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <regex>
#include <utility>

namespace lockstep::mutants {

MutatedFile::MutatedFile(std::filesystem::path name, const std::string& source,
                         std::vector<std::string>& list)
    : file(std::move(name)),
      code(check::without_comments(source)),
      tokens(tokenise(code)),
      source_(source),
      list_(list) {}

std::vector<std::size_t> MutatedFile::places() const {
  std::vector<std::size_t> all;
  for (std::size_t i = 1; i + 1 < tokens.size(); ++i) {
    if (const std::size_t last = end_of_skipped(i); last != 0) {
      i = last;
    } else {
      all.push_back(i);
    }
  }
  return all;
}

bool MutatedFile::reports_to_checker(std::size_t token) const {
  return tokens[token].text == "observe" ||
         (tokens[token].text == "report" &&
          tokens[token + 2].is_one_of({"EventKind", "kind", "seen", "first_task"}));
}

/// Zero if `i` begins nothing that is skipped.
std::size_t MutatedFile::end_of_skipped(std::size_t i) const {
  const auto& t = tokens;
  if (t[i].text == "P" && t[i + 2].text == "observe") return t[i + 3].partner;
  if (reports_to_checker(i) ||
      t[i].is_one_of({"requires", "template", "noexcept", "static_assert"}))
    return t[i + 1].partner > i + 1 ? t[i + 1].partner : 0;
  if (t[i].text == "if" && t[i + 1].text == "constexpr") return t[i + 2].partner;
  if (t[i].text == "consteval") {
    while (!t[i].is_one_of({"{", ";"})) ++i;
    return t[i].partner;
  }
  const bool is_constant = t[i].text == "constexpr" && t[i + 3].is_one_of({"=", "{"});
  if (!is_constant && !t[i].is_one_of({"concept", "using"})) return 0;
  while (t[i].text != ";") i = std::max(i, t[i].partner) + 1;
  return i;
}

std::string MutatedFile::on_one_line(Span span) const {
  static const std::regex spaces(R"(\s+)");
  const std::size_t at = tokens[span.first].at;
  return std::regex_replace(code.substr(at, tokens[span.last].end() - at), spaces, " ");
}

int MutatedFile::add(Span span, std::string_view change) {
  std::string name =
      fmt::format("{}: {:.60} => {}", file.filename().string(), on_one_line(span), change);
  if (const int earlier = repeats_[name]++; earlier > 0) name += fmt::format(" ({})", earlier + 1);
  const auto line =
      1 + std::ranges::count(std::string_view(code).substr(0, tokens[span.first].at), '\n');
  list_.push_back(fmt::format("    {{{:?}, {}, {:?}}},\n", file.string(), line, name));
  return static_cast<int>(list_.size() - 1);
}

void MutatedFile::wrap(Span span, std::string before, std::string after, bool is_innermost) {
  const auto rank =
      static_cast<std::ptrdiff_t>(2 * (span.last - span.first + 1)) - (is_innermost ? 1 : 0);
  insertions_.push_back({tokens[span.first].at, -rank, std::move(before)});
  insertions_.push_back({tokens[span.last].end(), rank, std::move(after)});
}

std::string MutatedFile::text() const {
  return "#include \"faults/mutants/switch.hpp\"\n#line 1\n" +
         check::with_insertions(source_, insertions_);
}

}  // namespace lockstep::mutants
