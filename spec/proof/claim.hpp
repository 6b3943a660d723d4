// One row of the table that `prove` prints, and the jobs that produce rows.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace lockstep::proof {

struct Claim {
  std::string promise;
  std::string method;
  std::string bounds;
  std::string result;
  bool holds = false;  ///< For a negative control: the planted bug was found.
  std::uint64_t states = 0;
  double seconds = 0;
  bool cut_short = false;  ///< It neither holds nor fails.
  std::string detail{};    ///< A run or a state, to print below the table.
};

struct Job {
  std::string name;
  std::function<std::vector<Claim>()> run;
  bool is_long = false;  ///< It runs only with `--full`, or if `--filter` asks for it.
};

/// A job with one claim, which gets its time.
Job timed(std::string name, std::function<Claim()> function);

/// The proof of spec/algorithm.md, with its controls.
std::vector<Job> algorithm_jobs(bool full);

/// Spin's runs, and the exhaustive searches that they are compared with.
std::vector<Job> search_jobs(bool full);

}  // namespace lockstep::proof
