#include "explore/threads/keys.hpp"

#include <pthread.h>

#include <climits>

#include "explore/execution/steps.hpp"
#include "explore/threads/threads.hpp"

namespace lockstep::explore {
namespace {

struct Key {
  void (*destructor)(void*) = nullptr;
  void* value_at_start = nullptr;
};

std::vector<Key>& keys_at_start() {
  static auto* const keys = new std::vector<Key>();
  return *keys;
}

struct Keys {
  std::vector<Key> all = keys_at_start();
  kernel::Cell cell;

  void inherit_from(const Keys& parent) { all = parent.all; }
};

}  // namespace

void prepare_keys() {
  for (pthread_key_t key = 0; Key & entry : keys_at_start())
    entry.value_at_start = pthread_getspecific(key++);
}

void inherit_key_values() {
  for (pthread_key_t key = 0; key < keys_at_start().size(); ++key) {
    if (void* value = keys_at_start()[key].value_at_start) pthread_setspecific(key, value);
  }
}

void destroy_key_values() {
  const auto& keys = of_process<Keys>().all;
  for (int round = 0; round < PTHREAD_DESTRUCTOR_ITERATIONS; ++round) {
    for (pthread_key_t key = 0; key < keys.size(); ++key) {
      if (pthread_getspecific(key) != nullptr) step_for_order(Op::load, of_process<Keys>().cell);
      void* value = pthread_getspecific(key);
      if (value == nullptr) continue;
      pthread_setspecific(key, nullptr);
      if (keys[key].destructor != nullptr) Destructor{keys[key].destructor, value}.call();
    }
  }
}

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

extern "C" int pthread_key_delete(pthread_key_t key) {
  LOCKSTEP_REPLACES(pthread_key_delete, key);
  // It decides whether any thread's value is still there, which that thread reads with no step.
  if (execution.options->has_newest_rules && execution.threads > 1)
    step_if_systematic(Op::update, of_process<Keys>().cell, lockstep::kernel::Reach::everything);
  return LOCKSTEP_ORIGINAL(pthread_key_delete)(key);
}

extern "C" int pthread_key_create(pthread_key_t* key, void (*destructor)(void*)) {
  if (mode == Mode::program) InMode(), step_for_order(Op::update, of_process<Keys>().cell);
  const int error = LOCKSTEP_ORIGINAL(pthread_key_create)(key, destructor);
  if (error != 0 || is_native) return error;
  const bool is_in_run = mode == Mode::program;
  const InMode in_runtime;
  auto& keys = is_in_run ? of_process<Keys>().all : keys_at_start();
  if (keys.size() <= *key) keys.resize(*key + 1);
  keys[*key].destructor = destructor;
  return 0;
}
