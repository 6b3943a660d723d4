// The forms of the protocol's lines. A function that checks one throws `InputError`.
#pragma once

#include "check/scenario/scenario.hpp"
#include "conform/link.hpp"

namespace lockstep::conform {

std::string join(const Words& words);
std::string pool_line(const check::PoolSpec& pool);
/// Of a line `at THREAD POINT`.
Words point_in(const Words& line);
/// Of a line `done THREAD RESULT` that answers `verb`.
Words result_in(const Words& line, const std::string& verb);

}  // namespace lockstep::conform
