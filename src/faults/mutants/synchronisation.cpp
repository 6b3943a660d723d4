// Mutants that drop a lock, split an atomic update in two, or wake only one waiter.
#include <fmt/format.h>

#include <regex>

#include "faults/mutants/mutated_file.hpp"

namespace lockstep::mutants {
namespace {

/// The expression whose member is named at `member`.
Span object_of(const std::vector<Token>& t, std::size_t member) {
  for (std::size_t i = member - 2;; i -= 2) {
    if (t[i].text == ")") i = t[t[i].partner - 1].is_word() ? t[i].partner - 1 : t[i].partner;
    if (!t[i - 1].is_one_of({".", "->", "::"})) return {i, member - 2};
  }
}

/// The statement locks a mutex that no other thread has.
void drop_lock(MutatedFile& file, std::size_t type) {
  const auto& t = file.tokens;
  Span statement{type, t[type + 2].partner + 1};
  while (t[statement.first].text != "const") --statement.first;
  Span mutex{type + 3, type + 3};
  while (!t[mutex.last + 1].is_one_of({",", ")"})) ++mutex.last;
  const int mutant = file.add({type, statement.last - 1}, "no lock");
  file.wrap(statement, fmt::format("decltype({}) own_mutex; ", file.on_one_line(mutex)), "");
  file.wrap(mutex, fmt::format("::lockstep::mutants::is_on({}) ? own_mutex : ", mutant), "");
}

/// The member is called on a `Weakened` of its object.
void weaken(MutatedFile& file, std::size_t member, std::string_view change) {
  const Span object = object_of(file.tokens, member);
  const int mutant = file.add({object.first, file.tokens[member + 1].partner}, change);
  file.wrap(object, fmt::format("::lockstep::mutants::weakened({}, ", mutant), ")");
}

/// The library's own condition has no `notify_one`.
void define_notify_one(MutatedFile& file, std::size_t notify_all) {
  const Span definition{notify_all - 1, file.tokens[notify_all + 3].partner};
  file.wrap(definition, "",
            std::regex_replace(file.on_one_line(definition), std::regex("_all"), "_one"));
}

}  // namespace

void weaken_synchronisation(MutatedFile& file) {
  const auto& t = file.tokens;
  for (const std::size_t i : file.places()) {
    if (t[i].text == "Lock" && t[i + 1].text == "lock") drop_lock(file, i);
    if (t[i].text == "notify_all" && t[i - 1].text == "void") define_notify_one(file, i);
    if (t[i - 1].text != ".") continue;
    if (t[i].text == "notify_all") weaken(file, i, "notify_one");
    if (t[i].is_one_of({"compare_exchange_strong", "exchange", "fetch_add", "fetch_sub"}))
      weaken(file, i, "load and store");
  }
}

}  // namespace lockstep::mutants
