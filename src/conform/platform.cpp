#include "conform/platform.hpp"

#include <algorithm>
#include <charconv>

#include "conform/forms.hpp"
#include "engine/sim/pool_events.hpp"
#include "support/input_error.hpp"
#include "support/numbers.hpp"

namespace lockstep::conform {
namespace {

using kernel::Op;
using sim::detail::Anchor;
using sim::detail::note;

kernel::Scheduler& scheduler() { return kernel::Scheduler::current(); }

/// Each operation, with the number of its operands.
const std::map<std::string_view, std::size_t> port_operations{
    {"load", 1},  {"store", 1},      {"update", 1},     {"lock", 1}, {"try_lock", 1},
    {"wait", 3},  {"notify_one", 1}, {"notify_all", 1}, {"now", 0},  {"sleep", 1},
    {"yield", 0}, {"spawn", 1},      {"join", 1}};

kernel::Instant deadline_in(const std::string& nanoseconds) {
  if (nanoseconds == "forever") return kernel::never;
  const std::uint64_t length =
      check::parse_number("the adapter's timeout", nanoseconds, 0, INT64_MAX);
  // No run lasts for a century, and the sum must not overflow.
  return length > INT64_MAX / 2 ? kernel::never : scheduler().now() + kernel::Instant(length);
}

}  // namespace

void PortPlatform::start(PortThread& thread, std::function<void(PortThread&)> body) {
  const auto run = [&thread, body = std::move(body)] {
    scheduler().thread_slot() = &thread;
    body(thread);
    thread.has_ended = true;
  };
  thread.id = scheduler().start(thread.shown, kernel::make_body(run), {});
}

std::uint64_t PortPlatform::place_of_step(const kernel::Context& thread) {
  if (thread.slot == nullptr) return 0;
  // The folder is left out, so that a seed gives the same runs wherever the port was built.
  const std::string& place = static_cast<const PortThread*>(thread.slot)->place;
  std::uint64_t hash = 0;
  for (const char c : std::string_view(place).substr(place.rfind('/') + 1))
    hash = kernel::mix(hash, static_cast<unsigned char>(c));
  return hash;
}

std::string PortPlatform::perform(PortThread& thread, const Words& line) {
  const auto known = line.size() < 4 ? port_operations.end() : port_operations.find(line[3]);
  if (known == port_operations.end() || line.size() != 4 + known->second)
    Link::refuse(line, "expected ask THREAD PLACE, and then an operation with its operands");
  const std::string& operation = thread.doing = line[3];
  thread.place = line[2];
  std::string answer;
  if (operation == "now") return std::to_string(scheduler().now().count());
  if (operation == "wait" || operation == "sleep") return wait(thread, line);
  if (operation == "spawn") return spawn(line);
  if (operation == "load") {
    scheduler().step(Op::load, cells_[line[4]], {});
  } else if (operation == "store" || operation == "update") {
    scheduler().step(operation == "store" ? Op::store : Op::update, cells_[line[4]], {});
    scheduler().note_change(cells_[line[4]]);
    note(Anchor::write);
  } else if (operation == "lock") {
    lock(line[4]);
  } else if (operation == "try_lock") {
    if (!scheduler().is_quiet() && !scheduler().try_lock(cells_[line[4]], {})) answer = "busy";
  } else if (operation == "yield") {
    scheduler().step(Op::yield, cells_[""], {});
  } else if (operation == "join") {
    const auto other = std::ranges::find(threads, line[4], &PortThread::name);
    if (other == threads.end()) Link::refuse(line, "this pool has started no such thread");
    scheduler().join(other->id, {});
  } else {
    scheduler().notify(cells_[line[4]], operation == "notify_all", {});
    note(Anchor::notify);
  }
  if (trace_ != nullptr) log(answer.empty() ? operation : operation + ": " + answer, thread.place);
  return answer;
}

void PortPlatform::lock(const std::string& name) {
  scheduler().lock(cells_[name], {});
  // What a lock guards is out of our sight, and may have changed.
  scheduler().note_change();
  note(Anchor::lock);
}

std::string PortPlatform::wait(PortThread& thread, const Words& line) {
  if (scheduler().is_quiet()) Link::refuse(line, "counters and future must not wait");
  const kernel::Instant deadline = deadline_in(line.back());
  log(line[3], thread.place);
  if (line[3] == "sleep") {
    while (scheduler().wait(cells_[thread.name], nullptr, deadline, {})) {
    }
    return "";
  }
  const bool in_time = scheduler().wait(cells_[line[4]], &cells_[line[5]], deadline, {});
  thread.doing = "lock";
  lock(line[5]);
  if (in_time) log("wake", thread.place);
  return in_time ? "" : "timeout";
}

std::string PortPlatform::spawn(const Words& line) {
  if (scheduler().start_fails()) return log("spawn fails", line[2]), "fail";
  if (std::ranges::count(threads, line[4], &PortThread::name) != 0)
    Link::refuse(line, "that name is taken");
  PortThread& thread =
      threads.emplace_back(PortThread{line[4], "worker " + std::to_string(++workers_), true});
  start(thread, run_thread_);
  log("spawn " + thread.shown, line[2]);
  return "";
}

void PortPlatform::hear(const Words& line) {
  if (line[0] == "unlock") return scheduler().unlock(cells_[line[2]]);
  if (scheduler().tracing() && !trace_->rows.empty())
    trace_->rows.back().text += ' ' + join({line.begin() + 2, line.end()});
}

bool PortPlatform::any_lock_is_held() const {
  return std::ranges::any_of(cells_,
                             [](const auto& named) { return named.second.owner.has_value(); });
}

void PortPlatform::log(std::string text, const std::string& place) const {
  if (!scheduler().tracing()) return;
  scheduler().log(std::move(text), {}, /*major=*/true);
  const std::size_t colon = place.rfind(':');
  if (colon == std::string::npos) return;
  trace_->rows.back().file = place.substr(0, colon);
  std::from_chars(place.data() + colon + 1, place.data() + place.size(), trace_->rows.back().line);
}

}  // namespace lockstep::conform
