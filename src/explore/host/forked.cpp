#include "explore/host/forked.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "explore/host/touched_pages.hpp"

namespace lockstep::explore {
namespace {

[[noreturn]] void throw_for(const char* call) {
  throw CannotFinish(std::string(call) + ": " + std::generic_category().message(errno));
}

std::vector<void (*)()>& restarts() {
  static auto* const all = new std::vector<void (*)()>();
  return *all;
}

}  // namespace

void call_in_each_fork(void (*restart)()) { restarts().push_back(restart); }

Forked::Forked(const std::function<std::string()>& work)
    : file_(memfd_create("lockstep-result", MFD_CLOEXEC)) {
  // Not `fork`, which would run the program's handlers and free the storage that its threads use.
  if (file_ >= 0) process_ = static_cast<int>(syscall(SYS_fork));
  if (process_ < 0) throw_for("fork");
  if (process_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const auto restart : restarts()) restart();
  restart_watch_for_touches();
  try {
    end_with(work(), 0);
  } catch (const std::exception& error) {
    end_with(error.what(), 1);
  }
}

void Forked::end_with(std::string_view result, int status) const {
  while (!result.empty()) {
    const ssize_t written = write(file_, result.data(), result.size());
    if (written < 0) _exit(2);
    result.remove_prefix(static_cast<std::size_t>(written));
  }
  _exit(status);
}

int Forked::await_any() {
  siginfo_t ended{};
  if (waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT) < 0) throw_for("waitid");
  return ended.si_pid;
}

Forked::~Forked() {
  if (process_ > 0) {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }
  close(file_);
}

std::string Forked::result() {
  int status = 0;
  if (waitpid(std::exchange(process_, -1), &status, 0) < 0) throw_for("waitpid");
  std::string result(static_cast<std::size_t>(lseek(file_, 0, SEEK_END)), '\0');
  if (pread(file_, result.data(), result.size(), 0) != std::ssize(result)) throw_for("read");
  if (status == 0) return result;
  if (WIFEXITED(status) && WEXITSTATUS(status) == 1) throw CannotFinish(result);
  throw CannotFinish(WIFSIGNALED(status) ? "a job of the search was ended by signal " +
                                               std::to_string(WTERMSIG(status))
                                         : "a job of the search ended too soon");
}

kernel::SharedCounts& make_shared_counts() {
  void* memory = mmap(nullptr, sizeof(kernel::SharedCounts), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_for("mmap");
  return *new (memory) kernel::SharedCounts();
}

}  // namespace lockstep::explore
