// Names and lines for the addresses of any module, from libdw. Without -g there are only names.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "explore/host/call_stack.hpp"
#include "explore/host/modules.hpp"

namespace lockstep::explore {

struct Frame {
  std::string function;
  std::string file;
  std::uint32_t line = 0;
  std::string module;
  bool is_wrapper = false;  ///< See report/wrappers.hpp.

  /// In a library that is installed on the system, or one with no lines.
  [[nodiscard]] bool is_systems() const;
  /// Not in such a library, nor in our pool, nor a wrapper.
  [[nodiscard]] bool is_users() const;
  /// Its file's name and its line.
  [[nodiscard]] std::string source() const;
  /// From the working folder if it is in that, and otherwise whole.
  [[nodiscard]] std::string path() const;
};

class Symbols {
 public:
  /// What is read of a module is kept for later objects.
  explicit Symbols(std::vector<Module> loaded) : modules_(std::move(loaded)) {}

  /// Innermost first, with inlined calls.
  [[nodiscard]] std::vector<Frame> frames(const Stack& stack) const;

  struct Variable {
    std::string name;
    std::size_t offset;
  };
  /// The global or static variable that holds this address.
  [[nodiscard]] std::optional<Variable> variable_at(std::uintptr_t address) const;

 private:
  std::vector<Module> modules_;
};

}  // namespace lockstep::explore
