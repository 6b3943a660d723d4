// What has been seen of one pool through its adapter, judged by the promises in model/.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "check/scenario.hpp"
#include "conform/link.hpp"
#include "model/promises.hpp"

namespace lockstep::conform {

/// The pool did not do what it must.
struct Mismatch {
  std::string what;
};

struct Counters {
  std::string state;
  std::int64_t size = 0;
  std::int64_t queued = 0;
  std::int64_t largest = 0;
  std::int64_t completed = 0;
};

/// Its functions throw `Mismatch` as soon as a promise is broken.
class Record {
 public:
  Record(const check::PoolSpec& pool, bool has_hooks)
      : pool_(pool), has_hooks_(has_hooks), ceiling_(pool.max) {}

  void called(const std::string& thread, const Words& command);
  void returned(const std::string& thread, const Words& command, const Words& result);
  void arrived(const std::string& thread, const Words& point);
  void left(const Words& point, const std::string& answer);

  /// Why these counters, read just now, are not those of a pool that may rest.
  [[nodiscard]] std::optional<model::Breach> judge_rest(const Counters& counters) const;
  void judge_end() const;

  [[nodiscard]] bool is_shut_down() const { return shutdown_begun_; }
  [[nodiscard]] bool was_accepted(const std::string& task) const;
  [[nodiscard]] Words futures() const;

  Words ran;        ///< Tasks, in the order that they began.
  Words hooks;      ///< "before a", "run a", "after a" and "terminated", in order.
  int threads = 0;  ///< That have started and not yet ended, if the adapter reports them.

 private:
  struct Task {
    model::Fate fate;
    std::string caller;  ///< Until its call returns.
    bool after_shutdown = false;
    bool accepted = false;
    bool has_future = false;
    bool on_worker = false;
    bool stop_allowed = false;
    bool stop_due = false;
  };

  void admitted(const std::string& name, const Words& command, const std::string& result);
  void refuse(const std::string& name);
  void begin(const std::string& thread, const std::string& name);
  void check_stop(const std::string& thread, bool seen);

  const check::PoolSpec pool_;
  const bool has_hooks_;
  std::int64_t ceiling_;
  std::map<std::string, Task> tasks_;
  std::map<std::string, std::string> running_;  ///< Each worker's task.
  std::map<std::string, bool> must_see_stop_;   ///< As it stood when the worker was asked.
  int terminated_hooks_ = 0;
  bool shutdown_begun_ = false;
  bool shutdown_returned_ = false;
  bool stop_begun_ = false;
  bool stop_returned_ = false;
  bool sizes_changed_ = false;
};

}  // namespace lockstep::conform
