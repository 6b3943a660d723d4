#include "faults/mutants/score.hpp"

#include <fmt/format.h>

#include <set>
#include <sstream>

#include "support/text_file.hpp"

namespace lockstep::mutants {
namespace {

constexpr const char* survivors_file = LOCKSTEP_CHECKOUT "/proptests/bugs/survivors.txt";

bool has(const Mutants& mutants, int number) { return std::ranges::binary_search(mutants, number); }

}  // namespace

Mutants listed_survivors() {
  std::set<std::string, std::less<>> names;
  std::istringstream lines(check::read_file(survivors_file));
  for (std::string line; std::getline(lines >> std::ws, line);) names.insert(line);
  Mutants listed;
  for (int number = 0; number < std::ssize(all_mutants()); ++number) {
    if (names.contains(mutant(number).name)) listed.push_back(number);
  }
  return listed;
}

Json as_json(const Mutants& mutants) {
  Json list = Json::array();
  for (const int n : mutants)
    list.push_back({{"name", mutant(n).name}, {"file", mutant(n).file}, {"line", mutant(n).line}});
  return list;
}

void Score::add(Check check, const Mutants& killed) {
  kills_[static_cast<std::size_t>(check)] +=
      std::erase_if(alive, [&](int n) { return has(killed, n); });
}

Mutants Score::new_survivors() const {
  Mutants unlisted = alive;
  std::erase_if(unlisted, [this](int n) { return has(listed_, n); });
  return unlisted;
}

void Score::save_survivors() {
  std::erase_if(listed_, [this](int n) { return has(chosen_, n); });
  listed_.insert(listed_.end(), alive.begin(), alive.end());
  std::ranges::sort(listed_);
  std::string text = "# Written by ./run bugs --mutants --refresh.\n";
  for (const int number : listed_) text += fmt::format("{}\n", mutant(number).name);
  check::write_file(survivors_file, text);
}

std::string Score::text() const {
  std::string text;
  for (const int n : alive) {
    text += fmt::format("{}\n    line {}{}\n", mutant(n).name, mutant(n).line,
                        has(listed_, n) ? "" : ", NOT IN survivors.txt");
  }
  text += fmt::format("Killed {} of {} mutants.\n", chosen_.size() - alive.size(), chosen_.size());
  for (std::size_t i = 0; i < kills_.size(); ++i)
    text += fmt::format("{:>6} {}\n", kills_[i], check_names[i]);
  return text;
}

Json Score::json() const {
  Json json{{"verdict", new_survivors().empty() ? "pass" : "fail"},
            {"total", chosen_.size()},
            {"killed", chosen_.size() - alive.size()}};
  for (std::size_t i = 0; i < kills_.size(); ++i)
    json[fmt::format("killed_by_{}", check_names[i])] = kills_[i];
  json["survivors"] = as_json(alive);
  return json;
}

}  // namespace lockstep::mutants
