// Tasks that run one at a time and in order, on a shared pool.
#pragma once

#include "lockstep/detail/requirements.hpp"
#ifdef LOCKSTEP_CAN_COMPILE

#include <cstddef>
#include <limits>
#include <stdexcept>

#include "lockstep/any_pool.hpp"
#include "lockstep/detail/group/backlog.hpp"

namespace lockstep {

/// Each task sees all that the one before it did. A strand with no task holds no thread. Copies are
/// the same strand, and its tasks still run when the last copy is destroyed.
///
/// It has the functions of an `AnyPool`, and can be given wherever a pool can. `execute` and
/// `submit` never block, and throw `RejectedExecution` after a shutdown or if the strand is full.
template <detail::Platform P>
class BasicStrand : public BasicAnyPool<P> {
 public:
  /// At most `capacity` tasks wait to begin. Throws `std::invalid_argument` if that is 0.
  template <detail::PoolOn<P> Pool>
  explicit BasicStrand(const Pool& pool,
                       std::size_t capacity = std::numeric_limits<std::size_t>::max())
      : BasicAnyPool<P>(new detail::Backlog<P>(detail::PoolAccess::target(pool), 1, capacity)) {
    if (capacity == 0) throw std::invalid_argument("a strand's capacity must be at least 1");
  }
};

}  // namespace lockstep

#endif
