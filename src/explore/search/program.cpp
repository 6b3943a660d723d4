#include "explore/search/program.hpp"

#include <execinfo.h>
#include <nss.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "engine/kernel/crash.hpp"
#include "explore/execution/debugger.hpp"
#include "explore/execution/process.hpp"
#include "explore/execution/system_calls.hpp"
#include "explore/execution/watchdog.hpp"
#include "explore/host/streams.hpp"
#include "explore/host/thread_slots.hpp"
#include "explore/io/descriptors.hpp"
#include "explore/io/file_tree.hpp"
#include "explore/memory/frames.hpp"
#include "explore/memory/heap.hpp"
#include "explore/memory/machine_code.hpp"
#include "explore/memory/mappings.hpp"
#include "explore/memory/places.hpp"
#include "explore/memory/process_memory.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/search/prefix.hpp"
#include "explore/threads/exit.hpp"
#include "explore/threads/machine.hpp"
#include "explore/threads/signals.hpp"
#include "explore/threads/threads.hpp"

namespace lockstep::explore {
namespace {

/// As the system would lay them out, but in memory that the program may change.
struct Arguments {
  const MainCall* entry = nullptr;
  std::vector<std::string> words;
  std::vector<char*> pointers;
};
constinit Arguments* arguments = nullptr;

void* program_main(void* /*unused*/) {
  inherit_from_start_up();
  const auto count = static_cast<int>(arguments->words.size());
  char** words = arguments->pointers.data();
  modules().front().construct(count, words);
  execution.has_reached_main = true;
  end_program(arguments->entry->main(count, words, environ), Ending::from_main);
}

void copy_arguments(const MainCall& entry) {
  arguments->entry = &entry;
  arguments->words = entry.arguments;
  arguments->pointers.clear();
  for (std::string& word : arguments->words) arguments->pointers.push_back(word.data());
  arguments->pointers.push_back(nullptr);
}

std::vector<Bytes> memory_of_arguments() {
  std::vector<Bytes> parts{std::as_writable_bytes(std::span(arguments->pointers))};
  for (std::string& word : arguments->words)
    parts.push_back(std::as_writable_bytes(std::span(word)));
  return parts;
}

/// A stream's lock may belong to a thread that will never run again.
void flush_output() {
  for (FILE* stream : {stdout, stderr}) {
    if (fileno_unlocked(stream) == STDOUT_FILENO || fileno_unlocked(stream) == STDERR_FILENO)
      fflush_unlocked(stream);
  }
}

Findings& latest() {
  static auto* const findings = new Findings();
  return *findings;
}

}  // namespace

const Findings& latest_run() { return latest(); }
void forget_latest_run() { latest() = {}; }

void prepare_process() {
  {
    // The C library loads the unwinder at its first use. Each run is spared that.
    const InMode as_library(Mode::start_up);
    void* frame = nullptr;
    backtrace(&frame, 1);
    prepare_exits();
    // No name server can be reached, and asking one would turn "no such name" into an error.
    __nss_configure_lookup("hosts", "files");
  }
  arguments = new Arguments();
  prepare_descriptors();
  prepare_files();
  prepare_limits();
  take_streams();
  prepare_signals();
  [[maybe_unused]] static const auto* const catches =
      new kernel::CatchCrashes(note_place_of_failure);
  offer_faults_to_program();
  watch_machine_code();
  start_watchdog();
  prepare_threads();
  prepare_frames();
  make_shadow();
  intercept_system_calls();
  take_snapshot(mark_heap());
}

kernel::Outcome run_program(const MainCall& entry, kernel::Strategy& strategy,
                            const Conditions& conditions) {
  renew_execution(conditions);
  if (execution.watch != nullptr || execution.story != nullptr || execution.notes_code ||
      !execution.options->report_races)
    execution.skips_fast_path = no_key;
  if (strategy.is_systematic) execution.writes_skip_fast_path = no_key;
  if (execution.watch != nullptr && (execution.watch->suspect.earlier.kind & is_return) != 0)
    execution.watched_return = execution.watch->suspect.earlier.ordinal;
  if ((execution.options->precautions & pauses_give_way) != 0) watch_pauses();
  begin_shadow_run();
  Prefix* const prefix = conditions.prefix;
  std::unique_ptr<kernel::Body> main;
  if (prefix != nullptr && prefix->has_copy()) {
    main = prefix->put_back();
  } else {
    copy_arguments(entry);
    if (prefix != nullptr) prefix->begin();
    main = main_thread(program_main);
  }
  // memory/progress.cpp decides when a run is too long, and when time passes for threads that poll.
  kernel::Outcome outcome =
      kernel::Scheduler::run(std::move(main), strategy,
                             {.max_steps = SIZE_MAX / 4,
                              .stack_bytes = std::size_t{64} << 10U,
                              .polling_moves_clock = false,
                              .has_spurious_wakes = execution.options->has_spurious_wakes,
                              .stops_at_failure = true,
                              .record = execution.keeps_schedule,
                              .longest_schedule = execution.keeps_schedule ? SIZE_MAX : 1 << 14,
                              .state_of_thread = state_of_thread,
                              .place_of_step = place_of_step,
                              .enter_space = enter_process_of});
  mode = Mode::runtime;
  ThreadSlot::leave();
  if (prefix != nullptr && prefix->is_to_be_copied()) {
    if (!outcome.failure) prefix->copy(memory_of_arguments());
    end_heap_of_prefix();
  }
  forget_prebuilt_code();
  if (strategy.is_systematic && could_get_others_blocks()) execution.met |= met_others_freed_block;
  if (keeps_output()) flush_output();
  if (!sees_system_calls()) drop_output();
  if (execution.story != nullptr) finish_story();
  const bool is_deadlock = outcome.failure && outcome.failure->kind == kernel::deadlock;
  if (is_deadlock && execution.story != nullptr && execution.story->stops_debugger)
    stop_in_debugger(/*running_thread_has_failed=*/false);
  latest() = std::move(static_cast<Findings&>(execution));
  renew_execution();
  restore_snapshot();
  return outcome;
}

}  // namespace lockstep::explore
