// What the compiler does not instrument: assembly, and the work of the C and C++ libraries.
#include <link.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>

#include "subjects.hpp"

// NOLINTBEGIN(hicpp-no-assembler, readability-non-const-parameter)
namespace subjects::unseen {
namespace {

/// As Concurrency Kit writes one. Its unlock is a plain move.
class SpinLock {
 public:
  void lock() {
    for (int was_held = 1;;) {
      asm volatile("xchgl %0, %1" : "+r"(was_held), "+m"(is_held_) : : "memory");
      if (was_held == 0) return;
      asm volatile("pause");
    }
  }
  void unlock() { asm volatile("movl $0, %0" : "=m"(is_held_) : : "memory"); }

 private:
  int is_held_ = 0;
};

BUG(locks_in_assembly_are_taken_in_opposite_orders, "step-limit") {
  SpinLock first;
  SpinLock second;
  const auto both = [](SpinLock& outer, SpinLock& inner) {
    const std::scoped_lock one(outer);
    const std::scoped_lock other(inner);
  };
  together([&] { both(first, second); },
           [&] { fixed ? both(first, second) : both(second, first); });
}

CORRECT(a_lock_in_assembly_leaves_no_load_stale) {
  SpinLock lock;
  std::atomic<int> count = 0;
  int plain = 0;
  const auto add = [&] {
    const std::scoped_lock held(lock);
    ++plain;
    count.store(count.load(memory_order_relaxed) + 1, memory_order_relaxed);
  };
  together(add, add);
  assert(count == 2);
}

BUG(a_fence_in_assembly_is_left_out, "assertion") {
  std::array<std::atomic<int>, 2> flags{};
  std::array<int, 2> seen{};
  const auto play = [&](std::size_t own) {
    flags[own].store(1, memory_order_relaxed);
    if (fixed && own == 0) asm volatile("mfence" : : : "memory");
    if (fixed && own == 1) asm volatile("lock orl $0, (%%rsp)" : : : "memory", "cc");
    seen[own] = flags[1 - own].load(memory_order_relaxed);
  };
  together([&] { play(0); }, [&] { play(1); });
  assert(seen[0] + seen[1] != 0);
}

CORRECT(a_spin_in_assembly_gives_way) {
  int flag = 0;
  const std::jthread setter([&] { asm volatile("movl $1, %0" : "=m"(flag) : : "memory"); });
  for (int seen = 0; seen == 0;)
    asm volatile("pause; movl %1, %0" : "=r"(seen) : "m"(flag) : "memory");
}

// Each releases the data only if we foresee the value that it stores.
CORRECT(each_locked_instruction_passes_on_what_came_before_it) {
  using Words = std::array<std::uint64_t, 2>;
  using Change = void (*)(Words&);
#define LOCKED(text, ...) \
  [](Words& at) { asm volatile(text : "+m"(at[0]) : __VA_ARGS__ : "memory", "cc", "rax", "rdx"); }
  const std::array<Change, 11> changes{
      LOCKED("lock addq $-3, %0", ),
      LOCKED("lock incq %0", ),
      LOCKED("lock negq %0", ),
      LOCKED("lock notq %0", ),
      LOCKED("stc; lock sbbq %1, %0", "r"(2L)),
      LOCKED("lock btsq %1, %0", "r"(9L)),
      LOCKED("lock btrq $2, %0", ),
      LOCKED("mov $7, %%eax; lock xaddq %%rax, %0", ),
      LOCKED("mov $7, %%eax; xchgq %%rax, %0", ),
      LOCKED("mov $5, %%eax; lock cmpxchgq %1, %0", "r"(8L)),
      LOCKED("mov $5, %%eax; xor %%edx, %%edx; lock cmpxchg8b %0", "b"(1), "c"(2))};
  for (const Change change : changes) {
    alignas(16) Words words{5, 0};
    std::atomic<int> data = 0;
    together([&] { data.store(1, memory_order_relaxed), change(words); },
             [&] {
               if (std::atomic_ref(words[0]).load(memory_order_acquire) != 5)
                 assert(data.load(memory_order_relaxed) == 1);
             });
  }
  std::array<std::uint16_t, 2> halves{0x0102, 3};
  std::uint64_t whole = 0xAAAA'AAAA'AAAA'BBCC;
  asm volatile("xchgb %%ah, %1; lock addw $1, %2"
               : "+a"(whole), "+m"(halves[0]), "+m"(halves[1])
               :
               : "cc");
  assert(whole == 0xAAAA'AAAA'AAAA'02CC && halves[0] == 0x01BB && halves[1] == 4);
}

BUG(the_loaders_lock_and_a_mutex_are_taken_in_opposite_orders, "deadlock") {
  static std::mutex registry;
  const std::jthread lister([] {
    dl_iterate_phdr([](auto*, auto, void*) { return std::scoped_lock{registry}, 1; }, nullptr);
  });
  std::unique_lock lock(registry);
  if (fixed) lock.unlock();
  dl_iterate_phdr([](auto*, auto, void*) { return 1; }, nullptr);
}

// ---- Each call is given a buffer, of which another thread writes one byte ----

/// With the fix, that byte is the first that the call does not use.
void races_at(std::size_t last_used, bool fixed, const std::function<void(char*)>& call) {
  std::array<char, 32> buffer{"1234567"};
  const std::size_t at = last_used + (fixed ? 1 : 0);
  together([&] { call(buffer.data()); }, [&, same = buffer[at]] { buffer[at] = same; });
}

int socket_with(const char* message) {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_DGRAM, 0, ends.data());
  send(ends[0], message, std::strlen(message), 0);
  return ends[1];
}

/// The compiler would put its own code in place of a call that it can see through.
[[gnu::noinline]] const char* hidden(const char* text) { return text; }

BUG(strlen_reads_to_the_zero, "data-race") {
  races_at(7, fixed, [](char* text) { assert(std::strlen(text) == 7); });
}
BUG(strcmp_reads_to_the_first_difference, "data-race") {
  races_at(2, fixed, [](char* text) { assert(std::strcmp(text, hidden("12x")) != 0); });
}
BUG(strcat_writes_behind_the_text, "data-race") {
  races_at(9, fixed, [](char* text) { std::strncat(text, hidden("89"), 5); });
}
BUG(printf_reads_as_far_as_its_precision, "data-race") {
  races_at(2, fixed, [](char* text) { std::printf("%d %f %%%-5.*s\n", 1, 2.0, 3, text); });
}
BUG(snprintf_writes_what_fits, "data-race") {
  races_at(3, fixed, [](char* text) { std::snprintf(text, 4, "%s!", hidden("too long")); });
}
BUG(sscanf_writes_each_field, "data-race") {
  races_at(2, fixed,
           [](char* text) { assert(std::sscanf(hidden("1 ab"), "%*d %9[a-z]", text) == 1); });
}
BUG(fwrite_reads_every_item, "data-race") {
  races_at(5, fixed, [](char* text) { std::fwrite(text, 2, 3, stdout); });
}
BUG(recvfrom_writes_what_came, "data-race") {
  races_at(2, fixed,
           [](char* text) { recvfrom(socket_with("abc"), text, 20, 0, nullptr, nullptr); });
}
BUG(readv_writes_each_part, "data-race") {
  races_at(10, fixed, [](char* text) {
    const std::array<iovec, 2> parts{{{text, 2}, {text + 10, 5}}};
    assert(readv(socket_with("abc"), parts.data(), 2) == 3);
  });
}

BUG(a_text_is_printed_after_it_is_freed, "use-after-free") {
  char* name = strdup("worker");
  if (!fixed) std::free(name);
  std::puts(hidden(name));  // NOLINT(clang-analyzer-unix.Malloc): the bug
}

CORRECT(a_spin_with_no_pause_gives_way) {
  // Each such spin takes a tenth of a second, so only a run that is asked for by name has one.
  if (fixed) return;
  int is_set = 0;
  std::thread setter([&] { asm volatile("movl $1, %0" : "=m"(is_set)); });
  asm volatile("1: cmpl $0, %0; je 1b" : : "m"(is_set) : "cc");
  setter.join();
}

}  // namespace
}  // namespace subjects::unseen
// NOLINTEND(hicpp-no-assembler, readability-non-const-parameter)
