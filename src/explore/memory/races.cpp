#include "explore/memory/races.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "explore/execution/process.hpp"
#include "explore/execution/steps.hpp"
#include "explore/execution/upper_layers.hpp"
#include "explore/host/address_space.hpp"
#include "explore/host/modules.hpp"
#include "explore/memory/annotations.hpp"
#include "explore/memory/atomics.hpp"
#include "explore/memory/frames.hpp"
#include "explore/memory/heap.hpp"
#include "explore/memory/novelty.hpp"
#include "explore/memory/places.hpp"
#include "explore/memory/progress.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/memory/vain_rounds.hpp"

namespace lockstep::explore {
namespace {

constexpr std::uint32_t place_mask = (1U << place_bits) - 1;
constexpr std::uint64_t all_places = (std::uint64_t{1} << (3 * place_bits)) - 1;

/// As the shadow keeps an allocation. It keeps no free, which clears the words.
constexpr unsigned kept_allocation = is_write | is_free;

const char* text_of(unsigned kind, std::uintptr_t address) {
  if (descriptor_marked_at(address)) return (kind & is_write) != 0 ? "closes @" : "uses @";
  constexpr std::array texts{"reads @", "writes @", "reads @ atomically", "writes @ atomically"};
  if ((kind & is_allocation) != 0) return "allocates @";
  if ((kind & is_return) != 0) return "returns from the call that holds @";
  return (kind & is_free) != 0 ? "frees @" : texts[kind];
}

std::uint32_t offset_in_module(const void* caller) {
  if (executable.holds(number_of(caller))) [[likely]]
    return static_cast<std::uint32_t>(number_of(caller) - executable.base);
  const Module* module = caller != nullptr ? module_at(number_of(caller)) : nullptr;
  return static_cast<std::uint32_t>(number_of(caller) - (module != nullptr ? module->base : 0));
}

bool conflict(unsigned one, unsigned other) {
  return ((one | other) & is_write) != 0 && (one & other & is_atomic) == 0;
}

/// A bit for each byte from `at` to `end` that is in the word of `at`.
unsigned bytes_in_word(std::uintptr_t at, std::uintptr_t end) {
  return (((1U << std::min<std::uintptr_t>(end - at, 8)) - 1) << (at % 8)) & 0xFFU;
}

/// A plain write ends the life of the atomics that it covers.
[[gnu::always_inline]] inline void end_atomics(std::uintptr_t first, std::size_t size) {
  for (std::uintptr_t at = first, end = first + size; at < end; at = (at | 7U) + 1) {
    if (ShadowChunk* chunk = chunk_at(at); chunk != nullptr && chunk->word_at(at).atomics != 0)
        [[unlikely]]
      chunk->word_at(at).atomics &= static_cast<std::uint8_t>(~bytes_in_word(at, end));
  }
}

Access access_now(unsigned kind, const void* caller) {
  return {execution.self->id, time_of(execution.self->stamp) - execution.start_time, kind,
          offset_in_module(caller) & place_mask};
}

void reach_earlier_access(Watch& watch) {
  const Suspect& suspect = watch.suspect;
  watch.is_past_earlier = true;
  if (execution.story != nullptr)
    watch.earlier = culprit(text_of(suspect.earlier.kind, suspect.address), suspect.address);
  if (watch.purpose != Watch::Purpose::hold) {
    if (watch.earlier) add_step(*watch.earlier);
    return;
  }
  watch.is_holding = true;
  watch.held_in = execution.process;
  // So that the return of the call which holds the memory is checked.
  if (is_on_another_stack(suspect.address)) note_shared(suspect.address);
  suspend_thread();
  scheduler().hold();
}

[[gnu::noinline]] void watch_access(const Access& now, std::uintptr_t first, std::size_t size) {
  Watch& watch = *execution.watch;
  const auto& [earlier, later, address, key] = watch.suspect;
  if (address - first >= size) return;
  if (earlier.ordinal == 0 && now.thread == earlier.thread && now.time == earlier.time &&
      now.kind == earlier.kind && now.place == earlier.place && watch.repeats++ == watch.repeat)
    return reach_earlier_access(watch);
  if (!watch.is_holding || now.place != later.place || !conflict(now.kind, earlier.kind)) return;
  if (!is_shared_memory(address) && watch.held_in != execution.process) return;
  watch.is_confirmed = true;
  if (watch.earlier) add_step(*watch.earlier);
  fail_after({earlier, now, address, key}, data_race,
             descriptor_marked_at(address) ? "one thread closes a descriptor while another uses it"
                                           : "two threads use the same memory at the same time");
}

[[gnu::noinline]] void suspect_word(std::uint64_t past, std::uint32_t place, std::uint64_t key,
                                    unsigned kind, const void* caller,
                                    std::uintptr_t word_address) {
  const InMode in_runtime;
  const unsigned its_kind =
      kind_of(past) == kept_allocation ? is_write | is_allocation : kind_of(past);
  suspect_race({thread_of(past), time_of(past) - execution.start_time, its_kind, place},
               access_now(kind, caller),
               word_address + static_cast<unsigned>(std::countr_zero(bytes_of(past & key))));
}

std::uint32_t place_in(const Word& word, std::size_t slot) {
  return static_cast<std::uint32_t>(word.places >> (slot * place_bits)) & place_mask;
}

[[gnu::always_inline]] inline bool is_before_now(std::uint64_t past, std::uint64_t key) {
  return thread_of(past) == thread_of(key) ||
         execution.self->view.follows(thread_of(past), time_of(past));
}

/// Whether all that would race with `past`, which happens before `key`, race with `key` too. A
/// write to a new block tells more than its allocation does.
[[gnu::always_inline]] inline bool is_covered(std::uint64_t past, std::uint64_t key,
                                              unsigned kind) {
  return (bytes_of(past & ~key) == 0 && (kind_of(past) & is_write) <= (kind & is_write) &&
          (kind_of(past) & is_atomic) >= (kind & is_atomic)) ||
         (kind_of(past) == kept_allocation && kind == is_write);
}

/// The keys and places that words had no room for, in a systematic run.
struct MoreAccesses : std::multimap<const Word*, std::pair<std::uint64_t, std::uint32_t>> {};

[[gnu::noinline]] void keep_oldest_apart(Word& word) {
  const InMode in_runtime;
  if (!execution.options->has_newest_rules) return;
  of_execution<MoreAccesses>().emplace(&word, std::pair(word.keys[0], place_in(word, 0)));
  word.has_more = 1;
}

[[gnu::noinline]] void check_more_accesses(Word& word, std::uint64_t key, unsigned kind,
                                           const void* caller, std::uintptr_t word_address) {
  const InMode in_runtime;
  auto& more = of_execution<MoreAccesses>();
  for (auto [at, end] = more.equal_range(&word); at != end;) {
    const auto [past, place] = at->second;
    const bool is_before = is_before_now(past, key);
    if (!is_before && bytes_of(past & key) != 0 && conflict(kind_of(past), kind))
      suspect_word(past, place, key, kind, caller, word_address);
    at = is_before && is_covered(past, key, kind) ? more.erase(at) : std::next(at);
  }
  word.has_more = more.contains(&word) ? 1 : 0;
}

/// Checks the access `key` against those in `word`, and stores it there.
[[gnu::always_inline]] inline void check_word(Word& word, std::uint64_t key, unsigned kind,
                                              const void* caller, std::uintptr_t word_address) {
  // The newest is last. Most words of a new block have had no access in this run.
  if (time_of(word.keys[2]) <= execution.start_time) {
    word.keys[2] = key;
    word.places =
        (std::uint64_t{offset_in_module(caller) & place_mask} << (2 * place_bits)) & all_places;
    if (kind == is_write) word.atomics &= static_cast<std::uint8_t>(~key);
    return;
  }
  if (word.has_more != 0) [[unlikely]]
    check_more_accesses(word, key, kind, caller, word_address);
  std::size_t free_slot = 0;  // The oldest, if none is free.
#pragma GCC unroll 3
  for (std::size_t i = 0; i < word.keys.size(); ++i) {
    const std::uint64_t past = word.keys[i];
    if (time_of(past) <= execution.start_time) {
      free_slot = i;
    } else if (is_before_now(past, key)) {
      if (!is_covered(past, key, kind)) continue;
      word.keys[i] = 0;
      free_slot = i;
    } else if (bytes_of(past & key) != 0 && conflict(kind_of(past), kind)) {
      suspect_word(past, place_in(word, i), key, kind, caller, word_address);
    }
  }
  if (execution.writes_skip_fast_path != 0 && free_slot == 0 &&
      time_of(word.keys[0]) > execution.start_time) [[unlikely]]
    keep_oldest_apart(word);
  // The later ones move down, so that they stay in order of age.
  if (free_slot == 0) word.keys[0] = word.keys[1];
  if (free_slot <= 1) word.keys[1] = word.keys[2];
  word.keys[2] = key;
  const std::uint64_t unmoved = (std::uint64_t{1} << (free_slot * place_bits)) - 1;
  const std::uint64_t places = word.places;
  word.places = ((places & unmoved) | ((places >> place_bits) & ~unmoved) |
                 (std::uint64_t{offset_in_module(caller) & place_mask} << (2 * place_bits))) &
                all_places;
  // Last, since the processor stalls on reading a whole word just after a store to one byte of it.
  if (kind == is_write) word.atomics &= static_cast<std::uint8_t>(~key);
}

[[gnu::noinline]] void check_plain_access(const void* address, std::size_t size, unsigned kind,
                                          const void* caller) {
  const InMode in_runtime;
  if (!step_if_racing(address, size, kind, caller) && execution.accesses_left < 0) {
    struct PlainMemory : kernel::Cell {};
    show("go on, with no step for a long time");
    step(Op::yield, of_execution<PlainMemory>(), /*work=*/100);
  }
  const bool is_on_own_stack =
      number_of(address) - execution.self->stack_bottom < execution.self->stack_bytes;
  if (execution.story != nullptr && kind == is_write && !is_on_own_stack)
    execution.story->code_that_writes.insert(number_of(caller) - 1);
  if (execution.notes_code) execution.code_reached[number_of(caller) - 1] |= living_threads() > 1;
  if (execution.watches_code) note_reached(caller, address, kind == is_write);
  // A handler may run between any two accesses.
  if (execution.has_signals && scheduler().is_systematic() && execution.options->has_newest_rules &&
      !is_on_own_stack)
    may_handle_signals();
  check_access(address, size, kind, caller);
}

/// An access within one word, in a run that nothing watches.
template <unsigned Kind>
[[gnu::noinline]] void check_new_access(const void* address, std::size_t size, const void* caller,
                                        ShadowChunk& chunk, std::uint64_t key) {
  const std::uintptr_t at = number_of(address);
  if ((key & no_key) != 0 || execution.self->ignored_scopes != 0 || freed_by(at) != 0 ||
      is_on_another_stack(at))
    return check_plain_access(address, size, Kind, caller);
  chunk.last_run_at(at) = execution.number;
  check_word(chunk.word_at(at), key, Kind, caller, at - (at % 8));
}

/// The same as `check_plain_access`, but faster, while the run has one thread.
[[gnu::always_inline]] inline void check_lone_access(const void* address, std::size_t size,
                                                     unsigned kind, const void* caller) {
  if (execution.accesses_left < 0 ||
      (execution.skips_fast_path | execution.writes_skip_fast_path) != 0 ||
      freed_by(number_of(address)) != 0) [[unlikely]]
    return check_plain_access(address, size, kind, caller);
  if (kind == is_write) end_atomics(number_of(address), size);
}

void range_access(const void* address, std::size_t size, unsigned kind, const void* caller) {
  if (mode != Mode::program) return;
  --execution.accesses_left;
  if (execution.threads == 1) return check_lone_access(address, size, kind, caller);
  check_plain_access(address, size, kind, caller);
}

template <std::size_t Size, unsigned Kind>
[[gnu::always_inline]] inline void plain_access(const void* address, const void* caller) {
  if (mode != Mode::program) return;
  --execution.accesses_left;
  if (execution.threads == 1) return check_lone_access(address, Size, Kind, caller);
  const std::uintptr_t at = number_of(address);
  ShadowChunk* chunk = chunk_at(at);
  if (execution.accesses_left < 0 || chunk == nullptr || (at % 8) + Size > 8) [[unlikely]]
    return check_plain_access(address, Size, Kind, caller);
  // Most accesses repeat one that the thread has made since it last released anything, and whatever
  // races with the repeat would have been found for the first. A write covers a later read.
  constexpr std::uint64_t write = std::uint64_t{is_write} << kind_shift;
  constexpr std::uint64_t either = Kind == is_write ? 0 : write;
  const std::uint64_t key = execution.self->stamp | execution.skips_fast_path | write |
                            (Kind == is_write ? execution.writes_skip_fast_path : 0) |
                            (((std::uint64_t{1} << Size) - 1) << (at % 8));
  const auto& keys = chunk->word_at(at).keys;
  if ((keys[2] | either) == key || (keys[1] | either) == key || (keys[0] | either) == key) return;
  check_new_access<Kind>(address, Size, caller, *chunk, key & ~either);
}

}  // namespace

bool step_if_racing(const void* address, std::size_t size, unsigned kind, const void* caller) {
  const Options& options = *execution.options;
  const std::uint32_t mask = options.places_are_whole ? ~0U : place_mask;
  if (options.racing_places.empty() ||
      !std::ranges::binary_search(options.racing_places, offset_in_module(caller) & mask))
    return false;
  struct Variable : Object {};
  execution.self->caller = number_of(caller);
  const bool writes = (kind & is_write) != 0;
  // An exhaustive search must see its conflicts with atomics, and with accesses that only overlap.
  const bool must_conflict = scheduler().is_systematic() && options.has_newest_rules;
  const auto* word = reinterpret_cast<const void*>(number_of(address) & ~std::uintptr_t{7});
  if (must_conflict && (size > 8 || (number_of(address) % 8) + size > 8))
    scheduler().set_reach(kernel::Reach::everything);
  must_conflict
      ? step(writes ? Op::store : Op::load, object_at<Variable>(word), object_of_atomic(address))
      : void(step_to_read(writes ? Op::store : Op::load, object_at<Variable>(address)));
  if (writes) note(Change::write);
  if ((kind & is_free) == 0)
    show(writes ? "write @" : "read @", {address, "variable"},
         writes ? Effect::writes : Effect::reads);
  return true;
}

void note_allocated(std::uintptr_t address, std::size_t size, const void* caller) {
  if (execution.writes_skip_fast_path == 0 || !execution.options->has_newest_rules ||
      execution.threads == 1 || execution.self->ignored_scopes != 0)
    return;
  if (execution.watch != nullptr)
    watch_access(access_now(is_write | is_allocation, caller), address, size);
  const std::uint64_t key =
      execution.self->stamp | (std::uint64_t{kept_allocation} << kind_shift) | 0xFFU;
  // A large block is seldom used to its end, and its shadow is four times as large.
  constexpr std::size_t most_bytes = std::size_t{64} << 10U;
  for (std::uintptr_t at = address; at < address + std::min(size, most_bytes); at += 8)
    check_word(word_at(at), key, is_write, caller, at);
}

[[gnu::noinline]] void suspect_race(const Access& earlier, const Access& later,
                                    std::uintptr_t address) {
  // A process may have the shadow or the stack of one that has ended.
  if (thread_numbered(earlier.thread).process != execution.process && !is_shared_memory(address))
    return;
  if (!execution.options->report_races) {
    auto& places = execution.racing_places;
    for (const Access* access : {&earlier, &later}) {
      if ((access->kind & ~unsigned{is_free}) <= is_write && access->place != 0 &&
          std::ranges::count(places, access->place) == 0)
        places.push_back(access->place);
    }
    return;
  }
  if ((execution.watch != nullptr && execution.watch->is_holding) || is_benign(address)) return;
  const std::size_t occurrence = execution.suspects++;
  if (occurrence < execution.options->passed_over) return;
  const std::uint64_t key = kernel::mix(
      hash_of_callers(), (std::uint64_t{earlier.place} << 32U) + later.place + (later.kind << 24U));
  if (execution.dismissed != nullptr && execution.dismissed->contains(key) &&
      occurrence != execution.examined)
    return;
  --execution.suspects;
  fail_after({earlier, later, address, key}, data_race,
             "two threads use the same memory, and nothing orders them");
}

void fail_after(const Suspect& suspect, std::string_view kind, std::string message) {
  execution.suspect = suspect;
  if (execution.story != nullptr && kind != leak)
    add_step(culprit(text_of(suspect.later.kind, suspect.address), suspect.address));
  fail(kind, std::move(message));
}

void note_numbered(unsigned kind, std::uint32_t ordinal) {
  if (execution.watch == nullptr || execution.watch->is_past_earlier) return;
  const Access& earlier = execution.watch->suspect.earlier;
  if (earlier.kind == kind && earlier.ordinal == ordinal) reach_earlier_access(*execution.watch);
}

void check_access(const volatile void* address, std::size_t size, unsigned kind,
                  const void* caller) {
  if (size == 0) return;
  const std::uintptr_t first = number_of(address);
  if (const std::uint32_t ordinal = freed_by(first)) {
    fail_after({{.kind = is_write | is_free, .ordinal = ordinal}, access_now(kind, caller), first},
               use_after_free, "memory is used after it was freed");
  }
  if (execution.skips_fast_path != 0 && (kind & is_write) != 0) note_write(first, size);
  if (kind == is_write && execution.writes_skip_fast_path != 0) note_plain_write(first, size);
  if (execution.has_rounds && (kind & is_write) != 0) note_write_in_round(first, size);
  if (execution.self->ignored_scopes > 0) return;
  if (execution.watch != nullptr) watch_access(access_now(kind, caller), first, size);
  // What comes before the start of a second thread can race with nothing, so it is not kept.
  if (execution.threads == 1) return kind == is_write ? end_atomics(first, size) : void();
  if (is_on_another_stack(first)) check_frame(access_now(kind, caller), first);
  const std::uint64_t stamp = execution.self->stamp | (std::uint64_t{kind} << kind_shift);
  const std::uint64_t either = kind == plain_read ? std::uint64_t{is_write} << kind_shift : 0;
  const bool skips_repeats = execution.options->report_races;
  for (std::uintptr_t at = first, end = first + size; at < end; at = (at | 7U) + 1) {
    Word& word = word_at(at);
    const std::uint64_t key = stamp | bytes_in_word(at, end);
    // As on the fast path, so that a run finds the same suspects with and without that.
    const auto is_repeat = [&](std::size_t i) { return (word.keys[i] | either) == (key | either); };
    if (skips_repeats && (is_repeat(2) || is_repeat(1) || is_repeat(0))) continue;
    check_word(word, key, kind, caller, at - (at % 8));
  }
}

void forget_accesses(std::uintptr_t address, std::size_t size, unsigned kind, const void* caller) {
  const bool checks = kind != 0 && execution.self->ignored_scopes == 0;
  if (checks && execution.watch != nullptr) watch_access(access_now(kind, caller), address, size);
  const std::uint64_t key =
      execution.self->stamp | (std::uint64_t{kind & 7U} << kind_shift) | 0xFFU;
  for (std::uintptr_t at = address - (address % 8), end = address + size; at < end;) {
    ShadowChunk* chunk = chunk_at(at);
    const std::size_t unit = chunk != nullptr ? ShadowChunk::page_bytes : ShadowChunk::bytes;
    const std::uintptr_t unit_end = std::min((at | (unit - 1)) + 1, end);
    for (; chunk != nullptr && chunk->last_run_at(at) == execution.number && at < unit_end;
         at += 8) {
      Word& word = chunk->word_at(at);
      if (checks && time_of(std::ranges::max(word.keys)) > execution.start_time)
        check_word(word, key, kind, caller, at);
      if (word.has_more != 0) of_execution<MoreAccesses>().erase(&word);
      word = {};
    }
    at = unit_end;
  }
}

}  // namespace lockstep::explore

