#pragma once

#include <span>
#include <string_view>

namespace lockstep::mutants {

struct Mutant {
  std::string_view file;  ///< Relative to src/lockstep.
  int line;
  /// The file's name, the code and the change. It has no line number, so that other edits keep it.
  std::string_view name;
};

/// Generated. A mutant's number is its place here.
std::span<const Mutant> all_mutants();

}  // namespace lockstep::mutants
