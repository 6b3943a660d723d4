// Checks each access against the last few to the same eight bytes, by happens-before.
#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <unordered_map>

#include "explore/memory.hpp"

namespace lockstep::explore {
namespace {

struct PastAccess {
  std::uint32_t time;
  std::uint32_t number;
  std::uint32_t place;
  std::uint32_t thread : 21;
  std::uint32_t kind : 3;
  std::uint32_t bytes : 8;  ///< A bit for each. None in an empty slot.
};

/// Only three accesses are kept, so a race can be missed in a run, but never invented.
struct Word {
  std::uint32_t run_number = 0;
  std::uint8_t atomics = 0;  ///< A bit for each byte at which an atomic begins.
  std::array<PastAccess, 3> accesses{};
};

constexpr std::size_t page_bytes = 4096;
using Page = std::array<Word, page_bytes / 8>;

Page* page_at(std::uintptr_t address, bool create) {
  static auto* const pages = new std::unordered_map<std::uintptr_t, std::unique_ptr<Page>>();
  static constinit std::array<std::pair<std::uintptr_t, Page*>, 251> recent{};
  const std::uintptr_t number = address / page_bytes;
  auto& cached = recent[number % recent.size()];
  if (cached.first == number && cached.second != nullptr) return cached.second;
  if (!create && !pages->contains(number)) return nullptr;
  auto& page = (*pages)[number];
  if (!page) page = std::make_unique<Page>();
  cached = {number, page.get()};
  return page.get();
}

const char* text_of(unsigned kind) {
  constexpr std::array texts{"reads @", "writes @", "reads @ atomically", "writes @ atomically"};
  return (kind & is_free) != 0 ? "frees @" : texts[kind];
}

std::uint32_t place_of(const void* caller) {
  const auto address = reinterpret_cast<std::uintptr_t>(caller);
  return is_in_executable(address) ? static_cast<std::uint32_t>(address - executable_base()) : 0;
}

void on_race(const PastAccess& earlier, const PastAccess& now, const void* address) {
  if (run.options->report_races) {
    fail_after(earlier.number, "data-race",
               "two threads use the same memory, and nothing orders them", text_of(now.kind),
               address);
  }
  auto& places = run.options->found_racing_places;
  for (const PastAccess* access : {&earlier, &now}) {
    if (access->kind <= is_write && access->place != 0) places.insert(access->place);
  }
}

void check_word(Word& word, const PastAccess& now, const void* address) {
  for (PastAccess& past : word.accesses) {
    // Whatever races with a repeat of an access would have been reported for the first.
    if (past.time == now.time && past.thread == now.thread && past.kind == now.kind &&
        past.bytes == now.bytes && run.options->report_races) {
      past = now;
      return;
    }
  }
  PastAccess* slot = nullptr;
  PastAccess* oldest = word.accesses.data();
  for (PastAccess& past : word.accesses) {
    const bool is_ordered = past.bytes == 0 || run.self->view.follows(past.thread, past.time);
    const bool conflicts = (past.bytes & now.bytes) != 0 &&
                           ((past.kind | now.kind) & is_write) != 0 &&
                           (past.kind & now.kind & is_atomic) == 0;
    if (conflicts && !is_ordered) on_race(past, now, address);
    // An earlier access is no longer needed if all that would race with it race with this one too.
    const bool is_covered = is_ordered && (past.bytes & ~now.bytes) == 0 &&
                            (past.kind & is_write) <= (now.kind & is_write) &&
                            (past.kind & is_atomic) >= (now.kind & is_atomic);
    if (is_covered) past.bytes = 0;
    if (past.bytes == 0) slot = &past;
    if (past.number < oldest->number) oldest = &past;
  }
  *(slot != nullptr ? slot : oldest) = now;
}

void forget_atomics(Word& word, std::uintptr_t word_address, unsigned bytes) {
  for (unsigned i = 0; (word.atomics & bytes) != 0; ++i) {
    if ((word.atomics & bytes & (1U << i)) == 0) continue;
    forget_atomic(reinterpret_cast<const void*>(word_address + i));
    word.atomics = static_cast<std::uint8_t>(word.atomics & ~(1U << i));
  }
}

PastAccess access_now(unsigned kind, std::uint32_t number, std::uint32_t place) {
  const Thread& self = *run.self;
  return {self.view.time_of(self.id), number, place, self.id & 0x1FFFFFU, kind & 7U, 0xFF};
}

/// A loop on a plain or volatile variable has no steps of its own.
constexpr std::size_t most_accesses_in_a_step = 20'000;

void plain_access(const void* address, std::size_t size, unsigned kind, const void* caller) {
  if (mode != Mode::program) return;
  const InMode in_runtime;
  static constinit kernel::Cell plain_memory;
  const auto& places = run.options->racing_places;
  const bool may_race = !places.empty() && std::ranges::binary_search(places, place_of(caller));
  if (may_race) {
    step_to_read(kind == is_write ? Op::store : Op::load, plain_memory, address);
    if (kind == is_write) note(Change::write);
    show(kind == is_write ? "write @" : "read @", address, "variable");
  } else if (++run.self->accesses_since_step > most_accesses_in_a_step) {
    step(Op::yield, plain_memory);
  }
  check_access(address, size, kind, caller);
}

}  // namespace

std::uint32_t number_access(const char* what, const void* address) {
  ++run.accesses;
  if (run.story != nullptr && run.story->earlier_access == run.accesses) {
    run.story->culprits.push_back({run.self->id, what, address, "memory", current_stack()});
    run.story->steps.push_back(run.story->culprits.back());
  }
  return run.accesses;
}

void fail_after(std::uint32_t earlier_access, std::string_view kind, std::string message,
                const char* what, const void* address) {
  run.earlier_access = earlier_access;
  if (run.story != nullptr) {
    run.story->culprits.push_back({run.self->id, what, address, "memory", current_stack()});
    run.story->steps.push_back(run.story->culprits.back());
  }
  fail(kind, std::move(message));
}

void check_access(const volatile void* address, std::size_t size, unsigned kind,
                  const void* place) {
  const auto* object = const_cast<const void*>(address);
  const auto first = reinterpret_cast<std::uintptr_t>(address);
  if (const std::uint32_t earlier = size != 0 ? freed_by(first) : 0) {
    fail_after(earlier, "use-after-free", "memory is used after it was freed", text_of(kind),
               object);
  }
  PastAccess now = access_now(kind, number_access(text_of(kind), object), place_of(place));
  for (std::uintptr_t at = first, end = first + size; at < end; at = (at | 7U) + 1) {
    Word& word = (*page_at(at, /*create=*/true))[at % page_bytes / 8];
    if (word.run_number != run.number) word = {.run_number = run.number};
    now.bytes = (((1U << std::min<std::uintptr_t>(end - at, 8)) - 1) << (at % 8)) & 0xFFU;
    check_word(word, now, object);
    if ((kind & is_atomic) != 0) word.atomics |= static_cast<std::uint8_t>(1U << (at % 8));
    if (kind == is_write) forget_atomics(word, at - (at % 8), now.bytes);
  }
}

void forget_accesses(const void* address, std::size_t size, bool as_free) {
  const PastAccess now = access_now(is_write | is_free, run.accesses, 0);
  const std::uintptr_t end = reinterpret_cast<std::uintptr_t>(address) + size;
  for (auto at = reinterpret_cast<std::uintptr_t>(address); at < end; at += 8) {
    Page* page = page_at(at, /*create=*/false);
    if (page == nullptr) {
      at = (at | (page_bytes - 1)) - 7;
      continue;
    }
    Word& word = (*page)[at % page_bytes / 8];
    if (word.run_number != run.number) continue;
    if (as_free) check_word(word, now, address);
    forget_atomics(word, at, 0xFF);
    word.run_number = 0;
  }
}

}  // namespace lockstep::explore

