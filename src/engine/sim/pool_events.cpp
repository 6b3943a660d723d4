#include "pool_events.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "lockstep/detail/pool/control_word.hpp"

namespace lockstep::sim::detail {
namespace {

using lockstep::detail::Word;

Word word_of(const Event& event) { return Word::unpack(event.word); }

constexpr std::optional<Anchor> anchor_of(EventKind kind) {
  using enum EventKind;
  switch (kind) {
    case reserve: return Anchor::reserve;
    case release_unused: return Anchor::give_up;
    case retire: return Anchor::retire;
    case release_when_done: return Anchor::leave;
    case release_abruptly: return Anchor::die;
    case advance: return Anchor::advance;
    case set_limits: return Anchor::set_limits;
    case enqueue: return Anchor::enqueue;
    case hand_off: return Anchor::hand_off;
    case take: return Anchor::take;
    case remove: return Anchor::remove;
    case begin:
    case begin_with_task: return Anchor::begin;
    case finish: return Anchor::finish;
    case lock: return Anchor::become_busy;
    case interrupt:
    case interrupt_idle: return Anchor::interrupt;
    default: return std::nullopt;
  }
}

/// A lookup is quicker than the switch, whose jump is often mispredicted.
constexpr auto anchors_by_kind = [] {
  std::array<std::optional<Anchor>, 256> anchors{};
  for (std::size_t kind = 0; kind < anchors.size(); ++kind)
    anchors[kind] = anchor_of(static_cast<EventKind>(kind));
  return anchors;
}();

/// Stored fingerprints are hashes of this. An anchor's event has at most one of these fields.
std::uint64_t value_at_anchor(const Event& event) {
  return event.kind == EventKind::begin ? ~std::uint64_t{0} : event.word + event.task + event.core;
}

/// Whether a report that leaves out routine rows still shows it.
bool is_major(EventKind kind) {
  using enum EventKind;
  // The kernel has a row of its own for a timeout.
  constexpr std::array routine{read_core,      read_max,     read_limits,      lock,     pass_on,
                               free_block,     timed_out,    already_advanced, join_set, leave_set,
                               was_not_in_set, start_thread, start_with_task};
  return std::ranges::count(routine, kind) == 0;
}

}  // namespace

constinit thread_local PoolEvents* PoolEvents::current = nullptr;

PoolEvents::PoolEvents(kernel::Trace* trace, std::vector<std::string> task_names)
    : outer_(std::exchange(current, this)), trace_(trace), tasks_(std::move(task_names)) {
  if (trace_ != nullptr)
    trace_->columns = {{"state", 10, "RUNNING"}, {"count", 5, "0"}, {"queue", 5, "0"}};
}

PoolEvents::~PoolEvents() { current = outer_; }

void PoolEvents::receive(kernel::Scheduler& scheduler, const Event& event) {
  if (const auto anchor = anchors_by_kind[static_cast<std::size_t>(event.kind)])
    scheduler.note_event(static_cast<std::uint32_t>(*anchor), value_at_anchor(event));
  if (current == nullptr) return;
  const kernel::AllocationsMayFail ours(false);
  if (scheduler.tracing()) current->add_row(event);
  current->on_event(scheduler.self(), event);
}

[[gnu::cold, gnu::noinline]] void PoolEvents::add_row(const Event& event) {
  using enum EventKind;
  std::string text = describe(event);
  if (text.empty()) return;
  if (is_about_control_word(event.kind)) {
    trace_->columns[0].value = to_string(word_of(event).state);
    trace_->columns[1].value = std::to_string(word_of(event).count);
  }
  if (event.kind == enqueue) ++queued_;
  if (event.kind == take || event.kind == remove) --queued_;
  trace_->columns[2].value = std::to_string(queued_);
  kernel::Scheduler::current().log(std::move(text), event.where, is_major(event.kind));
}

std::string PoolEvents::describe(const Event& event) const {
  using std::to_string;
  const auto word = [&] {
    return std::string(to_string(word_of(event).state)) + '/' + to_string(word_of(event).count);
  };
  const auto task = [&] {
    const auto tag = event.task;
    if (tag == 0) return std::string("a task");
    return tag <= tasks_.size() ? tasks_[tag - 1] : "task " + to_string(tag);
  };
  const std::string worker = "worker " + to_string(event.worker);

  using enum EventKind;
  switch (event.kind) {
    case read_word: return "read " + word();
    case reserve: return "reserve a slot";
    case reserve_lost: return "reserve lost: " + word();
    case release_unused: return "give the slot back";
    case retire: return "retire";
    case retire_lost: return "retire lost: " + word();
    case release_when_done: return "leave";
    case release_abruptly: return "exit abruptly";
    case advance: return "advance to " + std::string(to_string(word_of(event).state));
    case tidy_lost: return "tidy lost: " + word();
    case read_core: return "read limit " + to_string(event.core);
    case read_max: return "read limit " + to_string(event.max);
    case read_limits:
      return "read limits " + to_string(event.minimum) + ".." + to_string(event.max);
    case set_limits: return "set limits " + to_string(event.core) + ".." + to_string(event.max);
    case enqueue: return "queue " + task();
    case queue_full: return "no room for " + task();
    case hand_off: return "hand off " + task();
    case take: return "take " + task();
    case remove: return "unqueue " + task();
    case remove_missed: return "not in the queue";
    case found_empty: return "queue is empty";
    case found_not_empty: return "queue is not empty";
    case keep_time:
    case wait: return "wait for a task";
    case timed_out: return "wait timed out";
    case interrupted: return "wait interrupted";
    case pass_on: return "wake another to poll";
    case free_block: return "free a block";
    case begin: return "begin";
    case begin_with_task: return "begin with " + task();
    case lock: return "become busy";
    case finish: return "become idle";
    case interrupt:
    case interrupt_idle: return "interrupt " + worker;
    case skip_unborn: return "skip new " + worker;
    case skip_busy: return "skip busy " + worker;
    case clear_interrupt: return "clear the interrupt";
    case already_advanced: return "already " + std::string(to_string(word_of(event).state));
    case join_set: return "join the set";
    case was_not_in_set:
    case leave_set: return "leave the set";
    case start_with_task:
    case start_thread: return "start a thread";
    default: return "";  // The rows of the locks, atomics and calls behind it say as much.
  }
}

}  // namespace lockstep::sim::detail
