#include "explore/threads/signals.hpp"

#include <ucontext.h>

#include <bit>
#include <cstring>
#include <map>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/story.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/memory/shadow.hpp"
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
constexpr std::uint64_t ignored_by_default =
    bit_of(SIGCHLD) | bit_of(SIGCONT) | bit_of(SIGURG) | bit_of(SIGWINCH);

struct Signals : Object {
  Actions actions = actions_at_start;
  std::uint64_t pending_for_process = 0;
  View sent;
  std::map<int, siginfo_t> queued;  ///< What `sigqueue` gave with one that is pending.
  std::map<ThreadId, stack_t>
      stacks;  ///< Only kept to be read back: handlers use the thread's own.
  std::map<ThreadId, std::uint64_t> awaited;  ///< By threads in `sigwait`.

  Action& action_of(int signal) { return actions[static_cast<std::size_t>(signal)]; }
};
Signals& signals() { return of_process<Signals>(); }

std::string name_of_signal(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(signal);
}

/// To the process, if `target` is null.
void send(Thread* target, int signal) {
  Signals& all = signals();
  const Action& action = all.action_of(signal);
  const auto takes_it = [&](const Thread& thread) {
    const auto awaited = all.awaited.find(thread.id);
    return (thread.blocked_signals & bit_of(signal)) == 0 ||
           (awaited != all.awaited.end() && (awaited->second & bit_of(signal)) != 0);
  };
  const bool is_ignored =
      action.ignores() || (action.is_default() && (bit_of(signal) & ignored_by_default) != 0);
  const Thread& first = target != nullptr ? *target : thread_numbered(0);
  if (is_ignored && (first.blocked_signals & bit_of(signal)) == 0) return;
  if (signal >= SIGRTMIN &&
      (((target != nullptr ? target->pending_signals : all.pending_for_process) & bit_of(signal)) !=
       0))
    refuse("a queue of real-time signals");
  execution.has_signals = true;
  release(all.sent);
  note(Change::notify);
  if (target == nullptr) {
    std::vector<Thread*> takers;
    for (std::size_t slot = 0; Thread* thread = thread_in_slot(slot); ++slot) {
      if (!thread->has_ended && takes_it(*thread)) takers.push_back(thread);
    }
    all.pending_for_process |= bit_of(signal);
    if (!takers.empty()) target = takers[scheduler().pick(takers.size())];
  } else {
    target->pending_signals |= bit_of(signal);
  }
  if (target != nullptr && takes_it(*target)) scheduler().interrupt(target->id);
  tell_signal_files(target);
}

long send_as_step(Thread* target, int signal) {
  if (signal < 0 || signal > last_signal) return -EINVAL;
  if (signal == 0) return 0;
  if (target != execution.self) {
    scheduler().set_reach(kernel::Reach::everything);
    step(Op::update, signals());
  }
  if (execution.story != nullptr) {
    show(
        ("send " + name_of_signal(signal) + (target != nullptr ? " to " + name_of(target->id) : ""))
            .c_str());
  }
  send(target, signal);
  if (execution.has_signals && (target == nullptr || target == execution.self)) handle_signals();
  return 0;
}

bool is_own_child(pid_t id) {
  if (id == execution.process.parents_id && is_child_process())
    refuse("a signal from a child process to its parent");
  return std::ranges::count(execution.process.ended_children, id, &std::pair<pid_t, int>::first) !=
         0;
}

long kill_process(const Call& call) {
  const auto id = call.get<pid_t>(0);
  if (id != 0 && std::abs(id) != own_process_id()) return id > 0 && is_own_child(id) ? 0 : -ESRCH;
  if (call.number == SYS_rt_sigqueueinfo)
    signals().queued.try_emplace(call.get<int>(1), *call.get<const siginfo_t*>(2));
  return send_as_step(nullptr, call.get<int>(1));
}

long kill_thread(pid_t id, int signal) {
  Thread* target = id > 0 ? thread_with_id(id) : nullptr;
  // The C library gives 0 for a thread that has ended and is not yet joined, and cannot know of
  // ours.
  return target != nullptr ? send_as_step(target, signal) : id < process_id ? 0 : -ESRCH;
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
    for (std::size_t slot = 0; Thread* thread = thread_in_slot(slot); ++slot)
      thread->pending_signals &= ~bit_of(signal);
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
       woken = block(signals().cell, {}, kernel::never)) {
    end_if_cancelled();
    if (!has_signal_to_handle()) refuse_if_waiting_for_parent();
  }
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
constinit int last_fault = SIGSEGV;

void on_fault(int signal, siginfo_t* cause, void* context) {
  last_fault = signal;
  if (mode != Mode::program) return on_crash(signal);
  const InMode in_runtime;
  const Action& action = signals().action_of(signal);
  const bool is_handled = !action.is_default() && !action.ignores() &&
                          (execution.self->blocked_signals & bit_of(signal)) == 0;
  is_handled && !has_framework ? call_handler(*cause, context) : on_crash(signal);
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

int fatal_signal() { return last_fault; }

SignalMask::SignalMask(const std::uint64_t* mask) {
  if (mask != nullptr) execution.self->blocked_signals = *mask & ~never_blocked;
}

std::uint64_t pending_here() {
  return execution.self->pending_signals | signals().pending_for_process;
}

siginfo_t take_signal(std::uint64_t among) {
  siginfo_t taken{};
  const int signal = std::countr_zero(pending_here() & among) + 1;
  const bool is_own = (execution.self->pending_signals & bit_of(signal)) != 0;
  (is_own ? execution.self->pending_signals : signals().pending_for_process) &= ~bit_of(signal);
  taken.si_code = is_own ? SI_TKILL : SI_USER;
  taken.si_pid = own_process_id();
  if (!is_own && signals().queued.contains(signal))
    taken = signals().queued.extract(signal).mapped();
  taken.si_signo = signal;
  scheduler().touch(signals().cell, /*writes=*/true);
  acquire(signals().sent);
  if (execution.story != nullptr) show(("receive " + name_of_signal(signal)).c_str());
  return taken;
}

void raise_in_process(int signal) { send(nullptr, signal); }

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
    if (action.is_default() && is_child_process()) end_child(signal);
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

void raise_here(int signal) { send_as_step(&this_thread(), signal); }

Rules signal_rules() {
  return {
      that_use(
          Uses::named_objects,
          {{SYS_rt_sigpending, get_pending},
           {SYS_kill, kill_process},
           {SYS_rt_sigqueueinfo, kill_process},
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
