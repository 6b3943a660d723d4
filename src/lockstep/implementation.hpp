// Include this in one source file of a program that defines `LOCKSTEP_SEPARATE_COMPILATION`. The
// pool is then compiled there, and not in every file that uses it.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include "lockstep/detail/calls/entry_points.hpp"
#include "lockstep/pool.hpp"

LOCKSTEP_ENTRY_POINTS(template)

#endif
