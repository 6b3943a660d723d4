#include "judge/follower.hpp"

#include <fmt/format.h>

#include "judge/step_cache.hpp"

namespace lockstep::check {
namespace {

StepCache& this_threads_cache() {
  static thread_local StepCache cache;
  return cache;
}

}  // namespace

Follower::Follower(bool grows_first, Coverage& coverage)
    : grows_first_(grows_first), coverage_(coverage), cache_(this_threads_cache()) {}

bool Follower::see(std::size_t thread, const detail::Event& event) {
  using enum detail::EventKind;
  if (thread >= threads_.size()) threads_.resize(thread + 8, {cache_.no_call()});
  Thread& self = threads_[thread];
  if (event.kind == join_set) ++set_size_;
  if (event.kind == leave_set && event.value != 0) --set_size_;
  if (event.kind == call_begins) {
    if (self.call != cache_.no_call() || !self.outer.empty()) self.outer.push_back(self.call);
    self.call = cache_.beginning(static_cast<detail::Entry>(event.value), grows_first_);
    return true;
  }

  CachedCall* next = cache_.step(*self.call, event, set_size_, coverage_);
  if (next == nullptr) departed_at_ = self.call->state->cursor.node;
  self.call = next != nullptr ? next : cache_.cached({{table::outside}});
  if (event.kind == call_ends) {
    self.call = self.outer.empty() ? cache_.no_call() : self.outer.back();
    if (!self.outer.empty()) self.outer.pop_back();
  }
  return next != nullptr;
}

std::string Follower::departure() const {
  if (departed_at_ == table::returned)
    return "the last step comes where spec/algorithm.md has no more lines for its thread";
  const table::Table& algorithm = table::Table::shipped();
  const table::Line& line = algorithm.line_at(departed_at_);
  return fmt::format("the last step is not \"{}\", which algorithm.md:{} has next, at {}",
                     info(line.op).name, algorithm.rows[line.first_row].source_line,
                     line.full_name());
}

}  // namespace lockstep::check
