#pragma once

#include <string>

#include "conform/record.hpp"

namespace lockstep::conform {

/// The guards or parts of docs/porting.md to read. `guards` are those that the case is about.
std::string where_to_look(const Mismatch& mismatch, const std::string& guards);

}  // namespace lockstep::conform
