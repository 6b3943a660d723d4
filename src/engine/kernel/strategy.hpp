#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "thread.hpp"

namespace lockstep::detail::kernel {

/// A step that a thread could take, with what it will touch. Objects are only ever compared for
/// equality, so addresses cannot affect a run.
struct Move {
  ThreadId thread;
  Wake wake;
  bool writes;  ///< Whether the step can change `object`.
  const void* object;
  const void* also;  ///< A second object that it changes, as a condition's wait does its mutex.

  bool operator==(const Move&) const = default;

  /// Whether the order of the two can matter.
  [[nodiscard]] bool conflicts_with(const Move& other) const {
    return (object == other.object && (writes || other.writes)) ||
           (also != nullptr && (also == other.object || also == other.also)) ||
           (other.also != nullptr && other.also == object);
  }
};

struct Choice {
  std::span<const Move> moves;  ///< In order of thread.
  /// The same thread if it can go on, else the next, else the first timeout.
  std::size_t preferred;
  ThreadId last;                ///< The thread that took the last step.
  const std::uint32_t* events;  ///< How many of each kind that thread has made.
  bool yielded;                 ///< That thread could go on, but must let another have a turn.
  bool same_threads;            ///< The moves' threads and wakes are those of the last choice.
  std::uint64_t state;  ///< Equal for runs that differ only in the order of independent steps.
  std::span<Context* const> movers{};  ///< The thread of each move.
};

/// What a client knows of the running step, and an exhaustive search cannot see.
enum class Remark : std::uint8_t {
  /// Its thread is again as it was before a spurious wake-up or a seldom pick, and has changed
  /// nothing since.
  went_round_in_vain,
  repeats_an_execution,  ///< With other steps in another order, another run has the same.
  wrote_undeclared,      ///< It swapped, although its `Intent` said that it could not.
};

class FixedOrder;
using IsAllowed = std::function<bool(std::size_t option)>;

class Strategy {
 public:
  virtual ~Strategy() = default;

  /// Hears that a run begins.
  virtual void begin() {}
  /// An index into `choice.moves`.
  virtual std::size_t next(const Choice& choice) = 0;
  /// From 0, the uneventful answer, to `options` - 1.
  virtual std::size_t pick(std::size_t options) = 0;
  /// 0 or 1, for a fault that has many chances in a run, where even odds would spend it at once.
  virtual std::size_t pick_seldom() { return pick(2); }
  /// Like `pick`, where it is costly to tell which options there are. 0 is always allowed.
  virtual std::size_t pick_allowed(std::size_t options, const IsAllowed& is_allowed) {
    std::size_t option = pick_among_many(options);
    while (option != 0 && !is_allowed(option)) option /= 2;
    return option;
  }
  /// Like `pick`, where the first few options matter most.
  virtual std::size_t pick_among_many(std::size_t options) { return pick(options); }

  // These are called only in a systematic run.
  /// No thread is ready, and the run is about to go on by the clock or by a thread that waits for
  /// rest. 0 lets it, and i + 1 takes move i first, which is a spurious wake-up. There may be none.
  virtual std::size_t pick_at_pause(const Choice& choice) {
    return choice.moves.empty() ? 0 : pick(choice.moves.size() + 1);
  }
  virtual void unlocked(Cell& /*mutex*/) {}
  virtual void hear(Remark /*remark*/) {}
  /// Null unless it tries each order of conflicting steps.
  [[nodiscard]] virtual const FixedOrder* fixed_order() const { return nullptr; }

  Clock clock = Clock::any;
  /// Of a loop that changes nothing, before it counts as `Loop::counting`.
  std::size_t rounds_in_full = 3;
  bool is_systematic = false;  ///< See `Schedule::is_systematic`.
  bool reads_places = false;   ///< Whether `Context::place` is filled in. A systematic run's is.
  /// If not, `Choice::state` means nothing, and each step is spared the hashing.
  bool reads_state = true;
};

/// `blend` draws one of the others for each run.
enum class Sampling : std::uint8_t { blend, random, pct, pos, place, pairs };
/// What a user may ask for: each `Sampling`, and then the search that does not sample.
inline constexpr std::array<std::string_view, 7> strategy_names{
    "blend", "random", "pct", "pos", "place", "pairs", "exhaustive"};
inline constexpr auto sampling_names = std::span(strategy_names).first<6>();

// The shares follow the measurements in src/engine/README.md.
inline constexpr std::array blend_for_few_threads{Sampling::random, Sampling::pct, Sampling::pos,
                                                  Sampling::pos};
inline constexpr std::array blend_for_any_program{
    Sampling::random, Sampling::pct,   Sampling::pos,   Sampling::pos,
    Sampling::place,  Sampling::place, Sampling::pairs, Sampling::pairs};
Sampling draw_from(std::span<const Sampling> blend, std::uint64_t seed);

/// A strategy for one run, with nothing learnt from others, which makes `pairs` the same as `pos`.
/// `length` is a guess at the number of steps in which races happen.
std::unique_ptr<Strategy> make_sampler(Sampling sampling, std::uint64_t seed, std::size_t length);

}  // namespace lockstep::detail::kernel
