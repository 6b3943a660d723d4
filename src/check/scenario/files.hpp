// Scenarios and saved runs, to and from JSON. docs/scenarios.md gives the formats.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "check/scenario/scenario.hpp"
#include "support/kernel_alias.hpp"
#include "support/text_file.hpp"

namespace lockstep::check {

/// Of the saved runs and tokens that this release writes. It reads every earlier version too.
inline constexpr std::uint32_t format_version = 2;

inline constexpr std::array<std::string_view, 3> wake_names{"ready", "timeout", "spurious"};
inline constexpr std::array<std::string_view, 2> clock_names{"any", "ordered"};

/// A planted bug must be shown to do harm that a user would see. The exception is an entry named
/// `alarm-...`, which is there to make the model object.
inline bool counts_only_harm(std::string_view bug) {
  return !bug.empty() && !bug.starts_with("alarm-");
}

/// In place of a bug, in the run of a port.
inline constexpr std::string_view of_a_port = "port";

/// The kind of failure in which a thread leaves its lines in the table.
inline constexpr std::string_view off_table = "off-table";

/// Nearly every planted bug leaves the table, and that would hide what it is there to show.
inline bool follows_table(std::string_view bug) {
  return bug.empty() || bug.starts_with("alarm-off-table");
}

/// All that it takes to repeat one run.
struct SavedRun {
  Scenario scenario;
  std::string bug;  ///< Empty for the executor as shipped.
  kernel::Recording recording;
  std::string promise{};  ///< The one that broke. Empty if none did, and in version 1.
  bool operator==(const SavedRun&) const = default;

  [[nodiscard]] bool counts_only_harm() const { return check::counts_only_harm(bug); }
  /// A run that broke a promise still shows that promise after a read is added to the executor.
  [[nodiscard]] bool follows_table() const {
    return check::follows_table(bug) && (promise.empty() || promise == off_table);
  }
};

// These throw `InputError` with the place and the cause. Those that take a path name it too.
/// Also accepts a saved run, and gives its scenario.
Scenario parse_scenario(std::string_view text);
Scenario load_scenario(const std::filesystem::path& path);
/// A scenario is given as a run with no bug and no schedule.
SavedRun load_scenario_or_run(const std::filesystem::path& path);
SavedRun load_saved_run(const std::filesystem::path& path);

/// Leaves out what is at its default.
nlohmann::ordered_json as_json(const Scenario& scenario);
std::string to_json(const Scenario& scenario);
std::string to_json(const SavedRun& run);

std::string to_token(const SavedRun& run);
SavedRun from_token(std::string_view token);

}  // namespace lockstep::check
