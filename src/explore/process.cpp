#include "explore/process.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <exception>
#include <system_error>

#include "explore/memory.hpp"
#include "explore/thread_slots.hpp"
#include "kernel/crash.hpp"

namespace lockstep::explore {
namespace {

constinit std::array<int, 2> real_streams{STDOUT_FILENO, STDERR_FILENO};
constinit int nowhere = -1;
constinit bool saw_hang = false;

void send_output_to(int file) {
  dup2(file, STDOUT_FILENO);
  dup2(file, STDERR_FILENO);
}

[[noreturn]] void on_terminate() {
  if (std::exchange(mode, Mode::runtime) != Mode::program) std::abort();
  const std::string thread = name_of(run.self->id);
  if (!std::current_exception())
    fail("assertion",
         thread + " calls std::terminate, as destroying a std::thread that is not joined does");
  std::string what = "something that is not a std::exception";
  try {
    throw;
  } catch (const std::exception& error) {
    what = error.what();
  } catch (...) {  // NOLINT(bugprone-empty-catch): it has no text
  }
  fail(kernel::uncaught, thread + " throws and nothing catches it: " + what);
}

/// A loop that touches no shared memory never calls us, and nor does a system call that blocks.
void on_tick(int /*signal*/) {
  constexpr int most_ticks = 5;
  static constinit std::array<std::size_t, 3> last_progress{};
  static constinit int ticks = 0;
  const std::array<std::size_t, 3> progress{run.number, run.steps, run.accesses};
  ticks =
      std::exchange(last_progress, progress) == progress && mode == Mode::program ? ticks + 1 : 0;
  if (ticks < most_ticks) return;
  saw_hang = true;
  mode = Mode::runtime;
  fail(unsupported, name_of(run.self->id) +
                        " has not used shared memory for five seconds: it is in an endless loop, "
                        "or in a call that cannot be scheduled");
}

}  // namespace

void prepare_process() {
  for (int& stream : real_streams) stream = fcntl(stream, F_DUPFD_CLOEXEC, 100);
  nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
  dup2(nowhere, STDIN_FILENO);
  send_output_to(nowhere);
  std::set_terminate(on_terminate);
  [[maybe_unused]] static const auto* const catches =
      new kernel::CatchCrashes(note_place_of_failure);
  watch_for_hangs();
  ThreadSlot::make_all();
  take_snapshot();
}

void print(std::string_view text, bool is_error) {
  while (!text.empty()) {
    const ssize_t written = write(real_streams[is_error ? 1 : 0], text.data(), text.size());
    if (written < 0)
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    text.remove_prefix(static_cast<std::size_t>(written));
  }
}

std::string output_of(const std::function<void()>& action) {
  const int file = memfd_create("output", MFD_CLOEXEC);
  send_output_to(file);
  action();
  send_output_to(nowhere);
  std::string output(static_cast<std::size_t>(std::max<off_t>(lseek(file, 0, SEEK_END), 0)), '\0');
  output.resize(
      static_cast<std::size_t>(std::max<ssize_t>(pread(file, output.data(), output.size(), 0), 0)));
  close(file);
  return output;
}

void watch_for_hangs() {
  struct sigaction action{};
  action.sa_handler = on_tick;
  // Not deferred, because the handler may never return to unblock the signal.
  action.sa_flags = SA_RESTART | SA_NODEFER;
  sigaction(SIGALRM, &action, nullptr);
  const itimerval each_second{{1, 0}, {1, 0}};
  setitimer(ITIMER_REAL, &each_second, nullptr);
}

bool hang_was_seen() { return saw_hang; }

}  // namespace lockstep::explore
