// `lockstep prove`: runs the jobs side by side, and prints their claims in order.
#include <fmt/format.h>

#include <algorithm>

#include "check/json_output.hpp"
#include "cli/program.hpp"
#include "lockstep/lockstep.hpp"
#include "spec/proof/claim.hpp"

namespace lockstep::proof {
namespace {

void print_row(const Claim& claim) {
  const std::string cost =
      claim.states == 0 ? "" : fmt::format(", {} states, {:.0f} s", claim.states, claim.seconds);
  fmt::print("{:<17}{:<15}{:<37}{}{}{}\n", claim.promise, claim.method, claim.bounds,
             claim.holds ? "" : "FAILS: ", claim.result, cost);
  std::fflush(stdout);
}

std::string as_json(const Claim& claim) {
  check::JsonObject json;
  json.add("promise", claim.promise).add("method", claim.method).add("bounds", claim.bounds);
  json.add("result", claim.result).add("holds", claim.holds);
  return json.add("states", claim.states).add("seconds", claim.seconds).text();
}

}  // namespace
}  // namespace lockstep::proof

int lockstep::cli::run(const Arguments& arguments) {
  const Stopwatch watch;
  std::vector<proof::Job> jobs = proof::search_jobs(arguments.full);
  jobs.insert(jobs.begin(), proof::prove_by_induction);
  // The large searches are bound by memory, and not by processors.
  auto pool =
      fixed_thread_pool(arguments.full ? std::min<std::size_t>(arguments.jobs, 2) : arguments.jobs);
  std::vector<Future<std::vector<proof::Claim>>> futures(jobs.size());
  std::ranges::transform(jobs, futures.begin(),
                         [&](const proof::Job& job) { return pool.submit(job); });

  if (!arguments.json) proof::print_row({"promise", "method", "bounds", "result", true});
  std::vector<std::string> claims;
  bool all_hold = true;
  try {
    for (const auto& future : futures) {
      for (const proof::Claim& claim : future.get()) {
        all_hold = all_hold && claim.holds;
        claims.push_back(proof::as_json(claim));
        if (!arguments.json) proof::print_row(claim);
      }
    }
  } catch (...) {
    pool.shutdown_now();
    throw;
  }

  if (arguments.json) {
    check::JsonObject json;
    json.add("verdict", all_hold ? "pass" : "fail").add("seconds", watch.seconds());
    fmt::print("{}\n", json.add_encoded("claims", check::json_list(claims)).text());
  } else {
    fmt::print(
        "\nA row of the matrix is core-max, queue and stopper, for two submitters. T: core workers "
        "time\n"
        "out. X: a task throws. F: a thread start fails. \"all\" is every promise that applies.\n"
        "{}, in {:.0f} s.\n",
        all_hold ? "Every claim holds, and every control was found" : "A claim FAILS",
        watch.seconds());
  }
  return all_hold ? exit_holds : exit_broken;
}
