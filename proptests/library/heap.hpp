// A counting `operator new`, for the tests of costs and of running out of memory.
#pragma once

#include <atomic>
#include <cstdint>

namespace lockstep::tests::heap {

inline std::atomic<std::int64_t> allocations = 0;
inline std::atomic<std::int64_t> bytes_in_use = 0;
/// This thread's allocation of this number, counting from 1, fails. 0 is none.
inline thread_local int fail_at = 0;

}  // namespace lockstep::tests::heap
