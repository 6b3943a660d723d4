// Writes a copy of the library with every mutant in it, each behind a run-time switch, and their
// list.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>
#include <utility>

#include "catalogue/source_text.hpp"
#include "mutants/switch.hpp"
#include "mutants/tokens.hpp"
#include "support/input_error.hpp"
#include "support/text_file.hpp"

namespace lockstep::mutants {
namespace {

namespace fs = std::filesystem;

/// The tokens from `first` to `last`, both included.
struct Span {
  std::size_t first, last;
  auto operator<=>(const Span&) const = default;
};

class Mutator {
 public:
  Mutator(fs::path file, const std::string& source, std::vector<std::string>& list)
      : file_(std::move(file)),
        source_(source),
        code_(check::without_comments(source)),
        t_(tokenise(code_)),
        list_(list) {}

  std::string run() {
    for (std::size_t i = 1; i + 1 < t_.size(); ++i) {
      if (const std::size_t last = end_of_skipped(i); last != 0) {
        i = last;
      } else if (t_[i].is_one_of({"if", "while", "for"})) {
        statement_condition(i);
      } else if (t_[i].has_spaces_round && t_[i].partner == i && !t_[i].is_word()) {
        at_operator(i);
      } else if (starts_statement(i)) {
        call_statement(i);
      }
    }
    return "#include \"mutants/switch.hpp\"\n#line 1\n" +
           check::with_insertions(source_, insertions_);
  }

 private:
  /// Skips what is settled at compile time, and reports to the checker, which the native platform
  /// ignores. Zero if `i` begins neither.
  [[nodiscard]] std::size_t end_of_skipped(std::size_t i) const {
    const bool is_report =
        t_[i].text == "observe" ||
        (t_[i].text == "report" && t_[i + 2].is_one_of({"EventKind", "kind", "seen"}));
    if (t_[i].text == "P" && t_[i + 2].text == "observe") return t_[i + 3].partner;
    if (is_report || t_[i].is_one_of({"requires", "template", "noexcept"}))
      return t_[i + 1].partner > i + 1 ? t_[i + 1].partner : 0;
    if (t_[i].text == "if" && t_[i + 1].text == "constexpr") return t_[i + 2].partner;
    const bool is_constant = t_[i].text == "constexpr" && t_[i + 3].is_one_of({"=", "{"});
    if (!is_constant && !t_[i].is_one_of({"concept", "using"})) return 0;
    while (t_[i].text != ";") i = std::max(i, t_[i].partner) + 1;
    return i;
  }

  void statement_condition(std::size_t keyword) {
    std::vector<std::size_t> bounds{keyword + 1};
    for (std::size_t i = keyword + 2; i < t_[keyword + 1].partner; i = t_[i].partner + 1) {
      if (t_[i].text == ";") bounds.push_back(i);
    }
    const bool is_for = t_[keyword].text == "for";
    if (!is_for) bounds.push_back(t_[keyword + 1].partner);
    if (is_for && bounds.size() != 3) return;
    const Span span{bounds[bounds.size() - 2] + 1, bounds.back() - 1};
    if (span.first > span.last) return;
    for (std::size_t i = span.first; i < span.last; i = t_[i].partner + 1) {
      if (t_[i].text != "=") continue;
      // A declaration stays as it is, and its variable becomes the condition.
      const std::string test = fmt::format("{}{}))", force_call(span, true, true), t_[i - 1].text);
      const bool is_loop = t_[keyword].text == "while";
      wrap(span, is_loop ? "true) if (" : "",
           is_loop ? "; !" + test + ") break; else if (true" : "; " + test);
      return;
    }
    condition(span, true, true);
  }

  void at_operator(std::size_t i) {
    const std::string& text = t_[i].text;
    if (text == "?") condition({extend(i, -1, {}), i - 1}, true, true);
    if (text == "&&" || text == "||") {
      // The other way, an operand decides the whole, which is a mutant already.
      const bool is_and = text == "&&";
      const auto operand = [&](int step) {
        return is_and ? extend(i, step, {"&&", "||"}) : extend(i, step, {"||"});
      };
      condition({operand(-1), i - 1}, is_and, !is_and);
      condition({i + 1, operand(1)}, is_and, !is_and);
    }
    static const std::map<std::string, std::pair<const char*, const char*>> shifts{
        {"<", {"less", "<="}},
        {">", {"greater", ">="}},
        {"<=", {"at_most", "<"}},
        {">=", {"at_least", ">"}}};
    if (!shifts.contains(text) && text != "==" && text != "!=") return;
    const Span span{extend(i, -1, {"&&", "||"}), extend(i, 1, {"&&", "||"})};
    if (const auto shift = shifts.find(text); shift != shifts.end()) {
      const int mutant = add(span, shift->second.second);
      wrap(span, fmt::format("::lockstep::mutants::{}({}, ", shift->second.first, mutant), ")",
           /*is_innermost=*/true);
      insertions_.push_back({t_[i].at, 0, "/*"});
      insertions_.push_back({t_[i].end(), 0, "*/,"});
    } else if (!t_[span.first - 1].is_one_of({"&&", "||"}) &&
               !t_[span.last + 1].is_one_of({"&&", "||"})) {
      condition(span, true, true);
    }
  }

