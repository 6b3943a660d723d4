// A correct program, which deadlocks with libstdc++ 12: a thread can go to sleep in `acquire` while
// a permit is free.
#include <semaphore>
#include <thread>

std::counting_semaphore<> permit(1);

void use_twice() {
  for (int turn = 0; turn < 2; ++turn) {
    permit.acquire();
    permit.release();
  }
}

int main() {
  std::thread first(use_twice);
  std::thread second(use_twice);
  use_twice();
  first.join();
  second.join();
}
