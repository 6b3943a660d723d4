#include "explore/threads/signals.hpp"

#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/story.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/memory/machine_code.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/processes.hpp"
#include "explore/threads/threads.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

constexpr int last_signal = 64;

/// As Linux takes it, which is not the C library's `struct sigaction`.
struct Action {
  void (*handler)(int, siginfo_t*, void*);
  std::uint64_t flags;
  void* restorer;
  std::uint64_t mask;

  [[nodiscard]] bool is_default() const { return handler == nullptr; }
  [[nodiscard]] bool ignores() const { return number_of(reinterpret_cast<void*>(handler)) == 1; }
};
using Actions = std::array<Action, last_signal + 1>;
constinit Actions actions_at_start{};

constexpr std::uint64_t bit_of(int signal) { return std::uint64_t{1} << (signal - 1); }
constexpr std::uint64_t never_blocked = bit_of(SIGKILL) | bit_of(SIGSTOP);
constexpr std::uint64_t stopping =
    bit_of(SIGSTOP) | bit_of(SIGTSTP) | bit_of(SIGTTIN) | bit_of(SIGTTOU);
constexpr std::uint64_t ignored_by_default =
    bit_of(SIGCHLD) | bit_of(SIGCONT) | bit_of(SIGURG) | bit_of(SIGWINCH);

struct Signals : Object {
  Actions actions = actions_at_start;
  std::uint64_t pending_for_process = 0;
  View sent;
  /// Each that is pending, oldest first, by its thread or null and its number.
  std::multimap<std::pair<Thread*, int>, siginfo_t> queued;
  std::map<ThreadId, stack_t>
      stacks;  ///< Only kept to be read back: handlers use the thread's own.
  std::map<ThreadId, std::uint64_t> awaited;  ///< By threads in `sigwait`.

  Action& action_of(int signal) { return actions[static_cast<std::size_t>(signal)]; }
  void inherit_from(const Signals& parent) { actions = parent.actions; }
};
Signals& signals(Process& process = this_process()) { return process.parts.get<Signals>(); }

std::string name_of_signal(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(signal);
}

bool takes(const Thread& thread, int signal) {
  const auto& awaited = signals(*thread.process).awaited;
  const auto own = awaited.find(thread.id);
  return !thread.has_ended && ((thread.blocked_signals & bit_of(signal)) == 0 ||
                               (own != awaited.end() && (own->second & bit_of(signal)) != 0));
}

/// Wakes one of the threads that take a signal which is pending for their process, and returns it.
Thread* offer_to_threads(const Process& process, int signal) {
  std::vector<Thread*> takers;
  std::ranges::copy_if(threads_of(process), std::back_inserter(takers),
                       [&](const Thread* thread) { return takes(*thread, signal); });
  Thread* const chosen = takers.empty() ? nullptr : takers[scheduler().pick(takers.size())];
  if (chosen != nullptr) scheduler().interrupt(chosen->id);
  return chosen;
}

/// To the process, if `target` is null.
void send(Process& process, Thread* target, siginfo_t about) {
  const int signal = about.si_signo;
  if (process.status) return;
  if (signal == SIGKILL && process.number != 0) return kill_process(process, SIGKILL);
  Signals& all = signals(process);
  const Action& action = all.action_of(signal);
  const bool is_ignored =
      action.ignores() || (action.is_default() && (bit_of(signal) & ignored_by_default) != 0);
  const Thread& first = target != nullptr ? *target : *threads_of(process).front();
  if (is_ignored && (first.blocked_signals & bit_of(signal)) == 0) return;
  std::uint64_t& pending = target != nullptr ? target->pending_signals : all.pending_for_process;
  if (signal >= SIGRTMIN || (pending & bit_of(signal)) == 0)
    all.queued.emplace(std::pair(target, signal), about);
  pending |= bit_of(signal);
  execution.has_signals = true;
  // So that the handler may run at each plain access.
  if (scheduler().is_systematic()) execution.skips_fast_path = no_key;
  release(all.sent);
  note(Change::notify);
  if (target != nullptr && takes(*target, signal)) scheduler().interrupt(target->id);
  tell_signal_files(target != nullptr ? target : offer_to_threads(process, signal));
}

siginfo_t from_this_process(int signal, int code) {
  siginfo_t about{};
  about.si_signo = signal;
  about.si_code = code;
  about.si_pid = own_process_id();
  about.si_uid = getuid();
  return about;
}

