#pragma once

#include <filesystem>

#include "cli/arguments.hpp"
#include "support/child.hpp"

namespace lockstep::conform {

struct Adapter {
  process::Command command;
  std::filesystem::path known_faults{};  ///< Empty if there is no list.
};

/// The user's own, or one that ships. One that must be compiled is put in `scratch`.
Adapter choose_adapter(const cli::Arguments& arguments, const std::filesystem::path& scratch);

}  // namespace lockstep::conform
