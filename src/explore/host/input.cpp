#include "explore/host/input.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <utility>

#include "explore/host/real_call.hpp"
#include "explore/host/streams.hpp"

namespace lockstep::explore {
namespace {

constinit int real_input = -1;
constinit int kept_input = -1;  ///< It is sealed when it is whole.

bool has_whole_input() { return fcntl(kept_input, F_GET_SEALS) != 0; }

}  // namespace

void keep_input() { kept_input = memfd_create("lockstep-input", MFD_CLOEXEC | MFD_ALLOW_SEALING); }

void take_input() { real_input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); }

long read_more_input() {
  static constinit bool has_asked = false;
  if (has_whole_input()) return -1;
  if (!std::exchange(has_asked, true) && isatty(real_input) != 0)
    print("lockstep: the program reads standard input. Type all of it, and then Ctrl-D.\n", true);
  struct flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
  fcntl(kept_input, F_SETLKW, &whole);
  pollfd wanted{real_input, POLLIN, 0};
  if (!has_whole_input() && (real_input < 0 || poll(&wanted, 1, 50) > 0)) {
    std::string bytes(std::size_t{64} << 10U, '\0');
    const ssize_t size = read(real_input, bytes.data(), bytes.size());
    if (size <= 0 || write(kept_input, bytes.data(), static_cast<std::size_t>(size)) != size)
      fcntl(kept_input, F_ADD_SEALS, F_SEAL_WRITE);
  }
  whole.l_type = F_UNLCK;
  fcntl(kept_input, F_SETLK, &whole);
  return lseek(kept_input, 0, SEEK_CUR);
}

int open_input() { return open(path_of_descriptor(kept_input).c_str(), O_RDONLY | O_CLOEXEC); }

void hand_back_input() {
  if (has_whole_input()) {
    const int input = open_input();
    dup2(input, STDIN_FILENO);
    close(input);
  }
  close(std::exchange(kept_input, -1));
}

}  // namespace lockstep::explore
