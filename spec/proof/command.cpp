// `lockstep prove`: runs the jobs side by side, and prints their claims in order.
#include <fmt/format.h>

#include <algorithm>

#include "cli/program.hpp"
#include "lockstep/lockstep.hpp"
#include "spec/proof/claim.hpp"
#include "support/input_error.hpp"
#include "support/json.hpp"

namespace lockstep::proof {
namespace {

void print_row(const Claim& claim) {
  const std::string cost =
      claim.states == 0 ? "" : fmt::format(", {} states, {:.0f} s", claim.states, claim.seconds);
  fmt::print("{:<17}{:<15}{:<37}{}{}{}\n", claim.promise, claim.method, claim.bounds,
             claim.holds ? "" : "FAILS: ", claim.result, cost);
  std::fflush(stdout);
}

Json as_json(const Claim& claim) {
  Json json{{"promise", claim.promise}, {"method", claim.method}, {"bounds", claim.bounds}};
  json.update({{"result", claim.result}, {"holds", claim.holds}});
  if (!claim.detail.empty()) json["detail"] = claim.detail;
  json.update({{"states", claim.states}, {"seconds", claim.seconds}});
  return json;
}

}  // namespace

Job timed(std::string name, std::function<Claim()> function) {
  return {std::move(name), [function = std::move(function)] {
            const cli::Stopwatch watch;
            Claim claim = function();
            claim.seconds = watch.seconds();
            return std::vector{claim};
          }};
}

}  // namespace lockstep::proof

namespace lockstep::cli {
namespace {

int run_prove(const Arguments& arguments) {
  const Stopwatch watch;
  std::vector<proof::Job> jobs = proof::algorithm_jobs(arguments.full);
  std::ranges::move(proof::code_jobs(), std::back_inserter(jobs));
  std::ranges::move(proof::search_jobs(arguments.full), std::back_inserter(jobs));
  std::erase_if(jobs, [&](const proof::Job& job) {
    return job.name.find(arguments.filter) == std::string::npos;
  });
  if (jobs.empty())
    throw check::InputError("--filter " + check::in_quotes(arguments.filter) +
                            " matches no search");
  auto pool = fixed_thread_pool(arguments.jobs);
  std::vector<Future<std::vector<proof::Claim>>> futures(jobs.size());
  std::ranges::transform(jobs, futures.begin(),
                         [&](const proof::Job& job) { return pool.submit(job.run); });

  if (!arguments.json) proof::print_row({"promise", "method", "bounds", "result", true});
  Json claims = Json::array();
  std::string details;
  bool any_fails = false;
  try {
    for (const auto& future : futures) {
      for (const proof::Claim& claim : future.get()) {
        any_fails = any_fails || !claim.holds;
        claims.push_back(proof::as_json(claim));
        if (!arguments.json) proof::print_row(claim);
        if (!claim.detail.empty())
          details += fmt::format("\n{}, {}:\n{}", claim.promise,
                                 claim.bounds == "none" ? "the table as it stands" : claim.bounds,
                                 claim.detail);
      }
    }
  } catch (...) {
    pool.shutdown_now();
    throw;
  }

  if (arguments.json) {
    Json json{
        {"verdict", any_fails ? "fail" : "pass"}, {"seconds", watch.seconds()}, {"claims", claims}};
    fmt::print("{}\n", json_text(json));
  } else {
    fmt::print("{}\n{}, in {:.0f} s.\n", details,
               any_fails ? "A claim FAILS" : "Every claim holds, and every control was found",
               watch.seconds());
  }
  return any_fails ? exit_broken : exit_holds;
}

}  // namespace
}  // namespace lockstep::cli

int main(int argc, char** argv) { return lockstep::cli::run(argc, argv, lockstep::cli::run_prove); }
