// The record of `when_all` and `when_any`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "lockstep/detail/future/input.hpp"
#include "lockstep/detail/future/result.hpp"

namespace lockstep::detail {

enum class Until : std::uint8_t { all_are_done, all_or_failure, one_is_done };

/// Its value is `collect(source_at, n)`. With `one_is_done`, `n` is the index of that input, and
/// otherwise the number of inputs.
template <Platform P, class T, class Collect>
class Join final : public Result<P, T> {
 public:
  Join(std::vector<Handle<Record<P>>> sources, Until until, Collect collect)
      : Result<P, T>(pool_of(sources).get()),
        inputs_(sources.size()),
        until_(until),
        collect_(std::move(collect)),
        pending_(sources.size()),
        in_use_(sources.size() + 1) {
    for (std::size_t i = 0; i < sources.size(); ++i) {
      inputs_[i].owner = this;
      inputs_[i].source = std::move(sources[i]);
    }
  }

  void start() {
    this->retain();
    this->add_hold();
    Due<P> due;
    for (auto& input : inputs_) input.start(due);
    if (inputs_.empty() && this->claim()) decide(0, due);
    let_go(due);
  }

  [[nodiscard]] bool is_interrupted() const { return this->is(this->claimed); }

  void on_input(Input<P, Join>& input, Due<P>& due) {
    if (!is_interrupted()) {
      const bool decides =
          until_ == Until::one_is_done || ends_all(input) || pending_.fetch_sub(1) == 1;
      if (decides && this->claim()) decide(static_cast<std::size_t>(&input - inputs_.data()), due);
    }
    if (!this->is(this->stops_inputs) || !input.stop_if_unwanted(due)) let_go(due);
  }

 private:
  /// A pool that is not a scheduled one, if any source has one.
  static Ref<Target<P>> pool_of(const std::vector<Handle<Record<P>>>& sources) {
    Ref<Target<P>> found;
    for (const auto& source : sources) {
      if (found && !found->holds_timers) break;
      if (auto pool = source->pool()) found = std::move(pool);
    }
    return found;
  }

  [[nodiscard]] bool ends_all(const Input<P, Join>& input) const {
    return until_ == Until::all_or_failure && input.source->has_failed();
  }

  void decide(std::size_t index, Due<P>& due) {
    if (pending_.load() != 0) interrupt(false, due);
    this->produce([&] {
      if (!inputs_.empty() && ends_all(inputs_[index])) inputs_[index].source->throw_if_failed();
      const auto source_at = [this](std::size_t i) -> Record<P>& { return *inputs_[i].source; };
      return collect_(source_at, until_ == Until::one_is_done ? index : inputs_.size());
    });
    this->finish(due);
  }

  void let_go(Due<P>& due) {
    if (in_use_.fetch_sub(1) != 1) return;
    this->release_hold(0, due);
    this->release();
  }

  void interrupt(bool /*has_begun*/, Due<P>& due) override {
    for (auto& input : inputs_) input.withdraw(*input.source, due);
  }
  void release_inputs() override { decltype(inputs_)().swap(inputs_); }

  std::vector<Input<P, Join>> inputs_;
  const Until until_;
  const Collect collect_;
  Atomic<P, std::size_t> pending_;  ///< Inputs that are not done.
  Atomic<P, std::size_t> in_use_;   ///< Inputs that are not finished with, and `start`.
};

}  // namespace lockstep::detail
