// Every public header is empty unless LOCKSTEP_CAN_COMPILE is defined, so that an unsuitable
// compiler setting gives the one message below and no other.
#pragma once

#if __has_include(<version>)
#include <version>
#endif

#if __cplusplus < 202002L && (!defined(_MSVC_LANG) || _MSVC_LANG < 202002L)
#error "Lockstep needs C++20: compile with -std=c++20 or later"
#elif !defined(__cpp_exceptions)
#error "Lockstep needs exceptions: compile without -fno-exceptions"
#elif !defined(__cpp_lib_jthread)
#error "Lockstep needs std::stop_token: with libc++ 18 or 19, compile with -fexperimental-library"
#else
#define LOCKSTEP_CAN_COMPILE
#endif
