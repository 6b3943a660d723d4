#include "explore/search/jobs.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "explore/process/system_calls.hpp"
#include "explore/process/watchdog.hpp"

namespace lockstep::explore {
namespace {

[[noreturn]] void throw_for(const char* call) {
  throw CannotFinish(std::string(call) + ": " + std::generic_category().message(errno));
}

[[noreturn]] void serve(const std::function<std::string()>& work, int file) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  start_watchdog();
  intercept_system_calls();
  int status = 0;
  std::string result;
  try {
    result = work();
  } catch (const std::exception& error) {
    result = error.what();
    status = 1;
  }
  for (std::string_view rest = result; !rest.empty();) {
    const ssize_t written = write(file, rest.data(), rest.size());
    if (written < 0) _exit(2);
    rest.remove_prefix(static_cast<std::size_t>(written));
  }
  _exit(status);
}

}  // namespace

Forked::Forked(const std::function<std::string()>& work)
    : file_(memfd_create("result", MFD_CLOEXEC)) {
  // Not `fork`, which would free the storage of the sleeping threads that the program borrows.
  if (file_ >= 0) process_ = _Fork();
  if (process_ < 0) throw_for("fork");
  if (process_ == 0) serve(work, file_);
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
