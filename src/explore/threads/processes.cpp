#include "explore/threads/processes.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/story.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/memory/process_memory.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/mutexes.hpp"
#include "explore/threads/signals.hpp"
#include "explore/threads/threads.hpp"
#include "explore/threads/time.hpp"

namespace lockstep::explore {
namespace {

/// A change among the processes can affect any other step.
void step_on_processes() {
  scheduler().set_reach(kernel::Reach::everything);
  step(Op::update, execution.tables.cell);
}

[[gnu::noinline]] pid_t start_child(JumpTarget& fork) {
  constexpr std::size_t most_children = 60'000;
  if (execution.children.size() == most_children) refuse("a run with over 60,000 processes");
  make_descriptor_table();
  Process& child = *execution.children.emplace_back(std::make_unique<Process>());
  child.number = static_cast<std::uint32_t>(execution.children.size());
  child.parent = execution.process;
  child.group = this_process().group;
  child.parents_processor_time = this_process().parents_processor_time + processor_time();
  child.session = this_process().session;
  child.parts.inherit_from(this_process().parts);
  const Thread& thread = copy_thread_to(child, fork);
  inherit_mutexes(thread);
  inherit_shared_mutexes(thread);
  copy_memory_to(child);
  return child.id;
}

/// The child returns through a copy of this stack, so no caller in the runtime may own anything.
long fork_process(const Call& call) {
  constexpr long only_notes = CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_PARENT_SETTID;
  if (call.number == SYS_clone &&
      ((call.arguments[0] & ~only_notes) != SIGCHLD || call.arguments[1] != 0))
    refuse("a process that shares its parent's memory, as for posix_spawn, system and popen,");
  step_on_processes();
  JumpTarget fork{};
  return __builtin_setjmp(fork.data()) == 0 ? start_child(fork) : 0;
}

siginfo_t news_of(const Process& child) {
  const int status = child.status.value_or(0);
  siginfo_t news{};
  news.si_signo = SIGCHLD;
  news.si_pid = child.id;
  news.si_uid = getuid();
  news.si_code = WIFEXITED(status) ? CLD_EXITED : CLD_KILLED;
  news.si_status = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
  return news;
}

void finish_process(Process& process) {
  close_all_descriptors();
  release(process.at_end);
  process.has_ended = true;
  process.processor_time = processor_time() + process.childrens_processor_time;
  for (Process& other : all_processes()) {
    if (other.parent == &process) other.parent = nullptr;
  }
  process.was_waited_for = process.parent == nullptr || !keeps_ended_children(*process.parent);
  if (process.parent == nullptr) return;
  raise_in_process(*process.parent, news_of(process));
  wake(process.parent->waiters, /*all=*/true);
}

/// Gives 0 or an error. `child` stays null if none has ended and the caller does not wait.
long take_child(pid_t wanted, int options, Process*& child) {
  step_to_read(Op::update, execution.tables);
  const Waiting waiting("waits for a child process");
  for (Woken woken = Woken::normally;;
       woken = block(this_process().waiters, {&cell_of_descriptors(), Op::update}, kernel::never)) {
    end_if_cancelled();
    auto wanted_children =
        all_processes() | std::views::filter([&](const Process& one) {
          return one.parent == execution.process && !one.was_waited_for && is_named_by(one, wanted);
        });
    const auto ended = std::ranges::find_if(wanted_children, &Process::has_ended);
    if (ended != wanted_children.end()) {
      child = &*ended;
      child->was_waited_for = (options & WNOWAIT) == 0;
      if (child->was_waited_for) this_process().childrens_processor_time += child->processor_time;
      acquire(child->at_end);
      show("see the end of a child process");
      return 0;
    }
    if (wanted_children.empty()) return -ECHILD;
    if ((options & WNOHANG) != 0) return 0;
    if (woken == Woken::by_signal) return -EINTR;
  }
}

long await_child(const Call& call) {
  Process* child = nullptr;
  const long error = take_child(call.get<pid_t>(0), call.get<int>(2) & WNOHANG, child);
  if (child == nullptr) return error;
  if (auto* status = call.get<int*>(1)) *status = child->status.value_or(0);
  if (auto* usage = call.get<rusage*>(3)) *usage = usage_for(child->processor_time);
  return child->id;
}

long await_child_by_id(const Call& call) {
  const auto kind = call.get<idtype_t>(0);
  const auto id = call.get<pid_t>(1);
  if (kind > P_PGID || (call.get<int>(3) & WEXITED) == 0) refuse("this use of waitid");
  Process* child = nullptr;
  const long error = take_child(kind == P_ALL   ? -1
                                : kind == P_PID ? id
                                                : -id,
                                call.get<int>(3), child);
  if (auto* about = call.get<siginfo_t*>(2); about != nullptr && error == 0)
    *about = child != nullptr ? news_of(*child) : siginfo_t{};
  return error;
}

Process* process_with(pid_t id) {
  if (id == 0) return execution.process;
  for (Process& process : all_processes()) {
    if (process.id == id && !process.was_waited_for) return &process;
  }
  return nullptr;
}

long get_group(const Call& call) {
  const Process* process = process_with(call.number == SYS_getpgrp ? 0 : call.get<pid_t>(0));
  return process != nullptr ? process->group : -ESRCH;
}

long set_group(const Call& call) {
  step_on_processes();
  Process* process = process_with(call.get<pid_t>(0));
  if (call.get<pid_t>(1) < 0) return -EINVAL;
  if (process == nullptr || (process != execution.process && process->parent != execution.process))
    return -ESRCH;
  process->group = call.get<pid_t>(1) != 0 ? call.get<pid_t>(1) : process->id;
  return 0;
}

long start_session(const Call& /*call*/) {
  step_on_processes();
  Process& process = this_process();
  return process.group == process.id ? -EPERM : process.session = process.group = process.id;
}

long get_session(const Call& call) {
  const Process* process = process_with(call.get<pid_t>(0));
  return process != nullptr ? process->session : -ESRCH;
}

long get_parent(const Call& /*call*/) {
  if (is_child_process()) step_to_read(Op::load, execution.tables);
  return this_process().parent != nullptr ? this_process().parent->id : 1;
}

}  // namespace

bool is_named_by(const Process& process, pid_t wanted) {
  if (wanted > 0) return process.id == wanted;
  return wanted == -1 ? &process != execution.process
                      : process.group == (wanted == 0 ? this_process().group : -wanted);
}

void kill_process(Process& process, int status) {
  if (process.status) return;
  process.status = status;
  for (Thread* thread : threads_of(process)) {
    thread->is_killed = !thread->has_ended && thread != execution.self;
    if (thread->is_killed) scheduler().interrupt(thread->id);
  }
  note(Change::notify);
}

void end_child(int status) {
  this_thread().blocked_signals = ~std::uint64_t{0};
  this_thread().cancellation.is_enabled = false;
  kill_process(this_process(), status);
  leave_thread();
}

void finish_killed_thread(Thread& thread) {
  // It still takes steps, but no longer needs its stack.
  thread.is_killed = thread.cancellation.is_enabled = false;
  thread.lowest_in_use = thread.stack_bottom + thread.stack_bytes;
  if (execution.story != nullptr) execution.story->waits.erase(thread.id);
  abandon_robust_mutexes();
  step_if_systematic(Op::update, cell_of_descriptors(), kernel::Reach::everything);
  thread.has_ended = true;
  release(this_process().at_end);
  if (is_child_process() && std::ranges::all_of(threads_of(this_process()), &Thread::has_ended))
    finish_process(this_process());
}

void let_children_finish() {
  if (std::ranges::all_of(execution.children, &Process::has_ended)) return;
  this_thread().blocked_signals = ~std::uint64_t{0};
  kill_process(this_process(), 0);
  close_all_descriptors();
  for (Process& other : all_processes()) {
    if (other.parent == execution.process) other.parent = nullptr;
  }
  Thread& self = suspend_thread();
  scheduler().await_rest();
  resume(self, nullptr);
}

Rules process_rules() {
  return {that_use(Uses::named_objects, {{SYS_clone, fork_process},
                                         {SYS_fork, fork_process},
                                         {SYS_wait4, await_child},
                                         {SYS_waitid, await_child_by_id},
                                         {SYS_setpgid, set_group},
                                         {SYS_setsid, start_session},
                                         {SYS_getppid, get_parent}}),
          that_use(Uses::settings,
                   {{SYS_getpgrp, get_group}, {SYS_getpgid, get_group}, {SYS_getsid, get_session}}),
          that_use(Uses::nothing_shared,
                   {{SYS_clone3, always<-ENOSYS>},
                    {SYS_set_robust_list, always<0>},
                    {SYS_getpid, [](const Call& /*call*/) -> long { return own_process_id(); }}})};
}

}  // namespace lockstep::explore
