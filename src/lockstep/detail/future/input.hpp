#pragma once

#include "lockstep/detail/future/record.hpp"

namespace lockstep::detail {

/// How the record `Owner` follows another, its source.
///
/// From `start` on, exactly one thread at a time has the input: it is listed in the source, or due,
/// or inside `Owner::on_input`. That is called when the source is done, and also when the owner is
/// interrupted. It then starts the input again, stops the source, or is finished with the input.
template <Platform P, class Owner, class Source = Record<P>>
class Input final : public Listener<P> {
 public:
  Owner* owner = nullptr;
  Handle<Source> source;

  void start(Due<P>& due) {
    // The owner is asked under the source's lock, so a racing `withdraw` cannot be missed.
    if (!source->listen(*this, Stage::done, [this] { return owner->is_interrupted(); }))
      due.add(*this);
  }

  /// Any thread may call it, after making the owner interrupted. `from` is the source.
  void withdraw(Record<P>& from, Due<P>& due) {
    // [unsubscribe] A future that lives long would keep every listener that it was ever given.
    if (from.stop_listening(*this, Stage::done)) due.add(*this);
  }

  /// `on_input` is called again, with `has_ended` set, when the source has ended.
  void await_end(Due<P>& due) {
    if (!source->listen(*this, Stage::ended)) due.add(*this);
  }
  [[nodiscard]] bool has_ended() const { return this->stage == Stage::ended; }

  /// Cancels the source and awaits its end. False if it is done, or something else waits for it.
  bool stop_if_unwanted(Due<P>& due) {
    // [timeout-stops-inputs] Otherwise work would run on whose result nobody can get.
    if (has_ended() || !source->cancel(Stop::inputs, due, /*if_unwanted=*/true)) return false;
    await_end(due);
    return true;
  }

 private:
  void notify(Due<P>& due) override { owner->on_input(*this, due); }
};

}  // namespace lockstep::detail
