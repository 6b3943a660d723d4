// What is remembered of the accesses to each eight bytes, and the time that orders them.
//
// Time goes on from one run to the next, so an access of an earlier run is simply an old one, and
// nothing needs clearing.
#pragma once

#include <algorithm>
#include <array>

#include "explore/execution/execution.hpp"
#include "explore/host/snapshot.hpp"

namespace lockstep::explore {

/// A key is an access. From the lowest bit: 8 for the bytes that it covers, 3 for its kind, this
/// one, which no stored key has, 20 for its thread and 32 for that thread's time.
inline constexpr std::uint64_t no_key = 1U << 11U;
inline constexpr unsigned kind_shift = 8;
inline constexpr std::size_t most_threads = std::size_t{1} << 20U;

inline unsigned bytes_of(std::uint64_t key) { return key & 0xFFU; }
inline unsigned kind_of(std::uint64_t key) { return (key >> kind_shift) & 7U; }
inline ThreadId thread_of(std::uint64_t key) { return (key >> 12U) & (most_threads - 1); }
inline std::uint32_t time_of(std::uint64_t key) { return static_cast<std::uint32_t>(key >> 32U); }

/// Only three accesses are kept, so a sampled run can miss a race. A systematic one keeps the
/// others apart.
struct Word {
  std::array<std::uint64_t, 3> keys;  ///< Oldest first.
  std::uint64_t places : 55;          ///< `place_bits` for each key.
  std::uint64_t has_more : 1;         ///< In this run or an earlier one.
  std::uint64_t atomics : 8;          ///< A bit for each byte at which a living atomic begins.
};

/// For 16 MiB of the program's addresses.
struct ShadowChunk {
  static constexpr std::size_t bytes = std::size_t{16} << 20U;
  static constexpr std::size_t page_bytes = 4096;
  std::array<Word, bytes / 8> words;
  std::array<std::uint32_t, bytes / page_bytes> last_run_of_page;

  Word& word_at(std::uintptr_t address) { return words[address % bytes / 8]; }
  std::uint32_t& last_run_at(std::uintptr_t address) {
    return last_run_of_page[address % bytes / page_bytes];
  }
};

inline constexpr std::size_t shadow_chunks = (std::size_t{1} << 47U) / ShadowChunk::bytes;

/// Null until something there has been used.
inline ShadowChunk*& chunk_at(std::uintptr_t address) {
  return reinterpret_cast<ShadowChunk**>(shadow_base)[address / ShadowChunk::bytes % shadow_chunks];
}

void make_shadow();
ShadowChunk& add_chunk(std::uintptr_t address);
void begin_shadow_run();
/// Each living process has a shadow of its own for its private memory.
void use_shadow(std::size_t number);

/// For an access that is about to be stored.
inline Word& word_at(std::uintptr_t address) {
  ShadowChunk& chunk = chunk_at(address) != nullptr ? *chunk_at(address) : add_chunk(address);
  chunk.last_run_at(address) = execution.number;
  return chunk.word_at(address);
}

inline constinit std::uint32_t latest_time = 0;
/// Then the next run clears the shadow. No run is long enough to use up the other half of the bits.
inline bool is_time_used_up() { return latest_time > std::uint32_t{1} << 31U; }

/// Call after a thread's view is passed on, so that its later steps are not part of that.
inline void tick(Thread& thread) {
  const std::uint32_t time = std::max(time_of(thread.stamp), execution.start_time) + 1;
  latest_time = std::max(latest_time, time);
  thread.view.set_time(thread.id, time);
  thread.stamp = (std::uint64_t{time} << 32U) | (std::uint64_t{thread.id} << 12U);
}

inline void acquire(const View& released) { execution.self->view.join(released); }

inline void release(View& released) {
  released.join(execution.self->view);
  tick(*execution.self);
}

}  // namespace lockstep::explore
