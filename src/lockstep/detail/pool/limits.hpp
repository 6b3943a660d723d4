// The sizes and the keep-alive: read without a lock, changed one setter at a time.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include "lockstep/detail/platform/lock.hpp"
#include "lockstep/detail/platform/processors.hpp"
#include "lockstep/options.hpp"

namespace lockstep::detail {

enum class Bound : std::uint8_t { core, max };
using Size = std::size_t;

struct Sizes {
  Size core, max;
  bool core_times_out;

  /// The count that timeouts may not go below.
  [[nodiscard]] std::size_t minimum() const { return core_times_out ? 0 : core; }
};

struct Settings {
  Sizes sizes;
  Timeout keep_alive;

  static Settings from(const Options& options) {
    const std::size_t core =
        options.core_pool_size
            ? *options.core_pool_size
            : std::min(usable_processors(), options.maximum_pool_size.value_or(max_workers));
    const std::size_t max = options.maximum_pool_size.value_or(std::max<std::size_t>(core, 1));
    return {{core, max, options.allow_core_thread_timeout}, options.keep_alive};
  }

  void validate() const {
    using std::invalid_argument, std::to_string;
    if (sizes.core > max_workers) {
      throw invalid_argument("core_pool_size must be from 0 to lockstep::max_workers");
    }
    if (sizes.max == 0 || sizes.max > max_workers) {
      throw invalid_argument("maximum_pool_size must be from 1 to lockstep::max_workers");
    }
    if (sizes.core > sizes.max) {
      throw invalid_argument("core_pool_size (" + to_string(sizes.core) +
                             ") is above maximum_pool_size (" + to_string(sizes.max) + ")");
    }
    if (keep_alive < Timeout::zero()) throw invalid_argument("keep_alive is negative");
    if (sizes.core_times_out && keep_alive == Timeout::zero()) {
      throw invalid_argument("allow_core_thread_timeout needs a keep_alive above zero");
    }
  }
};

template <Platform P>
class Limits {
 public:
  explicit Limits(const Settings& settings)
      : sizes_(pack(settings.sizes)), keep_alive_(settings.keep_alive.value().count()) {
    settings.validate();
  }

  [[nodiscard]] std::size_t of(Bound bound, Where where = Where::current()) const {
    const Sizes now = unpack(sizes_.load());
    const std::size_t limit = bound == Bound::core ? now.core : now.max;
    P::observe(bound == Bound::core
                   ? Event{.kind = EventKind::read_core, .where = where, .core = limit}
                   : Event{.kind = EventKind::read_max, .where = where, .max = limit});
    return limit;
  }

  [[nodiscard]] Sizes sizes(Where where = Where::current()) const {
    const Sizes now = unpack(sizes_.load());
    P::observe(
        {.kind = EventKind::read_limits, .where = where, .max = now.max, .minimum = now.minimum()});
    return now;
  }

  /// The maximum size, for a use that decides nothing in the algorithm and so reports no event.
  [[nodiscard]] std::size_t max_unreported() const { return unpack(sizes_.load()).max; }

  [[nodiscard]] Timeout keep_alive() const { return std::chrono::nanoseconds(keep_alive_.load()); }

  /// Applies `change` if the result is valid, and returns what was there before. The lock stops
  /// two setters from each passing the check and together leaving core above max.
  template <class Change>
  Settings update(Change change, Where where = Where::current()) {
    const Lock lock(setter_mutex_);
    const Settings before{unpack(sizes_.load()), keep_alive()};
    Settings after = before;
    change(after);
    after.validate();
    keep_alive_.store(after.keep_alive.value().count());
    sizes_.store(pack(after.sizes));
    const Sizes now = after.sizes;
    P::observe({.kind = EventKind::set_limits, .where = where, .core = now.core, .max = now.max});
    return before;
  }

  /// A size that is not given stays as it is. Returns those that were there before.
  Sizes set_sizes(std::optional<Size> core, std::optional<Size> max,
                  Where where = Where::current()) {
    const auto change = [&](Settings& now) {
      now.sizes.core = core.value_or(now.sizes.core);
      now.sizes.max = max.value_or(now.sizes.max);
    };
    const Sizes old = update(change, where).sizes;
    if (core) P::observe({.kind = EventKind::change_core, .core = *core, .rose = core > old.core});
    if (max) P::observe({.kind = EventKind::change_max, .max = *max, .rose = max > old.max});
    return old;
  }

 private:
  static std::uint64_t pack(Sizes sizes) {
    return std::uint64_t{sizes.core} << 32U | std::uint64_t{sizes.max} << 1U |
           (sizes.core_times_out ? 1U : 0U);
  }
  static Sizes unpack(std::uint64_t bits) {
    return {.core = static_cast<std::size_t>(bits >> 32U),
            .max = static_cast<std::size_t>((bits >> 1U) & max_workers),
            .core_times_out = (bits & 1U) != 0};
  }

  Atomic<P, std::uint64_t> sizes_;
  Atomic<P, std::int64_t> keep_alive_;
  Mutex<P> setter_mutex_;
};

}  // namespace lockstep::detail
