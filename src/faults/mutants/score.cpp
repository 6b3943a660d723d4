#include "faults/mutants/score.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "support/input_error.hpp"
#include "support/json.hpp"
#include "support/text_file.hpp"

namespace lockstep::mutants {
namespace {

constexpr std::string_view reasons_file = "proptests/bugs/survivors.txt";

}  // namespace

Reasons load_reasons() {
  Reasons reasons;
  std::istringstream lines(
      check::read_file(std::filesystem::path(LOCKSTEP_CHECKOUT) / reasons_file));
  for (std::string line; std::getline(lines >> std::ws, line);) {
    if (line.starts_with('#')) continue;
    const std::size_t mark = line.find(" # ");
    const std::string name = line.substr(0, mark);
    if (mark == std::string::npos || std::ranges::count(all_mutants(), name, &Mutant::name) == 0) {
      throw check::InputError(fmt::format(
          "{}: this is not a mutant's name, \" # \" and a reason: {}", reasons_file, line));
    }
    reasons[name] = line.substr(mark + 3);
  }
  return reasons;
}

Score::Score(Mutants chosen, Reasons reasons)
    : chosen_(std::move(chosen)), reasons_(std::move(reasons)) {}

void Score::add(Check check, const Mutants& killed) {
  for (const int number : killed) killer_.emplace(number, check);
}

Mutants Score::alive() const {
  Mutants left = chosen_;
  std::erase_if(left, [this](int number) { return killer_.contains(number); });
  return left;
}

Mutants Score::explained() const {
  Mutants left = alive();
  std::erase_if(left, [this](int number) { return !reasons_.contains(mutant(number).name); });
  return left;
}

Mutants Score::unexplained() const {
  Mutants left = alive();
  std::erase_if(left, [this](int number) { return reasons_.contains(mutant(number).name); });
  return left;
}

Score::Counts Score::count(bool only_concurrent) const {
  Counts counts;
  for (const int number : chosen_) {
    if (only_concurrent && !is_concurrent(mutant(number).file)) continue;
    const auto killer = killer_.find(number);
    ++counts.total;
    if (killer != killer_.end()) ++counts.killed_by[killer->second];
    const auto reason = reasons_.find(mutant(number).name);
    const bool is_invisible = reason != reasons_.end() && !reason->second.starts_with("Missed:");
    if (killer != killer_.end() || !is_invisible) ++counts.visible;
  }
  return counts;
}

std::string Score::text() const {
  std::string text;
  for (const int number : alive()) {
    const Mutant& m = mutant(number);
    const auto reason = reasons_.find(m.name);
    text += fmt::format("{}\n    line {}: {}\n", m.name, m.line,
                        reason != reasons_.end() ? reason->second : "NOT EXPLAINED");
  }
  const auto by_check = [](Counts counts) {
    using enum Check;
    auto& by = counts.killed_by;
    return fmt::format(
        "{} by the checker, then under explore {} by scenarios and {} by tests, and {} on real "
        "threads",
        by[checker], by[explored_scenarios], by[explored_tests], by[real_threads]);
  };
  const Counts concurrent = count(/*only_concurrent=*/true);
  return fmt::format(
      "{}{}Killed {} of {} mutants:\n  {}.\nIn concurrent code a user could see {}. Killed:\n  "
      "{}.\n"
      "Of the {} survivors, {} are not explained in {}.\n",
      text, text.empty() ? "" : "\n", killer_.size(), chosen_.size(),
      by_check(count(/*only_concurrent=*/false)), concurrent.visible, by_check(concurrent),
      alive().size(), unexplained().size(), reasons_file);
}

std::string Score::json() const {
  using check::JsonValue;
  JsonValue survivors = JsonValue::list();
  for (const int number : alive()) {
    const Mutant& m = mutant(number);
    JsonValue json =
        JsonValue::object().add("name", m.name).add("file", m.file).add("line", m.line);
    const auto reason = reasons_.find(m.name);
    survivors.add(reason != reasons_.end() ? json.add("reason", reason->second) : json);
  }
  JsonValue by_tests = JsonValue::list();
  JsonValue on_real_threads = JsonValue::list();
  for (const auto& [number, killer] : killer_) {
    if (killer >= Check::explored_tests) by_tests.add(mutant(number).name);
    if (killer == Check::real_threads) on_real_threads.add(mutant(number).name);
  }
  const auto with_counts = [](JsonValue json, Counts counts) {
    return json.add("total", counts.total)
        .add("visible", counts.visible)
        .add("killed_by_checker", counts.killed_by[Check::checker])
        .add("killed_by_explored_scenarios", counts.killed_by[Check::explored_scenarios])
        .add("killed_by_explored_tests", counts.killed_by[Check::explored_tests]);
  };
  const JsonValue verdict =
      JsonValue::object().add("verdict", unexplained().empty() ? "pass" : "fail");
  return with_counts(verdict, count(/*only_concurrent=*/false))
             .add("killed", killer_.size())
             .add("concurrent", with_counts(JsonValue::object(), count(/*only_concurrent=*/true)))
             .add("survivors", survivors)
             .add("killed_by_tests", by_tests)
             .add("killed_on_real_threads", on_real_threads)
             .text() +
         '\n';
}

}  // namespace lockstep::mutants
