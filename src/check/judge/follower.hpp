// Holds each thread of the executor to its lines in the table, with the values that it
// read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "check/judge/coverage.hpp"
#include "lockstep/detail/platform/event.hpp"

namespace lockstep::check {

struct CachedCall;
class CallCache;

/// Followers that were made on one thread share a cache, so only one may be in use at a time.
class Follower {
 public:
  /// Where one thread is in the table.
  struct Thread {
    CachedCall* call = nullptr;
    /// The calls that this one was made in. Null stands for a call that is part of its caller.
    std::vector<CachedCall*> outer{};
  };

  /// `kind` has the flags `grows_first` and `scheduled`.
  Follower(table::Bits kind, Coverage& coverage);

  [[nodiscard]] Thread new_thread() const;
  /// False if the event departs from the table. The rest of that call is then not followed.
  bool see(Thread& thread, const detail::Event& event);
  /// Says how, after `see` has returned false.
  [[nodiscard]] std::string departure() const;

 private:
  void begin_call(Thread& thread, const detail::Event& event);

  const table::Bits kind_;
  Coverage& coverage_;
  CallCache& cache_;
  std::int32_t set_size_ = 0;
  table::NodeId departed_at_ = table::returned;
};

}  // namespace lockstep::check
