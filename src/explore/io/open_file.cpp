#include "explore/io/open_file.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "explore/io/waiting.hpp"
#include "explore/memory/shadow.hpp"

namespace lockstep::explore {
namespace {

struct Announcements {
  std::uint64_t count = 0;
};

/// Calls `visit` with each part of the buffers, from `done` on, for `size` bytes in all.
template <class Visit>
void for_each_part(Transfer& transfer, std::size_t size, const Visit& visit) {
  std::size_t skipped = transfer.done;
  transfer.done += size;
  for (const iovec& buffer : transfer.buffers) {
    const std::size_t start = std::min(skipped, buffer.iov_len);
    const std::size_t length = std::min(size, buffer.iov_len - start);
    if (length != 0) visit(static_cast<char*>(buffer.iov_base) + start, length);
    skipped -= start;
    size -= length;
  }
}

}  // namespace

std::size_t Transfer::left() const {
  std::size_t size = 0;
  for (const iovec& buffer : buffers) size += buffer.iov_len;
  return std::min(size, limit) - done;
}

std::size_t Transfer::fill(std::string_view bytes) {
  const std::size_t size = std::min(left(), bytes.size());
  for_each_part(*this, size, [&](char* part, std::size_t length) {
    bytes.remove_prefix(bytes.copy(part, length));
  });
  return size;
}

std::string Transfer::take(std::size_t most) {
  std::string bytes;
  for_each_part(*this, std::min(left(), most),
                [&](const char* part, std::size_t length) { bytes.append(part, length); });
  return bytes;
}

std::uint64_t next_announcement() { return ++of_execution<Announcements>().count; }

void OpenFile::announce(unsigned events) {
  if ((events & POLLIN) != 0) last_input = next_announcement();
  if ((events & POLLOUT) != 0) last_output = next_announcement();
  if ((events & (POLLHUP | POLLERR)) != 0) last_change = next_announcement();
  scheduler().touch(cell, /*writes=*/true);
  // A loop that fills or empties a buffer makes progress, although the thread looks the same.
  note_outside_reading();
  note(Change::write);
  wake_those_now_ready();
}

void Channel::put(std::string bytes, std::string sender) {
  size_ += bytes.size();
  release(pieces_.emplace_back(Piece{std::move(bytes), std::move(sender), {}, execution.self->id})
              .written);
}

std::size_t Channel::get(Transfer& transfer, bool as_stream) {
  const bool only_looks = (transfer.flags & MSG_PEEK) != 0;
  std::size_t length = 0;
  for (auto piece = pieces_.begin(); piece != pieces_.end();) {
    acquire(piece->written);
    execution.threads_met = execution.threads_met || piece->writer != execution.self->id;
    const std::string_view rest = std::string_view(piece->bytes).substr(piece->taken);
    const std::size_t moved = transfer.fill(rest);
    const std::size_t used = as_stream ? moved : rest.size();
    transfer.address = piece->sender;
    transfer.was_cut = moved < used;
    length += used;
    if (!only_looks) size_ -= used;
    if (!only_looks) piece->taken += used;
    if (used < rest.size()) break;
    piece = only_looks ? piece + 1 : pieces_.erase(piece);
    if (!as_stream || transfer.left() == 0) break;
  }
  return length;
}

void Channel::end() { release(ended_); }
void Channel::acquire_next() const { acquire(is_empty() ? ended_ : pieces_.front().written); }

}  // namespace lockstep::explore
