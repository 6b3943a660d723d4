#include "explore/search/prefix.hpp"

#include <algorithm>

#include "explore/execution/process.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/io/real_file.hpp"
#include "explore/memory/frames.hpp"
#include "explore/memory/heap.hpp"
#include "explore/memory/location.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/threads/threads.hpp"

namespace lockstep::explore {
namespace {

/// The parts of `image` that memory does not hold now.
Image differences_from_memory(const Image& image) {
  constexpr std::size_t line = 256;
  Image parts;
  for (const Copy& copy : image) {
    for (std::size_t at = 0; at < copy.bytes.size(); at += line) {
      const auto bytes = std::span(copy.bytes).subspan(at, std::min(line, copy.bytes.size() - at));
      if (std::equal(bytes.begin(), bytes.end(), copy.at + at)) continue;
      if (parts.empty() || parts.back().at + parts.back().bytes.size() != copy.at + at)
        parts.push_back({copy.at + at, {}});
      parts.back().bytes.insert(parts.back().bytes.end(), bytes.begin(), bytes.end());
    }
  }
  return parts;
}

}  // namespace

void reach_possible_end_of_prefix() { execution.prefix->reach_possible_end(); }

void Prefix::begin() {
  if (is_to_be_copied()) begin_heap_of_prefix();
  effects_at_start_ = real_effects;  // After that, which may map memory.
  possible_ends_ = 0;
}

void Prefix::reach_possible_end() {
  if (execution.threads > 1 || !may_end_later_) return void(execution.prefix = nullptr);
  ++possible_ends_;
  const bool can_be_copied =
      real_effects.others == effects_at_start_.others &&
      real_effects.files_outside_tree == effects_at_start_.files_outside_tree;
  if (!is_to_be_copied() && can_be_copied) end_ = possible_ends_;
  if (!is_to_be_copied() || possible_ends_ != end_) return;
  if (!can_be_copied) scheduler().stop();
  const volatile std::int32_t accesses_left = execution.accesses_left;
  if (__builtin_setjmp(place_.data()) == 0) stop_run();
  // Each run that starts from the copy begins here.
  const Prefix& self = *std::exchange(execution.prefix, nullptr);
  scheduler().go_on_from(self.position_);
  std::fesetenv(&self.rounding_);
  execution.accesses_left = accesses_left;
}

[[gnu::noinline]] void Prefix::stop_run() {
  our_blocks_ = end_heap_of_prefix();
  position_ = scheduler().position();
  std::fegetenv(&rounding_);
  suspend_thread();
  scheduler().stop();
}

bool Prefix::prepare_to_copy() {
  stage_ = Stage::to_be_copied;
  may_end_later_ = true;
  return end_ != 0;
}

void Prefix::copy(const std::vector<Bytes>& more) {
  const Thread& main = this_thread();
  const std::uintptr_t top = main.stack_bottom + main.stack_bytes;
  // It may have ended in another way, or be on a stack that the program has made.
  if (our_blocks_.empty() || main.lowest_in_use - main.stack_bottom >= main.stack_bytes) return;
  // These come first, since asking for a part that the run lacks makes one outside those blocks.
  add_to(rest_, our_blocks_);
  add_to(rest_, std::as_writable_bytes(std::span(&execution, 1)));
  add_saved_regions_to(variables_);
  put_backs_.push_back(copy_heaps(rest_));
  const ThreadSlot& slot = ThreadSlot::at(main.slot);
  for (const Bytes part : {slot.storage(), slot.table_of_modules(), frames_in_use(main),
                           bytes_between(main.lowest_in_use, top)})
    add_to(rest_, part);
  for (const Bytes part : more) add_to(rest_, part);
  for (const auto& [address, location] : ObjectTable<Location>::of_this_run().in_use())
    living_atomics_.emplace_back(address, static_cast<std::uint8_t>(word_at(address).atomics));
  const long open = real_effects.open_descriptors - effects_at_start_.open_descriptors;
  const std::vector<int*> places = real_descriptors_in_tree();
  if (std::ssize(places) != open || !descriptors_.copy(places)) return;
  erasures_ = object_tables.erasures;
  for (const auto copier : std::span(object_tables.copiers).first(object_tables.count))
    put_backs_.push_back(copier());
  start_time_ = execution.start_time;
  // A system call costs about a signal and the real calls that stand for it.
  nanoseconds_to_run_ =
      (10 * std::size_t{execution.returns}) + (100 * execution.steps) + (2500 * possible_ends_);
  stage_ = Stage::copied;
}

bool Prefix::trim_copy() {
  variables_ = differences_from_memory(variables_);
  std::size_t bytes = 0;
  for (const Image* image : {&variables_, &rest_}) {
    for (const Copy& part : *image) bytes += part.bytes.size();
  }
  // Files do not count, since making them again takes no longer than it took the prefix.
  constexpr std::size_t most_bytes = std::size_t{256} << 20U;
  constexpr std::size_t bytes_in_a_nanosecond = 10;
  return has_copy() && bytes <= std::min(most_bytes, bytes_in_a_nanosecond * nanoseconds_to_run_);
}

bool Prefix::is_current() const {
  return erasures_ == object_tables.erasures && latest_time >= start_time_ && !is_time_used_up();
}

std::unique_ptr<kernel::Body> Prefix::put_back() {
  const Conditions conditions = execution;
  const std::uint32_t number = execution.number;
  const std::uint32_t start_time = execution.start_time;
  // The new `Execution` owns nothing yet, so the copy can simply overwrite it.
  explore::put_back(variables_);
  explore::put_back(rest_);
  static_cast<Conditions&>(execution) = conditions;
  execution.number = number;
  execution.ticks = 0;
  execution.has_skipped_prefix = true;
  // The prefix's own times are now those of an earlier run, and so come before all that follows.
  Thread& main = thread_numbered(0);
  const std::uint32_t time = time_of(main.stamp) - execution.start_time + start_time;
  execution.start_time = start_time;
  main.stamp = std::uint64_t{time - 1} << 32U;
  tick(main);
  for (const auto& put : put_backs_) put();
  descriptors_.put_back();
  for (const auto& [address, atomics] : living_atomics_) word_at(address).atomics = atomics;
  return main_thread_from(place_);
}

}  // namespace lockstep::explore
