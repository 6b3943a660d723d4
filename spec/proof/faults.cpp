#include "spec/proof/faults.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "support/input_error.hpp"

namespace lockstep::proof {

table::Table Fault::plant() const {
  const table::Table& shipped = table::Table::shipped();
  std::vector<std::string> text;
  std::istringstream in{std::string(table::Table::shipped_text())};
  for (std::string line; std::getline(in, line);) text.push_back(line);

  for (const Edit& edit : edits) {
    const bool fits = std::ranges::any_of(shipped.rows, [&](const table::Row& row) {
      std::string& cells = text[static_cast<std::size_t>(row.source_line - 1)];
      const std::size_t at = cells.find(edit.find);
      if (shipped.lines[row.line].full_name() != edit.line || at == std::string::npos) return false;
      cells.replace(at, edit.find.size(), edit.replace);
      return true;
    });
    if (!fits) {
      throw check::InputError(fmt::format("the fault {} in spec/proof/faults.cpp needs {} at {}",
                                          name, check::in_quotes(edit.find), edit.line));
    }
  }
  return table::Table::read(fmt::format("{}\n", fmt::join(text, "\n")));
}

const std::vector<Fault>& faults() {
  static const std::vector<Fault> all = [] {
    const auto go = [](const char* line, const std::string& from, const std::string& to) {
      return Edit{line, "| " + from + " |", "| " + to + " |"};
    };
    const Edit no_answer = go("add_worker_for.add", "serve", "return failed");
    const Edit no_failing = go("fail_queue.read", "head", "terminate");
    const Edit no_carrying_on = go("process_worker_exit.replace", "carry_on", "return");
    const std::vector blind_retry{go("reserve_slot.swap", "admits", "limit"),
                                  go("join_set.read", "refuse", "join")};
    return std::vector<Fault>{
        {"the JDK's algorithm",
         "no-stranding",
         {no_answer, no_failing, no_carrying_on, go("recheck_queued.fallback", "count", "return")}},
        {"a pool that drops tasks", "one-fate", {go("execute.running", "memory", "return")}},
        {"jdk-throws-yet-runs",
         "one-fate",
         {go("recheck_queued.take_own", "remove()", "reject task")}},
        {"no-last-slot-answers", "no-stranding", {no_answer}},
        {"no-fail-when-no-thread", "no-stranding", {no_failing}},
        {"no-exiting-worker-carries-on", "no-stranding", {no_carrying_on}},
        {"no-fallback-worker", "no-stranding", {go("recheck_queued.read", "fallback", "return")}},
        {"no-minimum-one", "no-stranding", {go("process_worker_exit.queue", "replace", "return")}},
        {"no-recheck-after-offer", "no-stranding", {go("recheck_queued.withdraw", "remove()", "")}},
        {"no-shutdown-admits-drainer",
         "no-stranding",
         {go("reserve_slot.admits", "set saw_shutdown, queue", "return refused")}},
        {"no-terminate-waits-for-queue",
         "no-stranding",
         {go("try_terminate.read", "queue", "lock")}},
        {"no-reserve-by-cas",
         "bounded",
         {{"reserve_slot.swap", "swap to count + 1 | won", "add 1 to count |"}}},
        {"state-goes-back",
         "monotone",
         {go("try_terminate.read", "state = STOP", "state >= STOP")}},
        {"no-state-recheck-on-retry", "quiet-end", blind_retry},
        {"no-recheck-under-lock", "quiet-end", blind_retry},
        {"no-abrupt-releases", "terminates", {go("process_worker_exit.how", "die", "leave")}},
        {"no-failed-start-releases", "terminates", {go("release_slot.give_up", "give up", "")}},
        {"no-failed-start-terminates",
         "terminates",
         {go("release_slot.give_up", "terminate", "return")}},
        {"no-exit-terminates",
         "terminates",
         {go("process_worker_exit.leave", "terminate", "read")}},
        {"no-remove-terminates", "terminates", {go("remove.remove", "terminate", "return")}},
        {"no-pass-the-interrupt", "terminates", {go("try_terminate.lock", "list", "unlock")}},
        {"no-shutdown-drains", "terminates", {go("get_task.read", "drained", "leave")}},
        {"core workers retire",
         "core-floor",
         {go("get_task.wait", "count > minimum", "count > 0"),
          {"get_task.sizes", "count > minimum, ", ""}}},
        {"offer in any run state", "admission", {{"execute.running", "> RUNNING", "> TERMINATED"}}},
        {"no-stop-recheck", "interrupts", {go("run_worker.recheck", "interrupt", "run")}},
    };
  }();
  return all;
}

const Fault& fault_named(std::string_view name) {
  return faults().at(
      std::size_t(std::ranges::find(faults(), name, &Fault::name) - faults().begin()));
}

}  // namespace lockstep::proof
