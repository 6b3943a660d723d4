// C11's threads, in terms of the POSIX functions that we replace. The C library's own would call
// its POSIX ones directly, out of our sight. It gives each C11 type the layout of its POSIX twin.
#include <pthread.h>
#include <sched.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>
#include <memory>

namespace {

int result_of(int error) {
  return error == 0           ? thrd_success
         : error == EBUSY     ? thrd_busy
         : error == ETIMEDOUT ? thrd_timedout
                              : thrd_error;
}

pthread_mutex_t* twin(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* twin(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }
void* as_pointer(int result) { return reinterpret_cast<void*>(std::intptr_t{result}); }

struct Start {
  thrd_start_t body;
  void* argument;
};

void* call_start(void* given) {
  const Start start = *std::unique_ptr<Start>(static_cast<Start*>(given));
  return as_pointer(start.body(start.argument));
}

}  // namespace

extern "C" {

int thrd_create(thrd_t* thread, thrd_start_t body, void* argument) {
  return result_of(pthread_create(thread, nullptr, call_start, new Start{body, argument}));
}
int thrd_join(thrd_t thread, int* result) {
  void* returned = nullptr;
  const int error = pthread_join(thread, &returned);
  if (result != nullptr) *result = static_cast<int>(reinterpret_cast<std::intptr_t>(returned));
  return result_of(error);
}
int thrd_detach(thrd_t thread) { return result_of(pthread_detach(thread)); }
void thrd_exit(int result) { pthread_exit(as_pointer(result)); }
void thrd_yield() { sched_yield(); }
int thrd_sleep(const timespec* length, timespec* left) {
  const int error = clock_nanosleep(CLOCK_REALTIME, 0, length, left);
  return error == 0 ? 0 : error == EINTR ? -1 : -2;
}
thrd_t thrd_current() { return pthread_self(); }

int mtx_lock(mtx_t* mutex) { return result_of(pthread_mutex_lock(twin(mutex))); }
int mtx_trylock(mtx_t* mutex) { return result_of(pthread_mutex_trylock(twin(mutex))); }
int mtx_timedlock(mtx_t* mutex, const timespec* time) {
  return result_of(pthread_mutex_timedlock(twin(mutex), time));
}
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(twin(mutex)); }
int mtx_unlock(mtx_t* mutex) { return result_of(pthread_mutex_unlock(twin(mutex))); }

int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return result_of(pthread_cond_wait(twin(condition), twin(mutex)));
}
int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* time) {
  return result_of(pthread_cond_timedwait(twin(condition), twin(mutex), time));
}
void cnd_destroy(cnd_t* condition) { pthread_cond_destroy(twin(condition)); }
int cnd_signal(cnd_t* condition) { return result_of(pthread_cond_signal(twin(condition))); }
int cnd_broadcast(cnd_t* condition) { return result_of(pthread_cond_broadcast(twin(condition))); }

void call_once(once_flag* flag, void (*initialise)()) {
  pthread_once(reinterpret_cast<pthread_once_t*>(flag), initialise);
}

int tss_create(tss_t* key, tss_dtor_t destructor) {
  return result_of(pthread_key_create(key, destructor));
}
}
