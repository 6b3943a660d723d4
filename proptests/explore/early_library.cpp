#include "early_library.hpp"

#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#undef NDEBUG
#include <cassert>
#include <thread>

namespace early {
namespace {

thread_local int own = 0;
int uses = 0;

struct Made {
  Made() {
    own = 7;
    pthread_key_create(&key, nullptr);
    pthread_setspecific(key, this);
    sem_init(&asked, 0, 1);
    sem_init(&answered, 0, 0);
    std::thread([this] { sem_wait(&asked), sem_post(&answered); }).detach();
  }
  Made(const Made&) = delete;
  Made& operator=(const Made&) = delete;
  ~Made() { assert(!fails_at_exit); }

  pthread_key_t key{};
  sem_t asked{};
  sem_t answered{};
  pthread_t maker = pthread_self();
  pid_t process = getpid();
  int* page = static_cast<int*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  bool fails_at_exit = false;
} made;

}  // namespace

void check_what_was_made() {
  pthread_key_t later{};
  pthread_key_create(&later, nullptr);
  assert(later != made.key && pthread_getspecific(made.key) == &made);
  assert(own++ == 7 && (*made.page)++ == 0);
  assert(made.maker == pthread_self() && made.process == getpid());
  sem_wait(&made.answered);
}

void count() { ++uses; }
void fail_at_exit() { made.fails_at_exit = true; }

}  // namespace early
