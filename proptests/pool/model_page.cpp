// Prints model/model.hpp as the diagram and table in docs/model.md, by running it on text in
// place of integers. With no argument it rewrites that part of the page; with --check it compares.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "check/scenario/files.hpp"
#include "lockstep/run_state.hpp"
#include "model/model.hpp"

namespace {

namespace model = lockstep::model;
using model::Transition;

std::string state_name(std::int64_t state) {
  return std::string(to_string(static_cast<lockstep::RunState>(state)));
}

struct Term {
  std::string text;

  Term(std::string formula) : text(std::move(formula)) {}
  Term(int number) : text(std::to_string(number)) {}
};

Term compare(const Term& left, const char* relation, const Term& right) {
  const bool of_states = left.text == "run_state";
  return fmt::format("{} {} {}", left.text, relation,
                     of_states ? state_name(std::stoi(right.text)) : right.text);
}

Term operator+(const Term& a, const Term& b) {
  return a.text == "0" ? b : Term(a.text + " + " + b.text);
}
Term operator-(const Term& a, const Term& b) { return a.text + " - " + b.text; }
Term operator*(const Term& /*a*/, const Term& zero) { return zero; }
Term operator<(const Term& a, const Term& b) { return compare(a, "<", b); }
Term operator>(const Term& a, const Term& b) { return compare(a, ">", b); }
Term operator<=(const Term& a, const Term& b) { return compare(a, "≤", b); }
Term operator>=(const Term& a, const Term& b) { return compare(a, "≥", b); }
Term operator==(const Term& a, const Term& b) { return compare(a, "=", b); }
Term operator&&(const Term& a, const Term& b) { return '(' + a.text + " and " + b.text + ')'; }
Term operator||(const Term& a, const Term& b) { return a.text + " or " + b.text; }

std::string table_row(Transition transition) {
  model::State<Term> state = model::initial<Term>(0, 0, 0);
  const auto fields = model::State<Term>::fields(state);
  for (std::size_t i = 0; i < fields.size(); ++i) *fields[i] = std::string(model::field_names[i]);
  std::vector<std::string> guards;
  model::apply(transition, state, Term("seen"),
               [&](const Term& guard) { guards.push_back(guard.text); });
  std::vector<std::string> effects;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const std::string& now = fields[i]->text;
    if (now == model::field_names[i]) continue;
    const bool is_step = now.starts_with(model::field_names[i]);
    effects.push_back(is_step ? now
                              : fmt::format("{} becomes {}", model::field_names[i],
                                            i == 0 ? state_name(std::stoi(now)) : now));
  }
  return fmt::format("| `{}` | {} | {} |\n", name(transition), fmt::join(guards, "; "),
                     fmt::join(effects, ", "));
}

std::string page() {
  std::string diagram;
  std::string table;
  for (std::size_t number = 0; number < model::transition_names.size(); ++number) {
    const auto transition = static_cast<Transition>(number);
    table += table_row(transition);
    for (int from = model::running; from <= model::terminated; ++from) {
      auto state = model::initial<std::int64_t>(0, 1, 1);
      state.run_state = from;
      bool allowed = true;
      model::apply(transition, state, std::int64_t{0},
                   [&](bool guard) { allowed = allowed && guard; });
      if (!allowed || state.run_state == from) continue;
      diagram += fmt::format("  {} --> {}: {}\n", state_name(from), state_name(state.run_state),
                             name(transition));
    }
  }
  return fmt::format(
      "\n\n```mermaid\nstateDiagram-v2\n  direction LR\n{}```\n\n"
      "| Transition | Allowed when | Effect |\n|---|---|---|\n{}\n",
      diagram, table);
}

}  // namespace

int main(int argc, char** /*argv*/) {
  const std::string path = "docs/model.md";
  const std::string old = lockstep::check::read_file(path);
  const std::size_t begin = old.find('\n', old.find("<!-- Generated"));
  const std::string fresh = old.substr(0, begin) + page() + old.substr(old.find("<!-- End"));
  if (argc == 1) lockstep::check::write_file(path, fresh);
  if (argc == 1 || fresh == old) return 0;
  fmt::print("{} is stale: run build/release/bin/model-page\n", path);
  return 1;
}
