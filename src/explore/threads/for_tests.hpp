// What our own scenarios ask of the runtime. It is not installed, and no user's program needs it.
#pragma once

#include <cstddef>

extern "C" {
/// A number below `options` that is part of the schedule, so a token repeats it. 0 is the usual.
std::size_t lockstep_detail_pick(std::size_t options);
/// Returns when no other thread can move and no timeout is pending. It orders no memory.
void lockstep_detail_await_rest();
/// Writes to the real descriptor 3, so that a test hears from every run. It is weak for the
/// programs that are also built without the runtime.
[[gnu::weak]] void lockstep_detail_tell(const char* text, std::size_t size);
}
