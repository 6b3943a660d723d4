// Mutants that force a condition, shift a comparison or drop a call.
#include <fmt/format.h>

#include <map>
#include <set>
#include <utility>

#include "faults/mutants/mutated_file.hpp"
#include "faults/mutants/switch.hpp"

namespace lockstep::mutants {
namespace {

class ConditionsAndCalls {
 public:
  explicit ConditionsAndCalls(MutatedFile& file) : file_(file), t_(file.tokens) {}

  void mutate(std::size_t i) {
    if (t_[i].is_one_of({"if", "while", "for"})) {
      statement_condition(i);
    } else if (t_[i].has_spaces_round && t_[i].partner == i && !t_[i].is_word()) {
      at_operator(i);
    } else if (starts_statement(i)) {
      call_statement(i);
    }
  }

 private:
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
      if (is_for) return;  // Its header has no place for a test after the declaration.
      // A declaration stays as it is, and its variable becomes the condition.
      const std::string test = fmt::format("{}{}))", force_call(span, true, true), t_[i - 1].text);
      const bool is_loop = t_[keyword].text == "while";
      file_.wrap(span, is_loop ? "true) if (" : "",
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
      const int mutant = file_.add(span, shift->second.second);
      file_.wrap(span, fmt::format("::lockstep::mutants::{}({}, ", shift->second.first, mutant),
                 ")",
                 /*is_innermost=*/true);
      file_.wrap({i, i}, "/*", "*/,");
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
    if (t_[first + 2].text == "*" && t_[first + 5].text == "(") return;  // `Result (*name)(...)`
    std::size_t i = t_[first].partner + 1;
    if (t_[first + 1].text == "void") ++i;
    while (t_[i].partner > i || t_[i].is_one_of({"::", ".", "->"})) {
      if (t_[i].text == "{") return;
      i = t_[i].partner > i ? t_[i].partner + 1 : i + 2;
    }
    if (t_[i].text != ";" || t_[i - 1].text != ")") return;
    const Span span{first, i - 1};
    file_.wrap(
        span,
        fmt::format("(::lockstep::mutants::is_on({}) ? void() : void(", file_.add(span, "nothing")),
        "))");
  }

  void condition(Span span, bool to_true, bool to_false) {
    if (conditions_.insert(span).second)
      file_.wrap(span, force_call(span, to_true, to_false), "))");
  }

  std::string force_call(Span span, bool to_true, bool to_false) {
    const int first = to_true ? file_.add(span, "true") : none;
    const int second = to_false ? file_.add(span, "false") : none;
    return fmt::format("::lockstep::mutants::force({}, {}, static_cast<bool>(", first, second);
  }

  MutatedFile& file_;
  const std::vector<Token>& t_;
  std::set<Span> conditions_;
};

}  // namespace

void change_conditions_and_drop_calls(MutatedFile& file) {
  ConditionsAndCalls changes(file);
  for (const std::size_t place : file.places()) changes.mutate(place);
}

}  // namespace lockstep::mutants
