// A session's side of the conversation: it checks each line, records it and answers it.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "conform/session.hpp"

namespace lockstep::conform {
namespace {

constexpr std::size_t most_threads = 1000;

}  // namespace

bool Session::pump(Clock::time_point deadline) {
  const auto line = link_.receive(deadline);
  if (!delayed_.empty() && (!line || (jitter && jitter->one_in(4)))) {
    const std::string name = std::move(delayed_.front());
    delayed_.pop_front();
    drive(name);
  }
  if (!line) return false;
  const Words& words = *line;
  if (words == Words{"ready"} && !ready_) {
    ready_ = true;
    return true;
  }
  if (words == Words{"pong"} && std::exchange(awaits_pong_, false)) return true;
  if (words.size() < 3 || (words[0] != "at" && words[0] != "done")) {
    Link::refuse(words,
                 "expected at THREAD POINT or done THREAD RESULT; logs belong on standard error");
  }
  const auto& stays = threads_[words[1]].stays;
  if (threads_.size() > most_threads)
    throw Mismatch{fmt::format("a flood of over {} threads", most_threads), "bounded"};
  if (words[0] == "at") {
    const Words point = point_in(words);
    if (!stays.empty() && stays.back().command.empty())
      Link::refuse(words, "that thread should be waiting for a command");
    on_arrival(words[1], point);
  } else {
    if (stays.empty() || stays.back().command.empty())
      Link::refuse(words, "that thread was given no command");
    on_result(words[1], result_in(words, stays.back().command[0]));
  }
  return true;
}

void Session::on_arrival(const std::string& name, const Words& point) {
  Thread& thread = threads_[name];
  // JDK-like pools hold their main lock for this hook, so a race cannot be forced there.
  Stay stay{point, thread.stepping && point[0] != "terminated"};
  for (const std::string& key : {point[0], join(point)}) {
    if (const auto rule = rules_.find(key); rule != rules_.end()) {
      stay.held = stay.held || !rule->second;
      stay.answer = rule->second.value_or("");
    }
  }
  if (point[0] == "run") {
    // A task that its caller runs has no stop request of its own.
    if (thread.stays.empty() && link_.features().contains("shutdown_now"))
      stay.script.emplace_back("stopped");
    for (const std::string& step : bodies[point[1]]) {
      if (step == "throw") {
        stay.answer = step;
        break;
      }
      stay.script.push_back(step);
    }
  }
  if (stay.held || point[0] == "run" || point[0] == "terminated" || point[0] == "failed") {
    transcript_.note(
        fmt::format("{} {} {}", name, stay.held ? "is held at" : "reaches", join(point)));
  }
  thread.stays.push_back(std::move(stay));
  record_.arrived(name, point);
  if (jitter && jitter->one_in(4)) {
    delayed_.push_back(name);
  } else {
    drive(name);
  }
}

void Session::on_result(const std::string& name, const Words& result) {
  Thread& thread = threads_[name];
  const Words command = std::exchange(thread.stays.back().command, {});
  thread.result = join(result);
  transcript_.returned(name, join(command),
                       command[0] == "counters" ? Counters::from(result).text() : thread.result);
  record_.returned(name, command, result);
  drive(name);
}

void Session::drive(const std::string& name) {
  auto& stays = threads_[name].stays;
  if (stays.empty() || !stays.back().command.empty()) return;
  Stay& stay = stays.back();
  while (!stay.script.empty()) {
    const std::string line = std::move(stay.script.front());
    stay.script.pop_front();
    const Words command = split(line);
    // The adapter knows a task only once the call that gave it has returned.
    if ((command[0] == "cancel" || command[0] == "remove") && !record_.was_accepted(command[1]))
      continue;
    stay.command = command;
    record_.called(name, command);
    transcript_.called(name, line);
    link_.send(fmt::format("{} {}", name, line));
    return;
  }
  if (stay.held) return;
  const std::string answer = stay.answer;
  const bool ends = stay.point[0] == "exit";
  if (!answer.empty())
    transcript_.note(fmt::format("{} leaves {} with: {}", name, join(stay.point), answer));
  record_.left(stay.point, answer);
  stays.pop_back();
  link_.send(name + " go" + (answer.empty() ? "" : ' ' + answer));
  if (ends) threads_.erase(name);
}

const Session::Stay* Session::waiting(const std::string& name) const {
  const auto thread = threads_.find(name);
  if (thread == threads_.end() || thread->second.stays.empty()) return nullptr;
  const Stay& stay = thread->second.stays.back();
  return stay.held && stay.command.empty() ? &stay : nullptr;
}

}  // namespace lockstep::conform
