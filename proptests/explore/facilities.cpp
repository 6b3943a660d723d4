// Correct programs, over each facility that can be scheduled and over code that we did not write.
#include <concurrentqueue/concurrentqueue.h>
#include <pthread.h>
#include <semaphore.h>
#include <threads.h>

#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <barrier>
#include <boost/lockfree/spsc_queue.hpp>
#include <cerrno>
#include <future>
#include <iostream>
#include <latch>
#include <memory>
#include <random>
#include <semaphore>
#include <shared_mutex>

#include "subjects.hpp"

namespace subjects {
namespace {

int fresh_global = 0;

CORRECT(globals_statics_and_thread_locals_are_fresh) {
  assert(fresh_global++ == 0);
  static std::atomic<int> made = 0;
  static std::atomic<int> destroyed = 0;
  const auto use = [] {
    static const auto shared = std::make_unique<int>(++made);
    static thread_local const std::shared_ptr<int> own(
        new int(0), [](int* number) { ++destroyed, delete number; });
    errno = EDOM;
    std::this_thread::yield();
    assert(*shared == 1 && ++*own == 1 && errno == EDOM);
  };
  together(use, use);
  assert(destroyed == 2);
  std::cout << std::random_device()() << '\n';
}

CORRECT(latch_barrier_and_once) {
  std::latch ready(2);
  int phases = 0;
  std::barrier meet(2, [&]() noexcept { ++phases; });
  std::once_flag once;
  int tries = 0;
  const auto work = [&] {
    try {
      std::call_once(once, [&] {
        if (++tries == 1) throw std::runtime_error("the next caller tries again");
      });
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
    }
    ready.arrive_and_wait();
    meet.arrive_and_wait();
    meet.arrive_and_wait();
    assert(phases == 2 && tries == 2);
  };
  together(work, work);
}

CORRECT(futures_and_their_exceptions) {
  auto number = std::async(std::launch::async, [] { return 3; });
  const auto error =
      std::async(std::launch::async, []() -> int { throw std::runtime_error("no"); }).share();
  const auto read = [error] {
    try {
      error.get();
    } catch (const std::exception& thrown) {
      assert(thrown.what() == std::string("no"));
    }
  };
  together(read, read);
  assert(number.wait_for(1h) == std::future_status::ready && number.get() == 3);
}

CORRECT(stop_tokens_and_timed_waits) {
  const auto start = std::chrono::steady_clock::now();
  std::timed_mutex mutex;
  std::condition_variable_any changed;
  std::unique_lock held(mutex);
  together([&] { assert(!mutex.try_lock_for(1h)); });
  assert(std::chrono::steady_clock::now() - start >= 1h);
  held.unlock();
  const std::jthread waiter([&](const std::stop_token& stop) {
    std::unique_lock lock(mutex);
    assert(!changed.wait(lock, stop, [] { return false; }));
  });
}

CORRECT(shared_and_recursive_locks) {
  std::shared_timed_mutex shared;
  std::recursive_mutex recursive;
  int value = 0;
  int count = 0;
  const auto read = [&] {
    const std::shared_lock lock(shared);
    const std::scoped_lock once(recursive);
    const std::scoped_lock twice(recursive);
    count += value >= 0 ? 1 : 0;
  };
  together(read, read, [&] { std::unique_lock(shared, 1h), value = 1; });
  assert(count == 2);
}

CORRECT(atomic_waits_and_a_binary_semaphore) {
  std::atomic<bool> flag = false;
  std::binary_semaphore signal(0);
  int first = 0;
  int second = 0;
  together(
      [&] { first = 1, flag = true, flag.notify_one(), signal.acquire(), assert(second == 2); },
      [&] { flag.wait(false), second = first + 1, signal.release(); });
}

CORRECT(a_loop_that_watches_the_clock) {
  for (const auto end = std::chrono::steady_clock::now() + 1ms;
       std::chrono::steady_clock::now() < end;) {
  }
}

CORRECT(posix_threads) {
  static sem_t semaphore;
  static pthread_barrier_t barrier;
  static pthread_key_t key;
  static int count = 0;
  sem_init(&semaphore, 0, 1);
  pthread_barrier_init(&barrier, nullptr, 2);
  const auto add = [](void*) { sem_wait(&semaphore), ++count, sem_post(&semaphore); };
  pthread_key_create(&key, add);
  const auto body = [](void* result) -> void* {
    const std::shared_ptr<void> unwound(nullptr, decltype(add)());
    pthread_setspecific(key, result);
    pthread_barrier_wait(&barrier);
    pthread_exit(result);
  };
  std::array<pthread_t, 2> threads{};
  for (pthread_t& thread : threads) pthread_create(&thread, nullptr, body, &count);
  for (void* result = nullptr; const pthread_t thread : threads)
    assert(pthread_join(thread, &result) == 0 && result == &count);
  assert(count == 4);
}

CORRECT(c11_threads) {
  static mtx_t mutex;
  static cnd_t changed;
  static bool done = false;
  mtx_init(&mutex, mtx_plain);
  cnd_init(&changed);
  thrd_t thread{};
  thrd_create(
      &thread,
      [](void*) {
        return mtx_lock(&mutex), done = true, cnd_signal(&changed), mtx_unlock(&mutex), 5;
      },
      nullptr);
  mtx_lock(&mutex);
  while (!done) cnd_wait(&changed, &mutex);
  mtx_unlock(&mutex);
  int result = 0;
  assert(thrd_join(thread, &result) == thrd_success && result == 5);
}

CORRECT(more_threads_in_turn_than_can_live_at_once) {
  int count = 0;
  for (int i = 0; i < 300; ++i) together([&] { ++count; });
  assert(count == 300);
}

CORRECT(asio_thread_pool) {
  std::array<int, 3> results{};
  asio::thread_pool pool(2);
  for (int& result : results) asio::post(pool, [&result] { result = 1; });
  pool.join();
  assert(results[0] + results[1] + results[2] == 3);
}

CORRECT(moodycamel_queue) {
  moodycamel::ConcurrentQueue<int> queue;
  const auto produce = [&] { queue.enqueue(1), queue.enqueue(2); };
  together(produce, produce, [&] {
    for (int sum = 0, item = 0; sum != 6;) {
      if (queue.try_dequeue(item)) sum += item;
    }
  });
}

CORRECT(boost_lockfree_ring) {
  boost::lockfree::spsc_queue<int, boost::lockfree::capacity<2>> queue;
  together(
      [&] {
        for (int next = 0; next < 4;) next += queue.push(next) ? 1 : 0;
      },
      [&] {
        for (int next = 0, item = 0; next < 4;) {
          if (queue.pop(item)) assert(item == next++);
        }
      });
}

}  // namespace
}  // namespace subjects
