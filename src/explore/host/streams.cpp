#include "explore/host/streams.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "explore/host/input.hpp"

namespace lockstep::explore {
namespace {

constinit std::array<int, 2> real_streams{STDOUT_FILENO, STDERR_FILENO};
constinit bool is_keeping = false;

/// The streams are the same kind of file in every run, so that the C library treats them alike.
void send_output_to_new_file() {
  const int file = memfd_create("output", MFD_CLOEXEC);
  fcntl(file, F_SETFL, O_APPEND);
  dup2(file, STDOUT_FILENO);
  dup2(file, STDERR_FILENO);
  if (file > STDERR_FILENO) close(file);
}

}  // namespace

void take_streams() {
  for (int& stream : real_streams) stream = fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  take_input();
  const int empty = open("/dev/null", O_RDONLY);
  dup2(empty, STDIN_FILENO);
  if (empty > STDERR_FILENO) close(empty);
  send_output_to_new_file();
}

int real_errors() { return real_streams[1]; }

void print(std::string_view text, bool is_error) {
  while (!text.empty()) {
    const ssize_t written = write(real_streams[is_error ? 1 : 0], text.data(), text.size());
    if (written < 0)
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    text.remove_prefix(static_cast<std::size_t>(written));
  }
}

std::string output_of(const std::function<void()>& action) {
  constexpr off_t most_bytes = off_t{16} << 20U;
  send_output_to_new_file();  // Other jobs share the last one.
  is_keeping = true;
  action();
  is_keeping = false;
  const off_t end = std::max<off_t>(lseek(STDOUT_FILENO, 0, SEEK_END), 0);
  const off_t size = std::min(end, most_bytes);
  std::string output(static_cast<std::size_t>(size), '\0');
  const ssize_t got = pread(STDOUT_FILENO, output.data(), output.size(), end - size);
  output.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  send_output_to_new_file();
  return output;
}

bool keeps_output() { return is_keeping; }

void drop_output() {
  if (!is_keeping) [[maybe_unused]]
    const int failed = ftruncate(STDOUT_FILENO, 0);
}

}  // namespace lockstep::explore
