// Locks in libraries that are not instrumented, and a library that sets itself up before `main`.
#include <absl/synchronization/mutex.h>
#include <glib.h>

#include "early_library.hpp"
#include "subjects.hpp"

namespace subjects {
namespace {

BUG(abseil_guards_only_some_of_the_data, "data-race") {
  absl::Mutex mutex;
  int guarded = 0;
  int forgotten = 0;
  const auto add = [&] {
    mutex.Lock();
    ++guarded;
    if (fixed) ++forgotten;
    mutex.Unlock();
    if (!fixed) ++forgotten;
  };
  together(add, add);
}

BUG(glib_guards_all_but_one_turn, "data-race") {
  GMutex mutex{};
  int count = 0;
  const auto add = [&] {
    for (int turn = 0; turn < 6; ++turn) {
      const bool locks = fixed || turn != 4;
      if (locks) g_mutex_lock(&mutex);
      ++count;
      if (locks) g_mutex_unlock(&mutex);
    }
  };
  together(add, add);
}

CORRECT(relaxed_atomics_beside_a_hidden_lock_are_not_to_blame) {
  absl::Mutex mutex;
  std::atomic<bool> ready = false;
  int data = 0;
  together([&] { absl::MutexLock{&mutex}, data = 1, ready.store(true, memory_order_relaxed); },
           [&] {
             const absl::MutexLock lock(&mutex);
             if (ready.load(memory_order_relaxed)) assert(data == 1);
           });
}

CORRECT(a_hidden_condition) {
  GMutex mutex{};
  GCond changed{};
  int data = 0;
  together([&] { g_mutex_lock(&mutex), data = 1, g_cond_signal(&changed), g_mutex_unlock(&mutex); },
           [&] {
             g_mutex_lock(&mutex);
             while (data == 0) g_cond_wait(&changed, &mutex);
             g_mutex_unlock(&mutex);
           });
}

CORRECT(what_a_librarys_constructor_made_is_there_in_each_run) { early::check_what_was_made(); }

BUG(a_race_inside_a_library, "data-race") {
  early::count();
  together([] { early::count(); }, [fixed] { fixed ? void() : early::count(); });
}

BUG(a_librarys_destructor_fails, "assertion") {
  if (!fixed) early::fail_at_exit();
}

}  // namespace
}  // namespace subjects
