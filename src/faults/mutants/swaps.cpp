// Mutants that swap two neighbouring statements.
#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "faults/mutants/mutated_file.hpp"

namespace lockstep::mutants {
namespace {

struct Statement {
  Span span;
  bool can_move = false;
  std::string declares;  ///< Empty if it is no declaration.
};

class Swaps {
 public:
  explicit Swaps(MutatedFile& file) : file_(file), t_(file.tokens) {}

  [[nodiscard]] bool holds_statements(std::size_t brace) const {
    for (std::size_t i = brace; i > 0 && !t_[i - 1].is_one_of({";", "{", "}", "("});
         i = std::min(i - 1, t_[i - 1].partner)) {
      if (t_[i - 1].is_one_of({"class", "struct", "enum", "namespace"})) return false;
    }
    return t_[t_[brace - 1].partner - 1].text != "requires";
  }

  void in_block(std::size_t brace) {
    std::optional<Statement> before;
    for (std::size_t i = brace + 1; i < t_[brace].partner; i = before->span.last + 1) {
      const Statement statement = read(i, t_[brace].partner);
      if (before && can_swap(*before, statement) && order_may_be_seen(*before, statement))
        swap(*before, statement);
      before = statement;
    }
  }

 private:
  [[nodiscard]] Statement read(std::size_t first, std::size_t block_end) const {
    const bool is_control = t_[first].is_one_of({"if", "for", "while", "try", "switch", "{"});
    std::size_t last = t_[first].partner;
    const auto ends_here = [&] {
      const bool is_end = t_[last].text == ";" || (is_control && t_[last].text == "}");
      return is_end && !t_[last + 1].is_one_of({"else", "catch", ";"});
    };
    while (last + 1 < block_end && !ends_here()) last = t_[last + 1].partner;
    const Span span{first, last};
    const bool is_fixed =
        !ends_here() || t_[first + 1].text == "constexpr" || has(span, {"Inside"}) ||
        file_.on_one_line(span).starts_with("const auto [") ||
        t_[first].is_one_of({"return", "throw", "break", "continue", "using", "static", "case",
                             "default", "template", "struct", "static_assert", "["}) ||
        file_.on_one_line(span).find('#') != std::string::npos || reports_to_checker(span);
    return {span, !is_fixed, is_control ? "" : declared_by(span)};
  }

  /// A declaration has a name straight after a type.
  [[nodiscard]] std::string declared_by(Span span) const {
    std::size_t i = span.first;
    while (i < span.last && !t_[i].is_one_of({"=", "(", "{", "[", "?"})) i = t_[i].partner + 1;
    const bool follows_type =
        i >= span.first + 2 && (t_[i - 2].is_word() || t_[i - 2].is_one_of({">", "&", "*"}));
    const bool is_dereference = i == span.first + 2 && t_[i - 2].text == "*";
    return follows_type && !is_dereference ? t_[i - 1].text : "";
  }

  [[nodiscard]] bool can_swap(const Statement& first, const Statement& second) const {
    if (!first.can_move || !second.can_move) return false;
    const auto acts = [this](const Statement& s) {
      return s.declares.empty() && has(s.span, {"("});
    };
    if (!acts(first) && !acts(second)) return false;
    return first.declares.empty() || !has(second.span, {first.declares});
  }

  /// Under a lock, another thread can tell the order only through an atomic.
  [[nodiscard]] bool order_may_be_seen(const Statement& first, const Statement& second) const {
    const Span both{first.span.first, second.span.last};
    if (is_under_lock(both.first))
      return has(both, {"load", "store", "exchange", "fetch_add", "fetch_sub"});
    const auto only_checks_arguments = [this](const Statement& s) {
      return has(s.span, {"invalid_argument", "UsedAfterFork", "logic_error"});
    };
    const auto only_makes_variable = [this](const Statement& s) {
      const bool is_lambda =
          file_.on_one_line(s.span).find(s.declares + " = [") != std::string::npos;
      return !s.declares.empty() && (is_lambda || !has(s.span, {"Lock", ".", "->"}));
    };
    return std::ranges::none_of(std::array{first, second}, [&](const Statement& s) {
      return only_checks_arguments(s) || only_makes_variable(s);
    });
  }

  /// Looks back through each block that is open at `i`, and at what comes before its brace.
  [[nodiscard]] bool is_under_lock(std::size_t i) const {
    while (i > 1) {
      const Token& token = t_[--i];
      if (token.text == "Lock" && t_[i + 1].text == "lock") return true;
      if (token.text == "{" && t_[t_[i - 1].partner - 1].text == "LOCKSTEP_REQUIRES") return true;
      i = std::min(i, token.partner);
    }
    return false;
  }

  /// A declaration stays where it is, and the other statement moves.
  void swap(const Statement& first, const Statement& second) {
    const std::string is_on = fmt::format(
        "::lockstep::mutants::is_on({})",
        file_.add(first.span, fmt::format("after {:.40}", file_.on_one_line(second.span))));
    const Span moved = second.declares.empty() ? second.span : first.span;
    const std::string copy = fmt::format(" if ({}) {{ {} }} ", is_on, file_.on_one_line(moved));
    file_.wrap(moved, fmt::format("if (!{}) {{ ", is_on), " }");
    if (second.declares.empty()) {
      file_.wrap(first.span, copy, "");
    } else {
      file_.wrap(second.span, "", copy);
    }
  }

  [[nodiscard]] bool has(Span span, std::initializer_list<std::string_view> texts) const {
    return std::any_of(&t_[span.first], &t_[span.last] + 1,
                       [&](const Token& token) { return token.is_one_of(texts); });
  }

  [[nodiscard]] bool reports_to_checker(Span span) const {
    for (std::size_t i = span.first; i < span.last; ++i) {
      if (file_.reports_to_checker(i)) return true;
    }
    return false;
  }

  MutatedFile& file_;
  const std::vector<Token>& t_;
};

}  // namespace

void swap_statements(MutatedFile& file) {
  Swaps swaps(file);
  for (const std::size_t place : file.places()) {
    if (file.tokens[place].text == "{" && swaps.holds_statements(place)) swaps.in_block(place);
  }
}

}  // namespace lockstep::mutants
