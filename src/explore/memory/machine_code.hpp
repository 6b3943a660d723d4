// Synchronisation that the compiler has not instrumented: in prebuilt libraries, and in assembly.
//
// The first byte of each instruction that orders memory is overwritten, so that it traps. All
// threads are on one real thread, so the rest of a locked instruction can then run with no lock.
#pragma once

#include <cstdint>

namespace lockstep::explore {

/// Call once, after the handlers for crashes are set.
void watch_machine_code();
/// A trap takes microseconds, so `pause` has one only from the first run that needs it.
void watch_pauses();
/// The program has mapped code, as `dlopen` does.
void note_new_code();
/// Call once the loader has linked that.
void watch_new_code();

// An acquiring load or a releasing store is a plain move, so all that can be known of those is
// whether a prebuilt library has run at all.

bool has_prebuilt_code();
/// This number will differ once any has run.
std::uint32_t begin_to_watch_prebuilt_code();
std::uint32_t runs_of_prebuilt_code();
/// For a fault at `address`. If that is such code, it can now run.
bool notices_prebuilt_code(std::uintptr_t address);
/// Call at the end of a run.
void forget_prebuilt_code();

}  // namespace lockstep::explore
