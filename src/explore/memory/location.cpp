#include "explore/memory/location.hpp"

#include "explore/memory/atomics.hpp"
#include "explore/memory/resting_atomics.hpp"
#include "explore/memory/shadow.hpp"

namespace lockstep::explore {
namespace {

std::uint16_t bytes_in_block(std::uintptr_t address, std::size_t size) {
  return static_cast<std::uint16_t>(((1U << size) - 1) << (address % Location::block_bytes));
}

Value mask_of(unsigned bytes) {
  Value mask = 0;
  for (unsigned byte = 0; byte < Location::block_bytes; ++byte) {
    if ((bytes >> byte & 1U) != 0) mask |= Value{0xFF} << (8 * byte);
  }
  return mask;
}

}  // namespace

Location& Location::agree_with(std::uintptr_t address, std::size_t size, Value in_memory) {
  Word& word = word_at(address);
  const auto bit = static_cast<std::uint8_t>(1U << (address % 8));
  if ((word.atomics & bit) == 0 || (is_mixed() && leader_->leader_ != leader_)) begin_life();
  if (size != size_) find_overlaps(address, size);
  word.atomics |= bit;
  if (is_mixed()) return leader_->agree_in_part(address, size, in_memory), *leader_;
  if (count_ != 0 && at(0).value == in_memory) return *this;
  if (count_ != 0) see_all_stores();  // It may have been a release.
  start_with(in_memory, size_);
  return *this;
}

void Location::start_with(Value value, std::size_t size) {
  size_ = static_cast<std::uint8_t>(size);
  // The numbers go on from its last life, of which the log may still have accesses.
  const std::size_t number = last_logged == not_logged ? 0 : execution.steps;
  count_ = 0;
  Store& only = add(value, 0);
  only.released.clear();
  only.number = number;
  if (scheduler().is_systematic()) cell.may_hold = replaceable_values();
}

Store& Location::add(Value value, std::size_t age) {
  if (count_ == stores_.size()) stores_.emplace_back();
  const auto end = stores_.begin() + count_++;
  if (age != 0) std::rotate(end - static_cast<std::ptrdiff_t>(age), end, end + 1);
  for (std::size_t newer = 0; newer < age; ++newer) ++at(newer).number;
  Store& store = at(age);
  store.value = value;
  store.seen_at.clear();
  store.made_at = scheduler().time();
  store.number = count_ > 1 ? at(age + 1).number + 1 : 0;
  store.logged_as = not_logged;
  store.shown_as = no_step;
  store.seq_cst_step = 0;
  store.writer = execution.self->id;
  store.order = __ATOMIC_RELEASE;
  store.is_update = false;
  return store;
}

void Location::keep_only_newest() {
  std::swap(stores_.front(), at(0));
  count_ = 1;
}

/// A sampled run keeps the oldest few and the newest few, so that a long one needs no more memory.
void Location::forget_some_stores() {
  constexpr std::size_t oldest = 3;
  constexpr std::size_t newest = 6;
  constexpr std::size_t most = 16;
  if (execution.threads == 1 || !execution.options->weak_memory) return keep_only_newest();
  if (count_ < most || scheduler().is_systematic()) return;
  const std::span<Store> dropped(&stores_[oldest], &at(newest - 1));
  Store& next = at(newest - 1);
  next.is_update = true;
  for (const Store& store : dropped) {
    // A thread that has seen one of those may not go back before it.
    next.seen_at.resize(std::max(next.seen_at.size(), store.seen_at.size()));
    for (std::size_t thread = 0; const std::uint32_t time : store.seen_at) {
      std::uint32_t& first = next.seen_at[thread++];
      if (time != 0 && (first == 0 || time < first)) first = time;
    }
    if (store.logged_as < next.logged_as) next.logged_as = store.logged_as;
  }
  std::swap_ranges(&next, &at(0) + 1, dropped.begin());
  count_ = oldest + newest;
}

std::uint32_t Location::replaceable_values() {
  std::uint32_t values = bit_for(at(0).value);
  for (std::size_t age = 1; age < count_ && ~values != 0; ++age) {
    if (!at(age - 1).is_update) values |= bit_for(at(age).value);
  }
  return values;
}

[[gnu::noinline]] void Location::find_overlaps(std::uintptr_t address, std::size_t size) {
  const std::uintptr_t block = address - (address % block_bytes);
  const bool is_in_block = address + size <= block + block_bytes;
  for (std::uintptr_t start = block; is_in_block && start < address + size; ++start) {
    if ((word_at(start).atomics & (1U << (start % 8))) == 0) continue;
    auto& other = location_at(reinterpret_cast<const void*>(start));
    if (other.size_ != 0 && start + other.size_ > address) mix_with(other, start);
  }
  size_ = std::max(size_, static_cast<std::uint8_t>(size));
}

void Location::mix_with(Location& other, std::uintptr_t its_address) {
  execution.met |= met_mixed_sizes;
  if (scheduler().is_systematic() && execution.options->has_newest_rules)
    execution.needed_precautions |= steps_on_blocks;
  if (other.is_mixed() && other.leader_->leader_ != other.leader_) return other.begin_life();
  if (!other.is_mixed()) {
    other.leader_ = &other;
    other.known_bytes_ = bytes_in_block(its_address, other.size_);
    for (Store& store : std::span(other.stores_).first(other.count_))
      store.value <<= other.first_bit_of(its_address);
  }
  Location& theirs = *other.leader_;
  if (!is_mixed()) leader_ = &theirs;
  if (leader_ != &theirs) {
    // No order between the two lists of stores is known.
    leader_->keep_only_newest();
    leader_->at(0).released.join(theirs.at(0).released);
    other.leader_ = theirs.leader_ = leader_;
  }
  scheduler().touch(leader_->cell, /*writes=*/true);
}

void Location::agree_in_part(std::uintptr_t address, std::size_t size, Value in_memory) {
  const std::uint16_t bytes = bytes_in_block(address, size);
  const Value held = in_memory << first_bit_of(address);
  const bool has_changed = ((at(0).value ^ held) & mask_of(bytes & known_bytes_)) != 0;
  if (has_changed) keep_only_newest();
  const Value unknown = mask_of(has_changed ? bytes : bytes & ~unsigned{known_bytes_});
  for (Store& store : std::span(stores_).first(unknown != 0 ? count_ : 0))
    store.value = (store.value & ~unknown) | (held & unknown);
  known_bytes_ |= bytes;
}

}  // namespace lockstep::explore
