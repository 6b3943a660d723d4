#include "branches.hpp"

#include <algorithm>

namespace lockstep::detail::kernel {

Past Pasts::join(Past one, Past other) {
  if (one.threads < other.threads) std::swap(one, other);
  const auto adds = [&](std::uint32_t i) { return ends[other.first + i] > ends[one.first + i]; };
  std::uint32_t thread = 0;
  while (thread < other.threads && !adds(thread)) ++thread;
  if (thread == other.threads) return one;
  const Past both{static_cast<std::uint32_t>(ends.size()), one.threads};
  for (std::uint32_t i = 0; i < one.threads; ++i)
    ends.push_back(ends[(i < other.threads && adds(i) ? other.first : one.first) + i]);
  return both;
}

Past Pasts::with(Past past, ThreadId thread, Position position) {
  const Past longer{static_cast<std::uint32_t>(ends.size()), std::max(past.threads, thread + 1)};
  ends.resize(ends.size() + longer.threads);
  std::copy_n(ends.begin() + past.first, past.threads, ends.begin() + longer.first);
  ends[longer.first + thread] = position + 1;
  return longer;
}

Path Branches::path_of(const Branch& branch) const {
  Path next(path.begin(), path.begin() + branch.at);
  if (branch.decision.is == Decision::Is::overtaking_step) {
    next.emplace_back(path[branch.at]).is_postponed = true;
    bool is_needed = false;
    for (Position i = branch.at + 1; i < path.size(); ++i) {
      Decision decision = path[i];
      if (!decision.is_pick()) {
        is_needed = decision.is_taken_step() && pasts.has(branch.needs, decision.number, i);
        decision.is = Decision::Is::fixed_step;
      }
      if (is_needed) next.push_back(decision);
    }
  }
  next.push_back(branch.decision);
  return next;
}

}  // namespace lockstep::detail::kernel
