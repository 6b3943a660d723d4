#include "explore/io/children.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "engine/kernel/strategies/replay.hpp"
#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/steps.hpp"
#include "explore/host/forked.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/threads/signals.hpp"
#include "explore/threads/threads.hpp"

namespace lockstep::explore {
namespace {

/// What a child tells its parent.
struct LastWords {
  int status = 0;
  kernel::Failure failure;
  std::string waits;
  std::vector<std::vector<std::string>> channels;

  template <class Archive>
  void transfer(Archive& archive) {
    archive(status);
    archive(failure.kind);
    archive(failure.message);
    archive(waits);
    archive(channels);
  }
};

void become_child(const Forked& fork, pid_t id) {
  execution.process.as_child = &fork;
  execution.process.parents_id = std::exchange(execution.process.id, id);
  scheduler().continue_alone(*new kernel::Replay({}));
  leave_only_this_thread();
  for (OpenFile* file : open_files()) ++file->references;  // The parent still has them open.
  execution.process.ended_children.clear();
  // What the other threads did is simply there, in the child's copy of the memory.
  execution.options = new Options{.weak_memory = false, .report_races = false};
  execution.watch = nullptr;
  if (execution.story != nullptr) *execution.story = {};
}

long fork_process(const Call& call) {
  constexpr long only_notes = CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_PARENT_SETTID;
  if (call.number == SYS_clone &&
      ((call.arguments[0] & ~only_notes) != SIGCHLD || call.arguments[1] != 0))
    refuse("a process that shares its parent's memory, as for posix_spawn, system and popen,");
  step_if_systematic(Op::update, cell_of_descriptors(), kernel::Reach::everything);
  step_on_descriptors();
  const pid_t id =
      process_id + (2 * static_cast<pid_t>(1 << 20)) + ++execution.process.children_made;
  auto fork = std::make_unique<Forked>();
  if (fork->is_child()) {
    become_child(*fork.release(), id);
    return 0;
  }
  LastWords words;
  try {
    const std::string bytes = fork->result();
    Unpacker unpacker{bytes};
    words.transfer(unpacker);
  } catch (const CannotFinish& error) {
    words.failure = {std::string(unfinished), error.what()};
  }
  fork.reset();
  show_call(call, id);
  if (!words.failure.kind.empty()) {
    if (execution.story != nullptr) execution.story->waits.clear();
    if (execution.story != nullptr) execution.story->of_child = words.waits;
    fail(words.failure.kind, "in a child process, " + words.failure.message);
  }
  Channel::replace_contents(words.channels);
  for (OpenFile* file : open_files()) {
    if (file->real() < 0 && (file->events() & POLLIN) != 0) file->announce(POLLIN);
  }
  execution.process.ended_children.emplace_back(id, words.status);
  raise_in_process(SIGCHLD);
  return id;
}

/// Every child has ended by the time that its parent can ask.
std::optional<std::pair<pid_t, int>> take_child(pid_t wanted, bool leaves_it) {
  auto& ended = execution.process.ended_children;
  const auto found = std::ranges::find_if(
      ended, [&](const auto& child) { return wanted <= 0 || child.first == wanted; });
  if (found == ended.end()) return std::nullopt;
  const auto child = *found;
  if (!leaves_it) ended.erase(found);
  return child;
}

long await_child(const Call& call) {
  const auto child = take_child(call.get<pid_t>(0), /*leaves_it=*/false);
  if (!child) return -ECHILD;
  if (auto* status = call.get<int*>(1)) *status = child->second;
  if (auto* usage = call.get<rusage*>(3)) *usage = {};
  return child->first;
}

long await_child_by_id(const Call& call) {
  const auto child = take_child(call.get<int>(0) == P_PID ? call.get<pid_t>(1) : -1,
                                (call.get<int>(3) & WNOWAIT) != 0);
  if (!child) return -ECHILD;
  if (auto* about = call.get<siginfo_t*>(2)) {
    const int status = child->second;
    *about = {};
    about->si_signo = SIGCHLD;
    about->si_pid = child->first;
    about->si_code = WIFEXITED(status) ? CLD_EXITED : CLD_KILLED;
    about->si_status = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
  }
  return 0;
}

}  // namespace

void report_to_parent(const kernel::Outcome& outcome, const std::string& waits) {
  LastWords words{execution.process.status, outcome.failure.value_or(kernel::Failure{}), "",
                  Channel::contents_of_all()};
  if (words.failure.kind == kernel::crash) words = {fatal_signal(), {}, "", words.channels};
  if (words.failure.kind == kernel::deadlock) words.failure.message = "no thread can move";
  if (!words.failure.kind.empty()) words.waits = waits;
  Packer packer;
  words.transfer(packer);
  execution.process.as_child->end_with(packer.bytes);
}

Rules child_rules() {
  return {that_use(Uses::named_objects, {{SYS_clone, fork_process}, {SYS_fork, fork_process}}),
          that_use(Uses::settings, {{SYS_wait4, await_child}, {SYS_waitid, await_child_by_id}}),
          that_use(Uses::nothing_shared,
                   {{SYS_clone3, always<-ENOSYS>},
                    {SYS_set_robust_list, always<0>},
                    {SYS_getpid, [](const Call& /*call*/) -> long { return execution.process.id; }},
                    {SYS_getppid,
                     [](const Call& /*call*/) -> long { return execution.process.parents_id; }}})};
}

}  // namespace lockstep::explore