void step_to_send(const Thread* target, int signal) {
  if (target != execution.self) {
    scheduler().set_reach(kernel::Reach::everything);
    step(Op::update, signals());
  }
  if (execution.story == nullptr) return;
  show(("send " + name_of_signal(signal) + (target != nullptr ? " to " + name_of(target->id) : ""))
           .c_str());
}

void handle_own_signals() {
  if (this_process().status) leave_thread();
  if (execution.has_signals) handle_signals();
}

long send_as_step(Thread& target, int signal) {
  if (signal < 0 || signal > last_signal) return -EINVAL;
  if (signal == 0) return 0;
  step_to_send(&target, signal);
  send(this_process(), &target, from_this_process(signal, SI_TKILL));
  if (&target == execution.self || this_process().status) handle_own_signals();
  return 0;
}

long send_to_processes(const Call& call) {
  const auto signal = call.get<int>(1);
  if (signal < 0 || signal > last_signal) return -EINVAL;
  if (signal != 0 || !execution.children.empty()) step_to_send(nullptr, signal);
  siginfo_t about =
      call.number == SYS_kill ? from_this_process(signal, SI_USER) : *call.get<const siginfo_t*>(2);
  about.si_signo = signal;
  long result = -ESRCH;
  for (Process& process : all_processes()) {
    if (process.was_waited_for || !is_named_by(process, call.get<pid_t>(0))) continue;
    if (signal != 0) send(process, nullptr, about);
    result = 0;
  }
  handle_own_signals();
  return result;
}

long kill_thread(pid_t id, int signal) {
  Thread* target = id > 0 ? thread_with_id(id) : nullptr;
  // The C library gives 0 for a thread that has ended and is not yet joined, and cannot know of
  // ours.
  return target != nullptr ? send_as_step(*target, signal) : id < process_id ? 0 : -ESRCH;
}

long set_action(const Call& call) {
  const auto signal = call.get<int>(0);
  const auto* wanted = call.get<const Action*>(1);
  if (signal < 1 || signal > last_signal ||
      (wanted != nullptr && (bit_of(signal) & never_blocked) != 0))
    return -EINVAL;
  const Action before = signals().action_of(signal);
  if (wanted != nullptr) {
    signals().action_of(signal) = *wanted;
    signals().action_of(signal).mask &= ~never_blocked;
    scheduler().touch(signals().cell, /*writes=*/true);
  }
  if (wanted != nullptr && wanted->ignores()) {
    signals().pending_for_process &= ~bit_of(signal);
    for (Thread* thread : threads_of(this_process())) thread->pending_signals &= ~bit_of(signal);
    std::erase_if(signals().queued, [&](const auto& one) { return one.first.second == signal; });
  }
  if (auto* to = call.get<Action*>(2)) *to = before;
  return 0;
}

long set_mask(const Call& call) {
  std::uint64_t& mask = execution.self->blocked_signals;
  const std::uint64_t before = mask;
  if (const auto* given = call.get<const std::uint64_t*>(1)) {
    switch (call.get<int>(0)) {
      case SIG_BLOCK: mask |= *given; break;
      case SIG_UNBLOCK: mask &= ~*given; break;
      case SIG_SETMASK: mask = *given; break;
      default: return -EINVAL;
    }
    mask &= ~never_blocked;
  }
  if (auto* to = call.get<std::uint64_t*>(2)) *to = before;
  if (execution.has_signals) handle_signals();
  if (execution.has_signals && (mask & ~before) != 0) pass_signals_on();
  return 0;
}

long set_stack(const Call& call) {
  stack_t& stack = signals()
                       .stacks.try_emplace(execution.self->id, stack_t{nullptr, SS_DISABLE, 0})
                       .first->second;
  const stack_t before = stack;
  if (const auto* wanted = call.get<const stack_t*>(0)) stack = *wanted;
  if (auto* to = call.get<stack_t*>(1)) *to = before;
  return 0;
}

long get_pending(const Call& call) {
  *call.get<std::uint64_t*>(0) = pending_here() & execution.self->blocked_signals;
  return 0;
}

long wait_for_handler(std::uint64_t mask) {
  const SignalMask for_now(&mask);
  const Waiting waiting("waits for a signal");
  for (Woken woken = Woken::normally; woken == Woken::normally;
       woken = block(signals().cell, {}, kernel::never))
    end_if_cancelled();
  return -EINTR;
}

