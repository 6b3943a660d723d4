// The C library's functions that take the program's buffers, each with what it reads and writes.
//
// One signature serves for all but those with a format, since the arguments are only passed on.
// They are named `a` to `f`.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <ctime>

#include "explore/execution/system_calls.hpp"
#include "explore/memory/buffers.hpp"

namespace lockstep::explore {
namespace {

/// It stands for state that the library keeps to itself.
constinit const char seed_of_random = 0;

/// For a function that is just one system call, and that servers call often. It is then made with
/// no signal. Otherwise it is negative.
consteval long system_call_for(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, long>, 6> calls{{{"accept", SYS_accept},
                                                                    {"accept4", SYS_accept4},
                                                                    {"epoll_ctl", SYS_epoll_ctl},
                                                                    {"epoll_wait", SYS_epoll_wait},
                                                                    {"recvmsg", SYS_recvmsg},
                                                                    {"sendmsg", SYS_sendmsg}}};
  const auto* const found =
      std::ranges::find(calls, name, &std::pair<std::string_view, long>::first);
  return found != calls.end() ? found->second : -1;
}

/// The upper half of a register that holds an `int` means nothing.
long low(long argument) { return static_cast<int>(argument); }
long pointer_at(long address) { return *reinterpret_cast<const long*>(address); }

void append(const Buffers& use, long to, long from, long most) {
  use.read_text(to);
  use.read_text(from, most);
  use.write(to + Buffers::size_of_text(to) - 1, Buffers::size_of_text(from, most));
}

void write_events(const Buffers& use, long list, long count) {
  for (const pollfd& one : std::span(reinterpret_cast<const pollfd*>(list), count))
    use.write(as_argument(&one.revents), sizeof one.revents);
}

void write_status(const Buffers& use, long to, long result) {
  use.write(low(result) == 0 ? to : 0, sizeof(struct stat));
}

/// `to` is null unless the text goes to a buffer, which has room for `most` bytes.
template <class Print>
int print(const void* caller, FILE* stream, char* to, std::size_t most, const char* format,
          va_list arguments, const Print& call) {
  if (!checks_calls_from(caller)) return call();
  Buffers::take_turn_on(stream);
  va_list copy;
  va_copy(copy, arguments);
  Buffers(caller).read_format(format, copy);
  va_end(copy);
  const int length = call();
  Buffers(caller).write(as_argument(to),
                        static_cast<long>(std::min(most, static_cast<std::size_t>(length) + 1)));
  return length;
}

template <class Scan>
int scan(const void* caller, FILE* stream, const char* text, const char* format, va_list arguments,
         const Scan& call) {
  if (!checks_calls_from(caller)) return call();
  Buffers::take_turn_on(stream);
  Buffers(caller).read_text(as_argument(text));
  va_list copy;
  va_copy(copy, arguments);
  const int assigned = call();
  Buffers(caller).write_scanned(format, copy, assigned);
  va_end(copy);
  return assigned;
}

}  // namespace
}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier,
// readability-identifier-naming, modernize-avoid-variadic-functions,
// readability-static-accessed-through-instance)
#define LOCKSTEP_CHECKED(name, before, after)                                     \
  long lockstep_##name(long, long, long, long, long, long) asm(#name);            \
  long lockstep_##name(long a, long b, long c, long d, long e, long f) {          \
    const auto original =                                                         \
        reinterpret_cast<decltype(&lockstep_##name)>(Original<#name>::address()); \
    const void* const caller = __builtin_return_address(0);                       \
    if (!checks_calls_from(caller)) return original(a, b, c, d, e, f);            \
    [[maybe_unused]] long room = 0;                                               \
    if (const Buffers use(caller); true) before;                                  \
    constexpr long number = system_call_for(#name);                               \
    const long result = number >= 0 && sees_system_calls()                        \
                            ? call_as_libc(number, a, b, c, d, e, f)              \
                            : original(a, b, c, d, e, f);                         \
    if (const Buffers use(caller); true) after;                                   \
    return result;                                                                \
  }
#define LOCKSTEP_BEFORE(name, ...) LOCKSTEP_CHECKED(name, (__VA_ARGS__), void())
#define LOCKSTEP_AFTER(name, ...) LOCKSTEP_CHECKED(name, void(), (__VA_ARGS__))
#define LOCKSTEP_BOTH(name, before, after) LOCKSTEP_CHECKED(name, before, after)
/// `_FORTIFY_SOURCE` calls the second, with one more argument at the end.
#define LOCKSTEP_FORTIFIED(name, ...) \
  LOCKSTEP_BEFORE(name, __VA_ARGS__) LOCKSTEP_BEFORE(__##name##_chk, __VA_ARGS__)
/// It writes at most `*size` bytes to `at`, and then their number to `*size`.
#define LOCKSTEP_SIZED(name, at, size, ...)                                        \
  LOCKSTEP_CHECKED(                                                                \
      name, room = at != 0 && size != 0 ? *reinterpret_cast<socklen_t*>(size) : 0, \
      (use.write_sized(low(result) >= 0 ? at : 0, size, room) __VA_OPT__(, ) __VA_ARGS__))

#define LOCKSTEP_ALL(...) __VA_ARGS__
/// Defines a function with a format and its twin that takes a `va_list`. `check` is `print` or
/// `scan`, with the arguments that come before the format.
#define LOCKSTEP_FORMATTED(name, twin, parameters, names, check, ...)                              \
  int lockstep_##twin(LOCKSTEP_ALL parameters const char*, va_list) asm(#twin);                    \
  [[gnu::always_inline]] static inline int call_##twin(LOCKSTEP_ALL parameters const char* format, \
                                                       va_list arguments, const void* caller) {    \
    return check(caller, __VA_ARGS__, format, arguments, [&] {                                     \
      return reinterpret_cast<decltype(&lockstep_##twin)>(Original<#twin>::address())(             \
          LOCKSTEP_ALL names format, arguments);                                                   \
    });                                                                                            \
  }                                                                                                \
  int lockstep_##twin(LOCKSTEP_ALL parameters const char* format, va_list arguments) {             \
    return call_##twin(LOCKSTEP_ALL names format, arguments, __builtin_return_address(0));         \
  }                                                                                                \
  int lockstep_##name(LOCKSTEP_ALL parameters const char*, ...) asm(#name);                        \
  int lockstep_##name(LOCKSTEP_ALL parameters const char* format, ...) {                           \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    const int result =                                                                             \
        call_##twin(LOCKSTEP_ALL names format, arguments, __builtin_return_address(0));            \
    va_end(arguments);                                                                             \
    return result;                                                                                 \
  }

