// The command line. Every one of our programs parses all of it, so they agree on usage and help.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lockstep::cli {

using Seconds = std::chrono::duration<double>;

struct Arguments {
  std::vector<std::string> words;  ///< All of them, as given.
  std::string command;
  std::vector<std::string> operands;
  std::vector<std::string> after_dashes;  ///< In `conform` and `explore`.
  bool json = false;

  std::uint64_t seed = 0;  ///< Random unless given.
  std::optional<Seconds> time;
  std::optional<std::uint64_t> schedules;
  std::string strategy;     ///< Empty for the default.
  std::string preemptions;  ///< Empty for the default.
  std::size_t jobs = 1;
  std::uint64_t shard = 0;
  std::uint64_t shards = 1;
  std::string bug;

  std::string save, html, failures, junit, known_faults, mode, filter, clock;
  std::string trace, scenario, replay;
  std::map<std::string, std::string> variables;  ///< For explore's runtime, less `LOCKSTEP_`.
  bool all_steps = false, search = false, refresh = false, measure = false, full = false;
  bool mutants = false, kit = false, promises_only = false, fail_fast = false, list = false;
  std::string only_check;
  bool leaks = false, gdb = false, checker_only = false, verdict_only = false;
  bool proof = false, survivors = false, no_skips = false;
  std::optional<std::uint64_t> sample, port_schedules;
  std::size_t repetitions = 7;
};

/// Nothing if it has printed the help or the version. Throws `InputError`.
std::optional<Arguments> parse_arguments(int argc, char** argv);

}  // namespace lockstep::cli
