// Scenarios and saved runs, to and from JSON. docs/scenarios.md gives the formats.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "check/scenario.hpp"
#include "sim/schedule.hpp"

namespace lockstep::check {

/// All that it takes to repeat one run.
struct SavedRun {
  Scenario scenario;
  std::string bug;  ///< Empty for the executor as shipped.
  sim::detail::Recording recording;
  bool operator==(const SavedRun&) const = default;
};

// These throw `InputError` with the place and the cause. Those that take a path name it too.
std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view text);
/// Also accepts a saved run, and gives its scenario.
Scenario parse_scenario(std::string_view text);
Scenario load_scenario(const std::filesystem::path& path);
SavedRun load_saved_run(const std::filesystem::path& path);

/// Leaves out what is at its default. Lines after the first begin with `indent`.
std::string to_json(const Scenario& scenario, std::string_view indent = "");
std::string to_json(const SavedRun& run);

std::string to_token(const SavedRun& run);
SavedRun from_token(std::string_view token);

}  // namespace lockstep::check
