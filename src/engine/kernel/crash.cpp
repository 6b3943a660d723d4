#include "crash.hpp"

#include <fcntl.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "storage.hpp"

namespace lockstep::detail::kernel {
namespace {

constexpr std::array fatal_signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

std::mutex catchers_mutex;
int catchers = 0;
void (*before_leaving)() = nullptr;
std::array<struct sigaction, fatal_signals.size()> earlier_actions;
constinit LOCKSTEP_PER_SCHEDULER sigjmp_buf* return_point = nullptr;

void restore_actions() {
  for (std::size_t i = 0; i < fatal_signals.size(); ++i) {
    sigaction(fatal_signals[i], &earlier_actions[i], nullptr);
  }
}

void on_fatal_signal(int signal) {
  if (return_point != nullptr && before_leaving != nullptr) before_leaving();
  if (return_point != nullptr) siglongjmp(*return_point, signal);
  restore_actions();
  std::raise(signal);
}

/// A handler cannot run on a stack that has just overflowed.
class SignalStack {
 public:
  SignalStack() {
    const stack_t ours{.ss_sp = bytes_->data(), .ss_flags = 0, .ss_size = bytes_->size()};
    sigaltstack(&ours, &earlier_);
  }
  SignalStack(SignalStack&&) = delete;
  ~SignalStack() { sigaltstack(&earlier_, nullptr); }

 private:
  using Bytes = std::array<char, std::size_t{64} * 1024>;
  std::unique_ptr<Bytes> bytes_ = std::make_unique<Bytes>();
  stack_t earlier_{};
};

/// A crash inside `malloc` leaves its lock held. SIGALRM then ends the process, where the next
/// allocation would hang it.
void require_usable_heap() {
  itimerval earlier{};
  const itimerval limit{.it_interval = {}, .it_value = {.tv_sec = 10, .tv_usec = 0}};
  setitimer(ITIMER_REAL, &limit, &earlier);
  void* volatile block = std::malloc(std::size_t{16} * 1024);
  std::free(block);
  setitimer(ITIMER_REAL, &earlier, nullptr);
}

}  // namespace

CatchCrashes::CatchCrashes(void (*at_crash)()) {
  const std::scoped_lock lock(catchers_mutex);
  if (catchers++ > 0) return;
  before_leaving = at_crash;
  struct sigaction action{};
  action.sa_handler = on_fatal_signal;
  // Not deferred, because the handler never returns to unblock the signal.
  action.sa_flags = SA_ONSTACK | SA_NODEFER;
  for (std::size_t i = 0; i < fatal_signals.size(); ++i) {
    sigaction(fatal_signals[i], &action, &earlier_actions[i]);
  }
}

CatchCrashes::~CatchCrashes() {
  const std::scoped_lock lock(catchers_mutex);
  if (--catchers == 0) restore_actions();
}

MuteErrors::MuteErrors(bool mute) {
  if (!mute) return;
  saved_ = dup(STDERR_FILENO);
  const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
  dup2(nowhere, STDERR_FILENO);
  close(nowhere);
}

MuteErrors::~MuteErrors() {
  if (saved_ < 0) return;
  dup2(saved_, STDERR_FILENO);
  close(saved_);
}

int call_until_crash(void (*action)()) {
  static LOCKSTEP_PER_SCHEDULER const SignalStack stack;
  sigjmp_buf here;
  // The mask is not saved, which would cost a system call in every run.
  const int signal = sigsetjmp(here, 0);
  if (signal == 0) {
    return_point = &here;
    action();
  }
  return_point = nullptr;
  if (signal != 0) require_usable_heap();
  return signal;
}

}  // namespace lockstep::detail::kernel
