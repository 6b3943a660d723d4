#include "explore/threads/threads.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <cstring>

#include "explore/execution/faults.hpp"
#include "explore/execution/process.hpp"
#include "explore/execution/steps.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/host/placement.hpp"
#include "explore/host/thread_slots.hpp"
#include "explore/memory/frames.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/exit.hpp"
#include "explore/threads/keys.hpp"
#include "explore/threads/mutexes.hpp"
#include "explore/threads/signals.hpp"
#include "explore/threads/time.hpp"

// <pthread.h> declares it only for C.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" void __pthread_register_cancel(__pthread_unwind_buf_t* buffer);

namespace lockstep::explore {
namespace {

/// What `pthread_create` was given.
struct Request {
  void* (*body)(void*);
  void* argument;
  bool is_joinable = true;
  std::size_t stack_bytes = usual_stack_bytes;
  std::optional<std::uint64_t> blocked_signals{};
};

/// What holds for every run.
struct StartUp {
  std::vector<Request> requests;  ///< Of the libraries' constructors.
  std::size_t main_stack_bytes = usual_stack_bytes;
};
/// Set if a library's constructor asked who it was, since it may compare that with `main`'s answer.
constinit pthread_t handle_at_start_up = 0;

StartUp& start_up() {
  const InMode in_runtime;
  static auto* const kept = new StartUp();
  return *kept;
}

/// Instrumented code needs more stack than it asks for, so none is smaller than usual.
std::size_t stack_for(std::size_t wanted) {
  return std::clamp(wanted + (-wanted % 4096), usual_stack_bytes, most_stack_bytes);
}

Request request_of(const pthread_attr_t* attributes, void* (*body)(void*), void* argument) {
  Request request{body, argument};
  if (attributes == nullptr) return request;
  int state = PTHREAD_CREATE_JOINABLE;
  pthread_attr_getdetachstate(attributes, &state);
  request.is_joinable = state == PTHREAD_CREATE_JOINABLE;
  pthread_attr_getstacksize(attributes, &request.stack_bytes);
  if (sigset_t mask; pthread_attr_getsigmask_np(attributes, &mask) == 0)
    request.blocked_signals = mask.__val[0];
  return request;
}

void thread_main() {
  Thread& thread = this_thread();
  // `pthread_exit` unwinds to each such buffer in turn, and this one passes it on to no other.
  __pthread_unwind_buf_t outermost;
  if (__sigsetjmp_cancel(outermost.__cancel_jmp_buf, 0) == 0) {
    __pthread_register_cancel(&outermost);
    if (execution.has_signals) handle_signals();
    set_mode(Mode::program);
    thread.result = thread.body(thread.argument);
  }
  mode = Mode::runtime;
  thread.cancellation.is_enabled = false;
  destroy_thread_locals();
  destroy_key_values();
  if (execution.has_signals) handle_signals();
  abandon_robust_mutexes();
  step_if_systematic(Op::store, thread.end.cell);
  if (--execution.process.living_threads == 0) end_program(0, Ending::orderly);
  thread.has_ended = true;
  wake(thread.end.cell, /*all=*/true);
}

/// Slots are used in turn before any is used again, which spares clearing what is known of its
/// memory.
std::size_t free_slot() {
  if (execution.threads < most_live_threads) return execution.threads;
  if (execution.threads == most_threads) refuse("a run with over a million threads");
  for (std::size_t slot = 1; slot < most_live_threads; ++slot) {
    const Thread& last = *execution.process.in_slot[slot];
    if (!last.has_ended || last.is_joinable) continue;
    const Bytes storage = ThreadSlot::at(slot).storage();
    forget_accesses(last.stack_bottom, last.stack_bytes, 0);
    forget_accesses(number_of(storage.data()), storage.size(), 0);
    // The returns of the last thread here are no concern of those who use the new one's stack.
    for (auto* frame = static_cast<CallFrame*>(ThreadSlot::at(slot).call_frames()) + 1;
         frame->top != 0; ++frame)
      frame->dead_top = 0;
    return slot;
  }
  refuse("a program with more than " + std::to_string(most_live_threads) + " threads at once");
}

Thread& add_thread(const Request& request) {
  const std::size_t slot = free_slot();
  Process& process = execution.process;
  Thread& thread = *process.threads.emplace_back(std::make_unique<Thread>());
  thread.id = static_cast<ThreadId>(execution.threads++);
  const Thread* parent = thread.id != 0 ? &this_thread() : nullptr;
  ++process.living_threads;
  if (parent != nullptr) release(thread.view);
  tick(thread);
  begin_stretch(thread);
  thread.slot = slot;
  begin_frames(thread, ThreadSlot::at(slot).prepare(stack_for(request.stack_bytes)));
  thread.blocked_signals =
      request.blocked_signals.value_or(parent != nullptr ? parent->blocked_signals : 0);
  if (parent != nullptr) thread.processors = parent->processors;
  thread.name = parent != nullptr ? parent->name : "main";
  thread.body = request.body;
  thread.argument = request.argument;
  thread.is_joinable = request.is_joinable;
  process.in_slot.resize(std::max(process.in_slot.size(), slot + 1));
  return *(process.in_slot[slot] = &thread);
}

std::unique_ptr<kernel::Body> body_of(Thread& thread) {
  return kernel::make_body([&thread] {
    execution.self = &thread;
    execution.accesses_left = most_accesses_in_a_step;
    ThreadSlot::at(thread.slot).enter();
    ThreadSlot::at(thread.slot).call_on_stack(thread_main);
  });
}

pthread_t start_thread(const Request& request) {
  execution.schedules_atomics = true;
  step(Op::start, execution.process.thread_starts);
  Thread& thread = add_thread(request);
  scheduler().quietly([&] { scheduler().start("", body_of(thread), {}); });
  note(Change::start);
  if (execution.story != nullptr) {
    Step start = step_here("start " + name_of(thread.id));
    start.other = thread.id;
    add_step(std::move(start));
  }
  return ThreadSlot::at(thread.slot).handle();
}

/// A thread that a library's constructor asks for starts at the beginning of each run instead.
pthread_t defer_thread(const Request& request) {
  const InMode in_runtime;
  ThreadSlot::make_all();
  auto& requests = start_up().requests;
  requests.push_back(request);
  if (requests.size() == most_live_threads)
    give_up(2, "the shared libraries' constructors start more than 255 threads");
  std::signal(SIGALRM, [](int /*signal*/) {
    give_up(2,
            "a shared library's constructor waits for a thread that it has started, which cannot "
            "be scheduled. Link that library statically");
  });
  alarm(5);
  return ThreadSlot::at(requests.size()).handle();
}

/// With no deadline it waits for as long as it takes.
int join(pthread_t handle, void** result, std::optional<Instant> deadline, int if_late) {
  Thread* thread = thread_with(handle);
  if (thread == nullptr) return ESRCH;
  if (if_late == EBUSY) {
    step_to_read(Op::load, thread->end);
    if (!thread->has_ended) return EBUSY;
  }
  if (!thread->is_joinable) return EINVAL;
  if (thread == execution.self) return EDEADLK;
  const std::string text =
      execution.story != nullptr ? "waits for " + name_of(thread->id) + " to end" : "";
  const Waiting waiting(text.c_str());
  if (!deadline) step_to_join(thread->id);
  if (deadline && if_late != EBUSY) step_to_read(Op::load, thread->end);
  if (deadline &&
      !wait_until(thread->end.cell, thread->end.cell, *deadline, [&] { return thread->has_ended; }))
    return if_late;
  acquire(thread->view);
  thread->is_joinable = false;
  if (result != nullptr) *result = thread->result;
  if (execution.story != nullptr) {
    Step joined = step_here("join " + name_of(thread->id));
    const auto last = execution.story->last_of_thread.find(thread->id);
    if (last != execution.story->last_of_thread.end()) joined.cause = last->second;
    add_step(std::move(joined));
  }
  return 0;
}

}  // namespace

Thread* thread_with(pthread_t handle) {
  if (handle == handle_at_start_up) return thread_in_slot(0);
  for (std::size_t slot = 0; Thread* thread = thread_in_slot(slot); ++slot) {
    if (ThreadSlot::at(slot).handle() == handle) return thread;
  }
  return nullptr;
}

void start_own_thread(void* (*body)(void*)) {
  Thread& thread = add_thread({body, nullptr, false, usual_stack_bytes, ~std::uint64_t{0}});
  scheduler().quietly([&] { scheduler().start("", body_of(thread), {}); });
  --execution.process.living_threads;
  ++execution.own_threads;
}

void leave_only_this_thread() {
  execution.process.living_threads = 1;
  for (std::size_t slot = 0; Thread* thread = thread_in_slot(slot); ++slot) {
    if (thread != execution.self) thread->blocked_signals = ~std::uint64_t{0};
  }
}

void start_deferred_threads_for_real() {
  if (start_up().requests.empty()) return;
  alarm(0);
  std::signal(SIGALRM, SIG_DFL);
  for (pthread_t unused{}; const Request& request : start_up().requests)
    pthread_create(&unused, nullptr, request.body, request.argument);
}

Thread* thread_with_id(pid_t id) {
  if (id == 0) return &this_thread();
  for (std::size_t slot = 0; Thread* thread = thread_in_slot(slot); ++slot) {
    const bool is_it =
        id == process_id + static_cast<pid_t>(thread->id) || id == ThreadSlot::at(slot).real_id();
    if (is_it && !thread->has_ended) return thread;
  }
  return nullptr;
}

void prepare_threads() {
  ThreadSlot::make_all();
  ThreadSlot::inherit_from_real_main();
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  start_up().main_stack_bytes = std::min<std::size_t>(limit.rlim_cur, most_stack_bytes);
  prepare_keys();
}

std::unique_ptr<kernel::Body> main_thread(void* (*body)(void*)) {
  return body_of(add_thread({body, nullptr, true, start_up().main_stack_bytes}));
}

void inherit_from_start_up() {
  inherit_key_values();
  const InMode in_runtime;
  for (const Request& request : start_up().requests) start_thread(request);
}

void destroy_thread_locals() {
  for (auto& destructors = this_thread().destructors; !destructors.empty();) {
    const Destructor last = destructors.back();
    destructors.pop_back();
    last.call();
  }
}

}  // namespace lockstep::explore

