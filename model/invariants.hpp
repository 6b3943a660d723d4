// What holds in every state that the model can reach. spec/proof proves it for any size.
#pragma once

#include "model/model.hpp"

namespace lockstep::model {

template <class Int>
auto well_formed(const State<Int>& s) {
  return s.run_state >= running && s.run_state <= terminated && s.queued >= 0 && s.starting >= 0 &&
         s.idle >= 0 && s.busy >= 0 && s.offering >= 0 && s.owing >= 0 && s.held >= 0 &&
         s.completed >= 0 && s.dropped >= 0 && s.overflowed >= 0;
}

template <class Int>
auto bounded(const State<Int>& s) {
  return s.count == s.starting + s.idle + s.busy && s.count <= s.ceiling &&
         s.queued <= s.capacity + s.overflowed;
}

template <class Int>
auto monotone(const State<Int>& before, const State<Int>& after) {
  return after.run_state >= before.run_state;
}

template <class Int>
auto quiet_end(const State<Int>& s) {
  return s.run_state < tidying || (s.count == 0 && s.busy == 0);
}

/// The counting form: every task is in exactly one place.
template <class Int>
auto one_fate(const State<Int>& s) {
  return s.submitted == s.held + s.queued + s.busy + s.completed + s.dropped;
}

/// The safety core: before STOP, a non-empty queue has a slot, a thread that gave one up and has
/// yet to look, or for each task a caller that has yet to look.
template <class Int>
auto no_stranding(const State<Int>& s) {
  return s.run_state >= stop || s.count > 0 || s.owing > 0 || s.queued <= s.offering;
}

}  // namespace lockstep::model
