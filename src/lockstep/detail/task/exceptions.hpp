// Exceptions as values.
#pragma once

#include <algorithm>
#include <cstdio>
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <utility>

namespace lockstep::detail {

/// Calls `action`, and returns what it threw, or null.
template <class Action>
std::exception_ptr attempt(const Action& action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

/// An `Error`, or `std::bad_alloc`. Throwing one would take a microsecond.
template <class Error>
std::exception_ptr make_error() noexcept {
  std::exception_ptr error;
  const auto no_memory = attempt([&] { error = std::make_exception_ptr(Error()); });
  return no_memory ? no_memory : error;
}

/// Like `attempt`, for the user's code that may end its thread with `pthread_exit` or be cancelled.
/// The C library then unwinds the stack with a foreign exception, which has no `exception_ptr` and
/// aborts the process unless it is passed on.
template <class Action>
std::exception_ptr attempt_unless_thread_ends(const Action& action) {
  try {
    action();
    return nullptr;
  } catch (...) {
    if (std::exception_ptr error = std::current_exception()) return error;
    throw;
  }
}

/// Calls `action`. If the thread is ended inside it, calls `clean_up` as the stack unwinds.
template <class Action, class CleanUp>
auto if_thread_ends(const Action& action, const CleanUp& clean_up) {
  try {
    return action();
  } catch (...) {
    if (!std::current_exception()) clean_up();
    throw;
  }
}

inline std::string describe(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return known.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

inline void print_error(const std::exception_ptr& error) {
  try {
    std::string text = describe(error);
    std::ranges::replace(text, '\n', ' ');
    std::fprintf(stderr, "lockstep: unhandled error: %s\n", text.c_str());
  } catch (const std::bad_alloc&) {
    std::fputs("lockstep: unhandled error, and no memory to describe it\n", stderr);
  }
}

#if defined(__SANITIZE_THREAD__)
#define LOCKSTEP_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define LOCKSTEP_THREAD_SANITIZER
#endif
#endif

#ifdef LOCKSTEP_THREAD_SANITIZER
// NOLINTBEGIN(readability-identifier-naming): the sanitizer's names
extern "C" void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" void AnnotateIgnoreWritesEnd(const char* file, int line);
// NOLINTEND(readability-identifier-naming)
#endif

/// Gives up an exception that `get` may have thrown on another thread.
///
/// The C++ runtime counts an exception's owners out of ThreadSanitizer's sight. The catching thread
/// lowers that count after its reads, where no code of ours runs. So if we are the last owner, the
/// sanitizer cannot see that the destruction comes after those reads, and is told to leave it out.
inline void release_exception(std::exception_ptr& error) noexcept {
#ifdef LOCKSTEP_THREAD_SANITIZER
  if (!error) return;
  AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  error = nullptr;
  AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
#else
  error = nullptr;
#endif
}

/// An exception, or none, that several threads may read and release.
///
/// Copies of a `std::exception_ptr` are counted inside the C++ runtime, out of ThreadSanitizer's
/// sight, so it takes the last release for a race with earlier reads. It does see a `shared_ptr`.
class SharedException {
 public:
  SharedException() = default;

  SharedException(std::exception_ptr thrown) noexcept {
    if (!thrown) return;
    const bool no_memory =
        attempt([&] { shared_ = std::make_shared<const std::exception_ptr>(thrown); }) != nullptr;
    if (no_memory) unshared_ = std::move(thrown);
  }

  explicit operator bool() const noexcept { return shared_ || unshared_; }

  [[nodiscard]] std::exception_ptr get() const noexcept { return shared_ ? *shared_ : unshared_; }

 private:
  std::shared_ptr<const std::exception_ptr> shared_;
  std::exception_ptr unshared_;
};

}  // namespace lockstep::detail
