#include "support/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace lockstep::process {
namespace {

[[noreturn]] void throw_error(int code, const std::string& what) {
  throw std::system_error(code, std::generic_category(), what);
}

/// A group of its own does not hear the terminal's Ctrl-C, so we pass fatal signals on.
std::array<std::atomic<pid_t>, 256> groups;

void kill_groups_and_die(int signal) {
  for (const auto& group : groups) {
    if (const pid_t pid = group.load(); pid != 0) ::kill(-pid, SIGKILL);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void replace_group(pid_t from, pid_t to) {
  static std::once_flag once;
  std::call_once(once, [] {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
      if (std::signal(signal, kill_groups_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
    }
    std::signal(SIGPIPE, SIG_IGN);
  });
  for (auto& group : groups) {
    if (pid_t expected = from; group.compare_exchange_strong(expected, to)) return;
  }
}

bool await(int descriptor, decltype(pollfd::events) event, Clock::time_point deadline) {
  for (;;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0) return false;
    pollfd wanted{descriptor, event, 0};
    if (poll(&wanted, 1, static_cast<int>(std::min<std::int64_t>(left, 60'000))) > 0) return true;
  }
}

}  // namespace

Child::Child(const Command& command, Errors errors, const std::filesystem::path& folder) {
  std::array<int, 2> in{};
  std::array<int, 2> out{};
  if (pipe2(in.data(), O_CLOEXEC) != 0 || pipe2(out.data(), O_CLOEXEC) != 0) {
    throw_error(errno, "pipe");
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
  if (errors == Errors::merged) posix_spawn_file_actions_adddup2(&actions, out[1], STDERR_FILENO);
  if (errors == Errors::dropped) {
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  }
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored_by_us;
  sigemptyset(&ignored_by_us);
  sigaddset(&ignored_by_us, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &ignored_by_us);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  Command words = command;
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  const int error = posix_spawnp(&pid_, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(in[0]);
  close(out[1]);
  if (error != 0) {
    close(in[1]);
    close(out[0]);
    throw_error(error, "cannot run " + command[0]);
  }
  input_ = in[1];
  output_ = out[0];
  fcntl(input_, F_SETFL, O_NONBLOCK);
  replace_group(0, pid_);
}

Child::Io Child::read_line(std::string& line, Clock::time_point deadline, std::size_t longest) {
  for (std::size_t searched = 0;;) {
    const std::size_t end = buffer_.find('\n', searched);
    if (std::min(end, buffer_.size()) > longest) return Io::too_long;
    if (end != std::string::npos) {
      line = buffer_.substr(0, end);
      buffer_.erase(0, end + 1);
      return Io::done;
    }
    searched = buffer_.size();
    if (!await(output_, POLLIN, deadline)) return Io::late;
    std::array<char, 4096> bytes{};
    const ssize_t size = read(output_, bytes.data(), bytes.size());
    if (size > 0) {
      buffer_.append(bytes.data(), static_cast<std::size_t>(size));
    } else if (buffer_.empty()) {
      return Io::closed;
    } else {
      buffer_ += '\n';
    }
  }
}

Child::Io Child::write(std::string_view text, Clock::time_point deadline) const {
  while (!text.empty()) {
    const ssize_t size = ::write(input_, text.data(), text.size());
    if (size < 0 && errno != EAGAIN) return Io::closed;
    if (size < 0 && !await(input_, POLLOUT, deadline)) return Io::late;
    if (size > 0) text.remove_prefix(static_cast<std::size_t>(size));
  }
  return Io::done;
}

bool Child::is_asleep() const {
  namespace fs = std::filesystem;
  std::error_code gone;  // Any process may end meanwhile.
  for (const auto& process : fs::directory_iterator("/proc")) {
    const pid_t pid =
        std::atoi(process.path().filename().c_str());  // NOLINT(bugprone-*): 0 if no process
    if (pid == 0 || getpgid(pid) != pid_) continue;
    for (fs::directory_iterator thread(process.path() / "task", gone), end; thread != end;
         thread.increment(gone)) {
      std::string line;
      std::getline(std::ifstream(thread->path() / "stat"), line);
      // The state follows the name, which is in parentheses and may itself hold some.
      const std::string_view state = std::string_view(line).substr(line.rfind(')') + 1, 2);
      if (state == " R" || state == " D") return false;
    }
  }
  return true;
}

void Child::close_input() {
  if (input_ >= 0) close(std::exchange(input_, -1));
}

int Child::finish(Clock::time_point deadline) {
  close_input();
  while (pid_ != 0 && Clock::now() < deadline) {
    // Not reaped yet, so that its number still names our group and nobody else's.
    siginfo_t ended{};
    waitid(P_PID, static_cast<id_t>(pid_), &ended, WEXITED | WNOHANG | WNOWAIT);
    if (ended.si_pid != 0) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return kill();
}

int Child::kill() {
  if (pid_ == 0) return status_;
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);  // It may have left its group.
  replace_group(pid_, 0);
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  close_input();
  close(output_);
  return status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

Finished run(const Command& command, Errors errors, const std::filesystem::path& folder) {
  constexpr auto never = Clock::time_point::max();
  Child child(command, errors, folder);
  child.close_input();
  Finished finished;
  for (std::string line; child.read_line(line, never, std::string::npos) == Child::Io::done;) {
    finished.output += line + '\n';
  }
  finished.status = child.finish(never);
  return finished;
}

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "lockstep-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw_error(errno, name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace lockstep::process
