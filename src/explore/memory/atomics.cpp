#include "explore/memory/atomics.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <type_traits>

#include "explore/execution/process.hpp"
#include "explore/execution/steps.hpp"
#include "explore/memory/heap.hpp"
#include "explore/memory/machine_code.hpp"
#include "explore/memory/races.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/memory/total_order.hpp"

namespace lockstep::explore {
namespace {

/// The numbers that the compiler passes are those of `__ATOMIC_*`, perhaps with flags above them.
class Order {
 public:
  Order(int number) : number_(number & 0xFF) {}
  [[nodiscard]] bool acquires() const {
    return number_ != __ATOMIC_RELAXED && number_ != __ATOMIC_RELEASE;
  }
  [[nodiscard]] bool releases() const {
    return number_ == __ATOMIC_RELEASE || number_ == __ATOMIC_ACQ_REL || is_seq_cst();
  }
  [[nodiscard]] bool is_seq_cst() const { return number_ == __ATOMIC_SEQ_CST; }
  [[nodiscard]] const char* name() const {
    constexpr std::array names{"relaxed", "consume", "acquire", "release", "acq_rel", "seq_cst"};
    return names[static_cast<std::size_t>(std::min(number_, __ATOMIC_SEQ_CST))];
  }

 private:
  int number_;
};

struct Store {
  Value value = 0;
  View released;
  std::vector<std::uint32_t> seen_at;  ///< By thread: when it first wrote or read this, or 0.
  std::size_t seq_cst_step = 0;        ///< The first at which such an operation wrote or read it.
  Instant made_at{};
  std::size_t made_in = 0;  ///< The step, as the kernel counts.
  std::size_t number = 0;   ///< Among the stores to its place.
  ThreadId writer = 0;
  std::uint32_t runs_of_prebuilt_code = 0;  ///< Before it, if stale loads are doubted.
  Order order = __ATOMIC_RELEASE;
  std::size_t shown_as = no_step;

  void note_seen(const Thread& thread, bool is_seq_cst) {
    if (seen_at.size() <= thread.id) seen_at.resize(thread.id + 1);
    if (seen_at[thread.id] == 0) seen_at[thread.id] = thread.view.time_of(thread.id);
    if (is_seq_cst && seq_cst_step == 0) seq_cst_step = execution.steps;
  }

  [[nodiscard]] bool is_seen_by(const View& view) const {
    for (std::size_t thread = 0; thread < seen_at.size(); ++thread) {
      if (seen_at[thread] != 0 && view.sees(thread, seen_at[thread])) return true;
    }
    return seq_cst_step != 0 && seq_cst_step < view.last_fence;
  }
};

class Location : public Object {
 public:
  static constexpr std::size_t most_kept = 6;

  /// Atomics of different sizes that share bytes keep no history. They all take their steps on one
  /// of them, whose `all_released` orders every write before every later acquire.
  Location* mixed_with = nullptr;
  View all_released;