using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the C library's names
extern "C" {

int pthread_create(pthread_t* handle, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) noexcept {
  if (mode == Mode::start_up)
    return *handle = defer_thread(request_of(attributes, body, argument)), 0;
  LOCKSTEP_REPLACES(pthread_create, handle, attributes, body, argument);
  const Request request = request_of(attributes, body, argument);
  if (request.stack_bytes > most_stack_bytes) refuse("a thread with a stack of over 1 GiB");
  if (happens(Fault::thread_start)) return EAGAIN;
  *handle = start_thread(request);
  return 0;
}

pthread_t pthread_self() noexcept {
  const auto own = reinterpret_cast<pthread_t>(__builtin_thread_pointer());
  if (mode == Mode::start_up) handle_at_start_up = own;
  return mode == Mode::program && execution.self->id == 0 && handle_at_start_up != 0
             ? handle_at_start_up
             : own;
}

int pthread_join(pthread_t handle, void** result) {
  LOCKSTEP_REPLACES(pthread_join, handle, result);
  return join(handle, result, std::nullopt, 0);
}
int pthread_tryjoin_np(pthread_t handle, void** result) noexcept {
  LOCKSTEP_REPLACES(pthread_tryjoin_np, handle, result);
  return join(handle, result, Instant::zero(), EBUSY);
}
int pthread_clockjoin_np(pthread_t handle, void** result, clockid_t clock, const timespec* time) {
  LOCKSTEP_REPLACES(pthread_clockjoin_np, handle, result, clock, time);
  if (!is_clock_for_waits(clock)) return EINVAL;
  return join(handle, result, deadline_at(clock, time), ETIMEDOUT);
}
int pthread_timedjoin_np(pthread_t handle, void** result, const timespec* time) {
  return pthread_clockjoin_np(handle, result, CLOCK_REALTIME, time);
}

int pthread_detach(pthread_t handle) noexcept {
  for (std::size_t i = 0; mode == Mode::start_up && i < start_up().requests.size(); ++i) {
    if (ThreadSlot::at(i + 1).handle() == handle)
      return start_up().requests[i].is_joinable = false, 0;
  }
  LOCKSTEP_REPLACES(pthread_detach, handle);
  Thread* thread = thread_with(handle);
  if (thread == nullptr) return ESRCH;
  return std::exchange(thread->is_joinable, false) ? 0 : EINVAL;
}

void pthread_exit(void* result) {
  if (mode == Mode::program) this_thread().result = result;
  LOCKSTEP_ORIGINAL(pthread_exit)(result);
  __builtin_unreachable();
}

int pthread_getattr_np(pthread_t handle, pthread_attr_t* attributes) noexcept {
  LOCKSTEP_REPLACES(pthread_getattr_np, handle, attributes);
  const Thread* thread = thread_with(handle);
  if (thread == nullptr) return ESRCH;
  pthread_attr_init(attributes);
  pthread_attr_setdetachstate(
      attributes, thread->is_joinable ? PTHREAD_CREATE_JOINABLE : PTHREAD_CREATE_DETACHED);
  return pthread_attr_setstack(attributes, reinterpret_cast<void*>(thread->stack_bottom),
                               thread->stack_bytes);
}

int pthread_setname_np(pthread_t handle, const char* name) noexcept {
  if (mode == Mode::start_up && handle - storage_base < shadow_base - storage_base) return 0;
  LOCKSTEP_REPLACES(pthread_setname_np, handle, name);
  if (std::strlen(name) > 15) return ERANGE;
  if (Thread* thread = thread_with(handle)) thread->name = name;
  return 0;
}

int pthread_getname_np(pthread_t handle, char* name, std::size_t size) noexcept {
  LOCKSTEP_REPLACES(pthread_getname_np, handle, name, size);
  const Thread* thread = thread_with(handle);
  if (thread == nullptr || size < 16) return ERANGE;
  name[thread->name.copy(name, size)] = '\0';
  return 0;
}

// Between runs it does nothing, since the process ends with `_exit`.
int __cxa_thread_atexit_impl(void (*destructor)(void*), void* object, void* module) {
  if (is_native) return LOCKSTEP_ORIGINAL(__cxa_thread_atexit_impl)(destructor, object, module);
  if (mode != Mode::program) return 0;
  const InMode in_runtime;
  this_thread().destructors.push_back({destructor, object});
  return 0;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