extern "C" {

// Strings and memory.
LOCKSTEP_AFTER(strlen, use.read(a, result + 1))
LOCKSTEP_BEFORE(strnlen, use.read_text(a, b))
LOCKSTEP_BEFORE(strcmp, use.compare_texts(a, b, -1, false))
LOCKSTEP_BEFORE(strcoll, use.compare_texts(a, b, -1, false))
LOCKSTEP_BEFORE(strncmp, use.compare_texts(a, b, c, false))
LOCKSTEP_BEFORE(strcasecmp, use.compare_texts(a, b, -1, true))
LOCKSTEP_BEFORE(strncasecmp, use.compare_texts(a, b, c, true))
LOCKSTEP_BEFORE(memcmp, use.read(a, c), use.read(b, c))
LOCKSTEP_BEFORE(bcmp, use.read(a, c), use.read(b, c))
LOCKSTEP_AFTER(memchr, use.read(a, result != 0 ? result - a + 1 : c))
LOCKSTEP_AFTER(memrchr, result != 0 ? use.read(result, a + c - result) : use.read(a, c))
LOCKSTEP_AFTER(memmem, use.read(a, result != 0 ? result - a + d : b), use.read(c, d))
LOCKSTEP_AFTER(strchr, use.search_text(a, result))
LOCKSTEP_AFTER(strchrnul, use.search_text(a, result))
LOCKSTEP_BEFORE(strrchr, use.read_text(a))
LOCKSTEP_AFTER(strstr, use.search_text(a, result), use.read_text(b))
LOCKSTEP_AFTER(strcasestr, use.search_text(a, result), use.read_text(b))
LOCKSTEP_AFTER(strpbrk, use.search_text(a, result), use.read_text(b))
LOCKSTEP_AFTER(strspn, use.read(a, result + 1), use.read_text(b))
LOCKSTEP_AFTER(strcspn, use.read(a, result + 1), use.read_text(b))
LOCKSTEP_BOTH(strdup, use.read_text(a), use.write_text(result))
LOCKSTEP_BOTH(strndup, use.read_text(a, b), use.write_text(result))
LOCKSTEP_FORTIFIED(strcpy, use.read_text(b), use.write(a, use.size_of_text(b)))
LOCKSTEP_FORTIFIED(stpcpy, use.read_text(b), use.write(a, use.size_of_text(b)))
LOCKSTEP_FORTIFIED(strncpy, use.read_text(b, c), use.write(a, c))
LOCKSTEP_FORTIFIED(strcat, append(use, a, b, -1))
LOCKSTEP_FORTIFIED(strncat, append(use, a, b, c))
LOCKSTEP_FORTIFIED(mempcpy, use.read(b, c), use.write(a, c))
LOCKSTEP_FORTIFIED(explicit_bzero, use.write(a, b))
LOCKSTEP_BEFORE(__memcpy_chk, use.read(b, c), use.write(a, c))
LOCKSTEP_BEFORE(bzero, use.write(a, b))
LOCKSTEP_BEFORE(bcopy, use.read(a, c), use.write(b, c))
LOCKSTEP_BEFORE(qsort, use.write(a, b > 1 ? b * c : 0))
LOCKSTEP_BEFORE(atoi, use.read(a, 1))
LOCKSTEP_BEFORE(atol, use.read(a, 1))
LOCKSTEP_BEFORE(strtol, use.read(a, 1), use.write(b, 8))
LOCKSTEP_BEFORE(strtoll, use.read(a, 1), use.write(b, 8))
LOCKSTEP_BEFORE(strtoul, use.read(a, 1), use.write(b, 8))
LOCKSTEP_BEFORE(strtoull, use.read(a, 1), use.write(b, 8))
LOCKSTEP_AFTER(strtok_r, use.write(c, 8), use.read_text(b), use.read_text(result))

// Streams and times.
LOCKSTEP_BEFORE(puts, use.read_text(a))
LOCKSTEP_BEFORE(fputs, use.take_turn_on(b), use.read_text(a))
LOCKSTEP_BEFORE(fwrite, use.take_turn_on(d), use.read(a, b* c))
LOCKSTEP_BOTH(fread, use.take_turn_on(d), use.write(a, result* b))
LOCKSTEP_BOTH(fgets, use.take_turn_on(c), use.write_text(result))
LOCKSTEP_BOTH(getline, use.take_turn_on(c),
              (use.write(a, 8), use.write(result > 0 ? pointer_at(a) : 0, result + 1)))
LOCKSTEP_BEFORE(getdelim, use.take_turn_on(d))
LOCKSTEP_BEFORE(fputc, use.take_turn_on(b))
LOCKSTEP_BEFORE(putc, use.take_turn_on(b))
LOCKSTEP_BEFORE(ungetc, use.take_turn_on(b))
LOCKSTEP_BEFORE(fgetc, use.take_turn_on(a))
LOCKSTEP_BEFORE(getc, use.take_turn_on(a))
LOCKSTEP_BEFORE(getchar, use.take_turn_on(stdin))
LOCKSTEP_BEFORE(fflush, use.take_turn_on(a))
LOCKSTEP_BEFORE(fseek, use.take_turn_on(a))
LOCKSTEP_BEFORE(fseeko, use.take_turn_on(a))
LOCKSTEP_BEFORE(ftell, use.take_turn_on(a))
LOCKSTEP_BEFORE(ftello, use.take_turn_on(a))
LOCKSTEP_BEFORE(rewind, use.take_turn_on(a))
LOCKSTEP_BEFORE(feof, use.take_turn_on(a))
LOCKSTEP_BEFORE(ferror, use.take_turn_on(a))
LOCKSTEP_BEFORE(fclose, use.take_turn_on(a))
LOCKSTEP_BEFORE(rand, use.take_turn_on(&seed_of_random))
LOCKSTEP_BEFORE(srand, use.take_turn_on(&seed_of_random))
LOCKSTEP_BEFORE(random, use.take_turn_on(&seed_of_random))
LOCKSTEP_BEFORE(srandom, use.take_turn_on(&seed_of_random))
LOCKSTEP_BEFORE(fopen, use.read_text(a))
LOCKSTEP_BEFORE(fopen64, use.read_text(a))
LOCKSTEP_BEFORE(localtime_r, use.read(a, 8), use.write(b, sizeof(tm)))
LOCKSTEP_BEFORE(gmtime_r, use.read(a, 8), use.write(b, sizeof(tm)))
LOCKSTEP_BEFORE(mktime, use.write(a, sizeof(tm)))
LOCKSTEP_AFTER(strftime, use.write(a, result), use.read_text(c))

// System calls. Linux has read a buffer by the time that a write is released, so that comes first.
LOCKSTEP_BEFORE(pwrite64, use.read(b, c))
LOCKSTEP_BEFORE(sendto, use.read(b, c), use.read(e, low(f)))
LOCKSTEP_BEFORE(writev, use.use_list(b, low(c), LONG_MAX, plain_read))
LOCKSTEP_BEFORE(pwritev, use.use_list(b, low(c), LONG_MAX, plain_read))
LOCKSTEP_BEFORE(pwritev64, use.use_list(b, low(c), LONG_MAX, plain_read))
LOCKSTEP_BEFORE(sendmsg, use.use_message(b, LONG_MAX, plain_read))
LOCKSTEP_AFTER(pread64, use.write(b, result))
LOCKSTEP_AFTER(__read_chk, use.write(b, result))
LOCKSTEP_AFTER(readv, use.use_list(b, low(c), result, is_write))
LOCKSTEP_AFTER(preadv, use.use_list(b, low(c), result, is_write))
LOCKSTEP_AFTER(preadv64, use.use_list(b, low(c), result, is_write))
LOCKSTEP_AFTER(recvmsg, use.use_message(b, result, is_write))
LOCKSTEP_SIZED(recvfrom, e, f, use.write(b, std::min(result, c)))
LOCKSTEP_SIZED(accept, b, c)
LOCKSTEP_SIZED(accept4, b, c)
LOCKSTEP_SIZED(getsockname, b, c)
LOCKSTEP_SIZED(getpeername, b, c)
LOCKSTEP_SIZED(getsockopt, d, e)
LOCKSTEP_BEFORE(setsockopt, use.read(d, low(e)))
LOCKSTEP_BEFORE(bind, use.read(b, low(c)))
LOCKSTEP_BEFORE(connect, use.read(b, low(c)))
LOCKSTEP_BEFORE(epoll_ctl, use.read(low(b) != EPOLL_CTL_DEL ? d : 0, sizeof(epoll_event)))
LOCKSTEP_AFTER(epoll_wait, use.write(b, low(result) * long{sizeof(epoll_event)}))
LOCKSTEP_AFTER(epoll_pwait, use.write(b, low(result) * long{sizeof(epoll_event)}))
LOCKSTEP_AFTER(poll, write_events(use, a, low(result) >= 0 ? b : 0))
LOCKSTEP_AFTER(ppoll, write_events(use, a, low(result) >= 0 ? b : 0))
LOCKSTEP_AFTER(eventfd_read, use.write(low(result) == 0 ? b : 0, 8))
LOCKSTEP_AFTER(waitpid, use.write(low(result) > 0 ? b : 0, sizeof(int)))
LOCKSTEP_AFTER(getcwd, use.write_text(result))
LOCKSTEP_BOTH(readlink, use.read_text(a), use.write(b, result))
LOCKSTEP_BOTH(stat, use.read_text(a), write_status(use, b, result))
LOCKSTEP_BOTH(lstat, use.read_text(a), write_status(use, b, result))
LOCKSTEP_AFTER(fstat, write_status(use, b, result))
LOCKSTEP_BEFORE(open, use.read_text(a))
LOCKSTEP_BEFORE(open64, use.read_text(a))
LOCKSTEP_BEFORE(openat, use.read_text(b))
LOCKSTEP_BEFORE(unlink, use.read_text(a))
LOCKSTEP_BEFORE(mkdir, use.read_text(a))
LOCKSTEP_BEFORE(rename, use.read_text(a), use.read_text(b))

LOCKSTEP_FORMATTED(printf, vprintf, (), (), print, nullptr, nullptr, 0)
LOCKSTEP_FORMATTED(fprintf, vfprintf, (FILE * stream, ), (stream, ), print, stream, nullptr, 0)
LOCKSTEP_FORMATTED(dprintf, vdprintf, (int file, ), (file, ), print, nullptr, nullptr, 0)
LOCKSTEP_FORMATTED(asprintf, vasprintf, (char** to, ), (to, ), print, nullptr, nullptr, 0)
LOCKSTEP_FORMATTED(sprintf, vsprintf, (char* to, ), (to, ), print, nullptr, to, SIZE_MAX)
LOCKSTEP_FORMATTED(snprintf, vsnprintf, (char* to, std::size_t most, ), (to, most, ), print,
                   nullptr, to, most)
LOCKSTEP_FORMATTED(__printf_chk, __vprintf_chk, (int flag, ), (flag, ), print, nullptr, nullptr, 0)
LOCKSTEP_FORMATTED(__fprintf_chk, __vfprintf_chk, (FILE * stream, int flag, ), (stream, flag, ),
                   print, stream, nullptr, 0)
LOCKSTEP_FORMATTED(__sprintf_chk, __vsprintf_chk, (char* to, int flag, std::size_t room, ),
                   (to, flag, room, ), print, nullptr, to, room)
LOCKSTEP_FORMATTED(__snprintf_chk, __vsnprintf_chk,
                   (char* to, std::size_t most, int flag, std::size_t room, ),
                   (to, most, flag, room, ), print, nullptr, to, most)
LOCKSTEP_FORMATTED(__isoc99_scanf, __isoc99_vscanf, (), (), scan, stdin, nullptr)
LOCKSTEP_FORMATTED(__isoc99_fscanf, __isoc99_vfscanf, (FILE * stream, ), (stream, ), scan, stream,
                   nullptr)
LOCKSTEP_FORMATTED(__isoc99_sscanf, __isoc99_vsscanf, (const char* text, ), (text, ), scan, nullptr,
                   text)
}
// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier,
// readability-identifier-naming, modernize-avoid-variadic-functions,
// readability-static-accessed-through-instance)
