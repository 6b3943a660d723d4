// The proof that the compiled executor follows the table. The program in code/ makes the search.
#include <fmt/format.h>

#include "cli/program.hpp"
#include "spec/proof/claim.hpp"
#include "support/child.hpp"
#include "support/json.hpp"

namespace lockstep::proof {
namespace {

/// All that the search assumes of other threads, in `ControlWord::read` of code/blocks.hpp.
constexpr std::array assumed_theorems{"the run state only advances", "the count is the slots held"};

/// In the order of code/faults.cmake.
constexpr std::array code_faults{
    "gives up after six lost swaps",      "fails only nine queued tasks",
    "tries to terminate only four times", "replaces no worker above 100",
    "counts its calls in a static",       "does not say that no thread started",
    "loses a task whose start failed"};

Json search_paths(const process::Command& command) {
  const process::Finished finished = process::run(command);
  Json json = Json::parse(finished.output, nullptr, /*allow_exceptions=*/false);
  if (json.is_object()) return json;
  throw std::runtime_error(fmt::format("the search of the C++ ended with status {}:\n{}",
                                       finished.status, finished.output));
}

Claim every_path() {
  const Json json = search_paths({process::sibling("lockstep-paths")});
  Claim claim{"(the C++)", "every path", "none, but 4 tasks in a batch", "", false, json["states"]};
  if (json.contains("refusal")) {
    claim.result = "a path leaves the table";
    claim.detail = json["refusal"];
  } else if (!json["rows_not_taken"].empty()) {
    claim.result = "no path takes " + json_text(json["rows_not_taken"]);
  } else {
    claim.result = "proved: it follows the table, and takes every row";
    claim.holds = true;
  }
  return claim;
}

Claim refuse_fault(std::size_t index) {
  const Json json = search_paths({"env", fmt::format("LOCKSTEP_FAULT={}", index + 1),
                                  process::sibling("lockstep-paths-faults")});
  const bool is_refused = json.contains("refusal") && json["has_finished"] == true;
  Claim claim{"(the C++)", "path, control", code_faults.at(index),
              is_refused ? "refused" : "NOT refused", is_refused};
  if (is_refused && index == 0) claim.detail = json["refusal"];
  return claim;
}

}  // namespace

std::vector<Job> code_jobs() {
  std::vector<Job> jobs{timed("code paths", every_path)};
  for (const char* theorem : assumed_theorems) {
    jobs.push_back(timed("code assumptions", [=] {
      const bool holds = is_proved(theorem);
      return Claim{"(the C++)", "Z3, assumption", theorem,
                   holds ? "a theorem of the table" : "not proved", holds};
    }));
  }
  for (std::size_t i = 0; i < code_faults.size(); ++i)
    jobs.push_back(timed("code controls", [i] { return refuse_fault(i); }));
  return jobs;
}

}  // namespace lockstep::proof
