// The programs that are installed beside this one.
#pragma once

#include <filesystem>
#include <string>

#include "support/input_error.hpp"

namespace lockstep::process {

inline std::filesystem::path program_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

/// Throws `InputError` if it was not built.
inline std::filesystem::path sibling(const std::string& name) {
  std::filesystem::path path = program_folder() / name;
  if (exists(path)) return path;
  throw check::InputError(name +
                          " was not built with this copy of lockstep: use ./run in a checkout");
}

}  // namespace lockstep::process
