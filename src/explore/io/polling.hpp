// What `poll`, `select` and `epoll_wait` share.
#pragma once

#include <functional>
#include <string>

#include "explore/io/open_file.hpp"

namespace lockstep::explore {

struct Polling {
  std::function<bool()> has_any;
  std::function<long()> collect;          ///< Gives the call's result.
  std::function<std::string()> describe;  ///< The descriptors that it waits for.
  Instant deadline;
  const std::uint64_t* signal_mask;  ///< For as long as it waits, unless null.
};
long poll_until(const Call& call, const Polling& polling);

/// Negative is for ever.
Instant deadline_in(int milliseconds);

/// `events` of a file, with the names that mean the same.
inline unsigned with_synonyms(unsigned events) {
  return events | ((events & POLLIN) != 0 ? POLLRDNORM : 0U) |
         ((events & POLLOUT) != 0 ? POLLWRNORM : 0U);
}

}  // namespace lockstep::explore