  /// The far end of the operand on one side of `i`.
  [[nodiscard]] std::size_t extend(std::size_t i, int step,
                                   std::initializer_list<std::string_view> stops) const {
    for (;;) {
      const std::size_t next = step > 0 ? i + 1 : i - 1;
      const Token& token = t_[next];
      const bool leaves_brackets = step > 0 ? token.partner < next : token.partner > next;
      if (leaves_brackets || token.is_one_of(stops) ||
          token.is_one_of({",", ";", "?", ":", "=", "+=", "return"}))
        return i;
      i = token.partner;
    }
  }

  [[nodiscard]] bool starts_statement(std::size_t i) const {
    const Token& before = t_[i - 1];
    if (before.text != ")") return before.is_one_of({";", "{", "}", "else"});
    return t_[before.partner - 1].is_one_of({"if", "while", "for", "constexpr"});
  }

  void call_statement(std::size_t first) {
    if (t_[first].is_one_of({"return", "throw", "delete"}) ||
        (!t_[first].is_word() && t_[first].text != "("))
      return;
    if (t_[first + 1].text == ")") return;  // The call at the end of `[] { ... }()`.
    std::size_t i = t_[first].partner + 1;
    if (t_[first + 1].text == "void") ++i;
    while (t_[i].partner > i || t_[i].is_one_of({"::", ".", "->"})) {
      if (t_[i].text == "{") return;
      i = t_[i].partner > i ? t_[i].partner + 1 : i + 2;
    }
    if (t_[i].text != ";" || t_[i - 1].text != ")") return;
    const Span span{first, i - 1};
    wrap(span,
         fmt::format("(::lockstep::mutants::is_on({}) ? void() : void(", add(span, "nothing")),
         "))");
  }

  void condition(Span span, bool to_true, bool to_false) {
    if (conditions_.insert(span).second) wrap(span, force_call(span, to_true, to_false), "))");
  }

  std::string force_call(Span span, bool to_true, bool to_false) {
    const int first = to_true ? add(span, "true") : none;
    const int second = to_false ? add(span, "false") : none;
    return fmt::format("::lockstep::mutants::force({}, {}, static_cast<bool>(", first, second);
  }

  void wrap(Span span, std::string before, std::string after, bool is_innermost = false) {
    const auto rank =
        static_cast<std::ptrdiff_t>(2 * (span.last - span.first + 1)) - (is_innermost ? 1 : 0);
    insertions_.push_back({t_[span.first].at, -rank, std::move(before)});
    insertions_.push_back({t_[span.last].end(), rank, std::move(after)});
  }

  int add(Span span, std::string_view change) {
    static const std::regex spaces(R"(\s+)");
    const std::size_t at = t_[span.first].at;
    const std::string code =
        std::regex_replace(code_.substr(at, t_[span.last].end() - at), spaces, " ");
    std::string name = fmt::format("{}: {:.60} => {}", file_.filename().string(), code, change);
    if (const int earlier = repeats_[name]++; earlier > 0)
      name += fmt::format(" ({})", earlier + 1);
    const auto line = 1 + std::ranges::count(std::string_view(code_).substr(0, at), '\n');
    list_.push_back(fmt::format("    {{{:?}, {}, {:?}}},\n", file_.string(), line, name));
    return static_cast<int>(list_.size() - 1);
  }

  const fs::path file_;
  const std::string source_;
  const std::string code_;
  const std::vector<Token> t_;
  std::vector<std::string>& list_;
  std::vector<check::Insertion> insertions_;
  std::set<Span> conditions_;
  std::map<std::string, int> repeats_;
};

void mutate_all(const fs::path& library, const fs::path& copy) {
  std::vector<std::string> list;
  for (const fs::path& file : check::headers_in(library)) {
    check::update_file(copy / "lockstep" / file,
                       Mutator(file, check::read_file(library / file), list).run());
  }
  if (list.size() > most_mutants) throw check::InputError("raise most_mutants in switch.hpp");
  std::string text =
      "#include \"mutants/mutant.hpp\"\n\nstatic constexpr lockstep::mutants::Mutant all[] = {\n";
  for (const std::string& entry : list) text += entry;
  check::update_file(copy / "list.cpp", text +
                                            "};\n\nstd::span<const lockstep::mutants::Mutant> "
                                            "lockstep::mutants::all_mutants() { return all; }\n");
}

}  // namespace
}  // namespace lockstep::mutants

int main(int argc, char** argv) try {
  if (argc != 3) throw lockstep::check::InputError("usage: lockstep-mutate LIBRARY COPY");
  lockstep::mutants::mutate_all(argv[1], argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
