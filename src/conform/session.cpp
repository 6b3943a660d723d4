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

}  // namespace

Session::Session(Link& link, const check::PoolSpec& pool, std::size_t round)
    : link_(link), round_(round), record_(pool, link.features().contains("hooks")) {
  const std::string line = fmt::format(
      "pool {} {} {} {} {}{}{}", pool.core, pool.max,
      pool.queue ? std::to_string(*pool.queue) : "unbounded", pool.keep_alive_ms,
      check::policy_names[static_cast<std::size_t>(pool.rejection)],
      pool.allow_core_timeout ? " core_timeout" : "", pool.grow_before_queueing ? " grow" : "");
  note(line);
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

void Session::expect(const std::string& command, const std::string& answer) {
  const std::string given = ask(command);
  require(given == answer, fmt::format(R"({} to give "{}", not "{}")", command, answer, given));
}

Counters Session::counters() {
  const Words words = split(ask("counters"));
  return {words[0], std::stoll(words[1]), std::stoll(words[2]), std::stoll(words[3]),
          std::stoll(words[4])};
}

Words Session::await(const std::string& point, std::size_t count) {
  const Words wanted = split(point);
  Words found;
  until([&] {
    found.clear();
    for (const auto& [name, thread] : threads_) {
      const Stay* stay = waiting(name);
      if (stay != nullptr && std::ranges::mismatch(wanted, stay->point).in1 == wanted.end())
        found.push_back(name);
    }
    return found.size() >= count
               ? ""
               : fmt::format("expected {} to reach \"{}\"",
                             count == 1 ? "a thread" : std::to_string(count) + " threads", point);
  });
  return found;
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

void Session::until(const std::function<std::string()>& unmet) {
  const auto deadline = Clock::now() + patience;
  for (std::string what = unmet(); !what.empty(); what = unmet()) {
    if (Clock::now() >= deadline) {
      link_.ping();
      throw Mismatch{what};
    }
    // Not for long, because `unmet` may depend on counters, whose changes bring no line.
    pump(Clock::now() + std::chrono::milliseconds(1));
  }
}

void Session::until_counters(const std::string& expected,
                             const std::function<bool(const Counters&)>& hold) {
  until([&] { return hold(counters()) ? "" : "expected " + expected; });
}

void Session::require(bool holds, const std::string& expected) {
  if (!holds) throw Mismatch{"expected " + expected};
}

void Session::settle() {
  until([this] {
    const auto breach = record_.judge_rest(counters());
    return breach ? breach->promise + ": " + breach->sentence : "";
  });
}

void Session::wind_down() {
  std::erase_if(rules_, [](const auto& rule) { return !rule.second; });
  until([this] {
    std::string unmet;
    for (const auto& [name, thread] : std::map(threads_)) {
      release(name);
      const bool is_idle =
          thread.stays.empty() ||
          (thread.stays.size() == 1 && thread.stays[0].point.empty() &&
           (thread.stays[0].command.empty() || thread.stays[0].command[0] == "await_termination"));
      if (!is_idle) unmet = "expected the call of " + name + " to return";
    }
    return unmet;
  });
  settle();
  if (!record_.is_shut_down()) expect("shutdown");
  settle();
  expect("await_termination");
  for (const auto& [name, thread] : std::map(threads_)) {
    if (!thread.stays.empty() && thread.stays[0].point.empty()) result(name);
  }
  until([this] {
    return record_.threads == 0 && delayed_.empty() ? "" : "expected every thread to end";
  });
  record_.judge_end();
  for (const std::string& task : record_.futures()) {
    if (ask("future " + task) != "pending") continue;
    throw Mismatch{"futures-complete: task " + task +
                   " is gone, but its future is pending for ever"};
  }
}

}  // namespace lockstep::conform
