// One pool in an adapter, from its making to its end. The adapter's threads stop at every point
// and do as they are told, so holding one there is just not answering yet.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "conform/forms.hpp"
#include "conform/record.hpp"
#include "conform/transcript.hpp"
#include "engine/kernel/random.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::conform {

/// Whatever waits throws `Mismatch` when its patience runs out. A point is named by its first word,
/// or by that and its argument: "run" or "run a".
class Session {
 public:
  /// `round` counts from 0 for a case that `advance` repeats.
  Session(Link& link, const check::PoolSpec& pool, std::size_t round = 0);

  // ---- Calls ----

  /// Gives a client a command, and does not wait.
  void call(const std::string& client, const std::string& command);
  std::string result(const std::string& client);
  std::string ask(const std::string& command);
  /// With no `promise`, another answer only differs from the JDK. The same holds below.
  void expect(const std::string& command, const std::string& answer = "ok",
              const std::string& promise = "");
  /// Whether the client's call is still under way once every thread has stopped.
  bool is_blocked(const std::string& client);
  Counters counters();
  void expect_counters(const Counters& expected);

  // ---- Points ----

  /// From now on threads stay at `point`, or pass it with `answer`, or pass it as usual.
  void hold(const std::string& point) { rules_[point] = std::nullopt; }
  void answer(const std::string& point, const std::string& answer) { rules_[point] = answer; }
  void stop_holding(const std::string& point) { rules_.erase(point); }

  /// The threads that stay at `point` now.
  [[nodiscard]] Words threads_at(const std::string& point) const;
  /// Waits for `count` threads to stay at `point`.
  Words await(const std::string& point, std::size_t count);
  std::string await(const std::string& point) { return await(point, 1).front(); }
  /// Waits for one thread to stay at `point`, and lets later ones pass.
  std::string catch_one(const std::string& point);
  void release(const std::string& thread, const std::string& answer = "");

  /// Executes a task that stays in its body until `finish`, and returns the thread that runs it.
  std::string occupy(const std::string& task, const std::string& verb = "execute");
  void finish(const std::string& task, const std::string& answer = "") {
    release(await("run " + task), answer);
  }

  /// Lets a thread that stays at a point go on to its next in round 0, the one after in round 1,
  /// and so on. The case is repeated until the thread returns, waits for a task or ends.
  void advance(const std::string& thread, const std::string& answer = "");
  /// The same, for a client's call.
  void advance_call(const std::string& client, const std::string& command);
  [[nodiscard]] bool wants_another_round() const { return another_round_; }

  // ---- Judgement ----

  /// `unmet` says what is still wrong, or nothing.
  void until(const std::function<std::string()>& unmet, const std::string& promise = "");
  void until_size(std::int64_t size, const std::string& promise = "");
  static void require(bool holds, const std::string& expected, const std::string& promise = "");
  /// Waits until every thread of the adapter sleeps, so that what comes next cannot race with them.
  /// A pool that never stops spinning is taken as it is.
  void quiesce() { falls_asleep_within(patience / 2); }
  bool falls_asleep_within(Clock::duration limit);
  /// This round cannot pass. The case is repeated, and is skipped if no round can.
  void cannot_judge(const std::string& why);
  [[nodiscard]] const std::string& why_unjudged() const { return why_unjudged_; }
  /// Answers the adapter for this long.
  void pause(Clock::duration length);
  /// After a difference from the JDK: throws if a promise is broken too.
  void judge_promises();
  /// Waits for the promises about rest to hold.
  void settle();
  /// Lets everything go, shuts the pool down if nobody has, and judges its end.
  void wind_down();

  [[nodiscard]] const Record& record() const { return record_; }
  [[nodiscard]] bool has(const std::string& feature) const {
    return link_.features().contains(feature);
  }
  [[nodiscard]] Words transcript() const { return transcript_.lines(); }

  /// Commands that a task performs, and then perhaps "throw".
  std::map<std::string, Words> bodies;
  /// Some answers come a little late, to vary the order of the threads.
  std::optional<kernel::Random> jitter;

 private:
  /// A thread at a point. It may be given commands there, and reach further points inside them.
  struct Stay {
    Words point{};  ///< Empty for a client, which never leaves.
    bool held = true;
    std::string answer{};
    std::deque<std::string> script{};
    Words command{};  ///< Under way.
  };
  struct Thread {
    std::vector<Stay> stays;
    std::string result;
    bool stepping = false;
  };

  /// False if no line came.
  bool pump(Clock::time_point deadline);
  void on_arrival(const std::string& name, const Words& point);
  void on_result(const std::string& name, const Words& result);
  void drive(const std::string& name);
  void step_on(const std::string& name);
  [[nodiscard]] const Stay* waiting(const std::string& name) const;
  [[nodiscard]] std::string whereabouts() const;

  Link& link_;
  const std::size_t round_;
  Record record_;
  std::map<std::string, Thread> threads_;
  std::map<std::string, std::optional<std::string>> rules_;
  Transcript transcript_;
  std::deque<std::string> delayed_;
  std::string why_unjudged_;
  bool ready_ = false;
  bool awaits_pong_ = false;
  bool another_round_ = false;
};

}  // namespace lockstep::conform
