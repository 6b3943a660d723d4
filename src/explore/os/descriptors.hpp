// The program's descriptors. It sees numbers of ours, so they are the same in every run, it cannot
// reach the runtime's, and those that it leaves open can be closed.
#pragma once

namespace lockstep::explore {

/// Notes those that are open at the start. Call before the runtime opens any.
void prepare_descriptors();
void close_descriptors();

/// -1 if it is not open.
int real_descriptor(int number);
/// Takes the result of a system call that makes one, and gives the program's.
long adopt_descriptor(long real);

}  // namespace lockstep::explore
