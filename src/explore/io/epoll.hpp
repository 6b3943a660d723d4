#pragma once

#include "explore/io/open_file.hpp"

namespace lockstep::explore {

/// For a file that is being closed.
void remove_from_epolls(const OpenFile& file);

}  // namespace lockstep::explore
