#include "explore/io/descriptors.hpp"

#include <sys/eventfd.h>

#include <bit>
#include <climits>
#include <csignal>
#include <cstring>

#include "explore/execution/process.hpp"
#include "explore/execution/rules.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/signals.hpp"

namespace lockstep::explore {
namespace {

class PipeEnd final : public OpenFile {
 public:
  struct Pipe {
    Channel channel;
    std::size_t capacity = std::size_t{64} << 10U;
    PipeEnd* reader = nullptr;
    PipeEnd* writer = nullptr;
  };

  PipeEnd(std::shared_ptr<Pipe> shared, int flags)
      : OpenFile("a pipe", flags), pipe(std::move(shared)) {
    (reads() ? pipe->reader : pipe->writer) = this;
  }

  long read(Transfer& transfer) override {
    if (transfer.left() == 0) return 0;
    if (pipe->channel.is_empty() && pipe->writer != nullptr) return -EAGAIN;
    pipe->channel.acquire_next();
    const bool was_full = room() < PIPE_BUF;
    const std::size_t size = pipe->channel.get(transfer, /*as_stream=*/true);
    if (size != 0)
      (pipe->writer != nullptr ? pipe->writer : this)->announce(was_full ? POLLOUT : 0);
    return static_cast<long>(size);
  }

  long write(Transfer& transfer) override {
    if (transfer.left() == 0) return 0;
    if (pipe->reader == nullptr) return raise_here(SIGPIPE), -EPIPE;
    const bool is_all_or_nothing = transfer.done == 0 && transfer.left() <= PIPE_BUF;
    if (room() < (is_all_or_nothing ? transfer.left() : 1)) return -EAGAIN;
    pipe->channel.put(transfer.take(room()));
    pipe->reader->announce(POLLIN);
    return 1;
  }

  [[nodiscard]] unsigned events() const override {
    if (reads())
      return (pipe->channel.is_empty() ? 0U : POLLIN) | (pipe->writer != nullptr ? 0U : POLLHUP);
    return (room() >= PIPE_BUF ? POLLOUT : 0U) | (pipe->reader != nullptr ? 0U : POLLERR);
  }

  void close() override {
    (reads() ? pipe->reader : pipe->writer) = nullptr;
    if (!reads()) pipe->channel.end();
    if (PipeEnd* other = reads() ? pipe->writer : pipe->reader) other->announce(POLLHUP);
  }

  [[nodiscard]] bool is_stream() const override { return true; }
  void acquire_readiness() override {
    if (reads()) pipe->channel.acquire_next();
  }
  [[nodiscard]] long readable_bytes() const override {
    return static_cast<long>(pipe->channel.size());
  }
  void describe(struct stat& about) const override { about.st_mode = S_IFIFO | S_IRUSR | S_IWUSR; }

  const std::shared_ptr<Pipe> pipe;

 private:
  [[nodiscard]] bool reads() const { return (status_flags & O_ACCMODE) == O_RDONLY; }
  [[nodiscard]] std::size_t room() const {
    return pipe->capacity - std::min(pipe->capacity, pipe->channel.size());
  }
};

class Counter final : public OpenFile {
 public:
  Counter(std::uint64_t value, int flags)
      : OpenFile("an eventfd", O_RDWR | (flags & EFD_NONBLOCK)),
        value_(value),
        takes_one_((flags & EFD_SEMAPHORE) != 0) {}

  long read(Transfer& transfer) override {
    if (transfer.left() < sizeof value_) return -EINVAL;
    if (value_ == 0) return -EAGAIN;
    const std::uint64_t taken = takes_one_ ? 1 : value_;
    value_ -= taken;
    acquire(written_);
    announce(POLLOUT);
    return static_cast<long>(transfer.fill({reinterpret_cast<const char*>(&taken), sizeof taken}));
  }

  long write(Transfer& transfer) override {
    std::uint64_t added = 0;
    if (transfer.left() != sizeof added) return -EINVAL;
    std::memcpy(&added, Transfer(transfer).take(sizeof added).data(), sizeof added);
    if (added == UINT64_MAX) return -EINVAL;
    if (added > most - value_) return -EAGAIN;
    value_ += added;
    release(written_);
    announce(POLLIN);
    return static_cast<long>(transfer.done = sizeof added);
  }

  [[nodiscard]] unsigned events() const override {
    return (value_ != 0 ? POLLIN : 0U) | (value_ < most ? POLLOUT : 0U);
  }
  void acquire_readiness() override { acquire(written_); }

 private:
  static constexpr std::uint64_t most = UINT64_MAX - 1;
  std::uint64_t value_;
  const bool takes_one_;
  View written_;
};

long make_pipe(const Call& call) {
  const int flags = call.number == SYS_pipe2 ? call.get<int>(1) : 0;
  if ((flags & O_DIRECT) != 0) refuse("a pipe of packets");
  if ((flags & ~(O_CLOEXEC | O_NONBLOCK)) != 0) return -EINVAL;
  step_on_descriptors();
  const auto pipe = std::make_shared<PipeEnd::Pipe>();
  return show_call(call,
                   add_two_descriptors(make_file<PipeEnd>(pipe, O_RDONLY | (flags & O_NONBLOCK)),
                                       make_file<PipeEnd>(pipe, O_WRONLY | (flags & O_NONBLOCK)),
                                       (flags & O_CLOEXEC) != 0, call.get<int*>(0)));
}

long make_counter(const Call& call) {
  const int flags = call.number == SYS_eventfd2 ? call.get<int>(1) : 0;
  if ((flags & ~(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE)) != 0) return -EINVAL;
  step_on_descriptors();
  return show_call(call, add_descriptor(make_file<Counter>(call.get<unsigned>(0), flags),
                                        (flags & EFD_CLOEXEC) != 0));
}

}  // namespace

long control_pipe(OpenFile& file, const Call& call) {
  const auto command = call.get<int>(1);
  if (command != F_GETPIPE_SZ && command != F_SETPIPE_SZ)
    refuse("fcntl " + std::to_string(command));
  const auto* end = dynamic_cast<PipeEnd*>(&file);
  if (end == nullptr) return -EBADF;
  if (command == F_SETPIPE_SZ) {
    const std::size_t wanted =
        std::bit_ceil(std::max<std::size_t>(call.get<unsigned>(2), PIPE_BUF));
    if (wanted < end->pipe->channel.size()) return -EBUSY;
    end->pipe->capacity = wanted;
    if (end->pipe->writer != nullptr) end->pipe->writer->announce(POLLOUT);
  }
  return static_cast<long>(end->pipe->capacity);
}

Rules pipe_rules() {
  return {that_use(Uses::named_objects, {{SYS_pipe, make_pipe},
                                         {SYS_pipe2, make_pipe},
                                         {SYS_eventfd, make_counter},
                                         {SYS_eventfd2, make_counter}})};
}

}  // namespace lockstep::explore
