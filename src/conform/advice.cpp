#include "conform/record.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace lockstep::conform {
namespace {

struct Symptom {
  std::string_view text;
  std::string_view look_at;
};

/// Those that have the same few causes in whichever case they show.
constexpr std::array<Symptom, 12> symptoms{{
    {"that nobody made of it", "busy-lock, clear-stale-interrupt"},
    {"sees no stop request", "stop-interrupts, stop-recheck, and shutdown_now"},
    {"await_termination", "try_terminate, and waking every waiter"},
    {"terminated hook", "try_terminate"},
    {"terminated while a task runs", "try_terminate"},
    {"the state went back", "advance"},
    {"while a worker sleeps", "the queue's wait"},
    {"its future is pending", "dropped-task-cancels"},
    {"ran twice", "recheck-after-offer, and remove"},
    {"after shutdown had returned", "the order of execute"},
    {"than the maximum", "reserve-by-cas"},
    {"above the maximum", "reserve-by-cas"},
}};

/// Those with many causes. The case's own guards come first.
constexpr std::array<Symptom, 3> vague_symptoms{{
    {"with no worker", "abrupt-replaced, shutdown-admits-drainer, minimum-one, fallback-worker"},
    {"never terminates",
     "failed-start-releases, abrupt-releases, exit-terminates, pass-the-interrupt"},
    {"nobody was told", "what shutdown_now returns, and the rejection policies"},
}};

const Symptom* find(std::span<const Symptom> list, const Mismatch& mismatch) {
  const auto found = std::ranges::find_if(list, [&](const Symptom& symptom) {
    return mismatch.what.find(symptom.text) != std::string::npos;
  });
  return found == list.end() ? nullptr : &*found;
}

}  // namespace

std::string where_to_look(const Mismatch& mismatch, const std::string& guards) {
  if (!mismatch.look_at.empty()) return mismatch.look_at;
  if (const Symptom* symptom = find(symptoms, mismatch)) return std::string(symptom->look_at);
  const Symptom* vague = find(vague_symptoms, mismatch);
  if (vague == nullptr) return guards.empty() ? "the promise " + mismatch.promise : guards;
  return (guards.empty() ? "" : guards + "; and then ") + std::string(vague->look_at);
}

}  // namespace lockstep::conform
