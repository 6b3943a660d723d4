#include "explore/threads/threads.hpp"

#include <dlfcn.h>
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
#include "explore/threads/processes.hpp"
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
  bool has_stack = false;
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

/// Instrumented code needs more stack than it asks for, and our own calls run there too. A thread
/// that needs far more than it asked for still overflows.
std::size_t stack_for(std::size_t wanted) {
  constexpr std::size_t for_us = std::size_t{256} << 10U;
  return whole_pages(std::max(wanted, std::min((4 * wanted) + for_us, usual_stack_bytes)));
}

Request request_of(const pthread_attr_t* attributes, void* (*body)(void*), void* argument) {
  Request request{body, argument};
  if (attributes == nullptr) return request;
  int state = PTHREAD_CREATE_JOINABLE;
  pthread_attr_getdetachstate(attributes, &state);
  request.is_joinable = state == PTHREAD_CREATE_JOINABLE;
  pthread_attr_getstacksize(attributes, &request.stack_bytes);
  // The C library keeps the stack's top, and gives that less the size.
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(attributes, &bottom, &size);
  request.has_stack = number_of(bottom) + size != 0;
  if (sigset_t mask; pthread_attr_getsigmask_np(attributes, &mask) == 0)
    request.blocked_signals = mask.__val[0];
  return request;
}

void thread_main() {
  // `pthread_exit` unwinds to each such buffer in turn, and this one passes it on to no other.
  __pthread_unwind_buf_t outermost;
  if (__sigsetjmp_cancel(outermost.__cancel_jmp_buf, 0) == 0) {
    __pthread_register_cancel(&outermost);
    if (execution.has_signals) handle_signals();
    mode = Mode::program;
    void* const result = this_thread().body(this_thread().argument);
    this_thread().result = result;  // After a fork, it is another thread.
  }
  mode = Mode::runtime;
  Thread& thread = this_thread();
  thread.cancellation.is_enabled = false;
  destroy_thread_locals();
  destroy_key_values();
  if (execution.has_signals) handle_signals();
  abandon_robust_mutexes();
  step_if_systematic(Op::store, thread.end.cell);
  if (--this_process().living_threads == 0) end_program(0, Ending::orderly);
  leave_thread();
}

void finish_thread(Thread& thread) {
  mode = Mode::runtime;
  thread.blocked_signals = ~std::uint64_t{0};
  if (this_process().status) return finish_killed_thread(thread);
  thread.has_ended = true;
  wake(thread.end.cell, /*all=*/true);
  if (execution.has_signals) pass_signals_on();
}

std::size_t cleared(std::size_t slot) {
  const Thread& last = *thread_in_slot(slot);
  const Bytes storage = ThreadSlot::at(slot).storage();
  forget_accesses(last.stack_bottom, last.stack_bytes, 0);
  forget_accesses(number_of(storage.data()), storage.size(), 0);
  // The returns of the last thread here are no concern of those who use the new one's stack.
  for (auto* frame = static_cast<CallFrame*>(ThreadSlot::at(slot).call_frames()) + 1;
       frame->top != 0; ++frame)
    frame->dead_top = 0;
  return slot;
}

/// The C library gives a new thread the identity of the last that was joined. That can matter only
/// if the old one knew its identity, and it hides a use of the old one's stack, so a run picks.
std::optional<std::size_t> slot_with_known_identity() {
  struct Reuse {
    std::optional<bool> is_chosen;
  };
  if (execution.self == nullptr || !execution.options->has_newest_rules) return std::nullopt;
  for (const Thread* last : threads_of(this_process()) | std::views::reverse) {
    if (last->joiner != execution.self->id || !last->knows_own_handle || last->slot == 0) continue;
    auto& is_chosen = of_execution<Reuse>().is_chosen;
    if (!is_chosen) is_chosen = scheduler().pick(2) != 0;
    return *is_chosen ? std::optional(last->slot) : std::nullopt;
  }
  return std::nullopt;
}

/// Otherwise slots are used in turn before any is used again, which spares clearing what is known
/// of its memory.
std::size_t free_slot() {
  if (const auto slot = slot_with_known_identity()) return cleared(*slot);
  if (this_process().in_slot.size() < most_live_threads) return this_process().in_slot.size();
  for (const Thread* last : threads_of(this_process())) {
    if (last->slot != 0 && last->has_ended && !last->is_joinable) return cleared(last->slot);
  }
  refuse("a program with more than " + std::to_string(most_live_threads) + " threads at once");
}

