// The C library's copies, its static results and its hidden state.
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "explore/host/modules.hpp"
#include "explore/memory/annotations.hpp"
#include "explore/memory/buffers.hpp"

// The C library's own copies, under the names that we do not replace.
extern "C" {
void* lockstep_memmove(void*, const void*, std::size_t, std::size_t) asm("__memmove_chk");
void* lockstep_memset(void*, int, std::size_t, std::size_t) asm("__memset_chk");
}

namespace lockstep::explore {
namespace {

void library_access(const volatile void* address, std::size_t size, unsigned kind,
                    const void* caller) {
  if (mode != Mode::program || address == nullptr) return;
  const InMode in_runtime;
  check_access(address, size, kind, caller);
}

/// GCC leaves these calls to the runtime.
[[gnu::noinline]] void check_copy(void* to, const void* from, std::size_t size,
                                  const void* caller) {
  const Module* module = module_at(number_of(caller));
  if ((module == nullptr || !module->is_instrumented) && !checks_calls_from(caller)) return;
  if (execution.options->has_newest_rules) InMode(), step_if_racing(to, SIZE_MAX, is_write, caller);
  library_access(from, size, plain_read, caller);
  library_access(to, size, is_write, caller);
}

template <class T>
T* written(T* result, const void* caller) {
  std::size_t size = sizeof(T);
  if constexpr (std::is_same_v<T, char>) size = result != nullptr ? std::strlen(result) + 1 : 0;
  library_access(result, size, is_write, caller);
  return result;
}

// Each stands for state that the library keeps to itself.
constinit char position_of_strtok = 0;
constinit char seed_of_drand48 = 0;

}  // namespace
}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// NOLINTBEGIN(bugprone-macro-parentheses, concurrency-mt-unsafe): they are the unsafe functions
extern "C" {

void* memmove(void* to, const void* from, std::size_t size) {
  if (mode == Mode::program) check_copy(to, from, size, __builtin_return_address(0));
  return lockstep_memmove(to, from, size, SIZE_MAX);
}
void* memcpy(void* to, const void* from, std::size_t size) {
  if (mode == Mode::program) check_copy(to, from, size, __builtin_return_address(0));
  return lockstep_memmove(to, from, size, SIZE_MAX);
}
void* memset(void* to, int value, std::size_t size) {
  if (mode == Mode::program) check_copy(to, nullptr, size, __builtin_return_address(0));
  return lockstep_memset(to, value, size, SIZE_MAX);
}

#define LOCKSTEP_STATIC_RESULT(Result, name, parameters, ...)                          \
  Result* name parameters {                                                            \
    return written(LOCKSTEP_ORIGINAL(name)(__VA_ARGS__), __builtin_return_address(0)); \
  }
LOCKSTEP_STATIC_RESULT(tm, gmtime, (const time_t* when), when)
LOCKSTEP_STATIC_RESULT(tm, localtime, (const time_t* when), when)
// NOLINTNEXTLINE(bugprone-unsafe-functions): the program calls it
LOCKSTEP_STATIC_RESULT(char, asctime, (const tm* parts), parts)
LOCKSTEP_STATIC_RESULT(char, ctime, (const time_t* when), when)
LOCKSTEP_STATIC_RESULT(passwd, getpwnam, (const char* name), name)
LOCKSTEP_STATIC_RESULT(passwd, getpwuid, (uid_t user), user)
LOCKSTEP_STATIC_RESULT(group, getgrnam, (const char* name), name)
LOCKSTEP_STATIC_RESULT(group, getgrgid, (gid_t id), id)
LOCKSTEP_STATIC_RESULT(hostent, gethostbyname, (const char* name), name)
LOCKSTEP_STATIC_RESULT(servent, getservbyname, (const char* name, const char* protocol), name,
                       protocol)
LOCKSTEP_STATIC_RESULT(protoent, getprotobyname, (const char* name), name)
LOCKSTEP_STATIC_RESULT(char, l64a, (long number), number)
LOCKSTEP_STATIC_RESULT(char, ecvt, (double number, int digits, int* point, int* sign), number,
                       digits, point, sign)
LOCKSTEP_STATIC_RESULT(char, fcvt, (double number, int digits, int* point, int* sign), number,
                       digits, point, sign)

#define LOCKSTEP_HIDDEN_STATE(state, kind, Result, name, parameters, ...) \
  Result name parameters {                                                \
    library_access(&(state), 1, kind, __builtin_return_address(0));       \
    return LOCKSTEP_ORIGINAL(name)(__VA_ARGS__);                          \
  }
LOCKSTEP_HIDDEN_STATE(position_of_strtok, is_write, char*, strtok, (char* text, const char* marks),
                      text, marks)
LOCKSTEP_HIDDEN_STATE(seed_of_drand48, is_write, double, drand48, ())
LOCKSTEP_HIDDEN_STATE(seed_of_drand48, is_write, long, lrand48, ())
LOCKSTEP_HIDDEN_STATE(seed_of_drand48, is_write, long, mrand48, ())
LOCKSTEP_HIDDEN_STATE(seed_of_drand48, is_write, void, srand48, (long seed), seed)
LOCKSTEP_HIDDEN_STATE(environ, plain_read, char*, getenv, (const char* name), name)
LOCKSTEP_HIDDEN_STATE(environ, is_write, int, setenv,
                      (const char* name, const char* value, int replaces), name, value, replaces)
LOCKSTEP_HIDDEN_STATE(environ, is_write, int, unsetenv, (const char* name), name)
LOCKSTEP_HIDDEN_STATE(environ, is_write, int, putenv, (char* entry), entry)

// A stream's own lock waits on a futex, which we see. Its order we do not.
void flockfile(FILE* stream) {
  LOCKSTEP_ORIGINAL(flockfile)(stream);
  acquire_at(stream);
}
int ftrylockfile(FILE* stream) {
  const int error = LOCKSTEP_ORIGINAL(ftrylockfile)(stream);
  if (error == 0) acquire_at(stream);
  return error;
}
void funlockfile(FILE* stream) {
  release_at(stream);
  LOCKSTEP_ORIGINAL(funlockfile)(stream);
}
}
// NOLINTEND(bugprone-macro-parentheses, concurrency-mt-unsafe)
