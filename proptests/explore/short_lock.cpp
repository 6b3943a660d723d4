// Three threads count under the queue's lock, whose memory orders are acquire and release.
#include <cassert>
#include <lockstep/detail/platform/napping_mutex.hpp>
#include <thread>

int main() {
  lockstep::detail::NappingMutex mutex;
  int count = 0;
  const auto add_two = [&] {
    for (int i = 0; i < 2; ++i) {
      mutex.lock({});
      ++count;
      mutex.unlock();
    }
  };
  {
    const std::jthread second(add_two);
    const std::jthread third(add_two);
    add_two();
  }
  assert(count == 6);
}
