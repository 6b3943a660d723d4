// The program's threads: how they start, take steps and end.
#include "explore/threads.hpp"

#include <pthread.h>
#include <threads.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <deque>

#include "explore/memory.hpp"
#include "explore/objects.hpp"
#include "explore/thread_slots.hpp"

namespace lockstep::explore {
namespace {

struct Destructor {
  void (*function)(void*);
  void* object;
};

struct FullThread : Thread {
  std::size_t slot = 0;
  std::string name;
  void* (*body)(void*) = nullptr;
  void* argument = nullptr;
  void* result = nullptr;
  bool is_joinable = true;
  std::vector<Destructor> destructors;  ///< Of its `thread_local` variables.
  std::vector<void*> key_values;
  std::jmp_buf after_unwinding{};
  _Unwind_Exception unwinding{};
};

struct Threads {
  std::deque<FullThread> all;  ///< By ID. Those past `count` are kept for later runs.
  std::size_t count = 0;
  std::array<FullThread*, most_live_threads> in_slot{};
  std::vector<void (*)(void*)> key_destructors;
  std::vector<Destructor> at_exit;
  const Entry* entry = nullptr;
  kernel::Cell cell;
};
constinit Threads* threads = nullptr;

FullThread& self() { return static_cast<FullThread&>(*run.self); }

void call(const Destructor& destructor) {
  const InMode as_program(Mode::program);
  destructor.function(destructor.object);
}

void call_in_reverse(std::vector<Destructor>& destructors) {
  while (!destructors.empty()) {
    const Destructor last = destructors.back();
    destructors.pop_back();
    call(last);
  }
}

void destroy_key_values(FullThread& thread) {
  for (int round = 0; round < PTHREAD_DESTRUCTOR_ITERATIONS; ++round) {
    for (std::size_t key = 0; key < thread.key_values.size(); ++key) {
      const auto destructor = threads->key_destructors[key];
      if (destructor != nullptr && thread.key_values[key] != nullptr)
        call({destructor, std::exchange(thread.key_values[key], nullptr)});
    }
  }
}

void thread_main() {
  FullThread& thread = self();
  if (setjmp(thread.after_unwinding) == 0) {
    mode = Mode::program;
    thread.result = thread.body(thread.argument);
  }
  mode = Mode::runtime;
  call_in_reverse(thread.destructors);
  destroy_key_values(thread);
  thread.has_ended = true;
}

/// Slots are used in turn before any is used again, which spares clearing what is known of its
/// memory.
std::size_t free_slot() {
  if (threads->count < most_live_threads) return threads->count;
  for (std::size_t slot = 1; slot < most_live_threads; ++slot) {
    const FullThread& last = *threads->in_slot[slot];
    if (!last.has_ended || last.is_joinable) continue;
    for (const auto memory : {ThreadSlot::at(slot).stack(), ThreadSlot::at(slot).storage()}) {
      forget_accesses(memory.data(), memory.size(), /*as_free=*/false);
    }
    return slot;
  }
  fail(unsupported,
       "the program has more than " + std::to_string(most_live_threads) + " threads at once");
}

FullThread& add_thread(void* (*body)(void*), void* argument) {
  const std::size_t slot = free_slot();
  if (threads->all.size() == threads->count) threads->all.emplace_back();
  FullThread& thread = threads->all[threads->count];
  thread.id = static_cast<ThreadId>(threads->count++);
  for (View* view : {&thread.view, &thread.at_release_fence, &thread.for_acquire_fence})
    view->clear();
  if (thread.id != 0) release(thread.view);
  thread.view.tick(thread.id);
  thread.idle_reads = thread.accesses_since_step = 0;
  thread.last_read = nullptr;
  thread.has_ended = false;
  thread.is_joinable = true;
  thread.slot = slot;
  thread.name = thread.id == 0 ? "main" : self().name;
  thread.body = body;
  thread.argument = argument;
  thread.destructors.clear();
  thread.key_values.clear();
  return *(threads->in_slot[slot] = &thread);
}

std::unique_ptr<kernel::Body> body_of(FullThread& thread) {
  return kernel::make_body([&thread] {
    run.self = &thread;
    ThreadSlot::at(thread.slot).run(thread_main);
  });
}

FullThread* thread_with(pthread_t handle) {
  for (std::size_t slot = 0; slot < std::min(threads->count, most_live_threads); ++slot) {
    if (ThreadSlot::at(slot).handle() == handle) return threads->in_slot[slot];
  }
  return nullptr;
}

/// The arguments are copied to the program's heap, since it may change them.
void* program_main(void* /*unused*/) {
  const auto& words = threads->entry->arguments;
  auto** argv = static_cast<char**>(std::calloc(words.size() + 1, sizeof(char*)));
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = strdup(words[i].c_str());
  const auto argc = static_cast<int>(words.size());
  construct_statics(argc, argv);
  end_program(threads->entry->main(argc, argv, environ), /*orderly=*/true);
}

_Unwind_Reason_Code stop_at_thread_main(int /*version*/, _Unwind_Action actions,
                                        _Unwind_Exception_Class /*class*/,
                                        _Unwind_Exception* /*exception*/,
                                        _Unwind_Context* /*context*/, void* thread) {
  if ((actions & _UA_END_OF_STACK) != 0)
    std::longjmp(static_cast<FullThread*>(thread)->after_unwinding, 1);
  return _URC_NO_REASON;
}

}  // namespace

kernel::Outcome run_program(const Entry& entry, kernel::Strategy& strategy, Options& options,
                            std::size_t max_steps, Story* story) {
  if (threads == nullptr) threads = new Threads();
  run = {.options = &options, .story = story, .number = run.number + 1};
  threads->count = 0;
  threads->key_destructors.clear();
  threads->at_exit.clear();
  threads->entry = &entry;
  kernel::Outcome outcome =
      kernel::Scheduler::run(body_of(add_thread(program_main, nullptr)), strategy,
                             {.max_steps = max_steps,
                              .stack_bytes = std::size_t{64} << 10U,
                              .stops_at_failure = true,
                              .record = true});
  mode = Mode::runtime;
  // Under the storage of the thread that ran last, which may hold a stream's lock.
  if (story != nullptr) std::fflush(nullptr);
  ThreadSlot::leave();
  restore_snapshot();
  return outcome;
}

void end_program(int status, bool orderly) {
  mode = Mode::runtime;
  // Threads that were detached, or never joined, may run at any point in this.
  if (orderly) {
    call_in_reverse(self().destructors);
    if (!threads->at_exit.empty()) step(Op::update, threads->cell);
    call_in_reverse(threads->at_exit);
  }
  if (status != 0) fail("assertion", "the program exits with status " + std::to_string(status));
  step(Op::update, threads->cell);
  scheduler().stop();
}

void resume(Thread& thread) {
  run.self = &thread;
  ++run.steps;
  thread.accesses_since_step = 0;
  ThreadSlot::at(static_cast<FullThread&>(thread).slot).enter();
}

void step(Op op, kernel::Cell& cell) {
  Thread& thread = *run.self;
  scheduler().step(op, cell, {});
  resume(thread);
}

bool step_to_read(Op op, kernel::Cell& cell, const void* object) {
  // A short spin is left alone, since some bugs need its owner to be held up until it gives in.
  constexpr std::size_t most_idle_reads = 32;
  run.self->last_read = object;
  const bool is_spinning = ++run.self->idle_reads > most_idle_reads;
  step(is_spinning ? Op::yield : op, cell);
  return is_spinning;
}

void note(Change change) {
  scheduler().note_event(static_cast<std::uint32_t>(change));
  if (change == Change::lock || change == Change::unlock) return;  // A polling loop does these too.
  scheduler().note_change();
  run.self->idle_reads = 0;
}

bool block(kernel::Cell& cell, Instant deadline) {
  Thread& thread = *run.self;
  const bool in_time = scheduler().block(cell, deadline, {});
  resume(thread);
  thread.idle_reads = 0;
  return in_time;
}

void wake(kernel::Cell& cell, bool all) {
  scheduler().quietly([&] { scheduler().notify(cell, all, {}); });
}

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the C library's names
extern "C" {

int pthread_create(pthread_t* handle, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) noexcept {
  LOCKSTEP_REPLACES(pthread_create, handle, attributes, body, argument);
  step(Op::start, threads->cell);
  FullThread& thread = add_thread(body, argument);
  int state = PTHREAD_CREATE_JOINABLE;
  if (attributes != nullptr) pthread_attr_getdetachstate(attributes, &state);
  thread.is_joinable = state == PTHREAD_CREATE_JOINABLE;
  *handle = ThreadSlot::at(thread.slot).handle();
  scheduler().quietly([&] { scheduler().start("", body_of(thread), {}); });
  note(Change::start);
  if (is_shown()) add_step("start " + name_of(thread.id), nullptr, "");
  return 0;
}

int pthread_join(pthread_t handle, void** result) {
  LOCKSTEP_REPLACES(pthread_join, handle, result);
  FullThread* thread = thread_with(handle);
  Thread& joiner = *run.self;
  if (thread == &joiner) return EDEADLK;
  if (thread == nullptr || !thread->is_joinable) return EINVAL;
  const Waiting waiting(("waits for " + name_of(thread->id) + " to end").c_str(), nullptr, "");
  scheduler().join(thread->id, {});
  resume(joiner);
  acquire(thread->view);
  thread->is_joinable = false;
  if (result != nullptr) *result = thread->result;
  if (is_shown()) add_step("join " + name_of(thread->id), nullptr, "");
  return 0;
}

int pthread_detach(pthread_t handle) noexcept {
  LOCKSTEP_REPLACES(pthread_detach, handle);
  FullThread* thread = thread_with(handle);
  return thread != nullptr && std::exchange(thread->is_joinable, false) ? 0 : EINVAL;
}

void pthread_exit(void* result) {
  FullThread& thread = self();
  thread.result = result;
  thread.unwinding = {};
  _Unwind_ForcedUnwind(&thread.unwinding, stop_at_thread_main, &thread);
  std::abort();
}

int pthread_setname_np(pthread_t handle, const char* name) noexcept {
  LOCKSTEP_REPLACES(pthread_setname_np, handle, name);
  if (std::strlen(name) > 15) return ERANGE;
  if (FullThread* thread = thread_with(handle)) thread->name = name;
  return 0;
}

int pthread_getname_np(pthread_t handle, char* name, std::size_t size) noexcept {
  LOCKSTEP_REPLACES(pthread_getname_np, handle, name, size);
  const FullThread* thread = thread_with(handle);
  if (thread == nullptr || size <= thread->name.size()) return ERANGE;
  name[thread->name.copy(name, size)] = '\0';
  return 0;
}

int pthread_key_create(pthread_key_t* key, void (*destructor)(void*)) noexcept {
  // Libraries make keys before the first run too, so every key is one of ours.
  static constinit std::array<void (*)(void*), 64> early{};
  static constinit std::size_t early_count = 0;
  if (mode != Mode::program) {
    if (early_count == early.size()) return EAGAIN;
    early[early_count] = destructor;
    *key = static_cast<pthread_key_t>(early_count++);
    return 0;
  }
  const InMode in_runtime;
  auto& destructors = threads->key_destructors;
  if (destructors.empty())
    destructors.assign(early.begin(), early.begin() + static_cast<std::ptrdiff_t>(early_count));
  *key = static_cast<pthread_key_t>(destructors.size());
  destructors.push_back(destructor);
  return 0;
}

int pthread_key_delete(pthread_key_t key) noexcept {
  if (mode == Mode::program && key < threads->key_destructors.size())
    threads->key_destructors[key] = nullptr;
  return 0;
}

int pthread_setspecific(pthread_key_t key, const void* value) noexcept {
  if (mode != Mode::program) return 0;
  const InMode in_runtime;
  if (threads->key_destructors.size() <= key) threads->key_destructors.resize(key + 1);
  if (self().key_values.size() <= key) self().key_values.resize(key + 1);
  self().key_values[key] = const_cast<void*>(value);
  return 0;
}

void* pthread_getspecific(pthread_key_t key) noexcept {
  return mode == Mode::program && key < self().key_values.size() ? self().key_values[key] : nullptr;
}

// Outside a run these two do nothing, since the process ends with `_exit`.
int __cxa_thread_atexit_impl(void (*destructor)(void*), void* object, void* /*library*/) {
  if (mode != Mode::program) return 0;
  const InMode in_runtime;
  self().destructors.push_back({destructor, object});
  return 0;
}

int __cxa_atexit(void (*destructor)(void*), void* object, void* /*library*/) noexcept {
  if (mode != Mode::program) return 0;
  const InMode in_runtime;
  threads->at_exit.push_back({destructor, object});
  return 0;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