long wait_for_signal(const Call& call) {
  const std::uint64_t wanted = *call.get<const std::uint64_t*>(0) & ~never_blocked;
  const auto* patience = call.get<const timespec*>(2);
  if (patience != nullptr && !is_valid_length(patience)) return -EINVAL;
  const Instant deadline = deadline_after(patience);
  step_to_read(Op::update, signals());
  const Waiting waiting("waits for a signal");
  const std::uint64_t mask =
      std::exchange(execution.self->blocked_signals, execution.self->blocked_signals | wanted);
  signals().awaited[execution.self->id] = wanted;
  Woken woken = Woken::normally;
  while ((pending_here() & wanted) == 0 && woken == Woken::normally) {
    end_if_cancelled();
    woken = block(signals().cell, {&signals().cell, Op::update}, deadline);
  }
  signals().awaited.erase(execution.self->id);
  execution.self->blocked_signals = mask;
  if ((pending_here() & wanted) == 0) return woken == Woken::at_deadline ? -EAGAIN : -EINTR;
  const siginfo_t taken = take_signal(wanted);
  if (auto* to = call.get<siginfo_t*>(1)) *to = taken;
  return taken.si_signo;
}

void call_handler(siginfo_t& cause, void* context) {
  const int signal = cause.si_signo;
  const Action action = signals().action_of(signal);
  if ((action.flags & SA_RESETHAND) != 0) signals().action_of(signal).handler = nullptr;
  const std::uint64_t mask = execution.self->blocked_signals | action.mask |
                             ((action.flags & SA_NODEFER) != 0 ? 0 : bit_of(signal));
  const SignalMask while_handling(&mask);
  const InMode as_program(Mode::program);
  action.handler(signal, &cause, context);
}

constinit sighandler_t on_crash = nullptr;

[[noreturn]] void end_child_by(int signal) {
  show_fault("its process is ended by " + name_of_signal(signal));
  end_child(signal);
}

void on_fault(int signal, siginfo_t* cause, void* context) {
  if (signal == SIGSEGV && notices_prebuilt_code(number_of(cause->si_addr))) return;
  if (mode != Mode::program) return on_crash(signal);
  const InMode in_runtime;
  const Action& action = signals().action_of(signal);
  const bool is_handled = !action.is_default() && !action.ignores() &&
                          (execution.self->blocked_signals & bit_of(signal)) == 0;
  if (is_handled && !has_framework) return call_handler(*cause, context);
  is_child_process() ? end_child_by(signal) : on_crash(signal);
}

}  // namespace

void offer_faults_to_program() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    on_crash = action.sa_handler;
    action.sa_sigaction = on_fault;
    action.sa_flags |= SA_SIGINFO;
    sigaction(signal, &action, nullptr);
  }
}

SignalMask::SignalMask(const std::uint64_t* mask) {
  if (mask != nullptr) execution.self->blocked_signals = *mask & ~never_blocked;
}

std::uint64_t pending_here() {
  return execution.self->pending_signals | signals().pending_for_process;
}

siginfo_t take_signal(std::uint64_t among) {
  const int signal = std::countr_zero(pending_here() & among) + 1;
  const bool is_own = (execution.self->pending_signals & bit_of(signal)) != 0;
  const std::pair key(is_own ? execution.self : nullptr, signal);
  auto& queued = signals().queued;
  const siginfo_t taken = queued.extract(queued.lower_bound(key)).mapped();
  if (!queued.contains(key))
    (is_own ? execution.self->pending_signals : signals().pending_for_process) &= ~bit_of(signal);
  scheduler().touch(signals().cell, /*writes=*/true);
  acquire(signals().sent);
  if (execution.story != nullptr) show(("receive " + name_of_signal(signal)).c_str());
  return taken;
}

void raise_in_process(Process& process, const siginfo_t& about, Thread* target) {
  send(process, target, about);
}

void pass_signals_on() {
  for (std::uint64_t left = signals().pending_for_process; left != 0; left &= left - 1)
    offer_to_threads(this_process(), std::countr_zero(left) + 1);
}

bool keeps_ended_children(Process& parent) {
  const Action& action = signals(parent).action_of(SIGCHLD);
  return !action.ignores() && (action.flags & SA_NOCLDWAIT) == 0;
}

