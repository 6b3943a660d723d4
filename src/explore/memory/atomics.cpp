#include "explore/memory/atomics.hpp"

#include <algorithm>
#include <mutex>
#include <optional>
#include <type_traits>

#include "explore/execution/process.hpp"
#include "explore/execution/steps.hpp"
#include "explore/memory/heap.hpp"
#include "explore/memory/machine_code.hpp"
#include "explore/memory/novelty.hpp"
#include "explore/memory/older_tokens.hpp"
#include "explore/memory/races.hpp"
#include "explore/memory/resting_atomics.hpp"
#include "explore/memory/shadow.hpp"
#include "explore/memory/staleness.hpp"
#include "explore/memory/vain_rounds.hpp"

namespace lockstep::explore {
namespace {

bool has_log() {
  return execution.threads > 1 && (execution.options->weak_memory || scheduler().is_systematic());
}

/// For a fence, or a reading that is never stale and acquires nothing.
void log_newest(Location* location, AtomicUse use) {
  auto& log = of_execution<AccessLog>();
  log.forget_if_long();
  log.add(location, location != nullptr ? rank_of(location->at(0)) + above_for_load : 0, use);
}

/// Where the steps on an atomic are taken.
Object& to_step_on(Location& own, std::uintptr_t address) {
  if ((execution.options->precautions & steps_on_blocks) == 0) return own.leader();
  struct Block : Object {};
  return object_at<Block>(
      reinterpret_cast<const void*>(address - (address % Location::block_bytes)));
}

/// Logs an access that makes or reads the store of this age, and acquires what it reads.
void begin_access(Location& location, std::size_t age, AtomicUse use, MemoryOrder order) {
  Thread& self = *execution.self;
  AccessLog* const log = has_log() ? &of_execution<AccessLog>() : nullptr;
  if (log != nullptr) {
    Store& store = location.at(age);
    if (age == 0) log->forget_if_long();
    log->add(&location, rank_of(store) + (use.writes ? 0 : above_for_load), use).releases =
        use.writes && order.releases();
    if (!use.is_seq_cst) log->last_weak = log->last();
    if (use.writes) store.logged_as = log->last();
    if (age != 0) log->note_stale(location.at(age - 1));
  }
  if (!use.reads) return;
  Store& source = location.at(use.writes ? age + 1 : age);
  if (!execution.options->has_newest_rules) note_use_for_older_token(source, order, /*reads=*/true);
  source.note_seen(self);
  const bool has_grown =
      (order.acquires() ? self.view : self.for_acquire_fence).join(source.released);
  if (log != nullptr && order.acquires() && has_grown) log->note_acquired();
}

/// For the running thread's store of this age.
void end_write(Location& location, std::size_t age, bool is_update, MemoryOrder order) {
  Thread& self = *execution.self;
  Store& store = location.at(age);
  if (!execution.options->has_newest_rules) note_use_for_older_token(store, order, /*reads=*/false);
  if ((execution.options->precautions & doubts_stale_loads) != 0)
    store.runs_of_prebuilt_code = begin_to_watch_prebuilt_code();
  store.note_seen(self);
  store.order = order;
  store.is_update = is_update || location.is_mixed();
  store.released = order.releases() ? self.view : self.at_release_fence;
  // An update continues the release sequence of the store that it replaces.
  if (store.is_update) store.released.join(location.at(age + 1).released);
  if (order.releases()) tick(self);
  location.forget_some_stores();
  if (scheduler().is_systematic()) location.cell.may_hold = location.replaceable_values();
}

void note_replaced(Value before, Value after, Object& object) {
  if (before != after) {
    note(Change::write);
    scheduler().note_change(object.cell);
  }
  if (!scheduler().is_systematic()) return;
  for (const Value held : {before, before >> 64U, after, after >> 64U})
    note_in_atomic(static_cast<std::uint64_t>(held));
}

/// Returns the step's place in the story.
std::size_t show_atomic(std::string text, const volatile void* address, MemoryOrder order,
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
  if (mode == Mode::program && execution.watches_code)
    note_reached(reinterpret_cast<const void*>(execution.self->caller), address,
                 change(T{*address}).has_value());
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

/// One operation of the running thread on an atomic.
template <class T>
class Operation {
 public:
  /// One that `is_exact` runs on the processor, or in the system, and so finds the newest value.
  explicit Operation(const volatile T* address, bool is_exact = false)
      : address_(const_cast<volatile T*>(address)), is_exact_(is_exact) {}

  T load(MemoryOrder order) {
    const bool is_spinning = take_step(Op::load);
    const AtomicUse use{.reads = true, .is_seq_cst = order.is_seq_cst()};
    const std::size_t age =
        is_spinning ? 0 : pick([use](const Store&) { return use; }, use.is_seq_cst);
    begin_access(*location_, age, use, order);
    check_access(address_, sizeof(T), is_atomic);
    const T value = value_of(location_->at(age));
    if (execution.story != nullptr) {
      const bool is_stale = value != *address_;
      show_atomic("load @: " + text_of(value) + (is_stale ? ", STALE" : ""), address_, order,
                  location_->at(age).shown_as, is_stale);
    }
    return value;
  }

  void store(T value, MemoryOrder order) {
    take_step(Op::store);
    const AtomicUse use{.writes = true, .is_seq_cst = order.is_seq_cst()};
    const std::size_t age =
        may_write_early() ? pick([use](const Store&) { return use; }, use.is_seq_cst) : 0;
    write(value, age, use, order);
  }

  /// `change` gives the new value, or nothing for a compare-and-swap that fails. Returns the old
  /// one.
  template <class Change>
  T update(MemoryOrder order, MemoryOrder if_it_fails, const Change& change,
           std::uint32_t expects = 0, bool is_weak = false) {
    if (is_weak) end_round();
    const bool is_spinning = take_step(Op::update, expects);
    const bool was_declared = scheduler().is_systematic() && is_on_weak_memory() &&
                              (expects == 0 || (expects & own_.cell.may_hold) != 0);
    // Standard libraries wake a futex's sleepers only if a load after such an update shows some.
    // RC11 would lose that wake-up, though no processor does.
    const bool orders_waking = location_->has_had_sleeper && order.releases();
    const AtomicUse swapping{true, true, order.is_seq_cst() || orders_waking};
    const AtomicUse failing{true, false, if_it_fails.is_seq_cst(), was_declared};
    const auto use_after = [&](const Store& store) {
      return change(value_of(store)) ? swapping : failing;
    };
    const bool may_be_stale = !is_spinning && !is_exact_ && execution.options->has_newest_rules;
    const std::size_t age =
        may_be_stale ? pick(std::cref(use_after), swapping.is_seq_cst && failing.is_seq_cst) : 0;
    const T before = value_of(location_->at(age));
    std::optional<T> after = change(before);
    if (after && is_weak && scheduler().pick_seldom()) {
      after.reset();
      show("the next swap FAILS FOR NO REASON");
      begin_round();
    }
    has_written_ = after.has_value();
    if (after && expects != 0 && is_on_weak_memory() && !was_declared)
      scheduler().remark(kernel::Remark::wrote_undeclared);
    after ? write(*after, age, swapping, order) : fail_to_swap(age, failing, if_it_fails);
    return before;
  }

  [[nodiscard]] bool has_written() const { return has_written_; }

 private:
  [[nodiscard]] bool is_on_weak_memory() const {
    return scheduler().is_systematic() && !is_exact_ && execution.options->has_newest_rules &&
           (execution.options->precautions & steps_on_blocks) == 0;
  }
  [[nodiscard]] bool may_write_early() const {
    return execution.options->has_newest_rules && !location_->is_mixed();
  }

  void agree() { location_ = &own_.agree_with(number_of(address_), sizeof(T), *address_); }

  /// Returns whether the thread spins. It then gets the newest value, or it might never see the one
  /// that it waits for. An exhaustive search has its own rule for that.
  bool take_step(Op op, std::uint32_t expects = 0) {
    if (is_on_weak_memory()) {
      agree();  // So that the search knows whether a swap would write.
      scheduler().set_intent({.is_on_weak_memory = true, .expects = expects});
    }
    Object& object = to_step_on(own_, number_of(address_));
    const bool is_spinning = op == Op::store ? (step(op, object), false) : step_to_read(op, object);
    if (op == Op::store) check_access(address_, sizeof(T), is_atomic | is_write);
    agree();
    return is_spinning && !(scheduler().is_systematic() && execution.options->has_newest_rules);
  }

  std::size_t pick(const auto& use_after, bool is_seq_cst) {
    return may_miss_a_store(*location_) ? pick_age(*location_, use_after, is_seq_cst) : 0;
  }

  [[nodiscard]] T value_of(const Store& store) const {
    return static_cast<T>(location_->is_mixed() ? store.value >> first_bit() : store.value);
  }
  [[nodiscard]] unsigned first_bit() const { return location_->first_bit_of(number_of(address_)); }

  void write(T value, std::size_t age, AtomicUse use, MemoryOrder order) {
    const T before = value_of(location_->at(age));
    const std::size_t cause = location_->at(age).shown_as;
    const Value whole =
        location_->is_mixed()
            ? location_->at(age).value ^ (Value{static_cast<T>(before ^ value)} << first_bit())
            : value;
    Store& store = location_->add(whole, age);
    begin_access(*location_, age, use, order);
    if (use.reads) check_access(address_, sizeof(T), is_atomic | is_write);
    note_replaced(before, value, to_step_on(own_, number_of(address_)));
    if (execution.story != nullptr) {
      const std::string text = use.reads ? "update @: " + text_of(before) + " -> " + text_of(value)
                                         : "store @: " + text_of(value);
      store.shown_as =
          show_atomic(text + (age != 0 ? ", BEFORE the store of " + text_of<T>(*address_) : ""),
                      address_, order, use.reads ? cause : no_step, age != 0);
    }
    end_write(*location_, age, use.reads, order);
    if (age == 0) *address_ = value;
  }

  void fail_to_swap(std::size_t age, AtomicUse use, MemoryOrder order) {
    begin_access(*location_, age, use, order);
    if (use.was_declared_to_write && has_log() && !stands_for_failed_swap())
      scheduler().remark(kernel::Remark::repeats_an_execution);
    check_access(address_, sizeof(T), is_atomic);
    if (execution.story == nullptr) return;
    const Store& source = location_->at(age);
    const bool is_stale = value_of(source) != *address_;
    show_atomic("swap fails, @: " + text_of(value_of(source)) + (is_stale ? ", STALE" : ""),
                address_, order, source.shown_as, is_stale);
  }

  const InMode in_runtime_;
  volatile T* const address_;
  const bool is_exact_;
  Location& own_ = location_at(address_);
  Location* location_ = nullptr;  ///< The one that keeps its stores.
  bool has_written_ = false;
};

template <class T>
T load(const volatile T* address, MemoryOrder order) {
  if (!is_scheduled()) return swap_for_real<T>(address, [](T) { return std::optional<T>(); });
  return Operation<T>(address).load(order);
}

template <class T>
void store(volatile T* address, T value, MemoryOrder order) {
  if (is_scheduled()) return Operation<T>(address).store(value, order);
  swap_for_real<T>(address, [=](T) { return std::optional(value); });
}

template <class T, class Change>
T update(volatile T* address, MemoryOrder order, const Change& change, bool is_exact = false) {
  if (!is_scheduled()) return swap_for_real<T>(address, change);
  return Operation<T>(address, is_exact).update(order, order, change);
}

/// Like the standard's, it leaves the value that it saw in `expected`.
template <class T>
bool try_to_swap(volatile T* address, T& expected, T desired, MemoryOrder order,
                 MemoryOrder if_it_fails, bool is_weak) {
  const T wanted = expected;
  const auto change = [=](T now) { return now == wanted ? std::optional(desired) : std::nullopt; };
  if (!is_scheduled()) return (expected = swap_for_real<T>(address, change)) == wanted;
  Operation<T> operation(address);
  const bool may_fail =
      is_weak && execution.options->weak_memory && execution.options->has_rare_reorderings;
  const T seen = operation.update(order, if_it_fails, change, bit_for(wanted), may_fail);
  if (!operation.has_written()) expected = seen;
  return operation.has_written();
}

void fence(MemoryOrder order, bool is_shown = true) {
  if (!is_scheduled()) return __atomic_thread_fence(__ATOMIC_SEQ_CST);
  const InMode in_runtime;
  struct Fences : kernel::Cell {};
  // The order in which fences run decides nothing, so they do not conflict.
  if (order.is_seq_cst()) step(Op::load, of_execution<Fences>());
  Thread& self = *execution.self;
  if (order.acquires()) self.view.join(self.for_acquire_fence);
  if (order.is_seq_cst()) {
    self.view.last_fence = execution.steps;
    if (!execution.options->has_newest_rules) note_fence_for_older_token();
    if (has_log()) log_newest(nullptr, {.is_seq_cst = true});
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
  const auto change = [&](T now) {
    const std::optional<Value> after = locked.change(now);
    return after ? std::optional(static_cast<T>(*after)) : std::nullopt;
  };
  *address = update(address, __ATOMIC_SEQ_CST, change, /*is_exact=*/true);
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
  if (!execution.options->has_newest_rules) return;
  for (Thread* thread : threads_of(this_process())) {
    if (thread == execution.self) continue;
    execution.self->view.join(thread->view, /*only_visibility=*/true);
    tick(*thread);
  }
}

std::uint32_t update_futex(std::uint32_t* word,
                           const std::function<std::uint32_t(std::uint32_t)>& change) {
  const InMode as_program(Mode::program);
  return update(
      word, __ATOMIC_SEQ_CST, [&](std::uint32_t now) { return std::optional(change(now)); },
      /*is_exact=*/true);
}

Object& object_of_futex(const std::uint32_t* word) {
  auto& location = location_at(word);
  // A thread may wake the sleepers of a word that has been unmapped, so this must not read it.
  const std::uintptr_t first = number_of(word);
  if (first % 8 == 4 && (word_at(first).atomics & 0x11U) == 0x01)
    if (auto& whole = location_at(word - 1); whole.size() == 8) return to_step_on(whole, first);
  return to_step_on(location, first);
}

std::uint32_t read_futex(const std::uint32_t* word) {
  Location& location = location_at(word).agree_with(number_of(word), sizeof *word, *word);
  location.has_had_sleeper = true;
  location.at(0).note_seen(*execution.self);
  // Linux orders this reading after all that the thread has done.
  if (has_log()) log_newest(&location, {.reads = true, .is_seq_cst = true});
  return *word;
}

Object& object_of_atomic(const void* address) {
  return to_step_on(location_at(address), number_of(address));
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

#define LOCKSTEP_UPDATE(bits, T, name, result)                                                     \
  T __tsan_atomic##bits##_##name(volatile T* at, T value, int order) {                             \
    LOCKSTEP_NOTE_CALLER();                                                                        \
    return ours::update(                                                                           \
        at, order, [=]([[maybe_unused]] T now) { return std::optional(static_cast<T>(result)); }); \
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
    if (ours::is_scheduled()) ours::execution.met |= ours::met_clang_swap;                       \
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
