#include "explore/io/transfers.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "explore/execution/faults.hpp"
#include "explore/execution/rules.hpp"
#include "explore/execution/steps.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/io/waiting.hpp"

namespace lockstep::explore {
namespace {

bool may_wait(const OpenFile& file, const Transfer& transfer) {
  return (file.status_flags & O_NONBLOCK) == 0 && (transfer.flags & MSG_DONTWAIT) == 0;
}

/// Gives an error, or shortens the transfer, or does neither.
long add_faults(const OpenFile& file, Transfer& transfer, bool may_be_short) {
  if (file.real() >= 0) return 0;
  end_if_cancelled();
  if (may_wait(file, transfer) && happens(Fault::interruption)) return -EINTR;
  if (may_be_short && file.is_stream() && transfer.left() > 1 && happens(Fault::short_transfer))
    transfer.limit = scheduler().pick(2) == 0 ? 1 : transfer.left() / 2;
  return 0;
}

long done_or(const Transfer& transfer, long error) {
  return transfer.done != 0 ? static_cast<long>(transfer.done) : error;
}

template <bool Reads>
long transfer_on(OpenFile& file, const Call& call) {
  const long number = call.number;
  const bool has_list =
      number != SYS_read && number != SYS_write && number != SYS_pread64 && number != SYS_pwrite64;
  if (has_list && call.get<std::size_t>(2) > IOV_MAX) return -EINVAL;
  const iovec one{call.get<void*>(1), call.get<std::size_t>(2)};
  Transfer transfer{has_list ? std::span(call.get<const iovec*>(1), call.get<std::size_t>(2))
                             : std::span(&one, 1)};
  if (number != SYS_read && number != SYS_write && number != SYS_readv && number != SYS_writev) {
    const bool may_lack_offset = number == SYS_preadv2 || number == SYS_pwritev2;
    if (!may_lack_offset || call.get<off_t>(3) != -1) transfer.offset = call.get<off_t>(3);
  }
  if (transfer.offset && *transfer.offset < 0) return -EINVAL;
  if (transfer.offset && file.real() < 0) return -ESPIPE;
  if ((file.status_flags & O_ACCMODE) == (Reads ? O_WRONLY : O_RDONLY)) return -EBADF;
  return (Reads ? read_from : write_to_file)(file, call.get<int>(0), transfer);
}

long send_file(OpenFile& to, const Call& call) {
  const OpenFile* from = use_descriptor(call.get<int>(1));
  if (from == nullptr) return -EBADF;
  if (from->real() < 0) return -EINVAL;
  const int real = real_descriptor(call.get<int>(1));
  auto* given = call.get<off_t*>(2);
  const off_t start = given != nullptr ? *given : real_call(SYS_lseek, real, 0, SEEK_CUR);
  std::string bytes(std::min<std::size_t>(call.get<std::size_t>(3), 1 << 20), '\0');
  const long size = real_call(SYS_pread64, real, bytes.data(), bytes.size(), start);
  if (size <= 0) return size;
  const iovec buffer{bytes.data(), static_cast<std::size_t>(size)};
  Transfer transfer{{&buffer, 1}};
  const long sent = write_to_file(to, call.get<int>(0), transfer);
  if (sent <= 0) return sent;
  if (given != nullptr) return *given += sent, sent;
  // The real descriptor may have been replaced while this call waited.
  real_call(SYS_lseek, real_descriptor(call.get<int>(1)), sent, SEEK_CUR);
  return sent;
}

}  // namespace

long await_file(OpenFile& file, int number, unsigned events, const char* action, Instant deadline) {
  const std::string text = execution.story != nullptr ? std::string("waits to ") + action + ' ' +
                                                            describe_descriptor(number)
                                                      : "";
  const Waiting waiting(text.c_str());
  const Woken woken = await_descriptors(
      [&] { return (file.events() & (events | POLLERR | POLLHUP)) != 0; }, deadline);
  if (woken == Woken::at_deadline) return -EAGAIN;
  const bool restarts = woken == Woken::normally ||
                        (woken == Woken::by_restarting_signal && deadline == kernel::never);
  return restarts ? 0 : -EINTR;
}

long read_from(OpenFile& file, int number, Transfer& transfer) {
  const bool wants_all =
      (transfer.flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && file.is_stream();
  if (const long error = add_faults(file, transfer, !wants_all)) return error;
  for (const Instant deadline = file.deadline(/*to_read=*/true);;) {
    const long result = file.read(transfer);
    if (result > 0 && !file.is_stream()) return result;
    if (result > 0 && wants_all && transfer.left() != 0) continue;
    if (result != -EAGAIN || !may_wait(file, transfer)) return done_or(transfer, result);
    if (const long error = await_file(file, number, POLLIN, "read", deadline))
      return done_or(transfer, error);
  }
}

long write_to_file(OpenFile& file, int number, Transfer& transfer) {
  struct stat about{};
  if (file.real() < 0) file.describe(about);
  // A small write to a pipe is all or nothing.
  if (const long error =
          add_faults(file, transfer, !S_ISFIFO(about.st_mode) || transfer.left() > PIPE_BUF))
    return error;
  for (const Instant deadline = file.deadline(/*to_read=*/false);;) {
    const long result = file.write(transfer);
    if (result > 0 && file.is_stream() && transfer.left() != 0) continue;
    if (result != -EAGAIN || !may_wait(file, transfer)) return done_or(transfer, result);
    if (const long error = await_file(file, number, POLLOUT, "write", deadline))
      return done_or(transfer, error);
  }
}

Rules transfer_rules() {
  return {that_use(Uses::named_objects, {{SYS_sendfile, on_descriptor<OpenFile, send_file>}}),
          that_use(Uses::named_objects, {SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2},
                   on_descriptor<OpenFile, transfer_on<true>>),
          that_use(Uses::named_objects,
                   {SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2},
                   on_descriptor<OpenFile, transfer_on<false>>)};
}

}  // namespace lockstep::explore
