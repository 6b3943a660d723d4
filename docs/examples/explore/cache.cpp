#include <mutex>
#include <shared_mutex>
#include <thread>

std::shared_mutex mutex;
int hits = 0;

void look_up() {
#ifdef FIXED
  const std::unique_lock lock(mutex);
#else
  const std::shared_lock lock(mutex);
#endif
  ++hits;
}

int main() {
  const std::jthread other(look_up);
  look_up();
}
