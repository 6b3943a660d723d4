// What a descriptor refers to. Pipes, sockets and the like are ours from end to end, so nothing
// reaches a network or another process, and no call on them can block for real.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <deque>
#include <optional>
#include <span>
#include <string>

#include "explore/execution/objects.hpp"
#include "explore/execution/system_calls.hpp"

namespace lockstep::explore {

/// One read or write, which may take several tries.
struct Transfer {
  std::span<const iovec> buffers;
  int flags = 0;  ///< As for `send` and `recv`.
  std::optional<off_t> offset{};
  std::string address{};  ///< A `sockaddr`: where a message is to go, or where it came from.
  std::size_t done = 0;
  std::size_t limit = SIZE_MAX;  ///< On `done`, for a fault.
  bool was_cut = false;          ///< A message did not fit.

  [[nodiscard]] std::size_t left() const;
  /// Each moves as much as fits. `fill` returns how much that was.
  std::size_t fill(std::string_view bytes);
  std::string take(std::size_t most);
};

class OpenFile : public Object {
 public:
  /// `kind` has its article, as in "a pipe".
  OpenFile(const char* kind, int status_flags) : kind(kind), status_flags(status_flags) {}
  OpenFile(OpenFile&&) = delete;
  virtual ~OpenFile() = default;

  // These never wait: they give `-EAGAIN`. Otherwise they give 0 or more, and advance `done`.
  virtual long read(Transfer& /*transfer*/) { return -EINVAL; }
  virtual long write(Transfer& /*transfer*/) { return -EINVAL; }
  /// Whether one write's bytes may come in several reads.
  [[nodiscard]] virtual bool is_stream() const { return false; }
  /// How long a call that blocks may wait.
  [[nodiscard]] virtual Instant deadline(bool /*to_read*/) const { return kernel::never; }

  /// As `poll` gives them.
  [[nodiscard]] virtual unsigned events() const = 0;
  /// Orders this thread after whoever made the file readable.
  virtual void acquire_readiness() {}
  [[nodiscard]] virtual long readable_bytes() const { return -ENOTTY; }
  virtual void describe(struct stat& about) const { about.st_mode = S_IRUSR | S_IWUSR; }
  /// -1 unless Linux has the file.
  [[nodiscard]] virtual int real() const { return -1; }
  /// When the last descriptor is closed and the last call has returned. Not at the end of a run.
  virtual void close() {}

  /// Call when any of `events` may have come about. It wakes those who wait, and is an edge for
  /// epoll.
  void announce(unsigned events);

  const char* const kind;
  int status_flags;
  std::size_t references = 0;
  // When each kind of event was last announced.
  std::uint64_t last_input = 0;
  std::uint64_t last_output = 0;
  std::uint64_t last_change = 0;
};

/// Counts announcements, to put them in order.
std::uint64_t next_announcement();

/// Bytes on their way. Each write is ordered before the read that receives it.
class Channel {
 public:
  struct Piece {
    std::string bytes;
    std::string sender;
    View written;
    ThreadId writer;
    std::size_t taken = 0;
  };

  void put(std::string bytes, std::string sender = "");
  /// Reads across writes, or else one whole write, whose length it returns.
  std::size_t get(Transfer& transfer, bool as_stream);
  /// No more will come. That is ordered before `acquire_next` on an empty channel.
  void end();
  void acquire_next() const;

  [[nodiscard]] bool is_empty() const { return pieces_.empty(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t writes() const { return pieces_.size(); }
  [[nodiscard]] std::size_t size_of_next() const {
    return is_empty() ? 0 : pieces_[0].bytes.size();
  }

 private:
  std::deque<Piece> pieces_;
  std::size_t size_ = 0;
  View ended_;
};

}  // namespace lockstep::explore
