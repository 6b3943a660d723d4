#include "explore/os/descriptors.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <filesystem>

#include "explore/os/rules.hpp"
#include "explore/process/streams.hpp"

namespace lockstep::explore {
namespace {

struct Descriptor {
  int real = -1;
  bool outlives_run = false;
};
constinit std::vector<Descriptor>* open_at_start = nullptr;

struct Descriptors {
  std::vector<Descriptor> all;
  void reset() { all = *open_at_start; }
};

long place(long real, std::size_t least) {
  if (real < 0) return real;
  auto& all = for_this_run<Descriptors>().all;
  while (least < all.size() && all[least].real >= 0) ++least;
  if (all.size() <= least) all.resize(least + 1);
  all[least] = {static_cast<int>(real)};
  return static_cast<long>(least);
}

long close_one(int number) {
  if (real_descriptor(number) < 0) return -EBADF;
  const auto closed =
      std::exchange(for_this_run<Descriptors>().all[static_cast<std::size_t>(number)], {});
  return closed.outlives_run ? 0 : real_call(SYS_close, closed.real);
}

long on_real(const Call& given) {
  Call call = given;
  call.arguments[0] = real_descriptor(call.get<int>(0));
  return real_call(call);
}

long read_from(const Call& call) {
  ++run.outside_readings;
  return on_real(call);
}

long write_to(const Call& call) {
  const int real = real_descriptor(call.get<int>(0));
  const bool is_dropped = (real == STDOUT_FILENO || real == STDERR_FILENO) && !keeps_output();
  return is_dropped ? call.arguments[2] : on_real(call);
}

long copy(int number, std::size_t least, bool closes_on_exec) {
  return place(
      real_call(SYS_fcntl, real_descriptor(number), closes_on_exec ? F_DUPFD_CLOEXEC : F_DUPFD, 0),
      least);
}

long copy_to(const Call& call) {
  const auto from = call.get<int>(0);
  const auto to = call.get<int>(1);
  if (call.number == SYS_dup3 && (from == to || (call.get<int>(2) & ~O_CLOEXEC) != 0))
    return -EINVAL;
  if (real_descriptor(from) < 0 || to < 0 || to > 1 << 20) return -EBADF;
  if (from == to) return to;
  close_one(to);
  return copy(from, static_cast<std::size_t>(to), call.number == SYS_dup3 && call.get<int>(2) != 0);
}

long control(const Call& call) {
  const auto command = call.get<int>(1);
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
    return copy(call.get<int>(0), call.get<unsigned>(2), command == F_DUPFD_CLOEXEC);
  if (command == F_SETLKW || command == F_OFD_SETLKW) refuse("waiting for a lock on a file");
  return on_real(call);
}

long control_device(const Call& call) {
  const auto request = call.get<unsigned>(1);
  if (request != TCGETS && request != TIOCGWINSZ && request != FIONREAD)
    refuse("ioctl " + std::to_string(request));
  return on_real(call);
}

}  // namespace

void prepare_descriptors() {
  std::vector<int> numbers{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    numbers.push_back(std::stoi(entry.path().filename()));
  open_at_start = new std::vector<Descriptor>();
  for (const int number : numbers) {
    if (number > STDERR_FILENO && fcntl(number, F_GETFD) < 0) continue;  // The listing's own.
    const auto index = static_cast<std::size_t>(number);
    if (open_at_start->size() <= index) open_at_start->resize(index + 1);
    (*open_at_start)[index] = {number, true};
  }
}

void close_descriptors() {
  for (const Descriptor& one : for_this_run<Descriptors>().all) {
    if (one.real >= 0 && !one.outlives_run) real_call(SYS_close, one.real);
  }
}

int real_descriptor(int number) {
  const auto& all = for_this_run<Descriptors>().all;
  const auto index = static_cast<std::size_t>(number);
  return index < all.size() ? all[index].real : -1;
}

long adopt_descriptor(long real) { return place(real, 0); }

Rules descriptor_rules() {
  Rules rules{{SYS_close, [](const Call& call) { return close_one(call.get<int>(0)); }},
              {SYS_dup, [](const Call& call) { return copy(call.get<int>(0), 0, false); }},
              {SYS_dup2, copy_to},
              {SYS_dup3, copy_to},
              {SYS_fcntl, control},
              {SYS_ioctl, control_device},
              {SYS_write, write_to}};
  for (const long number : {SYS_read, SYS_pread64, SYS_readv, SYS_preadv, SYS_getdents64})
    rules.push_back({number, read_from});
  for (const long number :
       {SYS_pwrite64, SYS_writev, SYS_pwritev, SYS_lseek, SYS_fstat, SYS_fstatfs, SYS_fsync,
        SYS_fdatasync, SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_fchmod})
    rules.push_back({number, on_real});
  return rules;
}

}  // namespace lockstep::explore
