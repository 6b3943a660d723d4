// For calls.cpp: the calls that a sequence is made of, by kind.
#pragma once

#include <cerrno>
#include <ctime>
#include <initializer_list>
#include <string>
#include <vector>

namespace calls {

/// Every choice within one call is drawn from one generated number.
class Choices {
 public:
  Choices(unsigned number, int thread) : thread(thread), number_(number) {}

  std::size_t below(std::size_t bound) {
    number_ = (number_ * 1103515245U) + 12345U;
    return (number_ >> 16U) % bound;
  }
  template <class T>
  T of(std::initializer_list<T> values) {
    return values.begin()[below(values.size())];
  }
  /// Past or invalid, so that no call waits.
  timespec time() { return of<timespec>({{0, 0}, {0, 1}, {-1, 0}, {0, -1}, {0, 1'000'000'000}}); }
  clockid_t clock() {
    return of({CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC, CLOCK_BOOTTIME, 99});
  }

  const int thread;  ///< Counted from 1, and never used again once it has ended.

 private:
  unsigned number_;
};

/// For a call that would wait for ever, or whose result is undefined.
inline constexpr long skipped = -9999;

/// What a function that sets `errno` gave.
inline long checked(long result) { return result == -1 ? -errno : result; }

struct Call {
  const char* name;
  long (*make)(Choices& choose);
};

std::vector<Call> descriptor_calls();
std::vector<Call> file_calls();
std::vector<Call> lock_calls();
std::vector<Call> process_calls();
/// Call as a thread ends.
void note_end_of(int thread);

}  // namespace calls
