// Comes before every file of the runtime. A cancellation, or `pthread_exit` in a signal's handler,
// may unwind through any function that takes a step, so ours must not be `noexcept` as the C
// library's declarations would make them.
#pragma once

#include <features.h>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the C library's names
#undef __THROW
#undef __THROWNL
#undef __NTH
#undef __NTHNL
#define __THROW
#define __THROWNL
#define __NTH(function) function
#define __NTHNL(function) function
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