// What `-fsanitize=thread` makes the compiler call.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
using lockstep::explore::is_write, lockstep::explore::plain_access, lockstep::explore::plain_read,
    lockstep::explore::range_access;
#define LOCKSTEP_CALLER __builtin_return_address(0)
#define LOCKSTEP_ACCESS(name, size, kind)                                               \
  void __tsan_##name##size(void* at) { plain_access<size, kind>(at, LOCKSTEP_CALLER); } \
  [[gnu::alias("__tsan_" #name #size)]] void __tsan_unaligned_##name##size(void* at);   \
  [[gnu::alias("__tsan_" #name #size)]] void __tsan_volatile_##name##size(void* at);    \
  [[gnu::alias("__tsan_" #name #size)]] void __tsan_unaligned_volatile_##name##size(void* at);
#define LOCKSTEP_ACCESSES(size) \
  LOCKSTEP_ACCESS(read, size, plain_read) LOCKSTEP_ACCESS(write, size, is_write)

extern "C" {
LOCKSTEP_ACCESSES(1)
LOCKSTEP_ACCESSES(2)
LOCKSTEP_ACCESSES(4)
LOCKSTEP_ACCESSES(8)
LOCKSTEP_ACCESSES(16)

void __tsan_read_range(void* at, std::size_t size) {
  range_access(at, size, plain_read, LOCKSTEP_CALLER);
}
void __tsan_write_range(void* at, std::size_t size) {
  range_access(at, size, is_write, LOCKSTEP_CALLER);
}
void __tsan_vptr_read(void** at) {
  plain_access<sizeof *at, plain_read>(static_cast<void*>(at), LOCKSTEP_CALLER);
}

void __tsan_vptr_update(void** at, void* value) {
  // A destructor first stores the pointer that is already there, which harms no reader.
  if (*at != value) plain_access<sizeof *at, is_write>(static_cast<void*>(at), LOCKSTEP_CALLER);
}

void* __tsan_memset(void* to, int value, std::size_t size) {
  range_access(to, size, is_write, LOCKSTEP_CALLER);
  return __builtin_memset(to, value, size);
}

void* __tsan_memmove(void* to, const void* from, std::size_t size) {
  range_access(from, size, plain_read, LOCKSTEP_CALLER);
  range_access(to, size, is_write, LOCKSTEP_CALLER);
  return __builtin_memmove(to, from, size);
}
[[gnu::alias("__tsan_memmove")]] void* __tsan_memcpy(void* to, const void* from, std::size_t size);

void __tsan_init() {}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
