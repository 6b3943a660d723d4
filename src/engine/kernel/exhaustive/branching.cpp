#include "branching.hpp"

#include <algorithm>

#include "../scheduler.hpp"

namespace lockstep::detail::kernel {

StaleAnswers::Site& StaleAnswers::running_site() {
  const Context& thread = Scheduler::current().running();
  const auto found = std::ranges::find_if(sites_, [&](const Site& site) {
    return site.thread == thread.id && site.place == thread.place && site.cell == thread.cell;
  });
  return found != sites_.end() ? *found
                               : sites_.emplace_back(Site{thread.id, thread.place, thread.cell});
}

void StaleAnswers::add() {
  Site& site = running_site();
  ++site.count;
  site.state = Scheduler::current().state_of_running();
  site.changes = Scheduler::current().changes();
}

bool StaleAnswers::allow_another(std::size_t most, Doubts& doubts) {
  const Site& site = running_site();
  const Scheduler& scheduler = Scheduler::current();
  if (site.count == 0) return true;
  if (site.changes == scheduler.changes() && site.state == scheduler.state_of_running())
    return false;
  if (site.count >= most) doubts.cut(Bound::rounds, site.place);
  return site.count < most;
}

}  // namespace lockstep::detail::kernel
