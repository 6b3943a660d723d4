// Wrong versions of the table, which the proof and Spin must refute.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "spec/proof/theorems.hpp"

namespace lockstep::proof {

/// Replaces the first `find` in the rows of `line`, such as `execute.read`.
struct Edit {
  std::string line;
  std::string find;
  std::string replace;
};

struct Fault {
  std::string name;
  std::string promise;
  std::vector<Edit> edits;

  /// Throws `InputError` if an edit no longer fits the table.
  [[nodiscard]] table::Table plant() const;
};

const std::vector<Fault>& faults();
const Fault& fault_named(std::string_view name);

}  // namespace lockstep::proof
