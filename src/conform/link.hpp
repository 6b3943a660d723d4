// The lines between us and an adapter. docs/protocol.md is the protocol.
#pragma once

#include <chrono>
#include <fstream>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/child.hpp"

namespace lockstep::conform {

using process::Clock;
using Words = std::vector<std::string>;
using Features = std::set<std::string>;

/// How long anything that ought to happen may take.
inline constexpr std::chrono::seconds patience{4};

/// Features that say how a pool behaves, and not what it can do.
inline bool is_trait(std::string_view feature) {
  return feature == "always_grows" || feature == "prestarts" || feature == "survives_throw";
}

Words split(const std::string& line);

/// Every function throws `InputError` if the adapter itself is at fault.
class Link {
 public:
  /// Starts the adapter and reads its greeting. Each line goes to `trace` too, if that is open.
  Link(const process::Command& command, std::ofstream& trace);

  [[nodiscard]] const Features& features() const { return features_; }

  void send(const std::string& line);
  /// Nothing at the deadline. Never an empty line.
  std::optional<Words> receive(Clock::time_point deadline);
  /// Tells a pool that hangs from an adapter that does.
  void ping();
  [[nodiscard]] bool is_asleep() const { return child_.is_asleep(); }
  /// Gives the adapter a moment to end by itself.
  void close() { child_.finish(Clock::now() + std::chrono::seconds(1)); }

  [[noreturn]] static void refuse(const Words& line, const std::string& why);

 private:
  [[noreturn]] void ended();

  std::ofstream& trace_;
  process::Child child_;
  Features features_;
};

}  // namespace lockstep::conform
