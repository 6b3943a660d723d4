// The table's lines as Promela. spec/steps.pml says what each step does.
#pragma once

#include <string>

#include "table/table.hpp"

namespace lockstep::proof {

struct Promela {
  std::string definitions;
  std::string lines;  ///< To be included in a process, with a label `call_returns` after it.
};

Promela to_promela(const table::Table& table);

}  // namespace lockstep::proof