/// It has what any new thread takes from the running one.
Thread& add_thread_to(Process& process, std::size_t slot) {
  if (execution.threads == most_threads) refuse("a run with over a million threads");
  Thread& thread = *execution.threads_by_id.emplace_back(std::make_unique<Thread>());
  thread.id = static_cast<ThreadId>(execution.threads++);
  thread.process = &process;
  thread.system_id = process_id + static_cast<pid_t>(thread.id);
  thread.slot = slot;
  thread.name = "main";
  if (const Thread* parent = execution.self) {
    release(thread.view);
    thread.blocked_signals = parent->blocked_signals;
    thread.processors = parent->processors;
    thread.name = parent->name;
  }
  tick(thread);
  begin_stretch(thread);
  ++process.living_threads;
  process.in_slot.resize(std::max(process.in_slot.size(), slot + 1));
  return *(process.in_slot[slot] = &thread);
}

Thread& add_thread(const Request& request) {
  Thread& thread = add_thread_to(this_process(), free_slot());
  begin_frames(thread, ThreadSlot::at(thread.slot)
                           .prepare(stack_for(request.stack_bytes), execution.children.empty()));
  thread.blocked_signals = request.blocked_signals.value_or(thread.blocked_signals);
  thread.stack_bytes_asked_for = request.stack_bytes;
  thread.was_given_stack = request.has_stack;
  if (request.has_stack) execution.met |= met_given_stack;
  thread.body = request.body;
  thread.argument = request.argument;
  thread.is_joinable = request.is_joinable;
  return thread;
}

[[gnu::noinline]] void begin_at(const Thread& thread, JumpTarget* fork) {
  if (fork != nullptr) __builtin_longjmp(fork->data(), 1);
  ThreadSlot::at(thread.slot).call_on_stack(thread_main);
}

/// With `fork`, the thread goes on from there, in its copy of the parent's stack.
std::unique_ptr<kernel::Body> body_of(Thread& thread, JumpTarget* fork = nullptr) {
  return kernel::make_body([&thread, fork] {
    execution.self = &thread;
    execution.accesses_left = most_accesses_in_a_step;
    ThreadSlot::at(thread.slot).enter();
    if (__builtin_setjmp(thread.way_out.data()) == 0 && !thread.is_killed) begin_at(thread, fork);
    finish_thread(this_thread());
  });
}

void launch(Thread& thread, const char* text, JumpTarget* fork = nullptr) {
  scheduler().quietly([&] { scheduler().start("", body_of(thread, fork), {}); });
  scheduler().set_space(thread.id, thread.process->number);
  note(Change::start);
  if (execution.story == nullptr) return;
  Step start = step_here(text + name_of(thread.id));
  start.other = thread.id;
  (execution.story->starts[thread.id] = start).stack = current_stack();
  add_step(std::move(start));
}

pthread_t start_thread(const Request& request) {
  if (execution.prefix != nullptr) reach_possible_end_of_prefix();
  execution.schedules_atomics = execution.has_started_thread = true;
  step(Op::start, execution.thread_starts);
  Thread& thread = add_thread(request);
  launch(thread, "start ");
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
  if (thread == nullptr || thread->joiner) return ESRCH;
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
  thread->joiner = execution.self->id;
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
  for (Thread* thread : threads_of(this_process())) {
    if (ThreadSlot::at(thread->slot).handle() == handle) return thread;
  }
  return nullptr;
}

void start_own_thread(void* (*body)(void*)) {
  Thread& thread = add_thread({body, nullptr, false, usual_stack_bytes, ~std::uint64_t{0}});
  scheduler().quietly([&] { scheduler().start("", body_of(thread), {}); });
  thread.is_programs = false;
  --this_process().living_threads;
  ++execution.own_threads;
}

void start_detached_thread(const pthread_attr_t* attributes, void* (*body)(void*), void* argument) {
  Request request = request_of(attributes, body, argument);
  request.is_joinable = false;
  start_thread(request);
}

Thread& copy_thread_to(Process& child, JumpTarget& fork) {
  const Thread& parent = this_thread();
  child.in_slot.resize(this_process().in_slot.size());
  Thread& thread = add_thread_to(child, parent.slot);
  child.id = thread.system_id;
  thread.stack_bottom = parent.stack_bottom;
  thread.stack_bytes = parent.stack_bytes;
  thread.stack_bytes_asked_for = parent.stack_bytes_asked_for;
  thread.frame = parent.frame;
  thread.lowest_shared = parent.lowest_shared;
  thread.ignored_scopes = parent.ignored_scopes;
  thread.destructors = parent.destructors;
  thread.cancellation = parent.cancellation;
  launch(thread, "fork ", &fork);
  return thread;
}

