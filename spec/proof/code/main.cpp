// `lockstep-paths [CALL...]`: searches every path of those calls, or of all, for each kind of pool,
// and prints one JSON object. It is a program of its own, because it replaces `malloc`. `lockstep
// prove` runs it.
#include <fmt/format.h>

#include <algorithm>

#include "spec/proof/code/calls.hpp"
#include "support/json.hpp"

namespace lockstep::proof::code {
namespace {

constexpr std::uint64_t most_states = 1'500'000;

std::string source_of(Where where) {
  const std::string_view file = where.file_name();
  if (file.find("lockstep/detail/") == std::string_view::npos) return "";
  return fmt::format("{}:{}", file.substr(file.rfind('/') + 1), where.line());
}

std::string story(const Subject& subject, const Result& result) {
  const table::Table& algorithm = table::Table::shipped();
  notes->taken.reserve(10'000);
  notes->wanted = Op::none;
  repeat(subject, result.choices);
  std::string text;
  const auto add_row = [&](std::string_view what, std::string_view source, std::string_view row) {
    text += fmt::format("  {:<46}{:<24}{}\n", what, source, row);
  };
  add_row("operation", "source", "row");
  for (const Notes::Taken& taken : notes->taken) {
    std::string what(info(taken.op).name);
    if (taken.answer != Answer::done) what += fmt::format(": {}", name(taken.answer));
    if ((info(taken.op).gives & table::word) != 0)
      what += fmt::format(" ({})", table::state_names.at(static_cast<std::size_t>(taken.state)));
    add_row(what, source_of(taken.where), algorithm.rows[taken.row].place());
  }
  text += fmt::format("Then {}", result.refusal);
  if (notes->wanted != Op::none)
    text += fmt::format(", \"{}\", at {}", info(notes->wanted).name, source_of(notes->wanted_at));
  if (next_operation() == Op::none) return text + ". The table's call has returned.\n";
  const table::Line& line = algorithm.line_at(path->call.cursor.node);
  return text + fmt::format(". The table has \"{}\" next, at {} ({}).\n", info(line.op).name,
                            line.full_name(), algorithm.rows[line.first_row].place());
}

Json search_all(const std::vector<std::string_view>& only) {
  constexpr std::array<std::pair<table::Bits, std::string_view>, 3> kinds{
      {{0, "an ordinary pool"},
       {table::grows_first, "a pool that grows first"},
       {table::scheduled, "a scheduled pool"}}};
  const auto& rows = table::Table::shipped().rows;
  const auto written = std::make_unique<Notes>(Notes{std::vector<char>(rows.size()), {}, {}, {}});
  notes = written.get();
  Json json{{"calls", Json::object()}};
  std::uint64_t states = 0;
  for (const NamedCall& call : calls()) {
    for (const auto& [kind, pool] : kinds) {
      if ((call.needs_timers && kind != table::scheduled) ||
          (!only.empty() && std::ranges::count(only, call.name) == 0))
        continue;
      const Subject subject = subject_for(call, kind);
      const Result result = search(subject, most_states);
      json["calls"][call.name].push_back(result.states);
      json["states"] = states += result.states;
      if (after_search != nullptr) after_search(call.name);
      if (result.refusal == nullptr) continue;
      json["has_finished"] = result.has_finished;
      json["refusal"] = fmt::format("The shortest path on which {} leaves the table, in {}:\n{}",
                                    call.name, pool, story(subject, result));
      return json;
    }
  }
  json["rows_not_taken"] = Json::array();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (notes->rows_taken[i] == 0) json["rows_not_taken"].push_back(rows[i].place());
  }
  return json;
}

}  // namespace
}  // namespace lockstep::proof::code

int main(int argc, char** argv) {
  const lockstep::Json json = lockstep::proof::code::search_all({argv + 1, argv + argc});
  fmt::print("{}\n", lockstep::json_text(json));
  return json.contains("refusal") ? 1 : 0;
}