  void reset() {
    Object::reset();
    count_ = size_ = 0;
    mixed_with = nullptr;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  Object& to_step_on() { return mixed_with != nullptr ? *mixed_with : *this; }

  /// Call after the step. It starts afresh if the atomic's life has ended, or if memory holds what
  /// no atomic stored, as after code that is not instrumented.
  void agree_with(const volatile void* address, std::size_t size, Value in_memory) {
    const std::uintptr_t first = number_of(address);
    Word& word = word_at(first);
    if ((word.atomics & (1U << (first % 8))) == 0) {
      count_ = size_ = 0;
      mixed_with = nullptr;
    }
    if (size != size_) find_overlaps(first, size);
    word.atomics |= static_cast<std::uint8_t>(1U << (first % 8));
    if (mixed_with == nullptr && count_ != 0 && at(0).value == in_memory) return;
    if (mixed_with == nullptr && count_ != 0) see_all_stores();  // It may have been a release.
    count_ = 0;
    Store& only = add(in_memory);
    only.released.clear();
    only.made_in = 0;
    if (mixed_with != nullptr) only.released.join(mixed_with->all_released);
  }

  /// 0 is the newest.
  Store& at(std::size_t age) { return stores_[(count_ - 1 - age) % stores_.size()]; }
  [[nodiscard]] std::size_t kept() const { return std::min(count_, stores_.size()); }

  /// The caller fills in `released`.
  Store& add(Value value) {
    ++count_;
    Store& store = at(0);
    store.value = value;
    store.seen_at.clear();
    store.seq_cst_step = 0;
    store.made_at = scheduler().now();
    store.made_in = scheduler().steps();
    store.number = ++stores_made_;
    store.writer = execution.self->id;
    store.order = __ATOMIC_RELEASE;
    store.shown_as = no_step;
    return store;
  }

 private:
  void mix_with(Location& other) {
    if (mixed_with == nullptr) mixed_with = other.mixed_with;
    if (mixed_with == nullptr) {
      mixed_with = &other;
      other.all_released.clear();
    }
    if (other.count_ != 0) mixed_with->all_released.join(other.at(0).released);
    other.mixed_with = mixed_with;
    scheduler().touch(mixed_with->cell, /*writes=*/true);
  }

  [[gnu::noinline]] void find_overlaps(std::uintptr_t first, std::size_t size) {
    constexpr std::size_t widest = 16;
    for (std::uintptr_t start = first - (first % widest); start < first + size; ++start) {
      if ((word_at(start).atomics & (1U << (start % 8))) == 0) continue;
      auto& other = object_at<Location>(reinterpret_cast<const void*>(start));
      if (other.size_ != 0 && start + other.size_ > first) mix_with(other);
    }
    size_ = std::max(size_, size);
  }

  std::size_t size_ = 0;
  std::array<Store, most_kept> stores_;
  std::size_t stores_made_ = 0;
  std::size_t count_ = 0;
};

struct Fences {
  View seq_cst;
  kernel::Cell cell;
};
Fences& fences() { return of_execution<Fences>(); }

bool has_rare_reorderings() {
  return execution.options->weak_memory && execution.options->has_rare_reorderings;
}

bool has_doubts() { return (execution.options->precautions & doubts_stale_loads) != 0; }

void add_to_total_order(Location& location, const Store& store, Order order, bool writes) {
  if (order.is_seq_cst() && has_rare_reorderings())
    of_execution<TotalOrder>().add({&location, store.number, writes});
}

/// Whether a sequentially consistent load may miss the store of this age.
bool total_order_lets_miss(Location& location, std::size_t age) {
  const Store& store = location.at(age);
  if (store.is_seen_by(fences().seq_cst)) return false;
  if (store.seq_cst_step == 0) return true;
  // C++ allows more. But then libstdc++ 12's `std::latch` would lose wake-ups that it loses on no
  // processor, so such a store is missed only by a thread that has read a later one of its writer.
  // A store that was only read in that way is missed by a sampler that runs the load earlier.
  const auto& heard = execution.self->heard_from;
  const bool could_differ = store.order.is_seq_cst()
                                ? store.writer < heard.size() && heard[store.writer] > store.made_in
                                : scheduler().is_systematic();
  return has_rare_reorderings() && could_differ &&
         of_execution<TotalOrder>().may_come_first({&location, location.at(age + 1).number, false},
                                                   store.seq_cst_step);
}

/// The age of the store that a load reads.
std::size_t pick_age(Location& location, Order order) {
  std::array<std::size_t, Location::most_kept> replaced_in{};
  std::size_t missed = 0;
  for (; missed + 1 < location.kept(); ++missed) {
    const Store& store = location.at(missed);
    // A store must become visible in finite time, and any sleep is taken to be long enough.
    if (store.is_seen_by(execution.self->view) || store.made_at < scheduler().now()) break;
    if (order.is_seq_cst() && !total_order_lets_miss(location, missed)) break;
    if (has_doubts() && store.runs_of_prebuilt_code != runs_of_prebuilt_code()) {
      execution.left_out_stale_load = true;
      break;
    }
    replaced_in[missed] = store.made_in;
  }
  const std::size_t age = scheduler().pick_older({replaced_in.data(), missed});
  if (age != 0 && has_prebuilt_code()) execution.has_doubtful_load = true;
  if (age != 0 && order.is_seq_cst())
    of_execution<TotalOrder>().note_missed(&location, location.at(age - 1).number);
  return age;
}

void read_from(Store& store, Order order) {
  Thread& self = *execution.self;
  if (!store.order.releases() || !order.acquires()) {
    if (self.heard_from.size() <= store.writer) self.heard_from.resize(store.writer + 1);
    self.heard_from[store.writer] = std::max(self.heard_from[store.writer], store.made_in);
  }
  store.note_seen(self, order.is_seq_cst());
  (order.acquires() ? self.view : self.for_acquire_fence).join(store.released);
}

/// An update continues the release sequence of the store that it replaces.
void write_to(Location& location, Value value, Order order, bool is_update) {
  Thread& self = *execution.self;
  const Store& previous = location.at(0);
  if (previous.value != value) {
    note(Change::write);
    scheduler().note_change(location.to_step_on().cell);
  }
  if (scheduler().is_systematic()) {
    for (const Value held : {previous.value, previous.value >> 64U, value, value >> 64U})
      note_in_atomic(static_cast<std::uint64_t>(held));
  }
  Store& store = location.add(value);
  store.order = order;
  if (has_doubts()) store.runs_of_prebuilt_code = begin_to_watch_prebuilt_code();
  store.released = order.releases() ? self.view : self.at_release_fence;
  if (is_update) store.released.join(previous.released);
  store.note_seen(self, order.is_seq_cst());
  add_to_total_order(location, store, order, /*writes=*/true);
  if (location.mixed_with != nullptr) location.mixed_with->all_released.join(store.released);
  if (order.releases()) tick(self);
}

/// Returns the step's place in the story.
std::size_t show_atomic(std::string text, const volatile void* address, Order order,
                        std::size_t read_from, bool is_stale = false) {
  Step step = step_here(std::move(text), {address, "atomic"});
  step.cause = read_from;
  step.order = order.name();
  step.is_stale = is_stale;
  return add_step(std::move(step));
}

template <class T>
std::string text_of(T value) {
  // An address would differ from one build to the next.
  constexpr auto least_address = std::int64_t{1} << 40U;
  const std::int64_t number = sizeof(T) == 4 ? std::int64_t{static_cast<std::int32_t>(value)}
                                             : static_cast<std::int64_t>(value);
  if (sizeof(T) < 8 || (number < least_address && number > -least_address))
    return std::to_string(number);
  return "(pointer)";
}

bool is_scheduled() { return mode == Mode::program && execution.schedules_atomics; }

constinit std::mutex widest_atomics;

/// Outside a run, where a program that runs for real may have threads.
template <class T, class Change>
T swap_for_real(const volatile T* address, const Change& change) {
  if constexpr (sizeof(T) <= 8) {
    T before = __atomic_load_n(address, __ATOMIC_SEQ_CST);
    for (std::optional<T> after; (after = change(before));) {
      if (__atomic_compare_exchange_n(const_cast<volatile T*>(address), &before, *after, false,
                                      __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        break;
    }
    return before;
  } else {
    const std::scoped_lock lock(widest_atomics);
    const T before = *address;
    if (const std::optional<T> after = change(before)) *const_cast<volatile T*>(address) = *after;
    return before;
  }
}

template <class T>
T load(const volatile T* address, Order order) {
  if (!is_scheduled()) return swap_for_real<T>(address, [](T) { return std::optional<T>(); });
  const InMode in_runtime;
  auto& location = object_at<Location>(address);
  const bool is_spinning = step_to_read(Op::load, location.to_step_on());
  location.agree_with(address, sizeof(T), *address);
  // A thread that spins gets the newest value, or it might never see the one that it waits for.
  const std::size_t age =
      execution.options->weak_memory && !is_spinning ? pick_age(location, order) : 0;
  Store& store = location.at(age);
  read_from(store, order);
  add_to_total_order(location, store, order, /*writes=*/false);
  check_access(address, sizeof(T), is_atomic);
  const auto value = static_cast<T>(store.value);
  if (execution.story != nullptr) {
    const bool is_stale = value != *address;
    show_atomic("load @: " + text_of(value) + (is_stale ? ", STALE" : ""), address, order,
                store.shown_as, is_stale);
  }
  return value;
}

template <class T>
void store(volatile T* address, T value, Order order) {
  if (is_scheduled()) {
    const InMode in_runtime;
    auto& location = object_at<Location>(address);
    step(Op::store, location.to_step_on());
    check_access(address, sizeof(T), is_atomic | is_write);
    location.agree_with(address, sizeof(T), *address);
    write_to(location, value, order, /*is_update=*/false);
    if (execution.story != nullptr)
      location.at(0).shown_as = show_atomic("store @: " + text_of(value), address, order, no_step);
    *address = value;
  } else {
    swap_for_real<T>(address, [=](T) { return std::optional(value); });
  }
}

/// `change` gives the new value, or nothing for a compare-and-swap that fails. Returns the old one.
template <class T, class Change>
T update(volatile T* address, Order order, Order if_it_fails, const Change& change) {
  if (!is_scheduled()) return swap_for_real<T>(address, change);
  const InMode in_runtime;
  auto& location = object_at<Location>(address);
  step_to_read(Op::update, location.to_step_on());
  const T before = *address;
  const std::optional<T> after = change(before);
  location.agree_with(address, sizeof(T), before);
  const std::size_t cause = location.at(0).shown_as;
  read_from(location.at(0), after ? order : if_it_fails);
  if (!after) add_to_total_order(location, location.at(0), if_it_fails, /*writes=*/false);
  check_access(address, sizeof(T), after ? is_atomic | is_write : unsigned{is_atomic});
  if (after) {
    write_to(location, *after, order, /*is_update=*/true);
    *address = *after;
  }
  if (execution.story != nullptr && after) {
    location.at(0).shown_as = show_atomic("update @: " + text_of(before) + " -> " + text_of(*after),
                                          address, order, cause);
  } else if (execution.story != nullptr) {
    show_atomic("swap fails, @: " + text_of(before), address, if_it_fails, cause);
  }
  return before;
}

/// Like the standard's, it leaves the value that it saw in `expected`.
template <class T>
bool try_to_swap(volatile T* address, T& expected, T desired, Order order, Order if_it_fails,
                 bool is_weak) {
  const bool may_fail = is_weak && is_scheduled() && has_rare_reorderings();
  bool swaps = false;
  const T seen = update(address, order, if_it_fails, [&](T now) {
    swaps = now == expected;
    if (swaps && may_fail && scheduler().pick_seldom()) {
      swaps = false;
      show("the next swap FAILS FOR NO REASON");
    }
    return swaps ? std::optional(desired) : std::nullopt;
  });
  if (!swaps) expected = seen;
  return swaps;
}

void fence(Order order, bool is_shown = true) {
  if (!is_scheduled()) return __atomic_thread_fence(__ATOMIC_SEQ_CST);
  const InMode in_runtime;
  if (order.is_seq_cst()) {
    // It limits what each later sequentially consistent load may miss.
    if (execution.options->weak_memory) scheduler().set_reach(kernel::Reach::everything);
    step(Op::update, fences().cell);
    of_execution<TotalOrder>().reset();
  }
  Thread& self = *execution.self;
  if (order.acquires()) self.view.join(self.for_acquire_fence);
  if (order.is_seq_cst()) {
    self.view.join(fences().seq_cst, /*only_visibility=*/true);
    self.view.last_fence = execution.steps;
    fences().seq_cst.join(self.view);
  }
  if (order.releases()) {
    self.at_release_fence = self.view;
    tick(self);
  }
  if (is_shown) show("fence");
}

/// Plain accesses beside it are no race, since the program may mix them with assembly on purpose.
template <class T>
void expect_update(const LockedUpdate& locked) {
  auto* const address = static_cast<volatile T*>(locked.address);
  fence(__ATOMIC_RELEASE, /*is_shown=*/false);
  ++execution.self->ignored_scopes;
  *address = update(address, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST, [&](T now) {
    const std::optional<Value> after = locked.change(now);
    return after ? std::optional(static_cast<T>(*after)) : std::nullopt;
  });
  --execution.self->ignored_scopes;
  fence(__ATOMIC_ACQUIRE, /*is_shown=*/false);
}

}  // namespace

void expect_locked_update(const LockedUpdate& update) {
  switch (update.size) {
    case 1: return expect_update<std::uint8_t>(update);
    case 2: return expect_update<std::uint16_t>(update);
    case 4: return expect_update<std::uint32_t>(update);
    case 8: return expect_update<std::uint64_t>(update);
    default: return expect_update<Value>(update);
  }
}

void full_fence() { fence(__ATOMIC_SEQ_CST); }

void see_all_stores() {
  if (execution.watch != nullptr && execution.watch->is_past_earlier)
    execution.watch->saw_unseen_order = true;
  if (!execution.options->sees_libraries) return;
  for (Thread* thread : threads_of(this_process())) {
    if (thread == execution.self) continue;
    execution.self->view.join(thread->view, /*only_visibility=*/true);
    tick(*thread);
  }
}

std::uint32_t update_futex(std::uint32_t* word,
                           const std::function<std::uint32_t(std::uint32_t)>& change) {
  const InMode as_program(Mode::program);
  return update(word, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST,
                [&](std::uint32_t now) { return std::optional(change(now)); });
}

Object& object_of_futex(const std::uint32_t* word) {
  auto& location = object_at<Location>(word);
  // A thread may wake the sleepers of a word that has been unmapped, so this must not read it.
  const std::uintptr_t first = number_of(word);
  if (first % 8 == 4 && (word_at(first).atomics & 0x11U) == 0x01)
    if (auto& whole = object_at<Location>(word - 1); whole.size() == 8) return whole.to_step_on();
  return location.to_step_on();
}

std::uint32_t read_futex(const std::uint32_t* word) {
  auto& location = object_at<Location>(word);
  location.agree_with(word, sizeof *word, *word);
  location.at(0).note_seen(*execution.self, /*is_seq_cst=*/false);
  // Linux orders this reading after all that the thread has done.
  add_to_total_order(location, location.at(0), __ATOMIC_SEQ_CST, /*writes=*/false);
  return *word;
}

void store_release(std::uint8_t* flag, std::uint8_t value) { store(flag, value, __ATOMIC_RELEASE); }
void store_release(std::uint64_t* flag, std::uint64_t value) {
  store(flag, value, __ATOMIC_RELEASE);
}

}  // namespace lockstep::explore

// What `-fsanitize=thread` makes the compiler call.
// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses,
// readability-identifier-naming)
namespace ours = lockstep::explore;

#define LOCKSTEP_UPDATE(bits, T, name, result)                          \
  T __tsan_atomic##bits##_##name(volatile T* at, T value, int order) {  \
    LOCKSTEP_NOTE_CALLER();                                             \
    return ours::update(at, order, order, [=]([[maybe_unused]] T now) { \
      return std::optional(static_cast<T>(result));                     \
    });                                                                 \
  }

#define LOCKSTEP_SWAP(bits, T, strength, is_weak)                                               \
  int __tsan_atomic##bits##_compare_exchange_##strength(volatile T* at, T* expected, T desired, \
                                                        int order, int failure) {               \
    LOCKSTEP_NOTE_CALLER();                                                                     \
    return ours::try_to_swap(at, *expected, desired, order, failure, is_weak) ? 1 : 0;          \
  }

#define LOCKSTEP_ATOMICS(bits, T)                                                                \
  T __tsan_atomic##bits##_load(const volatile T* at, int order) {                                \
    LOCKSTEP_NOTE_CALLER();                                                                      \
    return ours::load(at, order);                                                                \
  }                                                                                              \
  void __tsan_atomic##bits##_store(volatile T* at, T value, int order) {                         \
    LOCKSTEP_NOTE_CALLER();                                                                      \
    ours::store(at, value, order);                                                               \
  }                                                                                              \
  T __tsan_atomic##bits##_compare_exchange_val(volatile T* at, T expected, T desired, int order, \
                                               int failure) {                                    \
    LOCKSTEP_NOTE_CALLER();                                                                      \
    ours::try_to_swap(at, expected, desired, order, failure, false);                             \
    return expected;                                                                             \
  }                                                                                              \
  LOCKSTEP_SWAP(bits, T, strong, false)                                                          \
  LOCKSTEP_SWAP(bits, T, weak, true)                                                             \
  LOCKSTEP_UPDATE(bits, T, exchange, value)                                                      \
  LOCKSTEP_UPDATE(bits, T, fetch_add, now + value)                                               \
  LOCKSTEP_UPDATE(bits, T, fetch_sub, now - value)                                               \
  LOCKSTEP_UPDATE(bits, T, fetch_and, now& value)                                                \
  LOCKSTEP_UPDATE(bits, T, fetch_or, now | value)                                                \
  LOCKSTEP_UPDATE(bits, T, fetch_xor, now ^ value)                                               \
  LOCKSTEP_UPDATE(bits, T, fetch_nand, ~(now & value))

extern "C" {
LOCKSTEP_ATOMICS(8, std::uint8_t)
LOCKSTEP_ATOMICS(16, std::uint16_t)
LOCKSTEP_ATOMICS(32, std::uint32_t)
LOCKSTEP_ATOMICS(64, std::uint64_t)
LOCKSTEP_ATOMICS(128, ours::Value)

void __tsan_atomic_thread_fence(int order) { ours::fence(order); }
void __tsan_atomic_signal_fence(int /*order*/) {}
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses,
// readability-identifier-naming)
