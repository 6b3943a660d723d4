// The locks of `fcntl` on parts of a file.
#pragma once

#include "explore/io/open_file.hpp"

namespace lockstep::explore {

long control_record_lock(OpenFile& file, const Call& call);
/// `owner` is a process that closes any descriptor of the file, or the open file as it ends.
void drop_record_locks(OpenFile& file, const void* owner);

}  // namespace lockstep::explore
