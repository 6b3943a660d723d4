// What a case can do with a session. traffic.cpp handles the lines that result.
#include "conform/session.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace lockstep::conform {
namespace {

/// The client that makes the calls which a case waits for.
constexpr const char* main_client = "main";
constexpr std::size_t most_rounds = 50;
constexpr std::size_t most_unjudged_rounds = 10;

/// The section of docs/porting.md that says what a command gives.
std::string where_to_look_for(const std::string& verb) {
  if (verb == "execute" || verb == "submit")
    return "the order of execute, and the rejection policies";
  if (verb == "cancel" || verb == "future") return "futures";
  if (verb == "remove" || verb == "shutdown_now") return verb + ", and the queue's order";
  return verb.starts_with("shutdown") ? verb : "the setters and prestart";
}

}  // namespace

Session::Session(Link& link, const check::PoolSpec& pool, std::size_t round)
    : link_(link), round_(round), record_(pool, link.features().contains("hooks")) {
  const std::string line = pool_line(pool);
  transcript_.note(line);
  link_.send(line);
  until([this] { return ready_ ? "" : "expected the answer ready"; });
}

void Session::call(const std::string& client, const std::string& command) {
  auto& stays = threads_[client].stays;
  if (stays.empty()) stays.emplace_back();
  stays.front().script.push_back(command);
  drive(client);
}

std::string Session::result(const std::string& client) {
  until([&] {
    const Stay& base = threads_[client].stays.front();
    return base.command.empty()
               ? ""
               : fmt::format("expected {} to return", fmt::join(base.command, " "));
  });
  return threads_[client].result;
}

std::string Session::ask(const std::string& command) {
  call(main_client, command);
  return result(main_client);
}

void Session::expect(const std::string& command, const std::string& answer,
                     const std::string& promise) {
  const std::string given = ask(command);
  if (given == answer) return;
  throw Mismatch{fmt::format(R"(expected {} to give "{}", and got "{}")", command, answer, given),
                 promise, where_to_look_for(split(command)[0])};
}

bool Session::is_blocked(const std::string& client) {
  quiesce();
  return !threads_[client].stays.front().command.empty();
}

Counters Session::counters() { return Counters::from(split(ask("counters"))); }

void Session::expect_counters(const Counters& expected) {
  quiesce();
  const Counters given = counters();
  if (given == expected) return;
  throw Mismatch{fmt::format("expected [{}], and got [{}]", expected.text(), given.text()), "",
                 "the counters"};
}

Words Session::threads_at(const std::string& point) const {
  const Words wanted = split(point);
  Words found;
  for (const auto& [name, thread] : threads_) {
    const Stay* stay = waiting(name);
    if (stay != nullptr && std::ranges::mismatch(wanted, stay->point).in1 == wanted.end())
      found.push_back(name);
  }
  return found;
}

std::string Session::whereabouts() const {
  Words places;
  for (const auto& [name, thread] : threads_) {
    const Stay* stay = waiting(name);
    if (stay != nullptr && !stay->point.empty())
      places.push_back(fmt::format("{} at {}", name, fmt::join(stay->point, " ")));
  }
  return places.empty() ? "none held" : fmt::format("{}", fmt::join(places, ", "));
}

Words Session::await(const std::string& point, std::size_t count) {
  until([&] {
    if (threads_at(point).size() >= count) return std::string();
    return fmt::format("expected {} to reach \"{}\", and got {}",
                       count == 1 ? "a thread" : std::to_string(count) + " threads", point,
                       whereabouts());
  });
  return threads_at(point);
}

std::string Session::catch_one(const std::string& point) {
  std::string thread = await(point);
  stop_holding(point);
  return thread;
}

void Session::release(const std::string& thread, const std::string& answer) {
  if (waiting(thread) == nullptr || waiting(thread)->point.empty()) return;
  Stay& stay = threads_[thread].stays.back();
  stay.held = false;
  stay.answer = answer;
  if (stay.point[0] == "run" && link_.features().contains("shutdown_now"))
    stay.script.emplace_back("stopped");
  drive(thread);
}

std::string Session::occupy(const std::string& task, const std::string& verb) {
  hold("run " + task);
  expect(verb + ' ' + task);
  return await("run " + task);
}

void Session::advance(const std::string& thread, const std::string& answer) {
  threads_[thread].stepping = true;
  release(thread, answer);
  step_on(thread);
}

void Session::advance_call(const std::string& client, const std::string& command) {
  threads_[client].stepping = true;
  call(client, command);
  step_on(client);
}