bool is_pending(Thread* target, int signal, sigval value) {
  const auto [first, end] = signals().queued.equal_range({target, signal});
  return std::any_of(first, end,
                     [&](const auto& one) { return one.second.si_ptr == value.sival_ptr; });
}

bool would_end_process(int signal) {
  return signals().action_of(signal).is_default() &&
         std::ranges::any_of(threads_of(this_process()), [&](const Thread* thread) {
           return !thread->has_ended && (thread->blocked_signals & bit_of(signal)) == 0;
         });
}

void prepare_signals() {
  for (int signal = 1; signal <= last_signal; ++signal) {
    Action& action = actions_at_start[static_cast<std::size_t>(signal)];
    real_call(SYS_rt_sigaction, signal, nullptr, &action, sizeof action.mask);
    // What the parent process ignores must not change a run.
    if (action.ignores() && signal != SIGPIPE) action = {};
  }
  // Our own must not be blocked or lost.
  const std::uint64_t none = 0;
  real_call(SYS_rt_sigprocmask, SIG_SETMASK, &none, nullptr, sizeof none);
  std::signal(SIGCHLD, SIG_DFL);
}

bool has_signal_to_handle() { return (pending_here() & ~execution.self->blocked_signals) != 0; }

Woken handle_signals() {
  Woken woken = Woken::normally;
  while (has_signal_to_handle()) {
    siginfo_t cause = take_signal(~execution.self->blocked_signals);
    const int signal = cause.si_signo;
    const Action action = signals().action_of(signal);
    if (action.ignores() || (action.is_default() && (bit_of(signal) & ignored_by_default) != 0))
      continue;
    if (action.is_default() && (bit_of(signal) & stopping) != 0) refuse("stopping a process");
    if (action.is_default() && is_child_process()) end_child_by(signal);
    if (action.is_default())
      fail(kernel::crash, name_of(execution.self->id) + " is ended by " + name_of_signal(signal));
    ucontext_t context{};
    call_handler(cause, &context);
    if (woken != Woken::by_signal)
      woken = (action.flags & SA_RESTART) != 0 ? Woken::by_restarting_signal : Woken::by_signal;
  }
  return woken;
}

bool may_handle_signals() {
  if (this_thread().cancellation.is_asynchronous) end_if_cancelled();
  if (!has_signal_to_handle() || scheduler().pick(2) != 0) return false;
  handle_signals();
  return true;
}

void raise_here(int signal) { send_as_step(this_thread(), signal); }

Rules signal_rules() {
  return {
      that_use(
          Uses::named_objects,
          {{SYS_rt_sigpending, get_pending},
           {SYS_kill, send_to_processes},
           {SYS_rt_sigqueueinfo, send_to_processes},
           {SYS_tkill,
            [](const Call& call) { return kill_thread(call.get<pid_t>(0), call.get<int>(1)); }},
           {SYS_tgkill,
            [](const Call& call) { return kill_thread(call.get<pid_t>(1), call.get<int>(2)); }},
           {SYS_pause,
            [](const Call& /*call*/) { return wait_for_handler(execution.self->blocked_signals); }},
           {SYS_rt_sigsuspend,
            [](const Call& call) { return wait_for_handler(*call.get<std::uint64_t*>(0)); }},
           {SYS_rt_sigtimedwait, wait_for_signal}}),
      that_use(Uses::process_tables, {{SYS_rt_sigaction, set_action}}),
      that_use(Uses::nothing_shared,
               {{SYS_rt_sigprocmask, set_mask}, {SYS_sigaltstack, set_stack}})};
}

}  // namespace lockstep::explore

/// It is faster than the signal for its system call. Pools call it round the start of each thread.
extern "C" int pthread_sigmask(int how, const sigset_t* given, sigset_t* before) {
  LOCKSTEP_REPLACES(pthread_sigmask, how, given, before);
  using namespace lockstep::explore;  // NOLINT(google-build-using-namespace): our own
  constexpr std::uint64_t of_c_library = bit_of(32) | bit_of(33);
  const std::uint64_t mask = given != nullptr ? given->__val[0] & ~of_c_library : 0;
  return static_cast<int>(-perform(
      {SYS_rt_sigprocmask,
       {how, given != nullptr ? as_argument(&mask) : 0, as_argument(before), sizeof mask}}));
}
