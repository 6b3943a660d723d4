// One row of what `prove` prints, and the jobs that produce rows.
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
  std::string detail{};  ///< A run or a state, to print below the table.
};

struct Job {
  std::string name;
  std::function<std::vector<Claim>()> run;
};

/// A job with one claim, which gets its time.
Job timed(std::string name, std::function<Claim()> function);

/// The proof of the table, with its controls.
std::vector<Job> algorithm_jobs(bool full);

/// Whether the table has a theorem of this name, and it holds for every kind of pool.
bool is_proved(const std::string& theorem);

/// The proof that the C++ follows the table, with its assumptions and controls.
std::vector<Job> code_jobs();

/// The exhaustive searches of the C++, and the runs of the table that they are compared with.
std::vector<Job> search_jobs(bool full);

}  // namespace lockstep::proof
