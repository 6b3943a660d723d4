// This program's name, the programs and data installed with it, and its terminal.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "cli/arguments.hpp"
#include "faults/catalogue/bug_switch.hpp"
#include "faults/catalogue/catalogue.hpp"
#include "support/progress.hpp"
#include "support/sibling.hpp"

namespace lockstep::cli {

inline constexpr int exit_holds = 0;
inline constexpr int exit_broken = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_unfinished = 3;

/// The `main` of each of our programs: parses the arguments, calls `command` and returns its exit
/// status. An error, lost output or a lack of memory is reported, and never passes for a verdict.
int run(int argc, char** argv, int (*command)(const Arguments&));

/// How the user calls us: `./run` or `lockstep`.
std::string program_name();

/// Holds `bugs`, `spec` and `source`.
std::filesystem::path data_folder();

const std::vector<check::CatalogueEntry>& catalogue();

/// Replaces this process with a sibling that is given the same arguments.
[[noreturn]] void become(const std::string& name, const Arguments& arguments);

/// Switches the bug on, and returns its proper name. A program that is built from the shipped
/// headers becomes `twin`, which has the catalogue.
inline std::string use_bug(const std::string& bug, const std::string& twin,
                           const Arguments& arguments) {
  const std::string name = bug.empty() ? "" : find_entry(catalogue(), bug).name;
  if (const auto cause = check::why_stale(name); !cause.empty())
    throw check::InputError(std::string(cause));
  if (!check::switch_on(name)) become(twin, arguments);
  return name;
}

/// For `--strategy`, which may be empty, and `--clock`.
kernel::Sampling sampling_named(const std::string& name);
std::optional<kernel::Clock> clock_named(const std::string& name);

/// Refuses a file that could not be written, before the time is spent to fill it.
void require_writable(const std::string& path);

/// Breaks prose into lines that fit a screen.
std::string wrap(const std::string& text);

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return Seconds(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

using check::Progress;

}  // namespace lockstep::cli
