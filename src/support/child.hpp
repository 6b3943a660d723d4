// Another program, run in a process group of its own so that nothing it starts is left behind.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::process {

using Clock = std::chrono::steady_clock;
using Command = std::vector<std::string>;

/// What becomes of the child's standard error.
enum class Errors : std::uint8_t { shown, merged, dropped };

class Child {
 public:
  /// Looks for `command[0]` on the path. Throws `std::system_error` if it cannot be run.
  Child(const Command& command, Errors errors, const std::filesystem::path& folder = {});
  Child(Child&&) = delete;
  ~Child() { kill(); }

  enum class Io : std::uint8_t { done, closed, late, too_long };

  /// A line of the child's output, without its line end.
  Io read_line(std::string& line, Clock::time_point deadline, std::size_t longest);
  [[nodiscard]] Io write(std::string_view text, Clock::time_point deadline) const;
  void close_input();

  /// Whether every thread in the child's group is waiting for something.
  [[nodiscard]] bool is_asleep() const;

  /// Waits for the child to end until `deadline`, and then kills its group. Returns the status as
  /// a shell would: 128 plus the number of a fatal signal.
  int finish(Clock::time_point deadline);

 private:
  int kill();

  pid_t pid_ = 0;
  int status_ = 0;
  int input_ = -1;
  int output_ = -1;
  std::string buffer_;
};

struct Finished {
  int status = 0;
  std::string output;
};

/// Runs `command` to its end, with no input.
Finished run(const Command& command, Errors errors = Errors::merged,
             const std::filesystem::path& folder = {});

/// A new folder under the system's temporary one, removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(ScratchFolder&&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace lockstep::process