void Session::step_on(const std::string& name) {
  for (std::size_t passed = 0;; ++passed) {
    until([&] { return waiting(name) != nullptr ? "" : "expected " + name + " to reach a point"; });
    const Words point = waiting(name)->point;
    another_round_ =
        !point.empty() && point[0] != "wait" && point[0] != "exit" && round_ < most_rounds;
    if (passed == round_ || !another_round_) break;
    release(name);
  }
  threads_[name].stepping = false;
}

void Session::until(const std::function<std::string()>& unmet, const std::string& promise) {
  const auto deadline = Clock::now() + patience;
  for (std::string what = unmet(); !what.empty(); what = unmet()) {
    if (Clock::now() >= deadline) {
      link_.ping();
      throw Mismatch{what, promise};
    }
    // Not for long, because `unmet` may depend on counters, whose changes bring no line.
    pump(Clock::now() + std::chrono::milliseconds(1));
  }
}

void Session::until_size(std::int64_t size, const std::string& promise) {
  until(
      [&] {
        const Counters now = counters();
        return now.size == size
                   ? ""
                   : fmt::format("expected a pool size of {}, and got {}", size, now.size);
      },
      promise);
}

void Session::require(bool holds, const std::string& expected, const std::string& promise) {
  if (!holds) throw Mismatch{"expected " + expected, promise};
}

void Session::pause(Clock::duration length) {
  for (const auto end = Clock::now() + length; Clock::now() < end;) pump(end);
}

void Session::cannot_judge(const std::string& why) {
  why_unjudged_ = why;
  another_round_ = round_ + 1 < most_unjudged_rounds;
}

bool Session::falls_asleep_within(Clock::duration limit) {
  // Once the reader answers, it has passed on every earlier command.
  link_.send("ping");
  awaits_pong_ = true;
  until([this] { return awaits_pong_ ? "expected pong" : ""; });
  // One look is not enough: a thread may wake one that we have seen, and then sleep.
  const auto deadline = Clock::now() + limit;
  for (int looks = 0; looks < 3;) {
    if (Clock::now() >= deadline) return false;
    const bool was_asleep = link_.is_asleep();
    bool any_line = false;
    while (Clock::now() < deadline && pump(Clock::now() + std::chrono::microseconds(500)))
      any_line = true;
    looks = was_asleep && !any_line ? looks + 1 : 0;
  }
  return true;
}

void Session::settle() {
  std::string promise;
  until(
      [&] {
        const auto breach = record_.judge_rest(counters());
        promise = breach ? breach->promise : "";
        return breach ? breach->sentence : "";
      },
      promise);
}

void Session::judge_promises() {
  // A thread that is held anywhere else, or is in a call, is not at rest.
  const bool may_rest = std::ranges::all_of(threads_, [](const auto& entry) {
    return std::ranges::all_of(entry.second.stays, [](const Stay& stay) {
      return stay.command.empty() && (stay.point.empty() || stay.point[0] == "run");
    });
  });
  for (auto& [name, thread] : threads_) thread.stepping = false;
  std::erase_if(rules_,
                [](const auto& rule) { return !rule.second && !rule.first.starts_with("run"); });
  if (may_rest) settle();
  wind_down();
}

void Session::wind_down() {
  std::erase_if(rules_, [](const auto& rule) { return !rule.second; });
  until(
      [this] {
        std::string unmet;
        for (const auto& [name, thread] : std::map(threads_)) {
          release(name);
          const bool is_idle =
              thread.stays.empty() || (thread.stays.size() == 1 && thread.stays[0].point.empty() &&
                                       (thread.stays[0].command.empty() ||
                                        thread.stays[0].command[0] == "await_termination"));
          if (!is_idle) unmet = "expected the call of " + name + " to return";
        }
        return unmet;
      },
      "terminates");
  settle();
  if (!record_.is_shut_down()) expect("shutdown");
  settle();
  call(main_client, "await_termination");
  until(
      [this] {
        for (const auto& [name, thread] : threads_) {
          if (!thread.stays.empty() && !thread.stays[0].command.empty())
            return "the pool has terminated, yet await_termination still waits, in " + name;
        }
        return record_.threads == 0 && delayed_.empty()
                   ? ""
                   : fmt::format("the pool has terminated, yet {} of its threads go on",
                                 record_.threads);
      },
      "terminates");
  record_.judge_end();
  for (const std::string& task : record_.futures()) {
    if (ask("future " + task) != "pending") continue;
    throw Mismatch{"task " + task + " is gone, but its future is pending for ever",
                   "futures-complete"};
  }
}

}  // namespace lockstep::conform
