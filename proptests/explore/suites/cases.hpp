// The bodies of the same few test cases, for each framework.
#pragma once

#include <unistd.h>

#include <atomic>
#include <thread>

namespace cases {

inline int count_to_two(bool loses_updates) {
  std::atomic<int> count = 0;
  const auto add = [&] { loses_updates ? count = count + 1 : ++count; };
  std::thread other(add);
  add();
  other.join();
  return count;
}

inline void crash() {
  int* volatile nothing = nullptr;
  *nothing = 1;
}

inline void do_what_cannot_be_scheduled() { sync(); }

}  // namespace cases