// What `-fsanitize=thread` makes the compiler call.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
using lockstep::explore::is_write, lockstep::explore::plain_access, lockstep::explore::plain_read;
#define LOCKSTEP_CALLER __builtin_return_address(0)
#define LOCKSTEP_ACCESS(name, size)                      \
  void __tsan_##name##read##size(void* at) {             \
    plain_access(at, size, plain_read, LOCKSTEP_CALLER); \
  }                                                      \
  void __tsan_##name##write##size(void* at) { plain_access(at, size, is_write, LOCKSTEP_CALLER); }
#define LOCKSTEP_ACCESSES(size) LOCKSTEP_ACCESS(, size) LOCKSTEP_ACCESS(unaligned_, size)

extern "C" {
LOCKSTEP_ACCESSES(1)
LOCKSTEP_ACCESSES(2)
LOCKSTEP_ACCESSES(4)
LOCKSTEP_ACCESSES(8)
LOCKSTEP_ACCESSES(16)

void __tsan_read_range(void* at, std::size_t size) {
  plain_access(at, size, plain_read, LOCKSTEP_CALLER);
}
void __tsan_write_range(void* at, std::size_t size) {
  plain_access(at, size, is_write, LOCKSTEP_CALLER);
}
void __tsan_vptr_read(void** at) {
  plain_access(static_cast<void*>(at), sizeof *at, plain_read, LOCKSTEP_CALLER);
}

void __tsan_vptr_update(void** at, void* value) {
  // A destructor first stores the pointer that is already there, which harms no reader.
  if (*at != value) plain_access(static_cast<void*>(at), sizeof *at, is_write, LOCKSTEP_CALLER);
}

void* __tsan_memset(void* to, int value, std::size_t size) {
  plain_access(to, size, is_write, LOCKSTEP_CALLER);
  return std::memset(to, value, size);
}

void* __tsan_memmove(void* to, const void* from, std::size_t size) {
  plain_access(from, size, plain_read, LOCKSTEP_CALLER);
  plain_access(to, size, is_write, LOCKSTEP_CALLER);
  return std::memmove(to, from, size);
}
[[gnu::alias("__tsan_memmove")]] void* __tsan_memcpy(void* to, const void* from, std::size_t size);

// Stacks are taken by unwinding, in the one run that is shown.
void __tsan_init() {}
void __tsan_func_entry(void* /*caller*/) {}
void __tsan_func_exit() {}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