void end_wait_for_constructors() {
  if (start_up().requests.empty()) return;
  alarm(0);
  std::signal(SIGALRM, SIG_DFL);
}

void start_deferred_threads_for_real() {
  for (pthread_t unused{}; const Request& request : start_up().requests)
    pthread_create(&unused, nullptr, request.body, request.argument);
}

Thread* thread_with_id(pid_t id) {
  if (id == 0) return &this_thread();
  for (Thread* thread : threads_of(this_process())) {
    const bool is_it = id == thread->system_id || id == ThreadSlot::at(thread->slot).real_id();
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

std::unique_ptr<kernel::Body> main_thread_from(JumpTarget& place) {
  return body_of(thread_numbered(0), &place);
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
                   void* argument) {
  if (mode == Mode::start_up)
    return *handle = defer_thread(request_of(attributes, body, argument)), 0;
  if (refuses_threads) {
    give_up(2,
            "this program was taken for a tool of the build and ran natively, but it starts a "
            "thread. Set LOCKSTEP_NATIVE=0 to search it, or LOCKSTEP_NATIVE=1 if it is a tool");
  }
  LOCKSTEP_REPLACES(pthread_create, handle, attributes, body, argument);
  const Request request = request_of(attributes, body, argument);
  if (request.stack_bytes > most_stack_bytes) refuse("a thread with a stack of over 1 GiB");
  if (happens(Fault::thread_start)) return EAGAIN;
  *handle = start_thread(request);
  return 0;
}

pthread_t pthread_self() {
  const auto own = reinterpret_cast<pthread_t>(__builtin_thread_pointer());
  if (mode == Mode::start_up) handle_at_start_up = own;
  if (mode == Mode::program) execution.self->knows_own_handle = true;
  return mode == Mode::program && execution.self->slot == 0 && handle_at_start_up != 0
             ? handle_at_start_up
             : own;
}

int pthread_join(pthread_t handle, void** result) {
  LOCKSTEP_REPLACES(pthread_join, handle, result);
  return join(handle, result, std::nullopt, 0);
}
int pthread_tryjoin_np(pthread_t handle, void** result) {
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

int pthread_detach(pthread_t handle) {
  for (std::size_t i = 0; mode == Mode::start_up && i < start_up().requests.size(); ++i) {
    if (ThreadSlot::at(i + 1).handle() == handle)
      return start_up().requests[i].is_joinable = false, 0;
  }
  LOCKSTEP_REPLACES(pthread_detach, handle);
  Thread* thread = thread_with(handle);
  if (thread == nullptr || thread->joiner) return ESRCH;
  return std::exchange(thread->is_joinable, false) ? 0 : EINVAL;
}

void pthread_exit(void* result) {
  if (mode == Mode::program) this_thread().result = result;
  LOCKSTEP_ORIGINAL(pthread_exit)(result);
  __builtin_unreachable();
}

int pthread_getattr_np(pthread_t handle, pthread_attr_t* attributes) {
  LOCKSTEP_REPLACES(pthread_getattr_np, handle, attributes);
  const Thread* thread = thread_with(handle);
  if (thread == nullptr) return ESRCH;
  if (thread->was_given_stack) refuse("pthread_getattr_np of a thread that was given a stack");
  pthread_attr_init(attributes);
  pthread_attr_setdetachstate(
      attributes, thread->is_joinable ? PTHREAD_CREATE_JOINABLE : PTHREAD_CREATE_DETACHED);
  // The room that we add lies below. A program that scans its stack up from where it stands needs
  // only the top.
  const std::size_t bytes = thread->stack_bytes_asked_for;
  return pthread_attr_setstack(
      attributes, reinterpret_cast<void*>(thread->stack_bottom + thread->stack_bytes - bytes),
      bytes);
}

int pthread_setname_np(pthread_t handle, const char* name) {
  if (mode == Mode::start_up && handle - storage_base < shadow_base - storage_base) return 0;
  LOCKSTEP_REPLACES(pthread_setname_np, handle, name);
  if (std::strlen(name) > 15) return ERANGE;
  if (Thread* thread = thread_with(handle)) thread->name = name;
  return 0;
}

int pthread_getname_np(pthread_t handle, char* name, std::size_t size) {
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
  // The C library's takes the loader's lock, and so does this.
  Dl_info unused{};
  dladdr(nullptr, &unused);
  const InMode in_runtime;
  this_thread().destructors.push_back({destructor, object});
  return 0;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
