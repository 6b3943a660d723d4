// Names for the executable's addresses, from binutils. Without those, or without -g, there are
// none.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "explore/runtime.hpp"

namespace lockstep::explore {

struct Frame {
  std::string function;
  std::string file;
  std::uint32_t line = 0;

  /// Not the standard library's, nor that of any library installed on the system.
  [[nodiscard]] bool is_users() const {
    return line != 0 && !file.starts_with("/usr/include") && !file.starts_with("/usr/lib");
  }
  [[nodiscard]] std::string source() const;
};

class Symbols {
 public:
  explicit Symbols(const Story& story);

  /// Innermost first, with inlined calls.
  [[nodiscard]] std::vector<Frame> frames(const Stack& stack) const;
  /// Of the global or static variable that holds this address.
  [[nodiscard]] std::optional<std::string> variable_at(const void* address) const;

 private:
  struct Variable {
    std::uintptr_t size;
    std::string name;
  };

  void read_lines(const std::string& executable);
  void read_variables(const std::string& executable);

  std::map<std::uintptr_t, std::vector<Frame>> frames_;
  std::map<std::uintptr_t, Variable> variables_;
};

}  // namespace lockstep::explore
