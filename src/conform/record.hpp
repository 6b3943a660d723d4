// Turns the lines that pass to and from one pool's adapter into events for the judge.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "check/judge/judge.hpp"
#include "check/scenario/scenario.hpp"
#include "conform/link.hpp"

namespace lockstep::conform {

/// The pool did not do what was expected.
struct Mismatch {
  std::string what;
  std::string promise{};  ///< Empty if it only differs from the JDK.
  std::string look_at{};  ///< Set where what went wrong says more than the case does.
};

struct Counters {
  std::string state;
  std::int64_t size = 0;
  std::int64_t queued = 0;
  std::int64_t largest = 0;
  std::int64_t completed = 0;

  static Counters from(const Words& result);
  [[nodiscard]] std::string text() const;
  bool operator==(const Counters&) const = default;
};

/// What the kit knows of a pool at rest, beyond its counters, only when it schedules the pool.
struct ScheduledRest {
  std::optional<std::int64_t> highest_core{};
  std::int64_t floor = 0;  ///< Core workers that the pool has had, and must still have.
  bool timeouts_pending = false;
  bool a_start_failed = false;
  int awaiting_termination = 0;
  int awaiting_room = 0, workers_awaiting_room = 0;
};

/// Its functions throw `Mismatch` as soon as a promise is broken.
class Record {
 public:
  Record(const check::PoolSpec& pool, bool has_hooks);

  void called(const std::string& thread, const Words& command);
  void returned(const std::string& thread, const Words& command, const Words& result);
  void arrived(const std::string& thread, const Words& point);
  void left(const Words& point, const std::string& answer);

  /// Why these counters, read just now, are not those of a pool that may rest.
  std::optional<model::Breach> judge_rest(const Counters& counters,
                                          const ScheduledRest& known = {});
  void judge_end();
  /// For a task whose future is done. If it has had no fate, that future has told of its failure.
  void future_is_done(const std::string& name);

  [[nodiscard]] bool is_shut_down() const { return shutdown_begun_; }
  [[nodiscard]] bool was_accepted(const std::string& name) const;
  [[nodiscard]] bool stop_is_due(const std::string& name) {
    return judge_.stop_is_due(task(name).record);
  }
  [[nodiscard]] Words futures() const;

  Words ran;                     ///< Tasks, in the order that they began.
  Words hooks;                   ///< "before a", "run a", "after a" and "terminated", in order.
  std::set<std::string> points;  ///< The first word of each that has been reported.
  int threads = 0;  ///< That have started and not yet ended, if the adapter reports them.
  int threads_started = 0;

 private:
  struct Task {
    check::TaskRecord& record;
    std::string caller{};  ///< Until its call returns.
    bool has_handle = false;
    bool has_future = false;
  };

  Task& task(const std::string& name);
  void require_known(const Words& line, const std::string& name) const;
  void judge_state(const std::string& thread, const std::string& state);
  /// Some pools accept such a size, and raise their maximum to fit. That differs from the JDK,
  /// which the `setters` case reports, but it does not break `bounded`.
  void allow_core_above_max(int core);
  void admitted(Task& given, const std::string& verb, const std::string& result);
  void refuse(const std::string& name, check::Refusal how);
  void begin(const std::string& thread, const std::string& name);

  const check::PoolSpec pool_;
  const bool has_hooks_;
  check::Judge judge_;
  std::map<std::string, Task> tasks_;
  std::map<std::string, std::string> running_;  ///< Each worker's task.
  std::map<std::string, bool> must_see_stop_;   ///< As it stood when the worker was asked.
  std::map<std::string, int> core_being_set_;   ///< By each thread that is in `set_core`.
  /// How far the run state is known to have come: 0 running, 1 stopping, 2 terminated.
  std::ptrdiff_t progress_ = 0;
  std::map<std::string, std::ptrdiff_t> progress_when_asked_;
  bool in_terminated_hook_ = false;
  bool shutdown_begun_ = false;
  bool sizes_changed_ = false;
};

/// The guards or parts of docs/porting.md to read. `guards` are those that the case is about.
std::string where_to_look(const Mismatch& mismatch, const std::string& guards);

}  // namespace lockstep::conform
